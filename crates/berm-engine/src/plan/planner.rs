//! Walks the graph, and hands each block to the planner for its kind.

use super::actions::ActionPlanner;
use super::changes::Changes;
use super::context::PlanContext;
use super::data::DataPlanner;
use super::deferral::Deferrals;
use super::delete::DeletePlanner;
use super::lifetimes::{provider_users, release};
use super::managed::{Configs, ManagedPlanner};
use super::outputs::plan_outputs;
use super::prior_state::PriorState;
use super::refresh::Refresher;
use super::stored_block::StoredBlock;
use super::tasks::{Task, schedule_tasks};
use crate::Outcome;
use crate::ephemeral::Ephemerals;
use crate::eval::evaluate_node;
use crate::schedule::{Work, all};
use berm_address::{Mode, ProviderConfig};
use berm_config::{Node, NodeKind};
use berm_diagnostic::Diagnostic;
use berm_plan::{Event, Listing, Plan, PlanMode, RefreshEvent};
use berm_state::{Slot, State};
use std::cell::RefCell;
use std::collections::BTreeMap;

struct Planner<'a> {
    context: &'a PlanContext<'a>,
    prior: &'a PriorState,
    changes: &'a Changes,
    refresher: &'a Refresher<'a>,
    deferrals: &'a Deferrals<'a>,
    deletions: &'a DeletePlanner<'a>,
    managed: ManagedPlanner<'a>,
    data: DataPlanner<'a>,
    actions: ActionPlanner<'a>,
    listings: RefCell<Vec<Listing>>,
}

/// Fills in `plan`. `state` is `stored` after the moves. Gives the arguments of what the advisor watches.
pub(super) async fn fill_plan(
    context: &PlanContext<'_>,
    stored: &State,
    state: State,
    plan: &mut Plan,
) -> Configs {
    let ephemerals = Ephemerals::default();
    with_planner(context, &ephemerals, state, async |planner| {
        let engine = context.walk.engine;
        let objects = planner.refresher.objects_to_read();
        engine.emit(Event::Refresh(RefreshEvent::Began { objects }));
        ephemerals
            .keep_open_during(context.walk, planner.run())
            .await;
        engine.emit(Event::Refresh(RefreshEvent::Ended));
        planner.finish(stored, plan);
        planner.managed.take_configs()
    })
    .await
}

/// Plans only for the values that this leaves in the walk, and gives the prior state.
pub(super) async fn plan_objects(
    context: &PlanContext<'_>,
    ephemerals: &Ephemerals,
    state: State,
) -> State {
    with_planner(context, ephemerals, state, async |planner| {
        planner.run().await;
        planner.prior.take_state()
    })
    .await
}

