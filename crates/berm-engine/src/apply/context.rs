//! What every part of an apply reads: the plan, indexed by object. It also counts what is done.

use crate::eval::Walk;
use berm_address::ResourceInstance;
use berm_plan::{Apply, Change, Op, Plan, Tally};
use berm_state::Slot;
use std::cell::Cell;
use std::collections::HashMap;

pub(super) struct ApplyContext<'a> {
    pub walk: &'a Walk<'a>,
    pub plan: &'a Plan,
    changes: HashMap<Slot, &'a Change>,
    instructions: HashMap<&'a ResourceInstance, &'a Apply>,
    tally: Cell<Tally>,
}

impl<'a> ApplyContext<'a> {
    pub fn new(walk: &'a Walk<'a>, plan: &'a Plan) -> Self {
        let changes = plan.changes.iter().map(|change| (change.slot(), change));
        let mut instructions = HashMap::new();
        for step in &plan.rollout.steps {
            if let Op::Apply(apply) = &step.op {
                instructions.insert(&apply.address, apply);
            }
        }
        Self {
            walk,
            plan,
            changes: changes.collect(),
            instructions,
            tally: Cell::default(),
        }
    }

    /// The planned change of an object.
    pub fn change(&self, slot: &Slot) -> Option<&'a Change> {
        self.changes.get(slot).copied()
    }

    /// What the rollout says about the planned change of an instance.
    pub fn instruction(&self, address: &ResourceInstance) -> Option<&'a Apply> {
        self.instructions.get(address).copied()
    }

    pub fn count(&self, change: impl FnOnce(&mut Tally)) {
        let mut tally = self.tally.get();
        change(&mut tally);
        self.tally.set(tally);
    }

    pub fn tally(&self) -> Tally {
        self.tally.get()
    }
}
