//! Stores what a plan creates before AWS has it, where no other step orders that create.
//!
//! A kill may cut off the answer to a create, and the journal may be lost with the machine. The next plan then still
//! finds the object, and keeps or destroys it.

use super::work::Worklist;
use berm_address::ResourceInstance;
use berm_plan::{Op, Rollout, Target};
use berm_traffic::Layer;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Adds the steps that store objects ahead. They have no words, since they change nothing about the order of the plan.
pub fn add(list: &Worklist, rollout: &mut Rollout) {
    let mut ordered = HashSet::new();
    for step in &rollout.steps {
        if let Op::Apply(apply) = &step.op {
            ordered.insert(apply.address.clone());
        }
    }
    // The objects to store, and the creates that wait for that, by the new objects whose ids those hold.
    let mut batches: BTreeMap<BTreeSet<ResourceInstance>, (Vec<Target>, BTreeSet<usize>)> =
        BTreeMap::new();
    // The create of an attachment can simply be made again.
    for work in list
        .works
        .iter()
        .chain(&list.unordered)
        .filter(|work| work.layer != Layer::Services)
    {
        for (op, _) in &work.steps {
            let Op::Apply(apply) = op else { continue };
            let targets: Vec<&Target> = work
                .stored_ahead
                .iter()
                .filter(|target| apply.releases.contains(&target.address))
                .collect();
            // A takeover creates nothing, and the builder has stored ahead for the creates that it
            // orders.
            if targets.is_empty() || apply.takes_over.is_some() || ordered.contains(&apply.address)
            {
                continue;
            }
            let create = rollout.add(0, op.clone(), "");
            for target in targets {
                let (stores, creates) = batches
                    .entry(target.prerequisites(&list.placeholders))
                    .or_default();
                stores.push(target.clone());
                creates.insert(create);
            }
        }
    }
    for (stores, creates) in batches.into_values() {
        let stored = rollout.add(
            0,
            Op::Rebind {
                stores,
                releases: Vec::new(),
            },
            "",
        );
        // The journal stays on this machine, so the create waits until the state itself has them.
        let saved = rollout.add(0, Op::Checkpoint, "");
        rollout.order(stored, saved);
        for create in creates {
            rollout.order(saved, create);
        }
    }
}
