//! A plan, for the person who must approve it.

use berm_diagnostic::Diagnostic;
use berm_explain::data_losses;
use berm_plan::{Action, Change, Plan, PlanMode, Tally};

use super::actions::{ACTIONS_TITLE, invocations};
use super::deferred::deferred_text;
use super::header::symbol;
use super::traffic::traffic_text;
use crate::ProviderSchemas;
use crate::review::{Entry, Review};
use crate::saved_diagnostics::saved_diagnostics_text;
use crate::style::{BOLD, CYAN, DIM, GREEN, RED, StyledText, paint};
use crate::traffic::TRAFFIC_TITLE;

pub(crate) const DATA_LOSS_TITLE: &str = "This plan destroys stored data:";
pub(crate) const DRIFT_TITLE: &str = "Objects have changed outside of berm";

const LEGEND: [(Action, &str); 6] = [
    (Action::Create, "create"),
    (Action::Update, "update in-place"),
    (Action::Delete, "destroy"),
    (
        Action::DeleteThenCreate,
        "destroy and then create replacement",
    ),
    (
        Action::CreateThenDelete,
        "create replacement and then destroy",
    ),
    (Action::Read, "read (data resources)"),
];

/// [`review_text`], without the causes of replacements.
pub fn plan_text(plan: &Plan, schemas: &ProviderSchemas) -> Result<String, Diagnostic> {
    review_text(&Review::new(plan, schemas, None))
}

/// The drift that matters, the changes to resources, the summary line, the changes to outputs and the data that is
/// lost. It starts with an empty line, and says nothing of what to do next.
pub fn review_text(review: &Review) -> Result<String, Diagnostic> {
    let plan = review.plan;
    let drift = review.drift()?;
    let outputs = review.outputs();
    let has_work = review.has_work();
    if let Some(verdict) = verdict(review, &drift, &outputs) {
        return Ok(format!(
            "\n{verdict}\n{}",
            saved_diagnostics_text(&plan.diagnostics)
        ));
    }
    let mut text = drift_text(&drift, plan.mode, review.product);
    if !text.is_empty() && (has_work || !outputs.is_empty()) {
        text += &format!("\n{}\n", paint(DIM, "─".repeat(77)));
    }
    text += &changes_text(review)?;
    if !plan.invocations.is_empty() {
        text += &format!("\n{ACTIONS_TITLE}:\n\n{}", invocations(review)?);
    }
    if let Some(network) = &plan.network {
        text += &traffic_text(TRAFFIC_TITLE, &network.traffic);
    }
    let steps = berm_plan::step_words(plan);
    if !steps.is_empty() {
        text += &format!("\n{}\n", steps_title(plan));
        text.extend(
            (1..)
                .zip(&steps)
                .map(|(number, step)| format!("{number:>3}. {step}\n")),
        );
    }
    text += &deferred_text(&plan.deferred);
    if has_work {
        text += &format!("\n{} {}\n", paint(BOLD, "Plan:"), tally_line(plan.tally()));
    }
    if !outputs.is_empty() {
        text += &format!("\nChanges to Outputs:\n{outputs}");
        if !has_work && !plan.errored {
            text += "\nApplying this plan saves these outputs in the state, and changes no real infrastructure.\n";
        }
    }
    Ok(text + &data_loss_text(plan) + &saved_diagnostics_text(&plan.diagnostics))
}

/// All that there is to say of a plan with nothing to show.
fn verdict(review: &Review, drift: &[Entry], outputs: &StyledText) -> Option<StyledText> {
    match review.plan {
        _ if review.has_work() || !outputs.is_empty() => None,
        Plan { errored: true, .. } => Some(StyledText::around(
            "",
            RED.bold(),
            "Planning failed.",
            " The errors below stopped it.",
        )),
        Plan {
            mode: PlanMode::RefreshOnly,
            ..
        } if !drift.is_empty() => None,
        Plan { mode, .. } => Some(no_changes(*mode)),
    }
}

/// One line for the top of a page or a comment, without styles.
pub(crate) fn headline(review: &Review, drift: &[Entry], outputs: &StyledText) -> String {
    match verdict(review, drift, outputs) {
        Some(verdict) if !review.plan.errored => verdict.plain().to_owned(),
        _ => format!("Plan: {}", tally_line(review.plan.tally())),
    }
}

