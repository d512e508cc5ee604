//! Runs the tasks of an apply in their order, and hands each to the part for its kind.

use super::blocks::Blocks;
use super::closing::closing_entries;
use super::context::ApplyContext;
use super::delete::Deleter;
use super::instance::InstanceApplier;
use super::invoke::invoke;
use super::old_objects::OldObjects;
use super::order::{Order, Task};
use super::recorder::Recorder;
use super::rollout_values::RolloutValues;
use super::send::Sender;
use super::steps::{StepRunner, Targets, without_stale_entries};
use super::stored_provider::configure_as_stored;
use super::write::Writer;
use crate::Outcome;
use crate::ephemeral::Ephemerals;
use crate::eval::evaluate_node;
use crate::schedule::Work;
use berm_address::{Mode, ProviderConfig};
use berm_config::{Node, NodeKind};
use berm_plan::{Action, Event, Importing, Operation};
use berm_state::Journal;
use std::collections::BTreeSet;
use std::time::Duration;

struct Applier<'a> {
    context: &'a ApplyContext<'a>,
    /// The provider configurations that have work to do. No other is started.
    providers: BTreeSet<ProviderConfig>,
    recorder: &'a Recorder<'a>,
    blocks: &'a Blocks<'a>,
    ephemerals: Ephemerals,
    instances: InstanceApplier<'a>,
    deleter: &'a Deleter<'a>,
    steps: StepRunner<'a>,
}

pub(super) async fn run(context: &ApplyContext<'_>, journal: &Journal) -> Outcome {
    let walk = context.walk;
    let plan = context.plan;
    // The same function checked this order when the plan was made.
    let order = walk.ok(Order::new(&walk.engine.graph, plan))?;
    walk.proceed()?;

    // Each part borrows only those above it.
    let recorder = &Recorder::new(walk, plan, journal);
    let old_objects = &OldObjects::default();
    let values = &RolloutValues::new(walk, &plan.rollout.placeholders);
    let blocks = &Blocks::new(context);
    let sender = &Sender::new(context, recorder);
    let targets = &Targets::new(walk, recorder, values);
    let writer = &Writer::new(context, recorder, sender, old_objects);
    let deleter = &Deleter::new(context, recorder, sender, old_objects);
    let applier = Applier {
        context,
        providers: order.providers,
        recorder,
        blocks,
        ephemerals: Ephemerals::default(),
        instances: InstanceApplier::new(context, recorder, values, blocks, targets, writer),
        deleter,
        steps: StepRunner::new(context, recorder, values, sender, targets, deleter),
    };

    announce_imports(context);
    let tasks = &order.tasks;
    let start = |number: usize| applier.start(tasks.get(number).unwrap_or(&Task::Barrier));
    let name = |number: usize| tasks.get(number)?.name();
    let running = order.schedule.run_named(&walk.diagnostics, start, name);
    applier.ephemerals.keep_open_during(walk, running).await;

    // The outputs are saved even after a failure, as far as they could be evaluated.
    let mut entries = closing_entries(context);
    // After a failure, the objects that the stale entries mirror may still exist.
    if !walk.has_errors()
        && let Ok(cleaned) = without_stale_entries(context, recorder)
    {
        entries.extend(cleaned);
    }
    recorder.save(entries).await
}

impl<'a> Applier<'a> {
    fn start<'s>(&'s self, task: &Task<'a>) -> Work<'s> {
        if let Err(failed) = self.recorder.check_health() {
            return Work::Done(Err(failed));
        }
        let context = self.context;
        match *task {
            Task::Node(node) => self.start_node(node),
            Task::Change(node, change) => Work::pending(self.instances.apply(node, change)),
            Task::Complete(node, change) => Work::pending(self.instances.complete(node, change)),
            Task::Delete(change) => Work::pending(self.deleter.delete(change)),
            Task::Invoke(invocation) => Work::pending(invoke(context, self.recorder, invocation)),
            Task::Step(step) => Work::pending(self.steps.run(step)),
            Task::ConfigureAsStored(provider) => {
                Work::pending(configure_as_stored(context.walk, provider, context.plan))
            }
            Task::Release(provider) => {
                context.walk.engine.connections.release(provider);
                Work::Done(Ok(()))
            }
            Task::Barrier => Work::Done(Ok(())),
        }
    }

    fn start_node<'s>(&'s self, node: &'a Node) -> Work<'s> {
        let walk = self.context.walk;
        match &node.kind {
            NodeKind::Provider(address) if self.providers.contains(address) => {
                // Such a change may alter what the provider finds when it is configured, even with the same arguments.
                let may_reuse = !self.changes_upstream_of(node);
                Work::pending(walk.providers.configure(address, may_reuse))
            }
            NodeKind::Resource(block, _) if block.name.mode == Mode::Ephemeral => {
                Work::pending(self.ephemerals.open_block(walk, node, |_, _| false))
            }
            NodeKind::Resource(..) => Work::Done(self.blocks.expand(node)),
            _ => Work::Done(evaluate_node(walk, node)),
        }
    }

    /// Whether the plan changes a resource that `node` depends on.
    fn changes_upstream_of(&self, node: &Node) -> bool {
        let graph = &self.context.walk.engine.graph;
        let upstream: BTreeSet<_> = graph
            .upstream_resources(node.id)
            .iter()
            .filter_map(|id| graph.node(*id).resource())
            .collect();
        !upstream.is_empty()
            && self.context.plan.changes.iter().any(|change| {
                change.action != Action::NoOp && upstream.contains(&change.address.config())
            })
    }
}

/// Reports each import as done. Imported objects are part of the prior state, so they were stored with it.
fn announce_imports(context: &ApplyContext) {
    let engine = context.walk.engine;
    for change in &context.plan.changes {
        let id = match &change.importing {
            None => continue,
            Some(Importing::Id(id)) if !change.import_is_secret => Some(("id".into(), id.clone())),
            Some(_) => None,
        };
        engine.emit(Event::Started {
            slot: change.slot(),
            operation: Operation::Import,
            id: id.clone(),
        });
        engine.emit(Event::Finished {
            slot: change.slot(),
            operation: Operation::Import,
            id,
            elapsed: Duration::ZERO,
        });
        context.count(|tally| tally.imported += 1);
    }
}
