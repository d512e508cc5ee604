//! Finds the objects that steps work on.

use crate::apply::Applier;
use crate::object::{decode_stored, fill_empty_blocks, taking};
use crate::resource_context::ResourceContext;
use crate::{Clock, Outcome};
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use berm_address::Mode;
use berm_diagnostic::Diagnostics;
use berm_plan::{Placeholder, Source, Target};
use berm_provider::{ImportTarget, RemoteObject, Reply};
use berm_state::{Object, Slot};
use berm_value::{Value, json};
use std::time::{Duration, Instant};

/// How long an object that must exist may stay unlisted. A cloud's reads may lag behind its writes.
const NOT_LISTED_YET: Duration = Duration::from_secs(60);

/// The answer to a read, which is `None` if there is no such object. Its errors are not reported yet.
type Reading = Result<Option<RemoteObject>, Diagnostics>;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Before the jitter, which at most doubles a pause.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Pauses that double, with jitter, from a quarter of a second to at most ten.
pub(super) struct Backoff<'a> {
    clock: &'a dyn Clock,
    started: Instant,
    pauses: ExponentialBackoff,
}

impl<'a> Backoff<'a> {
    pub fn new(clock: &'a dyn Clock) -> Self {
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_max_delay(LONGEST_PAUSE)
            .without_max_times()
            .with_jitter();
        if let Some(seed) = clock.jitter_seed() {
            pauses = pauses.with_jitter_seed(seed);
        }
        Self {
            clock,
            started: clock.now(),
            pauses: pauses.build(),
        }
    }

    pub fn next(&mut self) -> Duration {
        self.pauses.next().unwrap_or(LONGEST_PAUSE)
    }

    pub fn elapsed(&self) -> Duration {
        self.clock.now() - self.started
    }
}

