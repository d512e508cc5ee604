//! Creates and updates objects, and reads the data sources that had to wait.

use super::send::Written;
use super::{Applier, Block};
use crate::Outcome;
use crate::eval::{Frame, InstanceScope, Subject};
use crate::object::{proposed_unknown, taking, unfulfilled, without};
use crate::resource_context::{ResourceContext, diff, read};
use berm_address::DeposedKey;
use berm_config::Node;
use berm_plan::{Action, Apply, Change, Operation};
use berm_provider::RemoteObject;
use berm_state::{Entry, Object, Slot};
use berm_value::{Str, Value};
use std::borrow::Cow;
use std::rc::Rc;

/// One instance, about to be written.
struct Job<'a> {
    block: &'a Block<'a>,
    frame: &'a Frame,
    scope: InstanceScope<'a>,
    /// The change that the user approved.
    saved: &'a Change,
    /// The object to update. `None` to create one.
    prior: Option<RemoteObject>,
    /// The arguments that are left out for now, or that a step gives other values.
    withheld: Vec<&'a str>,
    /// What a step says about the change.
    instruction: Option<&'a Apply>,
    /// The object that exists already, and that the instance gets in the place of a new one.
    taken_over: Option<RemoteObject>,
}

impl Applier<'_> {
    pub(super) async fn change(&self, node: &Node, change: &Change) -> Outcome {
        let stored = if change.action == Action::Update {
            self.plan.prior_state.current(&change.address)
        } else {
            None
        };
        let patched = Value::object(
            self.patched
                .borrow()
                .get(&change.address)
                .cloned()
                .unwrap_or_default(),
        );
        let edited: Vec<_> = patched
            .as_fields()
            .into_iter()
            .flatten()
            .map(|(name, _)| name)
            .collect();
        let prior = stored.map(|stored| RemoteObject {
            value: taking(&change.before, &patched, &edited),
            private: stored.private.clone(),
            identity: change.before_identity.clone(),
        });
        self.in_turn(node, change, prior).await
    }

    pub(super) async fn complete(&self, node: &Node, change: &Change) -> Outcome {
        let made = self.incomplete.borrow_mut().remove(&change.slot());
        let made = self
            .walk
            .require(made, "an object is completed before it is created")?;
        self.in_turn(node, change, Some(made)).await
    }

    async fn in_turn(&self, node: &Node, change: &Change, prior: Option<RemoteObject>) -> Outcome {
        let block = self.walk.require(
            self.blocks.borrow().get(&node.id).cloned(),
            "a block changes before it is expanded",
        )?;
        let block = match block
            .resource
            .bind_key(&change.slot(), &change.provider.key)
            .await?
        {
            Cow::Owned(resource) => Rc::new(Block {
                resource,
                dependencies: block.dependencies.clone(),
            }),
            Cow::Borrowed(_) => block.clone(),
        };
        let existing = self
            .instructions
            .get(&change.address)
            .and_then(|apply| apply.takes_over.as_ref());
        let taken_over = match existing {
            Some(target) if prior.is_none() => {
                Some(Box::pin(self.find(&block.resource, target)).await?)
            }
            _ => None,
        };
        let _turn = block.resource.turn(&change.slot()).await?;
        // Thousands of these may wait for their turn, so the large part is allocated only when that has come.
        Box::pin(self.evaluate_and_apply(&block, node, change, prior, taken_over)).await
    }

    async fn evaluate_and_apply(
        &self,
        block: &Block<'_>,
        node: &Node,
        saved: &Change,
        prior: Option<RemoteObject>,
        taken_over: Option<RemoteObject>,
    ) -> Outcome {
        let resource = &block.resource;
        let slot = saved.slot();
        let (frame, each) = self.locate(resource, &slot)?;
        let subject = Subject::instance(node, &frame, &slot.address);
        let scope = self.walk.scope(&frame, &each);
        let late = if prior.is_none() {
            node.split.as_ref().map(|split| split.arguments)
        } else {
            None
        };
        let instruction = self.instructions.get(&slot.address).copied();
        let advised = instruction.map_or(&[][..], |apply| &apply.withheld);
        let mut withheld: Vec<&str> = late
            .into_iter()
            .flatten()
            .copied()
            .chain(advised.iter().map(|name| &**name))
            .collect();
        if prior.is_none() || saved.action == Action::Update {
            self.walk.check_before(&subject, &scope)?;
        }
        let written = resource.config(
            &slot,
            &if late.is_some() {
                scope.before_completion(node)
            } else {
                scope
            },
        )?;
        let mut config = without(&resource.schema.block, &written, &withheld);
        if let Some(apply) = instruction {
            let names: Vec<&str> = apply.overrides.keys().map(|name| &**name).collect();
            config = taking(&config, &Value::object(apply.overrides.clone()), &names);
            withheld.extend(names);
        }
        if !config.is_wholly_known() {
            return Err(resource.fail(
                &slot,
                "Configuration is still unknown",
                "It uses something that this plan does not create.",
            ));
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
            let made = self.write(&job, config).await?;
            if self.plan.rollout.has_steps() && saved.action.creates() {
                self.made
                    .borrow_mut()
                    .insert(slot.address.clone(), made.value.clone());
            }
            self.incomplete
                .borrow_mut()
                .extend(late.map(|_| (slot.clone(), made.clone())));
            made.value
        };
        if !advised.is_empty() {
            let arguments = advised
                .iter()
                .filter_map(|name| Some((name.clone(), written.get(name)?.clone())));
            self.withheld
                .borrow_mut()
                .insert(slot.address.clone(), Value::object(arguments));
            // What follows sees the values that other steps set.
            let promised = taking(&value, &saved.after, advised);
            value = if promised.is_wholly_known() {
                promised
            } else {
                taking(&value, &written, advised)
            };
        }
        frame.set_instance(&resource.name, &each.key, value.clone());
        if late.is_some() {
            Ok(())
        } else {
            self.walk.check_after(&subject, &scope, &value)
        }
    }

    async fn read(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        frame: &Frame,
        config: &Value,
    ) -> Outcome<Value> {
        let unread =
            || resource.mark_like(&proposed_unknown(&resource.schema.block, config), config);
        let value = read(resource, slot, frame, config)
            .await?
            .unwrap_or_else(unread);
        self.save(vec![self.entry(
            resource,
            slot,
            &RemoteObject::new(value.clone()),
            Object::default(),
        )?])
        .await?;
        Ok(value)
    }

    async fn write(&self, job: &Job<'_>, config: Value) -> Outcome<RemoteObject> {
        let Job {
            block: Block {
                resource,
                dependencies,
            },
            saved,
            ..
        } = job;
        let slot = &saved.slot();
        resource.validate(slot, &config).await?;
        let (config, _) =
            resource.advised(slot, job.prior.as_ref().map(|prior| &prior.value), config);
        let mut change = plan_again(job, &config).await?;
        if let Some(existing) = &job.taken_over {
            let in_place = job
                .instruction
                .map_or(&[][..], |apply| &apply.updated_in_place);
            change = resource
                .diff_takeover(slot, existing, &config, in_place)
                .await?;
        }
        let is_new = job.prior.is_none();
        let is_completion = job.prior.is_some() && saved.action != Action::Update;
        if let Some(prior) = job.prior.clone()
            && change.action == Action::NoOp
        {
            // Steps have made the change that the plan counts.
            self.count(|tally| {
                tally.changed += usize::from(job.instruction.is_some() && !is_completion)
            });
            return Ok(prior);
        }
        let create_before_destroy = resource
            .node
            .and_then(|node| self.create_first.get(node.id.index()))
            == Some(&true);
        let template = |tainted| Object {
            dependencies: dependencies.clone(),
            create_before_destroy,
            tainted,
            ..Object::default()
        };
        let progress = resource.begin(
            slot,
            if is_new {
                Operation::Create
            } else {
                Operation::Update
            },
            Some(&change.before),
        );
        let Written { object, outcome } =
            match job.instruction.map(|apply| apply.existing_items.as_slice()) {
                Some(existing @ [_, ..]) => {
                    self.create_missing_items(resource, &change, &config, existing)
                        .await?
                }
                _ => self.send(resource, &change, &config, true).await?,
            };
        // An object that has been in service is not half made. Tainted, the next plan would destroy it, so it stays where
        // it is stored, as after a kill.
        if job.taken_over.is_some()
            && change.action == Action::Update
            && let Err(failed) = outcome
        {
            self.save(vec![Entry::Settle {
                address: slot.address.clone(),
                deposed: None,
            }])
            .await?;
            return Err(failed);
        }
        let provisioners = resource
            .block()
            .into_iter()
            .flat_map(|block| &block.provisioners);
        let provisioners: Vec<_> = provisioners
            .filter(|provisioner| is_new && !provisioner.on_destroy)
            .collect();
        let mut entries = Vec::new();
        if is_new && saved.action.is_replace() && !self.gone.borrow().contains(slot) {
            entries.push(self.depose(slot));
        }
        for address in job
            .instruction
            .into_iter()
            .flat_map(|apply| &apply.releases)
        {
            entries.push(Entry::RemoveObject {
                address: address.clone(),
                deposed: None,
            });
        }
        let mut stored = template(is_new && (outcome.is_err() || !provisioners.is_empty()));
        if let Some(old) = self.plan.prior_state.current(&slot.address)
            && outcome.is_err()
            && !is_new
        {
            stored.dependencies.extend(old.dependencies.iter().cloned());
        }
        entries.push(self.entry(resource, slot, &object, stored)?);
        self.save(entries).await?;
        outcome?;
        if !provisioners.is_empty() {
            job.frame
                .set_instance(&resource.name, &slot.address.key, object.value.clone());
            self.provision(slot, provisioners, &job.scope.with_self(&object.value))
                .await?;
            self.save(vec![self.entry(
                resource,
                slot,
                &object,
                template(false),
            )?])
            .await?;
        }
        self.count(|tally| {
            *(if is_new {
                &mut tally.added
            } else {
                &mut tally.changed
            }) += usize::from(!is_completion)
        });
        progress.finish(Some(&object.value));
        Ok(object)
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
            missing = taking(
                &missing,
                &Value::object([(name.clone(), list.with_items(items))]),
                &[name],
            );
        }
        let change = diff(resource, &whole.slot(), None, &missing, None).await?;
        let mut written = self.send(resource, &change, &missing, true).await?;
        let names: Vec<&Str> = existing.iter().map(|(name, _)| name).collect();
        written.object.value = taking(&written.object.value, &whole.after, &names);
        Ok(written)
    }

    /// The old object is put aside only together with storing the new, so a failed create leaves it in place.
    fn depose(&self, slot: &Slot) -> Entry {
        let key = DeposedKey::random();
        self.deposed.borrow_mut().insert(slot.clone(), key.clone());
        Entry::Depose {
            address: slot.address.clone(),
            key,
        }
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
    let mut promised = taking(&job.saved.after, &change.after, &job.withheld);
    if let Some(split) = resource.node.and_then(|node| node.split.as_ref())
        && job.prior.is_some()
        && job.saved.action.creates()
    {
        promised = taking(&change.after, &promised, split.arguments);
    }
    let detail = match unfulfilled(&resource.schema.block, &promised, &change.after) {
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
