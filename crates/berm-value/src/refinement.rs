//! What is already certain about a value that is not yet known.

use serde::{Deserialize, Serialize};

use crate::{Number, Str};

/// One end of a range of numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bound {
    pub value: Number,
    pub inclusive: bool,
}

/// Limits on what an unknown value can turn out to be. The default says nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refinement {
    pub not_null: bool,
    /// How a string starts.
    pub prefix: Option<Str>,
    /// The range of a number.
    pub min: Option<Bound>,
    pub max: Option<Bound>,
    /// The range of the length of a list, set or map.
    pub min_length: usize,
    pub max_length: Option<usize>,
}
