//! Runs the steps of a rollout that are no planned change. They write through the same calls as those do.

mod conditions;
mod edits;
mod stale;
mod targets;

use super::Applier;
use super::send::Written;
use crate::Outcome;
use crate::object::{ignore_changes, proposed, taking};
use crate::resource_context::{ResourceContext, diff};
use berm_address::ResourceInstance;
use berm_config::IgnoreChanges;
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Await, Change, Edit, Event, Op, Source, Step, Target};
use berm_provider::{PlanRequest, RemoteObject};
use berm_state::{Entry, Object, Slot};
use berm_value::{Str, Value};
use std::time::Duration;
use targets::Backoff;

/// A read that fails for this long will not pass: the provider has already retried what is transient.
const FAILING: Duration = Duration::from_secs(15);
/// After this long, what a read shows is taken to be someone else's change, and no longer a late view of this run's.
const LAGGING: Duration = Duration::from_secs(10);

impl Applier<'_> {
    pub(super) async fn step(&self, step: &Step) -> Outcome {
        self.walk.proceed()?;
        if let Some(words) = step.announcement() {
            self.walk.engine.emit(Event::Step(words));
        }
        match &step.op {
            Op::Create {
                target,
                is_stored,
                withheld,
            } => self.create(target, *is_stored, withheld.as_ref()).await,
            Op::Destroy(target) => self.destroy(target).await,
            Op::Patch { target, edits } => self.patch(target, edits).await,
            Op::Rebind { stores, releases } => self.rebind(stores, releases).await,
            Op::Refresh(target) => self.refresh(target).await,
            Op::Await(wait) => self.wait(wait).await,
            Op::Checkpoint => self.checkpoint().await,
            Op::Pause(duration) => self.pause(*duration).await,
            Op::Barrier => Ok(()),
            Op::Apply(_) | Op::Delete { .. } => Err(self
                .walk
                .diagnostics
                .broken("a planned change runs as a step")),
        }
    }

    async fn create(
        &self,
        target: &Target,
        is_stored: bool,
        withheld: Option<&(ResourceInstance, Str)>,
    ) -> Outcome {
        let resource = self.site_of(target).await?;
        let slot = Slot::current(target.address.clone());
        let _turn = resource.turn(&slot).await?;
        let mut config = self.described(&resource, target)?;
        if let Some((address, argument)) = withheld {
            let arguments = self.withheld.borrow().get(address).cloned();
            let arguments = self
                .walk
                .require(arguments, "a step needs an argument that was not withheld")?;
            config = self.coerce(&resource, &slot, &taking(&config, &arguments, &[argument]))?;
        }
        let change = diff(&resource, &slot, None, &config, None).await?;
        let Written { object, outcome } = self.send(&resource, &change, &config, is_stored).await?;
        if is_stored {
            let template = Object {
                tainted: outcome.is_err(),
                ..self.template(&slot)
            };
            self.save(vec![self.entry(&resource, &slot, &object, template)?])
                .await?;
            self.made
                .borrow_mut()
                .insert(slot.address.clone(), object.value);
        }
        outcome
    }

    async fn destroy(&self, target: &Target) -> Outcome {
        let resource = self.site_of(target).await?;
        let slot = Slot::current(target.address.clone());
        // What this run has made or found exists, though a read may not show it yet.
        let object = match &target.source {
            Source::Stored => self.stored(&resource, &slot),
            Source::Described(_) | Source::Imported(_) => {
                Some(self.known(&resource, target).await?)
            }
        };
        let Some(object) = object else { return Ok(()) };
        let _turn = resource.turn(&slot).await?;
        let stored = matches!(target.source, Source::Stored).then(|| self.template(&slot));
        self.send_delete(&resource, &slot, &object, stored.as_ref())
            .await
    }

    async fn patch(&self, target: &Target, edits: &[Edit]) -> Outcome {
        let resource = self.site_of(target).await?;
        let slot = Slot::current(target.address.clone());
        let mut prior = self.find(&resource, target).await?;
        if let Some(id) = prior.value.get("id").and_then(Value::as_str) {
            let mut edits_made = self.edits_made.borrow_mut();
            let earlier = edits_made
                .entry((target.address.kind().clone(), id.to_owned()))
                .or_default();
            // The read may not show them yet, and writing its lists back would then undo them.
            prior.value = self.with_edits(&prior.value, earlier);
            earlier.extend_from_slice(edits);
        }
        let _turn = resource.turn(&slot).await?;
        let edited = self.with_edits(&prior.value, edits);
        let names: Vec<&Str> = edits.iter().map(edits::attribute).collect();
        let is_stored = matches!(target.source, Source::Stored);
        let mut result = Written {
            object: prior.clone(),
            outcome: Ok(()),
        };
        if edited != prior.value {
            self.check_filled(&edited)?;
            let unchanged = ignore_changes(
                &IgnoreChanges::All,
                &resource.schema.block,
                &prior.value,
                &prior.value,
            );
            let config = taking(&unchanged, &edited, &names);
            let change = self
                .plan_patch(&resource, &slot, &prior, &config, &names)
                .await?;
            result = self.send(&resource, &change, &config, is_stored).await?;
            if result.outcome.is_ok() {
                // The provider's own read after the change may not show it yet.
                result.object.value = self.with_edits(&result.object.value, edits);
            }
        }
        if is_stored {
            self.save(vec![self.entry(
                &resource,
                &slot,
                &result.object,
                self.template(&slot),
            )?])
            .await?;
            // The instance's own change starts from what the plan saw, and from these edits.
            let mut patched = self.patched.borrow_mut();
            let edited = names
                .iter()
                .filter_map(|name| Some(((*name).clone(), edited.get(name)?.clone())));
            patched
                .entry(slot.address.clone())
                .or_default()
                .extend(edited);
        }
        result.outcome
    }

    fn with_edits(&self, value: &Value, edits: &[Edit]) -> Value {
        edits.iter().fold(value.clone(), |value, edit| {
            edits::apply(&value, edit, &|text| self.fill_text(text))
        })
    }

    /// A change of the named arguments and of nothing else. A replacement is refused.
    async fn plan_patch(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        prior: &RemoteObject,
        config: &Value,
        names: &[&Str],
    ) -> Outcome<Change> {
        let proposed = proposed(&resource.schema.block, &prior.value, config);
        let request = PlanRequest {
            type_name: resource.kind(),
            prior,
            proposed: &proposed,
            config,
            meta: resource.meta.as_ref(),
        };
        let planned = resource.answer(
            slot,
            &[config],
            resource.provider(slot)?.plan(request).await,
        )?;
        for path in &planned.requires_replace {
            let name = path.0.first().and_then(berm_value::Step::as_name);
            if names.iter().any(|edited| Some(&***edited) == name)
                && path.lookup(config) != path.lookup(&prior.value)
            {
                let detail = format!(
                    "A step must change {}{path} in place, and that forces a replacement.",
                    slot.address
                );
                return Err(resource.fail(slot, "Cannot change the object in place", detail));
            }
        }
        // The legacy SDK plans defaults for what an import has left unset, which is not the step's to change.
        let after = match planned.legacy_type_system {
            true => taking(&prior.value, &planned.object.value, names),
            false => planned.object.value,
        };
        let after = resource.mark_like(&after, config);
        Ok(Change {
            before_identity: prior.identity.clone(),
            after_identity: planned.object.identity,
            private: planned.object.private,
            ..Change::new(
                slot.clone(),
                resource.provider.clone(),
                Action::Update,
                prior.value.clone(),
                after,
            )
        })
    }

    async fn rebind(&self, stores: &[Target], releases: &[Slot]) -> Outcome {
        let mut entries = Vec::new();
        for slot in releases {
            self.provision_release(slot).await?;
            entries.push(Entry::RemoveObject {
                address: slot.address.clone(),
                deposed: slot.deposed.clone(),
            });
        }
        for target in stores {
            let resource = self.site_of(target).await?;
            let slot = Slot::current(target.address.clone());
            let object = self.known(&resource, target).await?;
            entries.push(self.entry(&resource, &slot, &object, self.template(&slot))?);
        }
        self.save(entries).await?;
        for slot in releases {
            self.gone.borrow_mut().insert(slot.clone());
            // The summary counts the net effect, as the plan's does.
            if self
                .changes
                .get(slot)
                .is_some_and(|change| change.action.deletes())
            {
                self.count(|tally| tally.destroyed += 1);
            }
        }
        Ok(())
    }

    async fn refresh(&self, target: &Target) -> Outcome {
        let resource = self.site_of(target).await?;
        let slot = Slot::current(target.address.clone());
        let mut backoff = Backoff::new(self.walk.engine.clock);
        let mut object = self.find(&resource, target).await?;
        // A provider words each read after the one before, so a stale one would show as a change in every later plan.
        while backoff.elapsed() < LAGGING && !self.shows_withheld(&resource, &slot, &object).await?
        {
            self.pause(backoff.next()).await?;
            object = self.find(&resource, target).await?;
        }
        self.save(vec![self.entry(
            &resource,
            &slot,
            &object,
            self.template(&slot),
        )?])
        .await
    }

    /// Whether the provider sees nothing left to change about the arguments that steps have changed for the instance.
    async fn shows_withheld(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        object: &RemoteObject,
    ) -> Outcome<bool> {
        let Some(withheld) = self.withheld.borrow().get(&slot.address).cloned() else {
            return Ok(true);
        };
        let Some(change) = self.changes.get(slot) else {
            return Ok(true);
        };
        let mut names = Vec::new();
        for (name, value) in withheld.as_fields().into_iter().flatten() {
            if value.is_wholly_known() && change.before.get(name) != change.after.get(name) {
                names.push(name);
            }
        }
        let unchanged = ignore_changes(
            &IgnoreChanges::All,
            &resource.schema.block,
            &object.value,
            &object.value,
        );
        let config = taking(&unchanged, &withheld, &names);
        let _turn = resource.turn(slot).await?;
        let left = self
            .plan_patch(resource, slot, object, &config, &names)
            .await?;
        Ok(names
            .iter()
            .all(|name| left.after.get(name) == object.value.get(name)))
    }

    async fn wait(&self, wait: &Await) -> Outcome {
        let resource = self.site_of(&wait.target).await?;
        let until = conditions::fill(&wait.until, &|value| self.fill(value));
        let mut backoff = Backoff::new(self.walk.engine.clock);
        let mut failing_since = None;
        loop {
            let seen = match self.read_target(&resource, &wait.target).await? {
                Ok(Some(object)) if conditions::holds(&until, &object.value) => return Ok(()),
                Ok(object) => {
                    failing_since = None;
                    object
                        .map(|object| conditions::obstacle(&until, &object.value))
                        .unwrap_or_default()
                }
                Err(problems)
                    if backoff.elapsed() - *failing_since.get_or_insert(backoff.elapsed())
                        >= FAILING =>
                {
                    self.walk.report(problems).ok();
                    let detail = format!("berm could not tell. {}", wait.detail);
                    return Err(self
                        .walk
                        .fail(Diagnostic::error(&wait.summary, detail).hint(&wait.hint)));
                }
                Err(_) => {
                    self.pause(backoff.next()).await?;
                    continue;
                }
            };
            if backoff.elapsed() >= wait.limit {
                let detail = format!("{}{seen}", wait.detail);
                return Err(self
                    .walk
                    .fail(Diagnostic::error(&wait.summary, detail).hint(&wait.hint)));
            }
            self.pause(backoff.next()).await?;
        }
    }

    async fn checkpoint(&self) -> Outcome {
        self.saving.get()?;
        let saved = self.journal.checkpoint().await;
        self.walk.ok(saved
            .map(drop)
            .map_err(|error| Diagnostic::error(error.summary(), error.to_string())))
    }

    /// Ends early, and fails, once the user has interrupted.
    async fn pause(&self, duration: Duration) -> Outcome {
        const SLICE: Duration = Duration::from_millis(100);
        let clock = self.walk.engine.clock;
        let end = clock.now() + duration;
        while clock.now() < end {
            self.walk.proceed()?;
            clock
                .sleep(SLICE.min(end.saturating_duration_since(clock.now())))
                .await;
        }
        self.walk.proceed()
    }
}
