//! What a plan is asked to do.

use super::revisions::Revisions;
use crate::eval::Walk;
use crate::{Outcome, Variables};
use berm_address::{ActionTarget, ConfigResource, ResourceInstance, Selector};
use berm_config::{Graph, Node, NodeId, NodeKind, Removed};
use berm_diagnostic::Diagnostic;
use berm_plan::{Plan, PlanMode};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default)]
pub struct PlanOptions {
    pub mode: PlanMode,
    pub skip_refresh: bool,
    /// Reads only the objects that would change if they were as stored.
    pub minimal_refresh: bool,
    pub targets: Vec<Selector>,
    pub excludes: Vec<Selector>,
    /// For a later round: the blocks that the round before has deferred. The instances of all others stay as they are.
    pub remaining: Option<BTreeSet<ConfigResource>>,
    pub replace: BTreeSet<ResourceInstance>,
    pub variables: Variables,
    /// In RFC 3339 form.
    pub timestamp: String,
    /// Whether a `removed` block that does not say forgets its objects, as in OpenTofu, or destroys them.
    pub removed_forgets: bool,
    /// Objects to import by id, besides those of `import` blocks.
    pub imports: BTreeMap<ResourceInstance, String>,
    pub revisions: Revisions,
    /// Plans only this action and what it needs. The mode must be `RefreshOnly`, and so for a query. `targets` then
    /// picks among the objects that trigger the action.
    pub invoke: Option<berm_address::ActionTarget>,
    /// Runs only the `list` blocks and what they need.
    pub is_query: bool,
    /// Sends the results of each list as an event, as soon as that list is complete.
    pub streams_lists: bool,
    /// Warns of the assertions of `check` blocks that the plan cannot decide.
    pub warns_of_undecided_checks: bool,
    /// Leaves `moved` blocks for a later plan.
    pub skip_moves: bool,
    /// Leaves every provider running, where otherwise one with nothing to change ends after its last call.
    pub keep_providers: bool,
}

impl PlanOptions {
    /// What to plan once `plan` is applied. `None` if that leaves nothing deferred.
    pub fn next_round(&self, plan: &Plan) -> Option<Self> {
        let remaining: BTreeSet<_> = plan
            .deferred
            .iter()
            .map(|deferred| deferred.block.clone())
            .collect();
        let replace = self
            .replace
            .iter()
            .filter(|address| remaining.contains(&address.config()))
            .cloned()
            .collect();
        (!remaining.is_empty()).then(|| Self {
            remaining: Some(remaining),
            replace,
            ..self.clone()
        })
    }

    /// Whether the objects of a `removed` block only leave the state.
    pub(super) fn forgets(&self, removed: &Removed) -> bool {
        removed
            .destroy
            .map_or(self.removed_forgets, |destroy| !destroy)
    }

    pub(super) fn is_narrowed(&self) -> bool {
        !self.targets.is_empty() || !self.excludes.is_empty()
    }
}

/// The nodes that a query or `-invoke` is about. `None` for any other plan.
pub(super) fn only_wanted(walk: &Walk, options: &PlanOptions) -> Outcome<Option<Vec<NodeId>>> {
    let graph = &walk.engine.graph;
    if options.is_query {
        let lists = graph
            .nodes()
            .iter()
            .filter(|node| matches!(node.kind, NodeKind::List(..)));
        return Ok(Some(lists.map(|node| node.id).collect()));
    }
    let Some(ActionTarget(target)) = &options.invoke else {
        return Ok(None);
    };
    let block = target.resource().map(|action| action.config());
    let Some(id) = block.and_then(|block| graph.action(&block)) else {
        return Err(walk.fail(Diagnostic::error(
            "Action does not exist",
            "No action block has the address that -invoke gives.",
        )));
    };
    let mut wanted = vec![id];
    if matches!(&graph.node(id).kind, NodeKind::Action(action, _) if action.uses_caller()) {
        wanted.extend(
            calling_blocks(graph, id, &options.targets)
                .iter()
                .map(|node| node.id),
        );
    } else if !options.targets.is_empty() {
        let detail = "With -invoke, -target picks the objects that `caller` stands for, and this action does not use it.";
        return Err(walk.fail(Diagnostic::error("Incompatible options", detail)));
    }
    Ok(Some(wanted))
}

/// The resources that may trigger `action`. With targets, only those of which one names an instance.
pub(super) fn calling_blocks<'g>(
    graph: &'g Graph,
    action: NodeId,
    targets: &[Selector],
) -> Vec<&'g Node> {
    let mut callers = Vec::new();
    for node in graph.nodes() {
        let Some(block) = node.resource() else {
            continue;
        };
        let is_named = targets.is_empty() || targets.iter().any(|target| target.touches(&block));
        if is_named && graph.triggered_actions(node).contains(&action) {
            callers.push(node);
        }
    }
    callers
}
