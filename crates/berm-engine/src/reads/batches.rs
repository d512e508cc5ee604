//! Gathers the stored objects of all blocks that are ready at about the same time, and has them confirmed together.
//!
//! A bulk call begins only after every object that it confirms was due to be read, so it is as fresh as those reads.

use super::{BulkReader, Candidate, Class};
use crate::Outcome;
use crate::resource_context::ResourceContext;
use berm_address::ProviderConfig;
use berm_provider::RemoteObject;
use berm_state::Slot;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use tokio::sync::{Mutex, watch};

#[derive(Default)]
pub(crate) struct Batches {
    queues: RefCell<HashMap<(ProviderConfig, &'static str), Rc<Queue>>>,
    prepared: RefCell<HashMap<Slot, Prepared>>,
}

/// An object that has been brought up to its provider's schema, and offered for confirmation.
pub(crate) struct Prepared {
    pub before: RemoteObject,
    /// `None` unless it was confirmed.
    pub class: Option<Class>,
}

/// The objects of one family and one provider configuration.
#[derive(Default)]
struct Queue {
    /// How many blocks are about to add their objects.
    expected: watch::Sender<usize>,
    waiting: RefCell<Vec<(Slot, RemoteObject)>>,
    /// Held while the advisor works. What arrives meanwhile makes up the next batch.
    asking: Mutex<()>,
}

impl Batches {
    /// Returns once each object that `upgraded` gives is prepared.
    pub async fn confirm(
        &self,
        resource: &ResourceContext<'_>,
        family: &'static str,
        upgraded: impl Future<Output = Outcome<Vec<(Slot, RemoteObject)>>>,
    ) -> Outcome {
        let queue = self
            .queues
            .borrow_mut()
            .entry((resource.provider.clone(), family))
            .or_default()
            .clone();
        queue.expected.send_modify(|blocks| *blocks += 1);
        let upgraded = upgraded.await;
        queue.expected.send_modify(|blocks| *blocks -= 1);
        let upgraded = upgraded?;
        let Some(own) = upgraded.first().map(|(slot, _)| slot.clone()) else {
            return Ok(());
        };
        queue.waiting.borrow_mut().extend(upgraded);

        let _asking = queue.asking.lock().await;
        // A block's objects stay together, so another block has asked for all of them or for none.
        if self.prepared.borrow().contains_key(&own) {
            return Ok(());
        }
        // This cannot fail while the queue holds the sender.
        queue
            .expected
            .subscribe()
            .wait_for(|blocks| *blocks == 0)
            .await
            .ok();
        let batch = queue.waiting.take();
        let mut classes = ask(resource, family, &batch).await;
        for (index, (slot, before)) in batch.into_iter().enumerate() {
            self.prepared.borrow_mut().insert(
                slot,
                Prepared {
                    before,
                    class: classes.remove(&index),
                },
            );
        }
        Ok(())
    }

    pub fn take(&self, slot: &Slot) -> Option<Prepared> {
        self.prepared.borrow_mut().remove(slot)
    }
}

/// The class of each confirmed object, by its position in the batch.
async fn ask(
    resource: &ResourceContext<'_>,
    family: &str,
    batch: &[(Slot, RemoteObject)],
) -> HashMap<usize, Class> {
    let engine = resource.walk.engine;
    let mut classes = HashMap::new();
    let Some(advisor) = engine.refresh_advisor() else {
        return classes;
    };
    let Some(provider) = engine.connections.configured(&resource.provider) else {
        return classes;
    };
    let Ok(schemas) = engine.schemas(&resource.provider.source) else {
        return classes;
    };
    let mut candidates = Vec::new();
    for (slot, before) in batch {
        let object = RemoteObject {
            value: before.value.unmarked_deep(),
            ..before.clone()
        };
        candidates.push(Candidate {
            kind: slot.address.kind().clone(),
            object,
        });
    }
    for confirmed in advisor
        .confirm(
            family,
            &candidates,
            &BulkReader {
                resource,
                provider,
                schemas,
            },
        )
        .await
    {
        if let Some(candidate) = candidates.get(confirmed.index) {
            classes.insert(
                confirmed.index,
                Class::new(&resource.provider, candidate, confirmed.class),
            );
        }
    }
    classes
}
