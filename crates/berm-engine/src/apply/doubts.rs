//! When an apply ends the doubt about creations that an earlier run never heard the end of.

use super::run::apply;
use crate::{EngineContext, Variables};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::{Plan, PlanMode, Tally};
use berm_state::{Entry, Journal, State};

pub(crate) async fn apply_and_settle(
    engine: &EngineContext<'_>,
    plan: &Plan,
    ephemeral: &Variables,
    journal: &Journal,
) -> (Tally, Diagnostics) {
    // Only a whole apply goes on to create what is in doubt, or shows that it is no longer wanted.
    let ends_doubts = plan.mode == PlanMode::Normal && plan.is_complete();
    // The plan may take over what such a create has made. Until that is stored, the doubt is all that says whose
    // it is. A plan without steps takes it over with its first write, as a part of its prior state.
    if ends_doubts
        && !plan.rollout.has_steps()
        && let Err(error) = settle(engine, journal, Some(&plan.prior_state)).await
    {
        return (Tally::default(), error.into());
    }
    let (tally, mut diagnostics) = apply(engine, plan, ephemeral, journal).await;
    // Steps take objects over as they run, so only a rollout that has ended well has them all.
    if ends_doubts && plan.rollout.has_steps() && !diagnostics.has_errors() {
        diagnostics.take(settle(engine, journal, None).await);
    }
    (tally, diagnostics)
}

/// Ends the doubts. With `state`, stores that in the same commit.
async fn settle(
    engine: &EngineContext<'_>,
    journal: &Journal,
    state: Option<&State>,
) -> Result<(), Diagnostic> {
    if engine.options.in_doubt.is_empty() {
        return Ok(());
    }
    let mut entries = Vec::new();
    if let Some(state) = state {
        entries.push(Entry::Replace(state.clone()));
    }
    for address in &engine.options.in_doubt {
        entries.push(Entry::Settle {
            address: address.clone(),
            deposed: None,
        });
    }
    Ok(journal.record(entries).await?)
}
