//! Creates or updates the object of one instance: plans it again, has it written, stores it and provisions it.

use super::blocks::ExpandedBlock;
use super::context::ApplyContext;
use super::old_objects::OldObjects;
use super::provision::run_provisioners;
use super::recorder::{Recorder, remove_object, set_object};
use super::send::{Sender, Written};
use crate::Outcome;
use crate::eval::{Frame, InstanceScope};
use crate::object::{taking, unfulfilled};
use crate::resource_context::{ResourceContext, diff, diff_takeover};
use berm_config::Provisioner;
use berm_plan::{Action, Apply, Change, Operation};
use berm_provider::RemoteObject;
use berm_state::{Object, Slot};
use berm_value::{Str, Value};

/// One instance, about to be written.
pub(super) struct Job<'a> {
    pub block: &'a ExpandedBlock<'a>,
    pub frame: &'a Frame,
    pub scope: InstanceScope<'a>,
    /// The change that the user approved.
    pub saved: &'a Change,
    /// The object to update. `None` to create one.
    pub prior: Option<RemoteObject>,
    /// The arguments that are left out for now, or that a step gives other values.
    pub withheld: Vec<&'a str>,
    /// What a step says about the change.
    pub instruction: Option<&'a Apply>,
    /// The object that exists already, and that the instance gets in the place of a new one.
    pub taken_over: Option<RemoteObject>,
}

impl Job<'_> {
    fn is_new(&self) -> bool {
        self.prior.is_none()
    }

    /// Whether this is the second write of a new object in a cycle.
    fn is_completion(&self) -> bool {
        self.prior.is_some() && self.saved.action != Action::Update
    }

    /// The provisioners that must succeed for the object to be whole.
    fn provisioners(&self) -> Vec<&Provisioner> {
        match self.block.resource.block() {
            Some(block) if self.is_new() => {
                let all = block.provisioners.iter();
                all.filter(|provisioner| !provisioner.on_destroy).collect()
            }
            _ => Vec::new(),
        }
    }

    /// What the state holds of the object besides its value.
    fn metadata(&self) -> Object {
        Object {
            dependencies: self.block.dependencies.clone(),
            create_before_destroy: self.block.create_before_destroy,
            ..Object::default()
        }
    }
}

pub(super) struct Writer<'a> {
    context: &'a ApplyContext<'a>,
    recorder: &'a Recorder<'a>,
    sender: &'a Sender<'a>,
    old_objects: &'a OldObjects,
}

impl<'a> Writer<'a> {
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

    pub async fn write(&self, job: &Job<'_>, config: Value) -> Outcome<RemoteObject> {
        let resource = &job.block.resource;
        let slot = &job.saved.slot();
        resource.validate(slot, &config).await?;
        let prior_value = job.prior.as_ref().map(|prior| &prior.value);
        let (config, _) = resource.advised(slot, prior_value, config);
        let mut change = plan_again(job, &config).await?;
        if let Some(existing) = &job.taken_over {
            let in_place = job
                .instruction
                .map_or(&[][..], |apply| &apply.updated_in_place);
            change = diff_takeover(resource, slot, existing, &config, in_place).await?;
        }
        if let Some(prior) = &job.prior
            && change.action == Action::NoOp
        {
            // Steps have made the change that the plan counts.
            if job.instruction.is_some() {
                self.count(job);
            }
            return Ok(prior.clone());
        }

        let operation = if job.is_new() {
            Operation::Create
        } else {
            Operation::Update
        };
        let progress = resource.begin(slot, operation, Some(&change.before));
        let written = match job.instruction {
            Some(apply) if !apply.existing_items.is_empty() => {
                self.create_missing_items(resource, &change, &config, &apply.existing_items)
                    .await?
            }
            _ => self.sender.send(resource, &change, &config, true).await?,
        };
        // An object that has been in service is not half made. Tainted, the next plan would destroy it, so it stays where
        // it is stored, as after a kill.
        if job.taken_over.is_some()
            && change.action == Action::Update
            && let Err(failed) = written.outcome
        {
            self.recorder.settle(slot).await?;
            return Err(failed);
        }
        // Whatever the provider gave exists, so it is stored even after an error.
        self.store(job, slot, &written).await?;
        written.outcome?;
        let object = written.object;
        self.provision(job, slot, &object).await?;
        self.count(job);
        progress.finish(Some(&object.value));
        Ok(object)
    }

