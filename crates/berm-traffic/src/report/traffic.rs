//! The flows that a change opens, cuts and interrupts, as a plan holds them.

use crate::{Cidr, Family, Services};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// Each end stands here once, since the lists of a large new network name millions.
    pub ends: Vec<End>,
    /// Lists of positions in `ends`. Each stands here once, however many flows have it.
    pub lists: Vec<Vec<u32>>,
    /// What the internet can newly reach comes first.
    pub opens: Vec<Flow>,
    pub cuts: Vec<Flow>,
    /// What works before and after, and may not in between.
    pub interrupts: Vec<Flow>,
    pub unchecked: Vec<Unchecked>,
}

/// Connections that every end of one list can open to every other end of another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flow {
    /// Positions in [`Traffic::lists`].
    pub from: usize,
    pub to: usize,
    /// `None` if they are sensitive.
    pub services: Option<Services>,
    pub families: Vec<Family>,
    /// The addresses of the resources whose changes cause it, the most telling first.
    pub by: Vec<Arc<str>>,
    /// What blocks it, or why it is in doubt. Each is a clause.
    pub reasons: Vec<String>,
    /// The parts of the way that are not in the state, and are taken to let it through.
    pub unseen: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unchecked {
    MayOpen(Flow),
    MayCut(Flow),
    /// It is closed before and after, and may be open in between.
    MayLeak(Flow),
    /// A change whose effect is not judged, or not wholly.
    Resource {
        address: Arc<str>,
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum End {
    /// The addresses of `range` that are in none of `except` and are no end of their own. A range that has public
    /// addresses stands only for those. `None` is a range that is sensitive.
    Range {
        range: Option<Cidr>,
        except: Vec<Option<Cidr>>,
        is_internet: bool,
    },
    Resource(Arc<str>),
    /// Whatever is in this security group or subnet, and not in the state.
    Members(Arc<str>),
    /// An AWS service that a gateway endpoint leads to.
    Service(Arc<str>),
}

impl End {
    pub fn is_internet(&self) -> bool {
        matches!(
            self,
            Self::Range {
                is_internet: true,
                ..
            }
        )
    }
}

impl Traffic {
    pub fn is_empty(&self) -> bool {
        self.opens.is_empty()
            && self.cuts.is_empty()
            && self.interrupts.is_empty()
            && self.unchecked.is_empty()
    }

    /// The senders of a flow. An end is not listed as a sender to itself alone.
    pub fn senders(&self, flow: &Flow) -> Vec<&End> {
        let mut senders: Vec<&End> = self.list(flow.from).collect();
        let mut targets = self.list(flow.to);
        if let Some(only @ End::Resource(_)) = targets.next()
            && targets.next().is_none()
            && senders.len() > 1
        {
            senders.retain(|end| *end != only);
        }
        senders
    }

    pub fn targets(&self, flow: &Flow) -> Vec<&End> {
        self.list(flow.to).collect()
    }

    pub fn is_from_internet(&self, flow: &Flow) -> bool {
        self.list(flow.from).next().is_some_and(End::is_internet)
    }

    pub fn is_to_internet(&self, flow: &Flow) -> bool {
        self.list(flow.to).next().is_some_and(End::is_internet)
    }

    /// The ends of the list at this position, such as [`Flow::from`].
    pub fn list(&self, position: usize) -> impl Iterator<Item = &End> {
        self.lists
            .get(position)
            .into_iter()
            .flatten()
            .filter_map(|end| self.ends.get(*end as usize))
    }
}
