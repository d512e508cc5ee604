//! The one place that decides the order of an apply. It is a pure function of the graph and the plan.
//!
//! Changes follow the references of the configuration. Destruction follows the dependencies in the state, backwards.
//! An object is destroyed before the changes around it, or after them if it is `create_before_destroy`. Where no order
//! keeps every object for as long as it is in use, there is none, and the plan fails.

mod actions;
mod builder;
mod dependencies;
mod destructions;
mod steps;
mod task;
#[cfg(test)]
mod tests;

pub(super) use task::Task;

use super::untangle::untangle;
use crate::schedule::Schedule;
use berm_address::{Mode, ProviderConfig};
use berm_config::{Graph, Node, NodeKind};
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change, Plan};
use builder::Builder;
use std::collections::BTreeSet;

pub(super) struct Order<'a> {
    pub tasks: Vec<Task<'a>>,
    pub schedule: Schedule,
    /// The configurations that have work to do.
    pub providers: BTreeSet<ProviderConfig>,
}

/// Fails if the plan could not be applied in any order.
pub(crate) fn check_order(graph: &Graph, plan: &Plan) -> Result<(), Diagnostic> {
    let is_idle = plan
        .changes
        .iter()
        .all(|change| change.action == Action::NoOp);
    if is_idle && !plan.rollout.has_steps() {
        Ok(())
    } else {
        Order::new(graph, plan).map(drop)
    }
}

impl<'a> Order<'a> {
    pub fn new(graph: &'a Graph, plan: &'a Plan) -> Result<Self, Diagnostic> {
        let mut as_stored = Vec::new();
        loop {
            let Builder {
                tasks,
                edges,
                providers,
                ..
            } = build(graph, plan, &as_stored)?;
            let cycle = match untangle(tasks.len(), edges) {
                Ok(edges) => {
                    let mut schedule = Schedule::new(tasks.len());
                    for (first, then, _) in edges {
                        schedule.order(first, then);
                    }
                    return Ok(Self {
                        tasks,
                        schedule,
                        providers,
                    });
                }
                Err(cycle) => cycle,
            };
            // A provider may wait for the replacement of the very object that its own objects must not outlive, such
            // as a cluster. It then destroys those while it still points at the old one.
            let mut in_cycle = cycle.iter().filter_map(|task| tasks.get(*task));
            let way_out = in_cycle.find_map(|task| {
                let Task::Node(node) = *task else { return None };
                let NodeKind::Provider(provider) = &node.kind else {
                    return None;
                };
                let would_help =
                    !as_stored.contains(&provider) && is_known_from_state(graph, plan, node);
                would_help.then_some(provider)
            });
            match way_out {
                Some(provider) => as_stored.push(provider),
                None => return Err(describe_cycle(&tasks, &cycle)),
            }
        }
    }
}

/// All tasks and edges, which may still form cycles. The providers of `as_stored` are first configured from the state.
fn build<'a>(
    graph: &'a Graph,
    plan: &'a Plan,
    as_stored: &[&'a ProviderConfig],
) -> Result<Builder<'a>, Diagnostic> {
    let mut builder = Builder::new(graph, plan);
    for provider in as_stored {
        builder.add_stored_provider(provider);
    }
    // Changes come first, since a destruction is ordered against its successor, and a step against both.
    builder.add_changes()?;
    builder.add_deletes();
    steps::add_steps(&mut builder)?;
    builder.follow_references();
    builder.follow_dependencies();
    // This goes by the edges so far. A destruction that it drops must trigger no action.
    builder.skip_unneeded_deletes();
    actions::add_invocations(&mut builder);
    builder.hold_back_checks();
    // A provider is released only after all its tasks, so none may be added later.
    builder.release_providers();
    Ok(builder)
}

/// Whether the prior state has all that the configuration of a provider needs, and the provider has one instance.
fn is_known_from_state(graph: &Graph, plan: &Plan, provider: &Node) -> bool {
    let upstream = graph
        .upstream_resources(provider.id)
        .iter()
        .filter_map(|id| graph.node(*id).resource());
    let upstream: BTreeSet<_> = upstream.collect();
    let is_missing = |change: &Change| {
        matches!(change.action, Action::Create | Action::Read)
            && upstream.contains(&change.address.config())
    };
    let is_keyed = |change: &Change| {
        !change.provider.key.is_none() && graph.provider(&change.provider) == Some(provider.id)
    };
    upstream
        .iter()
        .all(|block| block.name.mode != Mode::Ephemeral)
        && !plan
            .changes
            .iter()
            .any(|change| is_missing(change) || is_keyed(change))
}

/// Names the steps on objects and the providers between them. The values that link those would only be noise.
fn describe_cycle(tasks: &[Task], cycle: &[usize]) -> Diagnostic {
    let mut steps = Vec::new();
    for task in cycle.iter().filter_map(|task| tasks.get(*task)) {
        match task {
            Task::Node(node) if !matches!(node.kind, NodeKind::Provider(_)) => {}
            _ => steps.extend(task.name()),
        }
    }
    let list: String = steps.iter().map(|step| format!("\n  {step}")).collect();
    let detail = format!(
        "Every order of these steps would destroy an object that is still in use. Each must come before the next, and \
         the last before the first:\n{list}"
    );
    let hint = "Make the change in two applies: first take away what uses the old objects, then replace them. Or give \
                what is replaced `create_before_destroy`.";
    Diagnostic::error(format!("Cycle: {}", steps.join(", ")), detail).hint(hint)
}
