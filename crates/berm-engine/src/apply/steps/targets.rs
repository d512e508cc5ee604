//! Finds the objects that steps work on.

use super::backoff::Backoff;
use crate::Outcome;
use crate::apply::recorder::Recorder;
use crate::apply::rollout_values::RolloutValues;
use crate::eval::Walk;
use crate::object::{fill_empty_blocks, taking};
use crate::resource_context::ResourceContext;
use berm_address::Mode;
use berm_diagnostic::Diagnostics;
use berm_plan::{Source, Target};
use berm_provider::{ImportTarget, ProviderDiagnostic, RemoteObject, Reply};
use berm_state::Slot;
use berm_value::Value;
use std::time::Duration;

/// How long an object that must exist may stay unlisted. A cloud's reads may lag behind its writes.
const NOT_LISTED_YET: Duration = Duration::from_secs(60);

/// The answer to a read, which is `None` if there is no such object. Its errors are not reported yet.
type Reading = Result<Option<RemoteObject>, Diagnostics>;

pub(in crate::apply) struct Targets<'a> {
    walk: &'a Walk<'a>,
    recorder: &'a Recorder<'a>,
    values: &'a RolloutValues<'a>,
}

impl<'a> Targets<'a> {
    pub fn new(
        walk: &'a Walk<'a>,
        recorder: &'a Recorder<'a>,
        values: &'a RolloutValues<'a>,
    ) -> Self {
        Self {
            walk,
            recorder,
            values,
        }
    }

    /// The provider and the schema of a target.
    pub async fn resource(&self, target: &Target) -> Outcome<ResourceContext<'a>> {
        let block = target.address.config();
        let resource = ResourceContext::undeclared(self.walk, &block, &target.provider.block())?;
        let bound = resource
            .bind_key(&target.slot(), &target.provider.key)
            .await?;
        Ok(bound.into_owned())
    }

    /// The attributes that a target is described by, with the ids that earlier steps gave.
    pub fn described(&self, resource: &ResourceContext, target: &Target) -> Outcome<Value> {
        let Source::Described(attributes) = &target.source else {
            let fault = "a step lacks the description of its object";
            return Err(self.walk.diagnostics.broken(fault));
        };
        let attributes = self.values.fill(attributes);
        // A placeholder that is left would reach the provider as if it were an id.
        self.values.check_filled(&attributes)?;
        coerce(resource, &target.slot(), &attributes)
    }

    /// An object as far as it is known without a read, where that is enough.
    pub async fn known(
        &self,
        resource: &ResourceContext<'_>,
        target: &Target,
    ) -> Outcome<RemoteObject> {
        match target.source {
            Source::Described(_) => Ok(RemoteObject::new(self.described(resource, target)?)),
            Source::Stored | Source::Imported(_) => self.find(resource, target).await,
        }
    }

    /// Reads an object that must exist, and retries while it is not listed.
    pub async fn find(
        &self,
        resource: &ResourceContext<'_>,
        target: &Target,
    ) -> Outcome<RemoteObject> {
        let mut backoff = Backoff::new(self.walk);
        loop {
            let reading = self.read(resource, target).await?;
            // Only a missing object is retried. An error says nothing of whether the object exists.
            if let Some(object) = self.walk.ok(reading)? {
                return Ok(object);
            }
            if backoff.elapsed() >= NOT_LISTED_YET {
                let detail = "The plan counts on an object that no longer exists. Make a new plan.";
                return Err(resource.fail(&target.slot(), "Object not found", detail));
            }
            backoff.pause().await?;
        }
    }

    /// Reads an object once.
    pub(super) async fn read(
        &self,
        resource: &ResourceContext<'_>,
        target: &Target,
    ) -> Outcome<Reading> {
        let slot = &target.slot();
        let _turn = resource.turn(slot).await?;
        let provider = resource.provider(slot)?;
        let known = match &target.source {
            Source::Described(_) if target.address.mode() == Mode::Data => {
                let config = self.described(resource, target)?;
                let reply = provider.read_data(resource.kind(), &config, None).await;
                let value = answer(resource, slot, &config, reply);
                return Ok(value.map(|value| Some(RemoteObject::new(value))));
            }
            Source::Described(_) => RemoteObject::new(self.described(resource, target)?),
            Source::Stored => self.stored_with_withheld(resource, slot)?,
            Source::Imported(id) => match self.import(resource, slot, id).await? {
                Ok(Some(object)) => object,
                missing_or_failed => return Ok(missing_or_failed),
            },
        };
        let reply = provider
            .read(resource.kind(), &known, resource.meta.as_ref())
            .await;
        let mut object = match answer(resource, slot, &known.value, reply) {
            Ok(object) => object,
            Err(problems) => return Ok(Err(problems)),
        };
        let schema = &resource.schema.block;
        // A step may store what it has read, and a state holds no unknown or write-only value.
        let value = schema.null_write_only(&object.value.unknown_as_null());
        object.value = resource.mark_like(&fill_empty_blocks(schema, &value), &known.value);
        Ok(Ok((!object.value.is_null()).then_some(object)))
    }

    /// The stored object with its withheld arguments, since a provider words what it reads after what it is shown.
    fn stored_with_withheld(
        &self,
        resource: &ResourceContext,
        slot: &Slot,
    ) -> Outcome<RemoteObject> {
        let stored = self.recorder.stored_object(resource, slot);
        let mut stored = self
            .walk
            .require(stored, "a step's object is not in the state")?;
        if let Some(withheld) = self.values.withheld(&slot.address) {
            let mut names = Vec::new();
            for (name, value) in withheld.as_fields().into_iter().flatten() {
                if value.is_wholly_known() {
                    names.push(name);
                }
            }
            stored.value = taking(&stored.value, &withheld, &names);
        }
        Ok(stored)
    }

    async fn import(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        id: &str,
    ) -> Outcome<Reading> {
        let id = self.values.fill_text(id);
        self.values.check_filled(&Value::string(&id))?;
        let provider = resource.provider(slot)?;
        let reply = provider
            .import(resource.kind(), ImportTarget::Id(&id))
            .await;
        let imported = match answer(resource, slot, &resource.null(), reply) {
            Ok(imported) => imported,
            Err(problems) => return Ok(Err(problems)),
        };
        let found = imported
            .into_iter()
            .find(|imported| imported.type_name == resource.kind());
        Ok(Ok(found.map(|found| found.object)))
    }
}

/// Fits the attributes that a step gives to the provider's schema.
pub(super) fn coerce(
    resource: &ResourceContext,
    slot: &Slot,
    attributes: &Value,
) -> Outcome<Value> {
    resource.schema.block.coerce(attributes).map_err(|error| {
        let detail = format!("It does not take a step's arguments: {error}.");
        resource.fail(slot, "Unexpected provider schema", detail)
    })
}

/// The value of a reply, or its errors. Warnings are dropped: they concern a call that the user did not write.
fn answer<T>(
    resource: &ResourceContext,
    slot: &Slot,
    sent: &Value,
    reply: Reply<T>,
) -> Result<T, Diagnostics> {
    let mut errors = reply.diagnostics;
    errors.retain(ProviderDiagnostic::is_error);
    if errors.is_empty() && reply.value.is_none() {
        errors.push(ProviderDiagnostic::error(
            "Provider gave no answer",
            "The call had neither a result nor an error.",
        ));
    }
    match reply.value {
        Some(value) if errors.is_empty() => Ok(value),
        _ => Err(errors
            .into_iter()
            .map(|problem| resource.explain(slot, &[sent], problem))
            .collect()),
    }
}