impl<'a> Applier<'a> {
    pub(in crate::apply) async fn site_of(&self, target: &Target) -> Outcome<ResourceContext<'a>> {
        let resource = ResourceContext::undeclared(
            self.walk,
            &target.address.config(),
            &target.provider.block(),
        )?;
        Ok(resource
            .bind_key(&Slot::current(target.address.clone()), &target.provider.key)
            .await?
            .into_owned())
    }

    /// The object as this run has last stored it.
    pub(super) fn stored(&self, resource: &ResourceContext, slot: &Slot) -> Option<RemoteObject> {
        let stored = self.live.borrow().current(&slot.address)?.clone();
        let identity = stored
            .identity
            .as_ref()
            .zip(resource.schema.identity.as_ref());
        // The provider gives the identity again with its next answer, so one of another schema can be left out.
        let identity =
            identity.and_then(|(text, schema)| json::decode(text, &schema.block.ty()).ok());
        Some(RemoteObject {
            value: decode_stored(&resource.schema, &stored),
            private: stored.private.clone(),
            identity,
        })
    }

    /// What the state knows of an object besides its value.
    pub(super) fn template(&self, slot: &Slot) -> Object {
        self.live
            .borrow()
            .current(&slot.address)
            .map(|stored| Object::clone(stored))
            .unwrap_or_default()
    }

    /// Only an object that this run has created gives its id, never the one that it replaces.
    fn resolve(&self, placeholder: &Placeholder) -> Option<String> {
        let made = self.made.borrow();
        Some(
            made.get(&placeholder.address)?
                .get(&placeholder.attribute)?
                .as_str()?
                .to_owned(),
        )
    }

    pub(super) fn fill(&self, value: &Value) -> Value {
        self.plan
            .rollout
            .placeholders
            .fill(value, &|placeholder| self.resolve(placeholder))
    }

    pub(super) fn fill_text(&self, text: &str) -> String {
        self.plan
            .rollout
            .placeholders
            .fill_text(text, &|placeholder| self.resolve(placeholder))
    }

    pub(super) fn check_filled(&self, value: &Value) -> Outcome {
        match self.plan.rollout.placeholders.in_value(value).first() {
            Some(missing) => {
                let what = format!(
                    "a step needs {}.{} before it has a value",
                    missing.address, missing.attribute
                );
                Err(self.walk.diagnostics.broken(&what))
            }
            None => Ok(()),
        }
    }

    pub(super) fn coerce(
        &self,
        resource: &ResourceContext,
        slot: &Slot,
        attributes: &Value,
    ) -> Outcome<Value> {
        let unfit = |error| {
            resource.fail(
                slot,
                "Unexpected provider schema",
                format!("It does not take a step's arguments: {error}."),
            )
        };
        resource.schema.block.coerce(attributes).map_err(unfit)
    }

    /// The attributes that a target is described by, with the ids that earlier steps gave.
    pub(super) fn described(&self, resource: &ResourceContext, target: &Target) -> Outcome<Value> {
        let Source::Described(attributes) = &target.source else {
            return Err(self
                .walk
                .diagnostics
                .broken("a step lacks the description of its object"));
        };
        let attributes = self.fill(attributes);
        self.check_filled(&attributes)?;
        self.coerce(
            resource,
            &Slot::current(target.address.clone()),
            &attributes,
        )
    }

    /// An object as far as it is known without a read, where that is enough.
    pub(super) async fn known(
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
    pub(in crate::apply) async fn find(
        &self,
        resource: &ResourceContext<'_>,
        target: &Target,
    ) -> Outcome<RemoteObject> {
        let mut backoff = Backoff::new(self.walk.engine.clock);
        loop {
            if let Some(object) = self.walk.ok(self.read_target(resource, target).await?)? {
                return Ok(object);
            }
            if backoff.elapsed() >= NOT_LISTED_YET {
                let slot = Slot::current(target.address.clone());
                let detail = "The plan counts on an object that no longer exists. Make a new plan.";
                return Err(resource.fail(&slot, "Object not found", detail));
            }
            self.pause(backoff.next()).await?;
        }
    }

    pub(super) async fn read_target(
        &self,
        resource: &ResourceContext<'_>,
        target: &Target,
    ) -> Outcome<Reading> {
        let slot = &Slot::current(target.address.clone());
        let _turn = resource.turn(slot).await?;
        let provider = resource.provider(slot)?;
        let known = match &target.source {
            Source::Described(_) if target.address.mode() == Mode::Data => {
                let config = self.described(resource, target)?;
                let reply = provider.read_data(resource.kind(), &config, None).await;
                return Ok(answer(resource, slot, &config, reply)
                    .map(|value| Some(RemoteObject::new(value))));
            }
            Source::Described(_) => RemoteObject::new(self.described(resource, target)?),
            Source::Stored => {
                let mut stored = self.walk.require(
                    self.stored(resource, slot),
                    "a step's object is not in the state",
                )?;
                // A provider words what it reads after what it is shown, so it must see the withheld arguments too.
                if let Some(withheld) = self.withheld.borrow().get(&slot.address) {
                    let known = withheld
                        .as_fields()
                        .into_iter()
                        .flatten()
                        .filter(|(_, value)| value.is_wholly_known());
                    let names: Vec<_> = known.map(|(name, _)| name).collect();
                    stored.value = taking(&stored.value, withheld, &names);
                }
                stored
            }
            Source::Imported(id) => {
                let id = self.fill_text(id);
                self.check_filled(&Value::string(&id))?;
                let reply = provider
                    .import(resource.kind(), ImportTarget::Id(&id))
                    .await;
                let found = match answer(resource, slot, &resource.null(), reply) {
                    Ok(found) => found
                        .into_iter()
                        .find(|imported| imported.type_name == resource.kind()),
                    Err(problems) => return Ok(Err(problems)),
                };
                let Some(found) = found else {
                    return Ok(Ok(None));
                };
                found.object
            }
        };
        let reply = provider
            .read(resource.kind(), &known, resource.meta.as_ref())
            .await;
        Ok(
            answer(resource, slot, &known.value, reply).map(|mut object| {
                let schema = &resource.schema.block;
                let value = fill_empty_blocks(
                    schema,
                    &schema.null_write_only(&object.value.unknown_as_null()),
                );
                object.value = resource.mark_like(&value, &known.value);
                (!object.value.is_null()).then_some(object)
            }),
        )
    }
}

/// Warnings are dropped: they concern a call that the user did not write.
fn answer<T>(
    resource: &ResourceContext,
    slot: &Slot,
    sent: &Value,
    reply: Reply<T>,
) -> Result<T, Diagnostics> {
    let mut errors = reply.diagnostics;
    errors.retain(berm_provider::ProviderDiagnostic::is_error);
    if errors.is_empty() && reply.value.is_none() {
        errors.push(berm_provider::ProviderDiagnostic::error(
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
