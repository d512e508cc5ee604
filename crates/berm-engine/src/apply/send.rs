//! The calls that write an object. Each is announced in the journal first.

use super::context::ApplyContext;
use super::recorder::{Recorder, remove_object};
use crate::Outcome;
use crate::eval::Walk;
use crate::object::{ignore_changes, unfulfilled};
use crate::resource_context::ResourceContext;
use berm_plan::Change;
use berm_provider::{Applied, ApplyRequest, RemoteObject, Reply};
use berm_state::{Entry, Intent, Object, Slot};
use berm_value::Value;

/// An object that a provider has written, and whether all went well with that.
pub(super) struct Written {
    pub object: RemoteObject,
    pub outcome: Outcome,
}

pub(super) struct Sender<'a> {
    walk: &'a Walk<'a>,
    recorder: &'a Recorder<'a>,
    is_rollout: bool,
}

impl<'a> Sender<'a> {
    pub fn new(context: &'a ApplyContext<'a>, recorder: &'a Recorder<'a>) -> Self {
        Self {
            walk: context.walk,
            recorder,
            is_rollout: context.plan.rollout.has_steps(),
        }
    }

    /// Has the provider create or update an object. Fails outright if there is then none to save.
    ///
    /// An object that `is_stored` nowhere cannot be in doubt, so the journal hears nothing of it.
    pub async fn send(
        &self,
        resource: &ResourceContext<'_>,
        change: &Change,
        config: &Value,
        is_stored: bool,
    ) -> Outcome<Written> {
        let slot = &change.slot();
        let planned = RemoteObject {
            value: change.after.clone(),
            private: change.private.clone(),
            identity: change.after_identity.clone(),
        };
        // Only marks differ, if anything, and the provider knows nothing of those.
        if change.before == change.after {
            return Ok(Written {
                object: planned,
                outcome: Ok(()),
            });
        }
        let config = ignore_changes(
            resource.ignored_changes(),
            &resource.schema.block,
            &change.before,
            config,
        );
        let intent = if change.before.is_null() {
            Intent::Create
        } else {
            Intent::Update
        };
        let announced = is_stored.then_some(intent);
        let (applied, outcome) = self
            .call(resource, slot, announced, &change.before, &planned, &config)
            .await?;
        let mut object = applied.object;
        if object.value.is_null() {
            // A create that an interrupt has cancelled may have been taken all the same, so it stays in doubt.
            let was_cancelled = outcome.is_err()
                && intent == Intent::Create
                && self.walk.engine.options.interrupt.is_raised();
            if is_stored && !was_cancelled {
                self.recorder.settle(slot).await?;
            }
            outcome?;
            let detail = "It reported success, and gave no object.";
            return Err(resource.fail(
                slot,
                "Provider produced inconsistent result after apply",
                detail,
            ));
        }
        // A faulty result still stands for a real object, so it is given back with the error.
        let outcome = outcome.and_then(|()| {
            check_result(resource, change, &object.value, applied.legacy_type_system)
        });
        // A state can hold no unknown value, and must hold no write-only one.
        let storable = resource
            .schema
            .block
            .null_write_only(&object.value.unknown_as_null());
        object.value = resource.mark_like(&storable, &change.after);
        Ok(Written { object, outcome })
    }

    /// Has the provider destroy an object, and saves the result if the state has it, as `stored`.
    pub async fn send_delete(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        object: &RemoteObject,
        stored: Option<&Object>,
    ) -> Outcome {
        let planned = RemoteObject {
            value: resource.null(),
            ..object.clone()
        };
        let intent = stored.map(|_| Intent::Delete);
        let (answer, outcome) = self
            .call(
                resource,
                slot,
                intent,
                &object.value,
                &planned,
                &planned.value,
            )
            .await?;
        let mut left = answer.object;
        if let Some(stored) = stored {
            if !left.value.is_null() {
                // What is left of the object stays in the state.
                left.value = resource.mark_like(&left.value, &object.value);
                self.recorder
                    .save_object(resource, slot, &left, stored.clone())
                    .await?;
            } else if outcome.is_ok() {
                self.recorder
                    .save(vec![remove_object(slot.clone())])
                    .await?;
            } else {
                // An error without an object does not show that the object is gone.
                self.recorder.settle(slot).await?;
            }
        }
        outcome?;
        if left.value.is_null() {
            return Ok(());
        }
        let detail = "It reported success, and the object is still there.";
        Err(resource.fail(
            slot,
            "Provider returned invalid result object after apply",
            detail,
        ))
    }

    /// The one place where a provider is asked to change something. Gives its answer, and whether all went well.
    async fn call(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        intent: Option<Intent>,
        prior: &Value,
        planned: &RemoteObject,
        config: &Value,
    ) -> Outcome<(Applied, Outcome)> {
        let provider = resource.provider(slot)?;
        // Before the call, so that a crash during it leaves a record that the object is in doubt.
        self.intend(resource, slot, intent).await?;
        let request = ApplyRequest {
            type_name: resource.kind(),
            prior,
            planned,
            config,
            meta: resource.meta.as_ref(),
        };
        // The writes of a rollout are short, and one that is cancelled halfway leaves the most to repair.
        let _shield = self
            .is_rollout
            .then(|| self.walk.engine.options.interrupt.shield());
        let Reply { value, diagnostics } = provider.apply(request).await;
        let outcome = resource.report(slot, &[config, prior], diagnostics);
        Ok((resource.answered(slot, value, outcome)?, outcome))
    }

    /// Makes durable that a provider is about to be asked. If that fails, or the user has interrupted, it is not asked.
    async fn intend(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        intent: Option<Intent>,
    ) -> Outcome {
        self.recorder.check_health()?;
        self.walk.proceed()?;
        let Some(intent) = intent else { return Ok(()) };
        // The built-in provider's objects exist only in the state, so none can be in doubt.
        if resource.provider.source.is_builtin() {
            return Ok(());
        }
        let entry = Entry::Intend {
            address: slot.address.clone(),
            deposed: slot.deposed.clone(),
            intent,
        };
        let saved = self.recorder.save(vec![entry]).await;
        if saved.is_err() {
            // The entry may still reach the disk, and would then put in doubt a call that was never made.
            self.recorder.settle(slot).await?;
        }
        saved
    }
}

/// Checks that the provider has done what it planned. The legacy SDK cannot promise that.
fn check_result(
    resource: &ResourceContext,
    change: &Change,
    result: &Value,
    legacy_type_system: bool,
) -> Outcome {
    let detail = match unfulfilled(&resource.schema.block, &change.after, result) {
        _ if !result.is_wholly_known() => "It left a value unknown.".to_owned(),
        Some(path) if !legacy_type_system => {
            format!("{}{path} differs from what it had planned.", change.address)
        }
        _ => return Ok(()),
    };
    let detail =
        detail + " The object is saved as the provider gave it. This is a fault in the provider.";
    Err(resource.fail(
        &change.slot(),
        "Provider produced inconsistent result after apply",
        detail,
    ))
}
