//! Makes a plan: drafts it, has the advisor review it, and checks that it can be applied in some order.
//!
//! A draft settles moves and targets (`context`), and then walks the graph (`planner`). It refreshes each stored object
//! (`refresh`) into the `prior_state`, compares that with its block (`managed`, `data`, `delete`), and records the
//! `changes`.

mod actions;
mod at_risk;
mod changes;
mod context;
mod data;
mod deferral;
mod delete;
mod destroy;
mod draft;
mod fallout;
mod imports;
mod lifetimes;
mod managed;
mod moves;
mod options;
mod outputs;
mod pending;
mod planner;
mod prefetch;
mod prior_state;
mod protection;
mod read;
mod refresh;
mod relevant;
mod removed_blocks;
mod review;
mod revisions;
mod stored_block;
mod survey;
mod tasks;
mod triggers;

pub(crate) use draft::draft;
pub use options::PlanOptions;
pub use revisions::Revisions;
pub use survey::ImportRequest;
pub(crate) use survey::survey;
pub(crate) use triggers::resolve_trigger;

use crate::EngineContext;
use crate::advice::suggest_moved_blocks;
use crate::apply::check_order;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::{Action, Change, Plan};
use berm_state::State;
use review::{accept, ask_advisor, concerned_advisor};

/// Each revision can bring another to light, as when a group that keeps its id lets its rules keep theirs.
const MAX_DRAFTS: usize = 12;

pub(crate) async fn plan(
    engine: &EngineContext<'_>,
    stored: &State,
    options: &PlanOptions,
) -> (Plan, Diagnostics) {
    let mut options = options.clone();
    let mut drafts = 0;
    let (mut plan, mut diagnostics) = loop {
        let (mut plan, configs, mut diagnostics) = draft(engine, stored, &options).await;
        drafts += 1;
        plan.is_advised = engine.options.advisor.is_some();
        // A query changes nothing, and another draft would send its results again.
        if options.is_query {
            break (plan, diagnostics);
        }
        let Some(advisor) = concerned_advisor(engine, &plan) else {
            break (plan, diagnostics);
        };
        let _phase = berm_profile::time(berm_profile::Kind::Phase, "advice");
        let review = ask_advisor(engine, advisor, &plan, stored, &configs, &options, false).await;
        let has_revisions = !review.revisions.is_empty() || !review.imports.is_empty();
        if has_revisions && !review.diagnostics.has_errors() && drafts < MAX_DRAFTS {
            options.revisions.extend(review.revisions);
            // Nothing is imported where the state has an object, even one that is gone.
            let gone = plan
                .drift
                .iter()
                .filter(|drift| drift.action == Action::Delete);
            let in_the_way = gone.filter(|drift| review.imports.contains_key(&drift.address));
            options
                .revisions
                .vanished
                .extend(in_the_way.map(Change::slot));
            options.imports.extend(review.imports);
            continue;
        }
        if has_revisions && !review.diagnostics.has_errors() {
            let detail = "This is a fault in berm: each review of the plan asks for another draft.";
            diagnostics.push(
                Diagnostic::error("The plan does not settle", detail).hint("Pass -advise=false."),
            );
        }
        // A failed draft lacks changes, so steps that were worked out from it cannot be trusted.
        if !plan.errored {
            diagnostics.extend(
                accept(
                    engine, advisor, review, &mut plan, stored, &configs, &options,
                )
                .await,
            );
        }
        break (plan, diagnostics);
    };
    engine.reads.take();
    // A cycle must show before the user approves. `accept` has checked the order of a plan with steps.
    if !diagnostics.has_errors() && !plan.errored && !plan.rollout.has_steps() {
        diagnostics.extend(check_order(&engine.graph, &plan).err());
    }
    if plan.is_advised && !plan.errored {
        diagnostics.extend(suggest_moved_blocks(engine, &plan));
    }
    plan.errored |= diagnostics.has_errors();
    (plan, diagnostics)
}
