//! Makes a plan: drafts it, has the advisor review it, and checks that it can be applied in some order.

use super::{Advisor, Draft, ObjectReader, Review};
use crate::apply::check_order;
use crate::plan::Configs;
use crate::{Engine, PlanOptions};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::{Action, Change, Plan, PlanMode};
use berm_state::State;

/// Each revision can bring another to light, as when a group that keeps its id lets its rules keep theirs.
const MAX_DRAFTS: usize = 12;

impl Engine<'_> {
    /// Validates, and then plans. With errors, the plan says so and holds what was found before them.
    pub async fn plan(&self, stored: &State, options: &PlanOptions) -> (Plan, Diagnostics) {
        let mut options = options.clone();
        let mut drafts = 0;
        let (mut plan, mut diagnostics) = loop {
            let (mut plan, configs, mut diagnostics) = self.draft(stored, &options).await;
            drafts += 1;
            plan.is_advised = self.options.advisor.is_some();
            let Some(advisor) = self.concerned_advisor(&plan) else {
                break (plan, diagnostics);
            };
            let _phase = berm_profile::time(berm_profile::Kind::Phase, "advice");
            let review = self
                .review(advisor, &plan, stored, &configs, &options, false)
                .await;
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
                let detail =
                    "This is a fault in berm: each review of the plan asks for another draft.";
                diagnostics.push(
                    Diagnostic::error("The plan does not settle", detail)
                        .hint("Pass -advise=false."),
                );
            }
            if !plan.errored {
                diagnostics.extend(
                    self.accept(advisor, review, &mut plan, stored, &configs, &options)
                        .await,
                );
            }
            break (plan, diagnostics);
        };
        self.reads.take();
        if !diagnostics.has_errors() && !plan.errored && !plan.rollout.has_steps() {
            diagnostics.extend(check_order(&self.graph, &plan).err());
        }
        if plan.is_advised && !plan.errored {
            diagnostics.extend(self.suggest_moved_blocks(&plan));
        }
        plan.errored |= diagnostics.has_errors();
        (plan, diagnostics)
    }

    fn concerned_advisor(&self, plan: &Plan) -> Option<&dyn Advisor> {
        if plan.mode == PlanMode::RefreshOnly || self.options.interrupt.is_raised() {
            return None;
        }
        let planned = plan
            .changes
            .iter()
            .map(|change| &change.address.resource.name);
        let mut names = planned.chain(plan.deferred.iter().map(|deferred| &deferred.block.name));
        self.options
            .advisor
            .filter(|advisor| names.any(|name| advisor.watches(name)))
    }

    async fn review(
        &self,
        advisor: &dyn Advisor,
        plan: &Plan,
        stored: &State,
        configs: &Configs,
        options: &PlanOptions,
        forbids_steps: bool,
    ) -> Review {
        let object_reader = ObjectReader::new(self, plan.prior_state.clone(), &options.variables);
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
    async fn accept(
        &self,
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
            && let Err(error) = check_order(&self.graph, plan)
        {
            cycle = Some(error.summary.trim_start_matches("Cycle: ").to_owned());
        }
        if let Some(steps) = cycle
            && !review.diagnostics.has_errors()
        {
            plan.rollout = Default::default();
            review = self
                .review(advisor, plan, stored, configs, options, true)
                .await;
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
