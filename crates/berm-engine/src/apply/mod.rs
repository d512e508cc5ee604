//! Carries out a plan. Each result is durable before it is reported, and before anything that needs it starts.

mod create;
mod delete;
mod doubts;
mod invoke;
mod order;
mod provision;
mod send;
mod steps;
mod untangle;

pub(crate) use order::check_order;
pub(crate) use provision::provisioner_arguments;

use crate::eval::{Each, Frame, Phase, Pins, Subject, Walk};
use crate::object::{decode_stored, to_stored};
use crate::resource_context::ResourceContext;
use crate::schedule::{Work, each};
use crate::{Engine, Failed, Outcome, Variables};
use berm_address::{BlockSet, Mode, ProviderConfig, ResourceInstance};
use berm_config::{Node, NodeId, NodeKind};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::{Action, Apply, Change, Edit, Event, Op, Operation, Plan, PlanMode, Tally};
use berm_provider::RemoteObject;
use berm_state::{Entry, Journal, Object, Output, Slot, State};
use berm_value::{Str, Value};
use order::{Order, Task};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

struct Applier<'a> {
    walk: &'a Walk<'a>,
    plan: &'a Plan,
    journal: &'a Journal,
    changes: HashMap<Slot, &'a Change>,
    create_first: Vec<bool>,
    blocks: RefCell<HashMap<NodeId, Rc<Block<'a>>>>,
    /// The key under which each replaced object was put aside.
    deposed: RefCell<HashMap<Slot, berm_address::DeposedKey>>,
    /// The new objects of a cycle, which still lack their late arguments.
    incomplete: RefCell<HashMap<Slot, RemoteObject>>,
    /// The objects that have been destroyed or released.
    gone: RefCell<HashSet<Slot>>,
    /// What the rollout says about planned changes.
    instructions: HashMap<&'a ResourceInstance, &'a Apply>,
    /// For each instance that was applied without some arguments, an object of those.
    withheld: RefCell<HashMap<ResourceInstance, Value>>,
    /// The arguments that steps have changed ahead of an instance's own change.
    patched: RefCell<HashMap<ResourceInstance, BTreeMap<Str, Value>>>,
    /// The edits that steps have made so far, by the type and the id of their object.
    edits_made: RefCell<HashMap<(Str, String), Vec<Edit>>>,
    /// The new objects, whose ids steps may need.
    made: RefCell<HashMap<ResourceInstance, Value>>,
    /// The current objects as they are by now. Without a rollout nothing asks, and it stays empty.
    live: RefCell<State>,
    /// The instances that a failed action taints, and what has been stored for them.
    taintable: HashSet<&'a ResourceInstance>,
    created: RefCell<HashMap<ResourceInstance, (ProviderConfig, Arc<Object>)>>,
    tally: Cell<Tally>,
    /// An error once the journal has failed, after which nothing new starts.
    saving: Cell<Outcome>,
}

/// What all instances of a block share.
struct Block<'a> {
    resource: ResourceContext<'a>,
    dependencies: BlockSet,
}

impl Engine<'_> {
    /// `ephemeral` gives the variables that the plan could not hold. The tally counts what was done.
    pub async fn apply(
        &self,
        plan: &Plan,
        ephemeral: &Variables,
        journal: &Journal,
    ) -> (Tally, Diagnostics) {
        if !plan.rollout.described_steps.is_empty() {
            let detail = "An earlier berm saved this plan, with steps that it would have worked out only in the apply.";
            let error = Diagnostic::error("The plan's steps are not in its file", detail)
                .hint("Make a new plan.");
            return (Tally::default(), error.into());
        }
        if let Err(error) = journal
            .record(vec![Entry::Replace(plan.prior_state.clone())])
            .await
        {
            return (
                Tally::default(),
                Diagnostic::error(error.summary(), error.to_string()).into(),
            );
        }
        let variables: Variables = ephemeral
            .clone()
            .into_iter()
            .chain(plan.variables.clone())
            .collect();
        let instructions = plan.rollout.steps.iter().filter_map(|step| match &step.op {
            Op::Apply(apply) => Some((&apply.address, apply)),
            _ => None,
        });
        let triggers = plan
            .invocations
            .iter()
            .filter_map(|invocation| invocation.trigger.as_ref());
        let tainting =
            triggers.filter(|trigger| trigger.on_failure == berm_config::OnFailure::Taint);
        let mut walk = Walk::new(
            self,
            Phase::Apply(plan.mode),
            &variables,
            Some(&plan.timestamp),
        );
        walk.around.pins = Some(Pins::checking(&self.graph, plan));
        let applier = Applier {
            walk: &walk,
            plan,
            journal,
            changes: plan
                .changes
                .iter()
                .map(|change| (change.slot(), change))
                .collect(),
            create_first: self.graph.create_before_destroy(|_| true),
            blocks: RefCell::default(),
            deposed: RefCell::default(),
            incomplete: RefCell::default(),
            withheld: RefCell::default(),
            gone: RefCell::default(),
            instructions: instructions.collect(),
            patched: RefCell::default(),
            edits_made: RefCell::default(),
            made: RefCell::default(),
            live: RefCell::new(if needs_live_state(plan) {
                plan.prior_state.clone()
            } else {
                State::default()
            }),
            taintable: tainting.map(|trigger| &trigger.resource).collect(),
            created: RefCell::default(),
            tally: Cell::default(),
            saving: Cell::new(Ok(())),
        };
        applier.run().await.ok();
        self.applied.replace(Some(walk.root.clone()));
        if plan.is_narrowed() && !walk.has_errors() {
            let detail = "The plan was made with -target or -exclude. Run `berm plan` to see what it left out.";
            walk.note(Diagnostic::warning(
                "Applied changes may be incomplete",
                detail,
            ));
        }
        (applier.tally.get(), walk.take_diagnostics())
    }
}

