//! The changes that are planned so far, and what the rest of the plan asks about them.

use super::context::PlanContext;
use super::pending::Pending;
use super::prior_state::PriorState;
use berm_address::{ProviderConfig, Resource, ResourceInstance};
use berm_config::{Node, NodeId};
use berm_plan::{Action, Change, PlanMode};
use berm_state::Slot;
use std::cell::{Ref, RefCell};
use std::collections::{BTreeMap, HashSet};

#[derive(Default)]
pub(super) struct Changes(RefCell<Recorded>);

#[derive(Default)]
struct Recorded {
    by_slot: BTreeMap<Slot, Change>,
    pending: Pending,
    /// The blocks that have something to do in the apply.
    unsettled: HashSet<NodeId>,
    /// The providers that have something to do in the apply.
    busy: HashSet<ProviderConfig>,
    /// The resources that have an instance to update or replace.
    altered: HashSet<Resource>,
    /// The resources that have an instance which has vanished, and is created again.
    recreated: HashSet<Resource>,
}

impl Changes {
    /// Adds a change to the plan. With `node`, the reads that depend on that block wait for the change.
    pub fn record(
        &self,
        context: &PlanContext,
        prior: &PriorState,
        node: Option<&Node>,
        mut change: Change,
    ) {
        change.moved_from = if context.options.mode == PlanMode::Destroy {
            None
        } else {
            context.moves.origin(&change.address).cloned()
        };
        let mut recorded = self.0.borrow_mut();
        if change.action != Action::NoOp {
            if let Some(node) = node {
                recorded.pending.add(node.id, &change.address);
                recorded.unsettled.insert(node.id);
            }
            recorded.busy.insert(change.provider.clone());
        }
        if change.action == Action::Update || change.action.is_replace() || change.forgets_prior {
            recorded.altered.insert(change.address.resource.clone());
        }
        if prior.is_recreation(&change) {
            recorded.recreated.insert(change.address.resource.clone());
        }
        recorded.by_slot.insert(change.slot(), change);
    }

    /// Makes reads wait for an instance that has no change.
    pub fn add_pending(&self, block: NodeId, instance: &ResourceInstance) {
        self.0.borrow_mut().pending.add(block, instance);
    }

    pub fn mark_unsettled(&self, block: NodeId) {
        self.0.borrow_mut().unsettled.insert(block);
    }

    pub fn by_slot(&self) -> Ref<'_, BTreeMap<Slot, Change>> {
        Ref::map(self.0.borrow(), |recorded| &recorded.by_slot)
    }

    pub fn pending(&self) -> Ref<'_, Pending> {
        Ref::map(self.0.borrow(), |recorded| &recorded.pending)
    }

    pub fn altered(&self) -> Ref<'_, HashSet<Resource>> {
        Ref::map(self.0.borrow(), |recorded| &recorded.altered)
    }

    pub fn is_unsettled(&self, block: NodeId) -> bool {
        self.0.borrow().unsettled.contains(&block)
    }

    pub fn is_busy(&self, provider: &ProviderConfig) -> bool {
        self.0.borrow().busy.contains(provider)
    }

    pub fn is_recreated(&self, resource: &Resource) -> bool {
        self.0.borrow().recreated.contains(resource)
    }

    /// Takes the changes out, in order of address.
    pub fn take(&self) -> Vec<Change> {
        let by_slot = std::mem::take(&mut self.0.borrow_mut().by_slot);
        by_slot.into_values().collect()
    }
}