fn changes_text(review: &Review) -> Result<String, Diagnostic> {
    let changes = review.changes();
    let mut text = legend(&changes);
    if !changes.is_empty() {
        let product = review.product;
        text += &if review.plan.errored {
            format!("\n{product} planned these actions before it met an error:\n")
        } else {
            format!("\n{product} will perform the following actions:\n")
        };
    }
    for change in changes {
        text.push('\n');
        text += &review.entry(change)?.text.to_string();
    }
    Ok(text)
}

/// `Apply complete! Resources: ...`, after an empty line.
pub fn apply_summary(tally: Tally, mode: PlanMode) -> String {
    format!("\n{}\n", paint(GREEN.bold(), applied_line(tally, mode)))
}

pub(crate) fn tally_line(
    Tally {
        imported,
        added,
        changed,
        destroyed,
        invoked,
        ..
    }: Tally,
) -> String {
    let imports = if imported > 0 {
        format!("{imported} to import, ")
    } else {
        String::new()
    };
    let actions = if invoked > 0 {
        format!(" Actions: {invoked} to invoke.")
    } else {
        String::new()
    };
    format!("{imports}{added} to add, {changed} to change, {destroyed} to destroy.{actions}")
}

pub(crate) fn applied_line(
    Tally {
        imported,
        added,
        changed,
        destroyed,
        invoked,
        ..
    }: Tally,
    mode: PlanMode,
) -> String {
    let actions = if invoked > 0 {
        format!(" Actions: {invoked} invoked.")
    } else {
        String::new()
    };
    if mode == PlanMode::Destroy {
        return format!("Destroy complete! Resources: {destroyed} destroyed.{actions}");
    }
    let imports = if imported > 0 {
        format!("{imported} imported, ")
    } else {
        String::new()
    };
    format!(
        "Apply complete! Resources: {imports}{added} added, {changed} changed, {destroyed} destroyed.{actions}"
    )
}

fn no_changes(mode: PlanMode) -> StyledText {
    let verdict = match mode {
        PlanMode::Normal => "Your infrastructure matches the configuration.",
        PlanMode::RefreshOnly => "Your infrastructure still matches the configuration.",
        PlanMode::Destroy => "No objects need to be destroyed.",
    };
    let mut text = StyledText::around("", GREEN.bold(), "No changes.", " ");
    text.paint(BOLD, verdict);
    text
}

fn legend(changes: &[&Change]) -> String {
    let used = LEGEND
        .iter()
        .filter(|(action, _)| changes.iter().any(|change| change.action == *action));
    let lines: String = used
        .map(|(action, meaning)| format!("{} {meaning}\n", symbol(*action)))
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\nThe plan marks its actions with these symbols:\n{lines}")
    }
}

/// Steps are called safe only if the check of their traffic has left no doubt.
pub(crate) fn steps_title(plan: &berm_plan::Plan) -> &'static str {
    let traffic = plan.network.as_ref().map(|network| &network.traffic);
    if traffic.is_none_or(|traffic| !traffic.interrupts.is_empty() || !traffic.unchecked.is_empty())
    {
        "berm takes these steps:"
    } else {
        "To do this safely, berm takes these steps:"
    }
}

fn drift_text(drift: &[Entry], mode: PlanMode, product: &str) -> String {
    if drift.is_empty() {
        return String::new();
    }
    let shown: String = drift
        .iter()
        .map(|entry| format!("\n{}", entry.text))
        .collect();
    let advice = if mode == PlanMode::RefreshOnly {
        "Applying this refresh-only plan records them in the state, and changes no remote object."
    } else {
        // tfcmt takes the start of this sentence for the end of the note.
        "Unless you have made equivalent changes to your configuration, or ignore them there, the plan below may undo them."
    };
    let title = format!(
        "{} {}",
        paint(CYAN.bold(), "Note:"),
        paint(BOLD, DRIFT_TITLE.replace("berm", product))
    );
    format!("\n{title}\n\nThese changes were made since the last apply:\n{shown}\n{advice}\n")
}

fn data_loss_text(plan: &Plan) -> String {
    let lines = data_losses(plan).into_iter().map(|loss| {
        let replaced = if loss.change.action.is_replace() {
            ", by replacing it"
        } else {
            ""
        };
        format!(
            "  {} {} ({}){replaced}\n",
            paint(RED.bold(), '!'),
            loss.change.slot(),
            loss.description
        )
    });
    let lines: String = lines.collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{}\n{lines}", paint(RED.bold(), DATA_LOSS_TITLE))
    }
}