fn needs_live_state(plan: &Plan) -> bool {
    plan.rollout.has_steps() || !plan.rollout.stale_entries.is_empty()
}

impl<'a> Applier<'a> {
    async fn run(&self) -> Outcome {
        let Order {
            tasks,
            schedule,
            providers,
        } = self
            .walk
            .ok(Order::new(&self.walk.engine.graph, self.plan))?;
        self.walk.proceed()?;
        self.announce_imports();
        let start = |task: usize| match tasks.get(task) {
            _ if self.saving.get().is_err() => Work::Done(self.saving.get()),
            Some(Task::Node(node)) => self.start(node, &providers),
            Some(Task::Change(node, change)) => Work::pending(self.change(node, change)),
            Some(Task::Complete(node, change)) => Work::pending(self.complete(node, change)),
            Some(Task::Delete(change)) => Work::pending(self.delete(change)),
            Some(Task::Invoke(invocation)) => Work::pending(self.invoke(invocation)),
            Some(Task::Step(step)) => Work::pending(self.step(step)),
            Some(Task::ConfigureAsStored(provider)) => {
                Work::pending(self.walk.configure_as_stored(provider, self.plan))
            }
            Some(Task::Release(provider)) => {
                self.walk.engine.connections.release(provider);
                Work::Done(Ok(()))
            }
            Some(Task::Barrier) | None => Work::Done(Ok(())),
        };
        self.walk
            .with_ephemerals(schedule.run_named(&self.walk.diagnostics, start, |task| {
                tasks.get(task)?.name()
            }))
            .await;
        let mut entries = self.closing_entries();
        if !self.walk.has_errors() {
            entries.extend(self.without_stale_entries().into_iter().flatten());
        }
        self.save(entries).await
    }

    fn start<'s>(&'s self, node: &'a Node, providers: &BTreeSet<ProviderConfig>) -> Work<'s> {
        match &node.kind {
            NodeKind::Provider(address) if providers.contains(address) => {
                Work::pending(self.walk.configure(address, !self.changes_upstream(node)))
            }
            NodeKind::Resource(block, _) if block.name.mode == Mode::Ephemeral => {
                Work::pending(self.walk.open_ephemerals(node, |_, _| false))
            }
            NodeKind::Resource(..) => Work::Done(self.expand(node)),
            _ => Work::Done(self.walk.evaluate(node)),
        }
    }

    /// Such a change may alter what a provider finds when it is configured, even if its arguments stay the same.
    fn changes_upstream(&self, provider: &Node) -> bool {
        let graph = &self.walk.engine.graph;
        let upstream: BTreeSet<_> = graph
            .upstream_resources(provider.id)
            .iter()
            .filter_map(|id| graph.node(*id).resource())
            .collect();
        !upstream.is_empty()
            && self.plan.changes.iter().any(|change| {
                change.action != Action::NoOp && upstream.contains(&change.address.config())
            })
    }

    /// Gives each instance that does not change its value. The others get theirs when they are applied.
    fn expand(&self, node: &'a Node) -> Outcome {
        let resource = ResourceContext::of_node(self.walk, node)?;
        let must_be_planned = self.plan.mode == PlanMode::Normal && !self.plan.is_narrowed();
        each(resource.expand_all()?, |(frame, each)| {
            let slot = resource.slot(&frame, &each);
            let value = match (
                self.changes.get(&slot),
                self.plan.prior_state.current(&slot.address),
            ) {
                (Some(change), _) if change.action == Action::NoOp => change.after.clone(),
                (Some(change), _) if self.plan.mode == PlanMode::Destroy => change.before.clone(),
                (Some(change), _) if change.action == Action::Update && node.split.is_some() => {
                    frame.set_instance(&resource.name, &each.key, change.after.clone());
                    return Ok(());
                }
                (Some(change), _) if change.action != Action::Delete => return Ok(()),
                (None, Some(stored)) => decode_stored(&resource.schema, stored),
                _ if must_be_planned => return Err(unstable_expansion(&resource, &slot)),
                _ => return Ok(()),
            };
            frame.set_instance(&resource.name, &each.key, value.clone());
            let subject = Subject::instance(node, &frame, &slot.address);
            let scope = self.walk.scope(&frame, &each);
            let was_planned = self.changes.contains_key(&slot) || resource.name.mode == Mode::Data;
            if was_planned
                && self.plan.mode == PlanMode::Normal
                && resource.block().is_some_and(|block| block.has_conditions())
            {
                self.walk.check_before(&subject, &scope)?;
                self.walk.check_after(&subject, &scope, &value)?;
            }
            Ok(())
        })?;
        if !must_be_planned && self.plan.mode != PlanMode::Destroy {
            resource.keep_surplus(&self.plan.prior_state, |slot| {
                self.changes.contains_key(slot)
            });
        }
        self.blocks.borrow_mut().insert(
            node.id,
            Rc::new(Block {
                dependencies: resource.dependencies(),
                resource,
            }),
        );
        Ok(())
    }

