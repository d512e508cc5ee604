//! What the report on traffic is told about the course of an apply.

use super::context::Context;
use crate::network::{Versions, background};
use berm_plan::Action;
use berm_traffic::{Claim, Fact, Unchecked};
use foldhash::{HashSet, HashSetExt};

/// What the report on traffic must know of the apply.
#[derive(Default)]
pub struct Course {
    /// Bounds on the states that the apply passes through, where those may be unsafe.
    pub during: Vec<Vec<Claim>>,
    pub unchecked: Vec<Unchecked>,
}

impl Course {
    /// Notes that the steps were given up, so that any part of the network may change in any order.
    pub(super) fn note_unordered(&mut self, context: &Context, versions: &Versions) {
        self.during = unordered(context, versions);
        self.unchecked.push(Unchecked::Resource {
            address: "the network".into(),
            reason: "without steps, no change waits for the one before it to take effect"
                .to_owned(),
        });
    }
}

/// The states of an apply that no rollout orders.
pub fn unordered(context: &Context, versions: &Versions) -> Vec<Vec<Claim>> {
    let is_all_new = context
        .plan()
        .changes
        .iter()
        .all(|change| matches!(change.action, Action::Create | Action::Read));
    if is_all_new && versions.before.is_empty() {
        return Vec::new();
    }
    let (during, is_changing) = background(context.plan(), versions, &HashSet::<Fact>::new());
    if is_changing {
        vec![during]
    } else {
        Vec::new()
    }
}
