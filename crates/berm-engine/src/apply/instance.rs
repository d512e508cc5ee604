//! Evaluates one instance with the values that are now known, and has it created, updated or read.

use super::blocks::{Blocks, ExpandedBlock, locate};
use super::context::ApplyContext;
use super::recorder::Recorder;
use super::rollout_values::RolloutValues;
use super::steps::Targets;
use super::write::{Job, Writer};
use crate::Outcome;
use crate::eval::{Frame, Subject};
use crate::object::{taking, without};
use crate::resource_context::{ResourceContext, read, unread};
use berm_config::Node;
use berm_plan::{Action, Apply, Change};
use berm_provider::RemoteObject;
use berm_state::{Object, Slot};
use berm_value::{Str, Value};
use std::cell::RefCell;
use std::collections::HashMap;

pub(super) struct InstanceApplier<'a> {
    context: &'a ApplyContext<'a>,
    recorder: &'a Recorder<'a>,
    values: &'a RolloutValues<'a>,
    blocks: &'a Blocks<'a>,
    targets: &'a Targets<'a>,
    writer: &'a Writer<'a>,
    /// The new objects of a cycle, which still lack their late arguments.
    incomplete: RefCell<HashMap<Slot, RemoteObject>>,
}

impl<'a> InstanceApplier<'a> {
    pub fn new(
        context: &'a ApplyContext<'a>,
        recorder: &'a Recorder<'a>,
        values: &'a RolloutValues<'a>,
        blocks: &'a Blocks<'a>,
        targets: &'a Targets<'a>,
        writer: &'a Writer<'a>,
    ) -> Self {
        Self {
            context,
            recorder,
            values,
            blocks,
            targets,
            writer,
            incomplete: RefCell::default(),
        }
    }

    pub async fn apply(&self, node: &Node, change: &Change) -> Outcome {
        let prior = self.object_to_update(change);
        self.apply_in_turn(node, change, prior).await
    }

    /// Gives a new object in a cycle its late arguments.
    pub async fn complete(&self, node: &Node, change: &Change) -> Outcome {
        let created = self.incomplete.borrow_mut().remove(&change.slot());
        let created = self
            .context
            .walk
            .require(created, "an object is completed before it is created")?;
        self.apply_in_turn(node, change, Some(created)).await
    }

    /// The object as the plan saw it, with what steps have changed since. `None` unless the change is an update.
    fn object_to_update(&self, change: &Change) -> Option<RemoteObject> {
        if change.action != Action::Update {
            return None;
        }
        let stored = self.context.plan.prior_state.current(&change.address)?;
        let patched = self.values.patched(&change.address);
        let names: Vec<Str> = patched.keys().cloned().collect();
        Some(RemoteObject {
            value: taking(&change.before, &Value::object(patched), &names),
            private: stored.private.clone(),
            identity: change.before_identity.clone(),
        })
    }

    async fn apply_in_turn(
        &self,
        node: &Node,
        change: &Change,
        prior: Option<RemoteObject>,
    ) -> Outcome {
        let block = self.blocks.block_of(node, change).await?;
        // The read takes a turn of its own, so it must be over before this task holds one.
        let mut taken_over = None;
        if prior.is_none()
            && let Some(instruction) = self.context.instruction(&change.address)
            && let Some(target) = &instruction.takes_over
        {
            taken_over = Some(Box::pin(self.targets.find(&block.resource, target)).await?);
        }
        let _turn = block.resource.turn(&change.slot()).await?;
        // Thousands of these may wait for their turn, so the large part is allocated only when that has come.
        Box::pin(self.evaluate_and_apply(&block, node, change, prior, taken_over)).await
    }

