//! Which changes a read has to wait for.

use crate::eval::{Each, Frame, Walk, keys_used};
use berm_address::{InstanceKey, ModuleInstance, ResourceInstance};
use berm_config::{Blockers, Node, NodeId};
use std::collections::HashSet;

/// The instances that have something to do in the apply.
#[derive(Default)]
pub(super) struct Pending {
    instances: HashSet<(NodeId, ModuleInstance, InstanceKey)>,
    /// The module of each, and every module around that.
    within: HashSet<(NodeId, ModuleInstance)>,
}

impl Pending {
    pub fn add(&mut self, block: NodeId, instance: &ResourceInstance) {
        let module = &instance.resource.module;
        self.instances
            .insert((block, module.clone(), instance.key.clone()));
        for around in std::iter::successors(Some(module.clone()), ModuleInstance::parent) {
            if !self.within.insert((block, around)) {
                break;
            }
        }
    }

    /// An instance of `reader` minds only the module instance that it shares with a blocker, and of a blocker that it
    /// reads by key, only those keys.
    pub fn holds_up(
        &self,
        walk: &Walk,
        reader: &Node,
        blockers: &Blockers,
        frame: &Frame,
        each: &Each,
    ) -> bool {
        let is_near = |id: &&NodeId| {
            let depth = reader
                .module
                .shared_depth(&walk.engine.graph.node(**id).module);
            self.within.contains(&(
                **id,
                frame.address.steps().iter().take(depth).cloned().collect(),
            ))
        };
        let is_read = |id: &NodeId| {
            keys_used(walk, reader, *id, frame, each).is_none_or(|keys| {
                keys.into_iter()
                    .any(|key| self.instances.contains(&(*id, frame.address.clone(), key)))
            })
        };
        blockers.whole.iter().any(|id| is_near(&id))
            || blockers.read.iter().filter(is_near).any(is_read)
    }
}
