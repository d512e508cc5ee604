//! Destroys and forgets objects.

use super::Applier;
use crate::Outcome;
use crate::eval::{Each, Frame};
use crate::removal::removal;
use crate::resource_context::ResourceContext;
use berm_plan::{Action, Change, Operation};
use berm_provider::RemoteObject;
use berm_state::{Entry, Object, Slot};

impl Applier<'_> {
    pub(super) async fn delete(&self, change: &Change) -> Outcome {
        let stored = self
            .plan
            .prior_state
            .object(&change.address, change.deposed.as_ref());
        let stored = self
            .walk
            .require(stored, "an object to destroy is not in the state")?;
        let mut slot = change.slot();
        if change.action == Action::Forget {
            self.walk.proceed()?;
            self.save(vec![Entry::RemoveObject {
                address: slot.address,
                deposed: slot.deposed,
            }])
            .await?;
            self.count(|tally| tally.forgotten += 1);
            return Ok(());
        }
        if change.action.is_replace() {
            // The old object is put aside once its successor exists.
            slot.deposed = self.deposed.borrow().get(&slot).cloned();
        }
        let resource =
            ResourceContext::of_stored(self.walk, &slot.address.config(), &change.provider)?;
        let resource = resource.bind_key(&slot, &change.provider.key).await?;
        let _turn = resource.turn(&slot).await?;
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
        if runs_provisioners(change, stored) {
            self.provision_destroy(resource, slot, change).await?;
        }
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
        self.send_delete(resource, slot, &object, Some(stored))
            .await?;
        self.gone.borrow_mut().insert(change.slot());
        self.count(|tally| tally.destroyed += 1);
        progress.finish(None);
        Ok(())
    }

    /// An instance that a rollout takes out of the state ends as the plan says, although its object stays.
    pub(super) async fn provision_release(&self, slot: &Slot) -> Outcome {
        let Some(change) = self
            .changes
            .get(slot)
            .filter(|change| change.action.deletes())
        else {
            return Ok(());
        };
        let stored = self
            .plan
            .prior_state
            .object(&slot.address, slot.deposed.as_ref());
        if !stored.is_some_and(|stored| runs_provisioners(change, stored)) {
            return Ok(());
        }
        let resource =
            ResourceContext::of_stored(self.walk, &slot.address.config(), &change.provider)?;
        self.provision_destroy(&resource, slot, change).await
    }

    /// Runs the destroy provisioners of the resource's block, or of the `removed` block that has taken its place.
    async fn provision_destroy(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        change: &Change,
    ) -> Outcome {
        let config = self.walk.engine.config;
        let address = slot.address.config();
        let (module, provisioners) = match (resource.block(), removal(config, &address)) {
            (Some(block), _) => (address.module, &block.provisioners),
            (None, Some((module, removed))) => (module, &removed.provisioners),
            (None, None) => return Ok(()),
        };
        let frame = Frame::detached(config, module.unkeyed());
        let each = Each::of_key(&slot.address.key);
        let scope = self.walk.scope(&frame, &each).with_self(&change.before);
        self.provision(
            slot,
            provisioners
                .iter()
                .filter(|provisioner| provisioner.on_destroy)
                .collect(),
            &scope,
        )
        .await
    }
}

/// As in Terraform, `create_before_destroy` does without destroy provisioners. A rollout that creates first does not.
fn runs_provisioners(change: &Change, stored: &Object) -> bool {
    change.deposed.is_none() && change.action != Action::CreateThenDelete && !stored.tainted
}
