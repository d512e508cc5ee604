//! Configures a provider with the values that resources have before the plan changes them.

use crate::Outcome;
use crate::eval::{Phase, Walk, evaluate_node};
use crate::resource_context::load_instances;
use berm_address::ProviderConfig;
use berm_diagnostic::Diagnostic;
use berm_plan::Plan;

pub(super) async fn configure_as_stored(
    walk: &Walk<'_>,
    address: &ProviderConfig,
    plan: &Plan,
) -> Outcome {
    // The old values get a walk of their own, so that nothing else in the apply can read them.
    let stored = Walk::new(
        walk.engine,
        Phase::Inspect,
        walk.variables,
        Some(&plan.timestamp),
    );
    let outcome = configure(&stored, address, plan).await;
    walk.report(stored.take_diagnostics()).and(outcome)
}

async fn configure(walk: &Walk<'_>, address: &ProviderConfig, plan: &Plan) -> Outcome {
    let graph = &walk.engine.graph;
    let needed = graph.closure(graph.provider(address));
    for node in graph.in_order() {
        if needed.get(node.id.index()) != Some(&true) {
            continue;
        }
        match node.block() {
            Some(_) => load_instances(walk, node, &plan.prior_state)?,
            None => evaluate_node(walk, node)?,
        }
    }
    // With an unknown argument, a provider might fall back on another account or region, and destroy there.
    let providers = &walk.providers;
    if !providers.has_stand_in(address) && !providers.config(address)?.is_wholly_known() {
        let detail = format!(
            "{address} must destroy objects first, and the state does not say where they are."
        );
        return Err(walk.fail(Diagnostic::error(
            "Provider configuration is unknown",
            detail,
        )));
    }
    providers.configure(address, true).await
}
