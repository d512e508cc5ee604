//! The only way by which the tasks of an apply change the state. It writes to the journal.

use crate::Outcome;
use crate::eval::Walk;
use crate::object::{decode_stored, to_stored};
use crate::resource_context::ResourceContext;
use berm_address::{ProviderConfig, ResourceInstance};
use berm_config::OnFailure;

use berm_plan::Plan;
use berm_provider::RemoteObject;
use berm_state::{Entry, Journal, Object, Slot, State};
use berm_value::json;
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub(super) struct Recorder<'a> {
    walk: &'a Walk<'a>,
    journal: &'a Journal,
    /// An error once the journal has failed.
    health: Cell<Outcome>,
    /// The current objects as they are by now. Only a rollout asks for them, so any other apply is spared the copy.
    live: Option<RefCell<State>>,
    /// The instances that a failed action taints.
    taintable: HashSet<&'a ResourceInstance>,
    /// What has last been stored for each of those.
    last_stored: RefCell<HashMap<ResourceInstance, (ProviderConfig, Arc<Object>)>>,
}

impl<'a> Recorder<'a> {
    pub fn new(walk: &'a Walk<'a>, plan: &'a Plan, journal: &'a Journal) -> Self {
        let has_rollout = plan.rollout.has_steps() || !plan.rollout.stale_entries.is_empty();
        let mut taintable = HashSet::new();
        for invocation in &plan.invocations {
            if let Some(trigger) = &invocation.trigger
                && trigger.on_failure == OnFailure::Taint
            {
                taintable.insert(&trigger.resource);
            }
        }
        Self {
            walk,
            journal,
            health: Cell::new(Ok(())),
            live: has_rollout.then(|| RefCell::new(plan.prior_state.clone())),
            taintable,
            last_stored: RefCell::default(),
        }
    }

    /// Fails once the journal has. Nothing new may start then, since its result could be lost.
    pub fn check_health(&self) -> Outcome {
        self.health.get()
    }

    /// Makes the entries durable, all or none.
    pub async fn save(&self, entries: Vec<Entry>) -> Outcome {
        // Even if the commit fails, since the journal keeps the entries and tries again.
        for entry in &entries {
            self.remember(entry);
        }
        if let Err(error) = self.journal.record(entries).await {
            let failed = self.walk.fail(error.into());
            self.health.set(Err(failed));
            return Err(failed);
        }
        Ok(())
    }

    /// Saves one object. `metadata` is all that the state knows of it besides what the provider gave.
    pub async fn save_object(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        object: &RemoteObject,
        metadata: Object,
    ) -> Outcome {
        let entry = set_object(resource, slot, object, metadata)?;
        self.save(vec![entry]).await
    }

    /// Saves that an announced write is over, and has changed nothing in the state.
    pub async fn settle(&self, slot: &Slot) -> Outcome {
        let entry = Entry::Settle {
            address: slot.address.clone(),
            deposed: slot.deposed.clone(),
        };
        self.save(vec![entry]).await
    }

    /// Taints an instance that this apply has created, and whose action has failed.
    pub async fn taint(&self, address: &ResourceInstance) -> Outcome {
        let stored = self.last_stored.borrow().get(address).cloned();
        let (provider, object) = self
            .walk
            .require(stored, "an object to taint was not created")?;
        let object = Object {
            tainted: true,
            ..Object::clone(&object)
        };
        let entry = Entry::SetObject {
            address: address.clone(),
            deposed: None,
            provider,
            object: object.into(),
        };
        self.save(vec![entry]).await
    }

    /// Waits until the state itself, and not only the journal, holds all that was saved.
    pub async fn checkpoint(&self) -> Outcome {
        self.check_health()?;
        match self.journal.checkpoint().await {
            Ok(_) => Ok(()),
            Err(error) => Err(self.walk.fail(error.into())),
        }
    }

    /// A current object as this run has last stored it. Only for the steps of a rollout.
    pub fn stored_object(&self, resource: &ResourceContext, slot: &Slot) -> Option<RemoteObject> {
        let live = self.live.as_ref()?.borrow();
        let stored = live.current(&slot.address)?;
        let identity = match (&stored.identity, &resource.schema.identity) {
            // The provider gives the identity again with its next answer, so one of another schema can be left out.
            (Some(text), Some(schema)) => json::decode(text, &schema.block.ty()).ok(),
            _ => None,
        };
        Some(RemoteObject {
            value: decode_stored(&resource.schema, stored),
            private: stored.private.clone(),
            identity,
        })
    }

    /// What the state knows of a current object besides its value. Only for the steps of a rollout.
    pub fn metadata(&self, slot: &Slot) -> Object {
        if let Some(live) = &self.live
            && let Some(stored) = live.borrow().current(&slot.address)
        {
            return Object::clone(stored);
        }
        Object::default()
    }

    fn remember(&self, entry: &Entry) {
        match entry {
            Entry::SetObject {
                address,
                deposed: None,
                provider,
                object,
            } => {
                if self.taintable.contains(address) {
                    let stored = (provider.clone(), object.clone());
                    self.last_stored
                        .borrow_mut()
                        .insert(address.clone(), stored);
                }
                if let Some(live) = &self.live {
                    live.borrow_mut()
                        .set_object(address, None, provider, object.clone());
                }
            }
            Entry::RemoveObject {
                address,
                deposed: None,
            } => {
                if let Some(live) = &self.live {
                    live.borrow_mut().remove_object(address, None);
                }
            }
            _ => {}
        }
    }
}

/// The entry that stores an object, for a commit that has others too.
pub(super) fn set_object(
    resource: &ResourceContext,
    slot: &Slot,
    object: &RemoteObject,
    metadata: Object,
) -> Outcome<Entry> {
    let stored = to_stored(&resource.schema, &resource.provider, object, metadata)
        .map_err(|error| resource.fail(slot, "Cannot store the object", format!("{error}.")))?;
    Ok(Entry::SetObject {
        address: slot.address.clone(),
        deposed: slot.deposed.clone(),
        provider: resource.stored_provider(),
        object: stored.into(),
    })
}

/// The entry that takes an object out of the state.
pub(super) fn remove_object(slot: Slot) -> Entry {
    Entry::RemoveObject {
        address: slot.address,
        deposed: slot.deposed,
    }
}