/// Builds a planner, and lends it to `work`. Each part borrows only those above it.
async fn with_planner<T>(
    context: &PlanContext<'_>,
    ephemerals: &Ephemerals,
    state: State,
    work: impl AsyncFnOnce(&Planner<'_>) -> T,
) -> T {
    let prior = &PriorState::new(state);
    let changes = &Changes::default();
    let refresher = &Refresher::new(context, prior);
    let deferrals = &Deferrals::new(context, changes);
    let deletions = &DeletePlanner::new(context, prior, changes, refresher);
    let planner = Planner {
        context,
        prior,
        changes,
        refresher,
        deferrals,
        deletions,
        managed: ManagedPlanner::new(context, prior, changes, refresher, deferrals, deletions),
        data: DataPlanner::new(context, prior, changes, deferrals, ephemerals),
        actions: ActionPlanner::new(context, changes, deferrals),
        listings: RefCell::default(),
    };
    work(&planner).await
}

impl Planner<'_> {
    async fn run(&self) {
        let walk = self.context.walk;
        let is_destroy = self.context.options.mode == PlanMode::Destroy;
        // With nothing stored there is nothing to destroy, however little of the configuration can be evaluated.
        if !is_destroy || !self.context.stored.is_empty() {
            self.run_tasks().await;
        }
        // After the walk, since each object must be refreshed and its `prevent_destroy` may read any value.
        if is_destroy && !walk.has_errors() {
            self.deletions.plan_destroy().await.ok();
        }
        // Last, since the changes decide which actions are triggered.
        if !walk.has_errors() {
            self.actions.plan_actions().await.ok();
        }
    }

    async fn run_tasks(&self) {
        let walk = self.context.walk;
        let users = provider_users(self.context);
        let (tasks, schedule) = schedule_tasks(self.context, &users);
        if walk.engine.options.start_providers {
            walk.engine.connections.prestart(users.keys().copied());
        }
        let start = |task: usize| match tasks.get(task) {
            Some(Task::Node(node)) => self.start(node, &users),
            Some(Task::Refresh(block)) => Work::pending(self.plan_stored(block)),
            Some(Task::Release(provider, users)) => {
                release(self.context, self.changes, provider, users);
                Work::Done(Ok(()))
            }
            None => Work::Done(Err(walk
                .diagnostics
                .broken("a task of the plan has no work"))),
        };
        let name = |task: usize| tasks.get(task)?.name();
        schedule.run_named(&walk.diagnostics, start, name).await;
    }

    fn start<'s>(
        &'s self,
        node: &'s Node,
        used: &BTreeMap<&ProviderConfig, Vec<usize>>,
    ) -> Work<'s> {
        let walk = self.context.walk;
        if !self.context.selection.includes(node.id) || self.deferrals.defers(node) {
            return Work::Done(Ok(()));
        }
        match &node.kind {
            NodeKind::Provider(address) if used.contains_key(address) => {
                Work::pending(self.deferrals.configure(node, address))
            }
            NodeKind::List(..) => Work::pending(self.plan_list(node)),
            NodeKind::Completion(id) => {
                Work::pending(self.managed.plan_completion(walk.engine.graph.node(*id)))
            }
            NodeKind::Resource(block, _) => match block.name.mode {
                Mode::Managed => Work::pending(
                    self.deferrals
                        .or_defer(node, self.managed.plan_managed(node)),
                ),
                Mode::Data => Work::pending(self.data.plan_data(node)),
                Mode::Ephemeral => Work::pending(self.data.plan_ephemeral(node)),
            },
            _ => Work::Done(
                evaluate_node(walk, node)
                    .and_then(|()| self.deferrals.defers_expansion(node))
                    .map(drop),
            ),
        }
    }

    /// Refreshes the objects of a block. If the configuration no longer has it, also plans their end.
    async fn plan_stored(&self, block: &StoredBlock) -> Outcome {
        let context = self.context;
        let graph = &context.walk.engine.graph;
        let is_settled = context.options.remaining.is_some()
            && block.node.is_some_and(|id| context.selection.spares(id));
        // Which instance of its provider an object has is known only when its block is expanded.
        let is_late = block
            .node
            .is_some_and(|id| graph.node(id).provider_key.is_some());
        if is_settled || is_late || self.deferrals.defers_stored(block) {
            return Ok(());
        }
        let slots: Vec<&Slot> = block
            .slots
            .iter()
            .filter(|slot| context.selects(block, slot))
            .collect();
        let Some(first) = slots.first() else {
            return Ok(());
        };
        if block.address.name.mode != Mode::Managed {
            if block.node.is_none() {
                for slot in &slots {
                    self.prior.drop_object(slot);
                }
            }
            return Ok(());
        }
        let resource = &self.refresher.stored_resource(block, first)?;
        self.refresher
            .refresh_block(resource, block, &slots)
            .await?;
        // The orphans of a declared block are known only once it is expanded, so its own node plans them.
        if block.node.is_none() && context.options.mode == PlanMode::Normal {
            let planning = slots
                .iter()
                .map(|slot| self.deletions.plan_orphan(resource, slot));
            all(resource.width(), planning).await?;
        }
        Ok(())
    }

    async fn plan_list(&self, node: &Node) -> Outcome {
        let streams = self.context.options.streams_lists;
        let listings = crate::list::run_list(self.context.walk, node, streams).await?;
        self.listings.borrow_mut().extend(listings);
        Ok(())
    }

    fn finish(&self, stored: &State, plan: &mut Plan) {
        let context = self.context;
        let walk = context.walk;
        if !walk.has_errors() {
            context.moves.check_sources(walk).ok();
            self.managed.check_replace_options();
        }
        plan.prior_state = self.prior.take_state();
        if context.options.invoke.is_none() {
            plan.outputs = plan_outputs(context, self.deferrals, stored, &mut plan.prior_state);
        }
        plan.invocations = self.actions.take_invocations();
        plan.listings = self.listings.take();
        plan.listings
            .sort_by(|first, second| first.address.cmp(&second.address));
        plan.checks = walk.checks.results();
        if context.options.warns_of_undecided_checks && context.options.mode != PlanMode::Destroy {
            walk.checks.warn_of_undecided();
        }
        for slot in &context.doomed {
            if slot.address.mode() == Mode::Data {
                plan.dropped_data.push(slot.address.clone());
            }
        }
        plan.changes = self.changes.take();
        plan.drift = self.refresher.take_drift();
        plan.prior_state.check_results = plan.checks.clone();
        self.deferrals.list_deferred(plan);
        plan.relevant_attributes = super::relevant::attributes(walk, plan);
        // An invocation changes nothing, so its targets leave no change out.
        if context.options.is_narrowed() && context.options.invoke.is_none() {
            let detail = "With -target or -exclude, the plan may leave out changes that the configuration asks for.";
            walk.note(Diagnostic::warning(
                "Resource targeting is in effect",
                detail,
            ));
        }
    }
}
