//! Runs one step of a rollout.

use super::backoff::{Backoff, pause};
use super::patch::{Patcher, plan_patch};
use super::targets::{Targets, coerce};
use super::wait::wait_until;
use crate::Outcome;
use crate::apply::context::ApplyContext;
use crate::apply::delete::Deleter;
use crate::apply::recorder::{Recorder, remove_object, set_object};
use crate::apply::rollout_values::RolloutValues;
use crate::apply::send::{Sender, Written};
use crate::object::taking;
use crate::resource_context::{ResourceContext, diff};
use berm_address::ResourceInstance;
use berm_plan::{Event, Op, Source, Step, Target};
use berm_provider::RemoteObject;
use berm_state::{Object, Slot};
use berm_value::Str;
use std::time::Duration;

/// After this long, what a read shows is taken to be someone else's change, and no longer a late view of this run's.
const LAGGING: Duration = Duration::from_secs(10);

pub(in crate::apply) struct StepRunner<'a> {
    context: &'a ApplyContext<'a>,
    recorder: &'a Recorder<'a>,
    values: &'a RolloutValues<'a>,
    sender: &'a Sender<'a>,
    targets: &'a Targets<'a>,
    deleter: &'a Deleter<'a>,
    patcher: Patcher<'a>,
}

impl<'a> StepRunner<'a> {
    pub fn new(
        context: &'a ApplyContext<'a>,
        recorder: &'a Recorder<'a>,
        values: &'a RolloutValues<'a>,
        sender: &'a Sender<'a>,
        targets: &'a Targets<'a>,
        deleter: &'a Deleter<'a>,
    ) -> Self {
        Self {
            context,
            recorder,
            values,
            sender,
            targets,
            deleter,
            patcher: Patcher::new(recorder, values, sender, targets),
        }
    }

    pub async fn run(&self, step: &Step) -> Outcome {
        let walk = self.context.walk;
        walk.proceed()?;
        if let Some(words) = step.announcement() {
            walk.engine.emit(Event::Step(words));
        }
        match &step.op {
            Op::Create {
                target,
                is_stored,
                withheld,
            } => self.create(target, *is_stored, withheld.as_ref()).await,
            Op::Destroy(target) => self.destroy(target).await,
            Op::Patch { target, edits } => self.patcher.patch(target, edits).await,
            Op::Rebind { stores, releases } => self.rebind(stores, releases).await,
            Op::Refresh(target) => self.refresh(target).await,
            Op::Await(wait) => wait_until(self.targets, self.values, wait).await,
            Op::Checkpoint => self.recorder.checkpoint().await,
            Op::Pause(duration) => pause(walk, *duration).await,
            Op::Barrier => Ok(()),
            // The order turns these into the tasks of their changes.
            Op::Apply(_) | Op::Delete { .. } => {
                Err(walk.diagnostics.broken("a planned change runs as a step"))
            }
        }
    }

    /// Creates an object. `withheld` names an argument that it gets from an instance which was applied without it.
    async fn create(
        &self,
        target: &Target,
        is_stored: bool,
        withheld: Option<&(ResourceInstance, Str)>,
    ) -> Outcome {
        let resource = self.targets.resource(target).await?;
        let slot = target.slot();
        let _turn = resource.turn(&slot).await?;
        let mut config = self.targets.described(&resource, target)?;
        if let Some((address, argument)) = withheld {
            let arguments = self.values.withheld(address);
            let arguments = self
                .context
                .walk
                .require(arguments, "a step needs an argument that was not withheld")?;
            config = coerce(&resource, &slot, &taking(&config, &arguments, &[argument]))?;
        }
        let change = diff(&resource, &slot, None, &config, None).await?;
        let Written { object, outcome } = self
            .sender
            .send(&resource, &change, &config, is_stored)
            .await?;
        // Whatever the provider gave exists, so it is stored even after an error.
        if is_stored {
            let metadata = Object {
                tainted: outcome.is_err(),
                ..self.recorder.metadata(&slot)
            };
            self.recorder
                .save_object(&resource, &slot, &object, metadata)
                .await?;
            self.values.note_created(&slot.address, object.value);
        }
        outcome
    }

    async fn destroy(&self, target: &Target) -> Outcome {
        let resource = self.targets.resource(target).await?;
        let slot = target.slot();
        // What this run has made or found exists, though a read may not show it yet.
        let object = match &target.source {
            Source::Stored => self.recorder.stored_object(&resource, &slot),
            Source::Described(_) | Source::Imported(_) => {
                Some(self.targets.known(&resource, target).await?)
            }
        };
        // An object that the state does not hold was never made, or is gone already.
        let Some(object) = object else { return Ok(()) };
        let _turn = resource.turn(&slot).await?;
        let stored = matches!(target.source, Source::Stored).then(|| self.recorder.metadata(&slot));
        self.sender
            .send_delete(&resource, &slot, &object, stored.as_ref())
            .await
    }

    /// Hands objects from one address to another. It is one commit, so that no crash leaves an object without an owner.
    async fn rebind(&self, stores: &[Target], releases: &[Slot]) -> Outcome {
        let mut entries = Vec::new();
        // Releases come first, so that an address which is also stored ends with its new object.
        for slot in releases {
            self.deleter.before_release(slot).await?;
            entries.push(remove_object(slot.clone()));
        }
        for target in stores {
            let resource = self.targets.resource(target).await?;
            let slot = target.slot();
            let object = self.targets.known(&resource, target).await?;
            let metadata = self.recorder.metadata(&slot);
            entries.push(set_object(&resource, &slot, &object, metadata)?);
        }
        self.recorder.save(entries).await?;
        // Only after the commit, since a successor no longer puts aside what counts as gone.
        for slot in releases {
            self.deleter.after_release(slot);
        }
        Ok(())
    }

    /// Reads and stores an object whose withheld arguments other steps have set.
    async fn refresh(&self, target: &Target) -> Outcome {
        let resource = self.targets.resource(target).await?;
        let slot = target.slot();
        let mut backoff = Backoff::new(self.context.walk);
        let mut object = self.targets.find(&resource, target).await?;
        // A provider words each read after the one before, so a stale one would show as a change in every later plan.
        while backoff.elapsed() < LAGGING && !self.shows_withheld(&resource, &slot, &object).await?
        {
            backoff.pause().await?;
            object = self.targets.find(&resource, target).await?;
        }
        let metadata = self.recorder.metadata(&slot);
        self.recorder
            .save_object(&resource, &slot, &object, metadata)
            .await
    }

    /// Whether the provider sees nothing left to change about the arguments that steps have changed for the instance.
    async fn shows_withheld(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        object: &RemoteObject,
    ) -> Outcome<bool> {
        let Some(withheld) = self.values.withheld(&slot.address) else {
            return Ok(true);
        };
        let Some(change) = self.context.change(slot) else {
            return Ok(true);
        };
        let mut names = Vec::new();
        for (name, value) in withheld.as_fields().into_iter().flatten() {
            if value.is_wholly_known() && change.before.get(name) != change.after.get(name) {
                names.push(name);
            }
        }
        let _turn = resource.turn(slot).await?;
        let (left, _) = plan_patch(resource, slot, object, &withheld, &names).await?;
        Ok(names
            .iter()
            .all(|name| left.after.get(name) == object.value.get(name)))
    }
}
