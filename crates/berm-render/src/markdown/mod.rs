//! A plan as a comment on a pull request.

mod blocks;
mod diagnostics;
mod traffic;

use berm_diagnostic::Diagnostic;
use berm_explain::data_losses;

use crate::html::escape;
use crate::review::{Entry, Review, Verb};
use crate::text::actions::{ACTIONS_TITLE, invocations};
use crate::text::deferred::{DEFERRED_TITLE, deferral_words, instance_notes};
use crate::text::plan::{DATA_LOSS_TITLE, DRIFT_TITLE, headline, steps_title};
use blocks::{SHARE, code, fenced, fitting};

/// GitHub takes 65,536 characters. These are bytes, and leave room for a line or two of the poster's own.
const LIMIT: usize = 64_000;
/// What the diffs leave for naming the changes whose diffs do not fit.
const RESERVE: usize = 12_000;
/// For the line that says how much is left out.
const NOTE: usize = 120;

/// The gravest changes come first, and what does not fit is counted.
pub fn review_markdown(review: &Review) -> Result<String, Diagnostic> {
    let plan = review.plan;
    let drift = review.drift()?;
    let outputs = review.outputs();
    let mut text = format!("### {}\n", headline(review, &drift, &outputs));
    if plan.errored {
        text += "\n> [!WARNING]\n> Planning failed, so this plan is incomplete and cannot be applied.\n";
    }
    let losses = data_losses(plan).into_iter();
    let losses =
        losses.map(|loss| format!("> - {} ({})\n", code(loss.change.slot()), loss.description));
    text += &section(
        &format!("> [!CAUTION]\n> {DATA_LOSS_TITLE}\n>"),
        losses.collect(),
    );
    text += &diagnostics::diagnostics(&plan.diagnostics);
    let mut deferred = Vec::new();
    for waiting in &plan.deferred {
        deferred.push(format!(
            "- {}: {}\n",
            code(&waiting.block),
            deferral_words(waiting.reason)
        ));
        for (address, note) in instance_notes(waiting) {
            deferred.push(format!("  - {}\n", code(format!("{address} {note}"))));
        }
    }
    text += &section(DEFERRED_TITLE, deferred);
    text += &section(
        steps_title(plan),
        berm_plan::step_words(plan)
            .iter()
            .map(|step| format!("1. {}\n", code(step)))
            .collect(),
    );
    if let Some(network) = &plan.network {
        text += &traffic::traffic(&network.traffic);
    }
    let mut end = section(
        &format!("#### {DRIFT_TITLE}"),
        drift.iter().map(|entry| folded(entry, "changed")).collect(),
    );
    if !plan.invocations.is_empty() {
        end += &format!(
            "\n#### {ACTIONS_TITLE}\n\n{}",
            fenced(&invocations(review)?)
        );
    }
    if !outputs.is_empty() {
        end += &format!("\n#### Changes to outputs\n\n{}", fenced(&outputs));
    }
    text += &changes_within(review, LIMIT.saturating_sub(text.len() + end.len() + NOTE))?;
    Ok(text + &end)
}

fn changes_within(review: &Review, room: usize) -> Result<String, Diagnostic> {
    let mut changes = review.changes();
    changes.sort_by_key(|change| Verb::of(change));
    let mut text = String::new();
    let mut rest = changes.as_slice();
    while let [change, others @ ..] = rest {
        let item = folded(&review.entry(change)?, Verb::of(change).word());
        if text.len() + item.len() + RESERVE > room {
            break;
        }
        text = text + "\n" + &item;
        rest = others;
    }
    let names = rest
        .iter()
        .map(|change| format!("- {} {}\n", Verb::of(change).word(), code(change.slot())));
    if !rest.is_empty() {
        text += "\nThere is no room for the diffs of these:\n\n";
        text += &fitting(names.collect(), room.saturating_sub(text.len()));
    }
    Ok(text)
}

fn section(title: &str, items: Vec<String>) -> String {
    let gap = if title.ends_with('>') { "" } else { "\n" };
    if items.is_empty() {
        String::new()
    } else {
        format!("\n{title}\n{gap}{}", fitting(items, SHARE))
    }
}

fn folded(entry: &Entry, verb: &str) -> String {
    let Entry {
        change,
        cause,
        text,
    } = entry;
    let cause = cause
        .as_ref()
        .map(|cause| format!("<br><sub><code>{}</code></sub>", escape(cause)))
        .unwrap_or_default();
    let title = format!(
        "<b>{verb}</b> <code>{}</code>{cause}",
        escape(change.slot())
    );
    format!(
        "<details><summary>{title}</summary>\n\n{}\n</details>\n",
        fenced(text)
    )
}
