//! One apply, from storing the prior state to the count of what was done.

use super::applier;
use super::context::ApplyContext;
use crate::eval::{Phase, Pins, Walk};
use crate::{EngineContext, Variables};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::{Plan, Tally};
use berm_state::{Entry, Journal};

pub(crate) async fn apply(
    engine: &EngineContext<'_>,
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
    // Every later entry is a change to the prior state, with its moves, imports and refreshed objects.
    let prior_state = Entry::Replace(plan.prior_state.clone());
    if let Err(error) = journal.record(vec![prior_state]).await {
        return (Tally::default(), error.into());
    }
    // Where both have a variable, the value that the user has approved counts.
    let mut variables = ephemeral.clone();
    variables.extend(plan.variables.clone());
    let walk = Walk::with_pins(
        engine,
        Phase::Apply(plan.mode),
        &variables,
        Some(&plan.timestamp),
        Some(Pins::checking(&engine.graph, plan)),
    );
    // The arguments of what is destroyed, and of its actions, were put together by an earlier run.
    for change in &plan.changes {
        engine.secrets.note(&change.before);
    }
    let context = ApplyContext::new(&walk, plan);
    // A failure is among the walk's diagnostics.
    applier::run(&context, journal).await.ok();
    engine.applied.replace(Some(walk.root.clone()));
    if plan.is_narrowed() && !plan.only_invokes() && !walk.has_errors() {
        let detail =
            "The plan was made with -target or -exclude. Run `berm plan` to see what it left out.";
        walk.note(Diagnostic::warning(
            "Applied changes may be incomplete",
            detail,
        ));
    }
    (context.tally(), walk.take_diagnostics())
}