    /// Stores the object in one commit with what it displaces, so that no crash leaves one of them without an owner.
    async fn store(&self, job: &Job<'_>, slot: &Slot, written: &Written) -> Outcome {
        let mut entries = Vec::new();
        // Before the new object takes the slot, or the old one would be overwritten and forgotten.
        if job.is_new() && job.saved.action.is_replace() {
            entries.extend(self.old_objects.depose(slot));
        }
        if let Some(instruction) = job.instruction {
            // In the same commit, or a crash would leave an object that was taken over stored at two addresses.
            for address in &instruction.releases {
                entries.push(remove_object(Slot::current(address.clone())));
            }
        }
        let has_failed = written.outcome.is_err();
        let mut metadata = job.metadata();
        if job.is_new() {
            // It is tainted until its provisioners are done, since a crash may come before that.
            metadata.tainted = has_failed || !job.provisioners().is_empty();
        } else if has_failed && let Some(old) = self.context.plan.prior_state.current(&slot.address)
        {
            // After a failed update, the object may still use what it used before.
            metadata
                .dependencies
                .extend(old.dependencies.iter().cloned());
        }
        entries.push(set_object(
            &job.block.resource,
            slot,
            &written.object,
            metadata,
        )?);
        self.recorder.save(entries).await
    }

    /// Runs the provisioners of a new object, and then stores it without its taint.
    async fn provision(&self, job: &Job<'_>, slot: &Slot, object: &RemoteObject) -> Outcome {
        let provisioners = job.provisioners();
        if provisioners.is_empty() {
            return Ok(());
        }
        let resource = &job.block.resource;
        // A provisioner may name its own instance by its address, as well as by `self`.
        job.frame
            .set_instance(&resource.name, &slot.address.key, object.value.clone());
        let scope = job.scope.with_self(&object.value);
        run_provisioners(self.context.walk, slot, provisioners, &scope).await?;
        self.recorder
            .save_object(resource, slot, object, job.metadata())
            .await
    }

    /// Counts the change. An object in a cycle was counted when it was created.
    fn count(&self, job: &Job) {
        if job.is_new() {
            self.context.count(|tally| tally.added += 1);
        } else if !job.is_completion() {
            self.context.count(|tally| tally.changed += 1);
        }
    }

    /// Has the provider create what the lists hold besides the `existing` items, and gives the object as a whole.
    async fn create_missing_items(
        &self,
        resource: &ResourceContext<'_>,
        whole: &Change,
        config: &Value,
        existing: &[(Str, Value)],
    ) -> Outcome<Written> {
        let mut missing = config.clone();
        for (name, item) in existing {
            let Some(list) = missing.get(name) else {
                continue;
            };
            let mut items = list.as_seq().unwrap_or_default().to_vec();
            // An item that the list has twice is still sent once, and is refused as it would be without steps.
            if let Some(position) = items.iter().position(|listed| listed == item) {
                items.remove(position);
            }
            let shortened = Value::object([(name.clone(), list.with_items(items))]);
            missing = taking(&missing, &shortened, &[name]);
        }
        let change = diff(resource, &whole.slot(), None, &missing, None).await?;
        let mut written = self.sender.send(resource, &change, &missing, true).await?;
        let names: Vec<&Str> = existing.iter().map(|(name, _)| name).collect();
        written.object.value = taking(&written.object.value, &whole.after, &names);
        Ok(written)
    }
}

/// Plans with the values that are now known, and refuses a result that the user has not seen.
async fn plan_again(job: &Job<'_>, config: &Value) -> Outcome<Change> {
    let resource = &job.block.resource;
    let slot = &job.saved.slot();
    let change = diff(resource, slot, job.prior.as_ref(), config, None).await?;
    // The legacy SDK fills in defaults only beside another change, and steps may have taken that one over.
    if change.action == Action::NoOp
        && job
            .instruction
            .is_some_and(|apply| !apply.withheld.is_empty())
    {
        return Ok(change);
    }
    // What is withheld or overridden is not held to the plan here, since steps see to it.
    let mut promised = taking(&job.saved.after, &change.after, &job.withheld);
    if let Some(split) = resource.node.and_then(|node| node.split.as_ref())
        && job.prior.is_some()
        && job.saved.action.creates()
    {
        // The create was checked against the plan already, so a completion answers only for its late arguments.
        promised = taking(&change.after, &promised, split.arguments);
    }
    let detail = match unfulfilled(&resource.schema.block, &promised, &change.after) {
        // The user has approved no destruction, and the order of the apply has no place for one.
        _ if change.action.is_replace() => {
            "The plan showed an update, and the provider now wants a replacement.".to_owned()
        }
        Some(path) => format!(
            "{}{path} now has another value than the plan showed.",
            slot.address
        ),
        None => return Ok(change),
    };
    Err(resource.fail(
        slot,
        "Provider produced inconsistent final plan",
        detail + " The object was not changed. Make a new plan.",
    ))
}
