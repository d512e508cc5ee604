//! The planned destructions that a rollout holds back or calls off.

use berm_plan::{Op, Plan};
use berm_state::Slot;
use std::collections::HashSet;

#[derive(Default)]
pub(super) struct Destructions<'a> {
    /// Only the rollout's edges say when these happen.
    pub held: HashSet<&'a Slot>,
    /// These do not happen at all.
    pub released: HashSet<&'a Slot>,
}

impl<'a> Destructions<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let mut destructions = Self::default();
        for step in &plan.rollout.steps {
            match &step.op {
                Op::Delete {
                    slot,
                    is_held: true,
                } => _ = destructions.held.insert(slot),
                Op::Rebind { releases, .. } => destructions.released.extend(releases),
                _ => {}
            }
        }
        destructions
    }
}
