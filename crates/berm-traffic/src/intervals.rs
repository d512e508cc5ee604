//! A list of intervals that is cheap to copy.

use serde::{Serialize, Serializer};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

/// The first and the last point of an interval.
pub(crate) type Interval = (u32, u32);

/// Most lists have at most one interval. Those need no shared count, which threads would contend for.
#[derive(Clone)]
pub(crate) enum Intervals {
    AtMostOne(Option<Interval>),
    Several(Arc<[Interval]>),
}

impl From<Vec<Interval>> for Intervals {
    fn from(intervals: Vec<Interval>) -> Self {
        if intervals.len() > 1 {
            Self::Several(intervals.into())
        } else {
            Self::AtMostOne(intervals.first().copied())
        }
    }
}

impl Deref for Intervals {
    type Target = [Interval];

    fn deref(&self) -> &[Interval] {
        match self {
            Self::AtMostOne(interval) => interval.as_slice(),
            Self::Several(intervals) => intervals,
        }
    }
}

impl PartialEq for Intervals {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Intervals {}

impl PartialOrd for Intervals {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Intervals {
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl Hash for Intervals {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Intervals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl Serialize for Intervals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}
