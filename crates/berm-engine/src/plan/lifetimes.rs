//! Starts the providers that a plan needs, and ends each when the plan has no more work for it.

use super::changes::Changes;
use super::context::PlanContext;
use berm_address::{Mode, ProviderConfig};
use berm_config::NodeKind;
use berm_plan::PlanMode;
use std::collections::BTreeMap;

/// Each provider configuration that the plan uses, with the nodes that use it.
pub(super) fn provider_users<'c>(
    context: &'c PlanContext,
) -> BTreeMap<&'c ProviderConfig, Vec<usize>> {
    let graph = &context.walk.engine.graph;
    let mut users: BTreeMap<_, Vec<usize>> = context
        .providers_of_stored()
        .map(|provider| (provider, Vec::new()))
        .collect();
    for node in graph
        .nodes()
        .iter()
        .filter(|node| context.selection.includes(node.id))
    {
        if let Some(provider) = node.used_provider() {
            let completion = node.split.as_ref().map(|split| split.completion);
            users
                .entry(provider)
                .or_default()
                .extend([node.id].iter().chain(&completion).map(|id| id.index()));
        }
    }
    users
}

/// A provider stays if the advisor or the apply will need it, an ephemeral resource is still to be closed, or an
/// action is still to be planned.
pub(super) fn release(
    context: &PlanContext,
    changes: &Changes,
    address: &ProviderConfig,
    users: &[usize],
) {
    let engine = context.walk.engine;
    let mut blocks = users
        .iter()
        .filter_map(|task| engine.graph.nodes().get(*task)?.block());
    let is_action = |task: &usize| {
        engine
            .graph
            .nodes()
            .get(*task)
            .is_some_and(|node| matches!(node.kind, NodeKind::Action(..)))
    };
    let stays = context.options.keep_providers
        || users.iter().any(is_action)
        || context.options.mode == PlanMode::Destroy
        || blocks.any(|block| block.name.mode == Mode::Ephemeral);
    let is_idle = |instance: &ProviderConfig| {
        !changes.is_busy(instance)
            && engine
                .connections
                .config(instance)
                .is_none_or(|config| config.is_wholly_known())
    };
    for instance in context
        .walk
        .providers
        .instances(address)
        .into_iter()
        .filter(|instance| !stays && is_idle(instance))
    {
        engine.connections.release(&instance);
    }
}
