//! Has the advisor review a draft, and puts the review into the plan.

use super::managed::Configs;
use super::options::PlanOptions;
use crate::advice::object_reader;
use crate::apply::check_order;
use crate::{Advisor, Draft, EngineContext, Review};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::{Change, Plan, PlanMode};
use berm_state::State;

pub(super) fn concerned_advisor<'a>(
    engine: &EngineContext<'a>,
    plan: &Plan,
) -> Option<&'a dyn Advisor> {
    // A refresh changes no object, and a review would make further calls after an interrupt.
    if plan.mode == PlanMode::RefreshOnly || engine.options.interrupt.is_raised() {
        return None;
    }
    let planned = plan
        .changes
        .iter()
        .map(|change| &change.address.resource.name);
    let mut names = planned.chain(plan.deferred.iter().map(|deferred| &deferred.block.name));
    engine
        .options
        .advisor
        .filter(|advisor| names.any(|name| advisor.watches(name)))
}

pub(super) async fn ask_advisor(
    engine: &EngineContext<'_>,
    advisor: &dyn Advisor,
    plan: &Plan,
    stored: &State,
    configs: &Configs,
    options: &PlanOptions,
    forbids_steps: bool,
) -> Review {
    let object_reader = object_reader(engine, plan.prior_state.clone(), &options.variables);
    let is_refreshed = !options.skip_refresh && !options.minimal_refresh;
    let draft = Draft {
        plan,
        stored,
        configs,
        is_refreshed,
        revisions: &options.revisions,
        forbids_steps,
    };
    let mut review = advisor.review(&draft, &object_reader).await;
    review.diagnostics.extend(object_reader.close().await);
    review
}

/// Puts the review into the plan. Steps that fit into no order are left out whole, never in part.
pub(super) async fn accept(
    engine: &EngineContext<'_>,
    advisor: &dyn Advisor,
    mut review: Review,
    plan: &mut Plan,
    stored: &State,
    configs: &Configs,
    options: &PlanOptions,
) -> Diagnostics {
    plan.rollout = std::mem::take(&mut review.rollout);
    let mut cycle = review.cycle.take();
    if plan.rollout.has_steps()
        && let Err(error) = check_order(&engine.graph, plan)
    {
        cycle = Some(error.summary.trim_start_matches("Cycle: ").to_owned());
    }
    if let Some(steps) = cycle
        && !review.diagnostics.has_errors()
    {
        plan.rollout = Default::default();
        // The first review judged the traffic with its steps in place, so none of it holds without them.
        review = ask_advisor(engine, advisor, plan, stored, configs, options, true).await;
        plan.rollout = std::mem::take(&mut review.rollout);
        let detail = format!(
            "The order that keeps traffic contradicts the references of the configuration, so the changes are \
             made in Terraform's order. These would each have to wait for the one before: {steps}."
        );
        let warning = Diagnostic::warning("There is no safe order", detail);
        review
            .diagnostics
            .push(warning.hint("Make the change in two applies: first add, then remove."));
    }
    plan.network = review.network;
    let adopted = plan
        .changes
        .iter()
        .filter(|change| options.imports.contains_key(&change.address));
    review
        .diagnostics
        .extend(adopted.filter_map(refuse_replacement));
    review.diagnostics
}

/// An object that the advisor takes over must never be destroyed for that.
fn refuse_replacement(change: &Change) -> Option<Diagnostic> {
    let paths: Vec<String> = change
        .replace_paths
        .iter()
        .map(ToString::to_string)
        .collect();
    let detail = format!(
        "{} exists with other values of {}, so taking it over would replace it.",
        change.address,
        paths.join(", ")
    );
    change
        .action
        .deletes()
        .then(|| Diagnostic::error("Cannot adopt the object", detail))
}