    async fn evaluate_and_apply(
        &self,
        block: &ExpandedBlock<'_>,
        node: &Node,
        saved: &Change,
        prior: Option<RemoteObject>,
        taken_over: Option<RemoteObject>,
    ) -> Outcome {
        let walk = self.context.walk;
        let resource = &block.resource;
        let slot = saved.slot();
        let (frame, each) = locate(resource, &slot)?;
        let subject = Subject::instance(node, &frame, &slot.address);
        let scope = walk.scope(&frame, &each);
        let instruction = self.context.instruction(&slot.address);

        // An object in a cycle is written twice. Its preconditions go with the create, its postconditions with the completion.
        let is_completion = prior.is_some() && saved.action != Action::Update;
        let late_arguments = match &node.split {
            Some(split) if prior.is_none() => Some(split.arguments),
            _ => None,
        };
        if !is_completion {
            walk.checks.check_preconditions(&subject, &scope)?;
        }
        let declared = match late_arguments {
            Some(_) => resource.config(&slot, &scope.before_completion(node))?,
            None => resource.config(&slot, &scope)?,
        };
        let (config, withheld) = config_to_send(resource, &declared, late_arguments, instruction);
        // A provider must never be asked to write an unknown value.
        if !config.is_wholly_known() {
            let detail = "It uses something that this plan does not create.";
            return Err(resource.fail(&slot, "Configuration is still unknown", detail));
        }

        let mut value = if saved.action == Action::Read {
            self.read(resource, &slot, &frame, &config).await?
        } else {
            let job = Job {
                block,
                frame: &frame,
                scope,
                saved,
                prior,
                withheld,
                instruction,
                taken_over,
            };
            let object = self.writer.write(&job, config).await?;
            if self.context.plan.rollout.has_steps() && saved.action.creates() {
                self.values
                    .note_created(&slot.address, object.value.clone());
            }
            if late_arguments.is_some() {
                self.incomplete
                    .borrow_mut()
                    .insert(slot.clone(), object.clone());
            }
            object.value
        };
        if let Some(instruction) = instruction
            && !instruction.withheld.is_empty()
        {
            value = self.leave_to_steps(saved, &instruction.withheld, &declared, &value);
        }
        // Before the postconditions, and before any task that refers to the instance can start.
        frame.set_instance(&resource.name, &each.key, value.clone());
        if late_arguments.is_some() {
            return Ok(());
        }
        walk.checks.check_postconditions(&subject, &scope, &value)
    }

    /// Keeps the withheld arguments for the steps that set them. Gives the object as it will be after those steps, which
    /// is how what depends on it must see it.
    fn leave_to_steps(
        &self,
        saved: &Change,
        names: &[Str],
        declared: &Value,
        object: &Value,
    ) -> Value {
        let arguments = names
            .iter()
            .filter_map(|name| Some((name.clone(), declared.get(name)?.clone())));
        self.values
            .note_withheld(&saved.address, Value::object(arguments));
        let promised = taking(object, &saved.after, names);
        if promised.is_wholly_known() {
            promised
        } else {
            taking(object, declared, names)
        }
    }

    /// Reads a data source that had to wait for the apply.
    async fn read(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        frame: &Frame,
        config: &Value,
    ) -> Outcome<Value> {
        let value = match read(resource, slot, frame, config).await? {
            Some(value) => value,
            // The read has failed the check that it is nested in, and nothing else.
            None => unread(resource, config),
        };
        let object = RemoteObject::new(value);
        self.recorder
            .save_object(resource, slot, &object, Object::default())
            .await?;
        Ok(object.value)
    }
}

/// The configuration that the provider gets, and the names of the arguments in which it differs from the `declared` one.
fn config_to_send<'a>(
    resource: &ResourceContext,
    declared: &Value,
    late_arguments: Option<&[&'a str]>,
    instruction: Option<&'a Apply>,
) -> (Value, Vec<&'a str>) {
    let mut withheld = late_arguments.unwrap_or_default().to_vec();
    if let Some(instruction) = instruction {
        withheld.extend(instruction.withheld.iter().map(|name| &**name));
    }
    let mut config = without(&resource.schema.block, declared, &withheld);
    if let Some(instruction) = instruction {
        let names: Vec<&str> = instruction.overrides.keys().map(|name| &**name).collect();
        config = taking(
            &config,
            &Value::object(instruction.overrides.clone()),
            &names,
        );
        withheld.extend(names);
    }
    (config, withheld)
}
