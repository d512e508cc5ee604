//! Destroys and forgets objects.

use super::context::ApplyContext;
use super::old_objects::OldObjects;
use super::provision::run_provisioners;
use super::recorder::{Recorder, remove_object};
use super::send::Sender;
use crate::Outcome;
use crate::eval::{Each, Frame};
use crate::removal::removal;
use crate::resource_context::ResourceContext;
use berm_plan::{Action, Change, Operation};
use berm_provider::RemoteObject;
use berm_state::{Object, Slot};
use std::sync::Arc;

pub(super) struct Deleter<'a> {
    context: &'a ApplyContext<'a>,
    recorder: &'a Recorder<'a>,
    sender: &'a Sender<'a>,
    old_objects: &'a OldObjects,
}

impl<'a> Deleter<'a> {
    pub fn new(
        context: &'a ApplyContext<'a>,
        recorder: &'a Recorder<'a>,
        sender: &'a Sender<'a>,
        old_objects: &'a OldObjects,
    ) -> Self {
        Self {
            context,
            recorder,
            sender,
            old_objects,
        }
    }

    pub async fn delete(&self, change: &Change) -> Outcome {
        let walk = self.context.walk;
        let stored = walk.require(
            self.stored(change),
            "an object to destroy is not in the state",
        )?;
        let mut slot = change.slot();
        if change.action == Action::Forget {
            // No provider is asked, so nothing else on this path looks for an interrupt.
            walk.proceed()?;
            self.recorder.save(vec![remove_object(slot)]).await?;
            self.context.count(|tally| tally.forgotten += 1);
            return Ok(());
        }
        if change.action.is_replace() {
            // The old object is put aside once its successor exists.
            slot.deposed = self.old_objects.deposed_key(&slot);
        }
        let resource = ResourceContext::of_stored(walk, &slot.address.config(), &change.provider)?;
        let resource = resource.bind_key(&slot, &change.provider.key).await?;
        let _turn = resource.turn(&slot).await?;
        // Thousands of these may wait for their turn, so the large part is allocated only when that has come.
        Box::pin(self.delete_in_turn(&resource, &slot, change, stored)).await
    }

    async fn delete_in_turn(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        change: &Change,
        stored: &Object,
    ) -> Outcome {
        let progress = resource.begin(slot, Operation::Delete, Some(&change.before));
        // Provisioners need the object, and one that fails must keep it.
        if has_destroy_provisioning(change, stored) {
            provision_destroy(resource, slot, change).await?;
        }
        // The private data of a replacement is that of the new object.
        let private = if change.action == Action::Delete {
            &change.private
        } else {
            &stored.private
        };
        let object = RemoteObject {
            value: change.before.clone(),
            private: private.clone(),
            identity: change.before_identity.clone(),
        };
        self.sender
            .send_delete(resource, slot, &object, Some(stored))
            .await?;
        // Only after success: a successor must still put aside an object that is left.
        self.old_objects.mark_gone(change.slot());
        self.context.count(|tally| tally.destroyed += 1);
        progress.finish(None);
        Ok(())
    }

    /// Runs the destroy provisioners of an instance that a rollout is about to take out of the state. The instance ends
    /// as the plan says, although its object stays.
    pub async fn before_release(&self, slot: &Slot) -> Outcome {
        if let Some(change) = self.planned_destruction(slot)
            && let Some(stored) = self.stored(change)
            && has_destroy_provisioning(change, stored)
        {
            let block = slot.address.config();
            let resource = ResourceContext::of_stored(self.context.walk, &block, &change.provider)?;
            provision_destroy(&resource, slot, change).await?;
        }
        Ok(())
    }

    /// Notes that a rollout has taken an instance out of the state.
    pub fn after_release(&self, slot: &Slot) {
        self.old_objects.mark_gone(slot.clone());
        // The summary counts the net effect, as the plan's does.
        if self.planned_destruction(slot).is_some() {
            self.context.count(|tally| tally.destroyed += 1);
        }
    }

    fn planned_destruction(&self, slot: &Slot) -> Option<&'a Change> {
        self.context
            .change(slot)
            .filter(|change| change.action.deletes())
    }

    fn stored(&self, change: &Change) -> Option<&'a Arc<Object>> {
        let state = &self.context.plan.prior_state;
        state.object(&change.address, change.deposed.as_ref())
    }
}

/// Runs the destroy provisioners of the resource's block, or of the `removed` block that has taken its place.
async fn provision_destroy(
    resource: &ResourceContext<'_>,
    slot: &Slot,
    change: &Change,
) -> Outcome {
    let walk = resource.walk;
    let config = walk.engine.config;
    let address = slot.address.config();
    let (module, declared) = match (resource.block(), removal(config, &address)) {
        (Some(block), _) => (address.module, &block.provisioners),
        (None, Some((module, removed))) => (module, &removed.provisioners),
        (None, None) => return Ok(()),
    };
    let frame = Frame::detached(config, module.unkeyed());
    let each = Each::of_key(&slot.address.key);
    let scope = walk.scope(&frame, &each).with_self(&change.before);
    let provisioners = declared.iter().filter(|provisioner| provisioner.on_destroy);
    run_provisioners(walk, slot, provisioners.collect(), &scope).await
}

/// Whether destroy provisioners run. As in Terraform, `create_before_destroy` does without them. A rollout that creates
/// first does not.
fn has_destroy_provisioning(change: &Change, stored: &Object) -> bool {
    change.deposed.is_none() && change.action != Action::CreateThenDelete && !stored.tainted
}