    /// The frame and the repetition of a planned instance.
    fn locate(&self, resource: &ResourceContext, slot: &Slot) -> Outcome<(Arc<Frame>, Each)> {
        let frame = self.walk.root.descend(&slot.address.resource.module);
        let found = frame.and_then(|frame| {
            Some((
                frame
                    .expansion(&resource.name)?
                    .instance(&slot.address.key)?,
                frame,
            ))
        });
        found
            .map(|(each, frame)| (frame, each))
            .ok_or_else(|| unstable_expansion(resource, slot))
    }

    async fn save(&self, entries: Vec<Entry>) -> Outcome {
        self.remember_created(&entries);
        if needs_live_state(self.plan) {
            let mut state = self.live.borrow_mut();
            for entry in &entries {
                match entry {
                    Entry::SetObject {
                        address,
                        deposed: None,
                        provider,
                        object,
                    } => state.set_object(address, None, provider, object.clone()),
                    Entry::RemoveObject {
                        address,
                        deposed: None,
                    } => drop(state.remove_object(address, None)),
                    _ => {}
                }
            }
        }
        self.journal.record(entries).await.map_err(|error| {
            let failed = self
                .walk
                .fail(Diagnostic::error(error.summary(), error.to_string()));
            self.saving.set(Err(failed));
            failed
        })
    }

    fn entry(
        &self,
        resource: &ResourceContext,
        slot: &Slot,
        object: &RemoteObject,
        template: Object,
    ) -> Outcome<Entry> {
        let stored = to_stored(&resource.schema, &resource.provider, object, template);
        let stored = stored
            .map_err(|error| resource.fail(slot, "Cannot store the object", format!("{error}.")))?;
        let address = slot.address.clone();
        let deposed = slot.deposed.clone();
        Ok(Entry::SetObject {
            address,
            deposed,
            provider: resource.stored_provider(),
            object: stored.into(),
        })
    }

    fn count(&self, change: impl FnOnce(&mut Tally)) {
        let mut tally = self.tally.get();
        change(&mut tally);
        self.tally.set(tally);
    }

    /// Imported objects are part of the prior state, so they are stored with it.
    fn announce_imports(&self) {
        for change in self
            .plan
            .changes
            .iter()
            .filter(|change| change.importing.is_some())
        {
            let id = match &change.importing {
                Some(berm_plan::Importing::Id(id)) if !change.import_is_secret => {
                    Some(("id".into(), id.clone()))
                }
                _ => None,
            };
            let slot = change.slot();
            let operation = Operation::Import;
            self.walk.engine.emit(Event::Started {
                slot: slot.clone(),
                operation,
                id: id.clone(),
            });
            self.walk.engine.emit(Event::Finished {
                slot,
                operation,
                id,
                elapsed: std::time::Duration::ZERO,
            });
            self.count(|tally| tally.imported += 1);
        }
    }

    /// The outputs, the results of checks, and the data sources that a destroy drops.
    fn closing_entries(&self) -> Vec<Entry> {
        let outputs = self.plan.outputs.iter().filter_map(|(name, change)| {
            let value = if change.action == Action::Delete {
                change.after.clone()
            } else {
                self.walk.root.output(name)?
            };
            let name = name.to_string();
            let sensitive = value.deep_marks().is_sensitive();
            let hidden = !sensitive && value.deep_marks().is_hidden();
            let value = value.unmarked_deep().unknown_as_null();
            Some(if value.is_null() {
                Entry::RemoveOutput { name }
            } else {
                Entry::SetOutput {
                    name,
                    output: Output {
                        value,
                        sensitive,
                        hidden,
                    },
                }
            })
        });
        let dropped = self
            .plan
            .dropped_data
            .iter()
            .map(|address| Entry::RemoveObject {
                address: address.clone(),
                deposed: None,
            });
        // The next attempt to destroy may still need them.
        let dropped: Vec<Entry> = if self.walk.has_errors() {
            Vec::new()
        } else {
            dropped.collect()
        };
        let checks = if self.plan.mode == PlanMode::RefreshOnly {
            self.plan.checks.clone()
        } else {
            self.walk.check_results()
        };
        outputs
            .chain(dropped)
            .chain([Entry::SetCheckResults(checks)])
            .collect()
    }
}

fn unstable_expansion(resource: &ResourceContext, slot: &Slot) -> Failed {
    let detail =
        "Its count or for_each gives other instances now than in the plan. Make a new plan.";
    resource.fail(slot, "The plan no longer fits the configuration", detail)
}
