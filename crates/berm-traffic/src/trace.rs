//! The account of how one connection was judged, gate by gate.

use crate::bounds::Bounds;
use crate::{Claim, Direction, Services};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Leg {
    Request,
    Reply,
}

impl Leg {
    pub fn opposite(self) -> Self {
        match self {
            Self::Request => Self::Reply,
            Self::Reply => Self::Request,
        }
    }
}

/// One gate on the way.
pub(crate) struct Hop<'a> {
    pub leg: Leg,
    /// The gate, in words.
    pub gate: String,
    /// For an end's security groups, the direction of their rules.
    pub groups: Option<Direction>,
    /// The id of the object that is at fault if the gate blocks and no claim says so.
    pub owner: Option<String>,
    pub allowed: Bounds,
    /// The claims that decide what is asked about.
    pub claims: Vec<&'a Claim>,
    /// What to say if the gate blocks.
    pub refusal: String,
}

pub(crate) struct Trace<'a> {
    /// The protocols and ports that are asked about.
    pub focus: Services,
    pub hops: Vec<Hop<'a>>,
    /// The parts of the way that are not in the state, and are taken to let everything through.
    pub unseen: BTreeSet<String>,
    /// Why what is possible is not certain.
    pub doubts: BTreeSet<String>,
    pub allowed: Bounds,
    /// What passes the sender's groups, the way between, and the target's groups.
    pub gates: [Bounds; 3],
}

impl<'a> Trace<'a> {
    /// A trace that has met nothing yet.
    pub fn new(focus: &Services) -> Self {
        Self {
            focus: focus.clone(),
            hops: Vec::new(),
            unseen: BTreeSet::new(),
            doubts: BTreeSet::new(),
            allowed: Bounds::closed(),
            gates: [Bounds::closed(), Bounds::closed(), Bounds::closed()],
        }
    }

    pub fn push(&mut self, hop: Hop<'a>) {
        for doubt in hop.claims.iter().filter_map(|claim| claim.doubt.as_deref()) {
            self.doubts.insert(doubt.to_owned());
        }
        self.hops.push(hop);
    }

    /// The hops that do not let all that is asked about through for certain.
    pub fn obstacles(&self) -> impl Iterator<Item = &Hop<'a>> {
        self.hops
            .iter()
            .filter(|hop| !hop.allowed.certain.covers(&self.focus))
    }

    /// The first hop that lets nothing of what is asked about through, or else the first that stops some of it.
    pub fn blocker(&self) -> Option<&Hop<'a>> {
        let stops_all = self
            .hops
            .iter()
            .find(|hop| !hop.allowed.possible.overlaps(&self.focus));
        stops_all.or_else(|| {
            self.hops
                .iter()
                .find(|hop| !hop.allowed.possible.covers(&self.focus))
        })
    }

    pub fn claims(&self) -> impl Iterator<Item = &'a Claim> {
        self.hops.iter().flat_map(|hop| hop.claims.iter().copied())
    }
}
