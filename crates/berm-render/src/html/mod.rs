//! A plan as one page that needs nothing else. It can be read without its script, which only filters and folds.

mod diagnostics;
mod escape;
mod picture;
mod traffic;

pub(crate) use escape::escape;

use std::collections::BTreeMap;
use std::fmt::Display;

use berm_diagnostic::Diagnostic;
use berm_explain::data_losses;

use crate::review::{Entry, Review, Verb};
use crate::style::{BOLD, CYAN, DIM, GREEN, RED, StyledText, YELLOW};
use crate::text::actions::{ACTIONS_TITLE, invocations};
use crate::text::deferred::{DEFERRED_TITLE, deferral_words, instance_notes};
use crate::text::plan::{DATA_LOSS_TITLE, DRIFT_TITLE, headline, steps_title};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// The plan as an HTML report.
pub fn review_html(review: &Review) -> Result<String, Diagnostic> {
    let plan = review.plan;
    let drift = review.drift()?;
    let outputs = review.outputs();
    let headline = escape(headline(review, &drift, &outputs));
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{headline}</title>\n<style>\n{STYLE}</style>\n\
         <header><p>berm plan · workspace {} · {}</p><h1>{headline}</h1></header>\n<main>\n",
        escape(&plan.workspace),
        escape(&plan.timestamp),
    );
    page += &notices(review);
    page += &diagnostics::diagnostics(&plan.diagnostics);
    if let Some(network) = &plan.network {
        page += &traffic::traffic(network);
    }
    let stages = review
        .graph()
        .map(|graph| berm_explain::stages(plan, graph))
        .unwrap_or_default();
    if !stages.is_empty() {
        let figure = picture::picture(&stages);
        page += &format!(
            "<details class=\"order\" open><summary><h2>Order</h2></summary>{figure}</details>\n"
        );
    }
    page += &change_list(review)?;
    if !review.plan.invocations.is_empty() {
        page += &format!(
            "<h2>{ACTIONS_TITLE}</h2>\n<div class=\"list\">{}</div>\n",
            listing(&invocations(review)?)
        );
    }
    if !outputs.is_empty() {
        page += &format!(
            "<h2>Changes to outputs</h2>\n<div class=\"list\">{}</div>\n",
            listing(&outputs)
        );
    }
    if !drift.is_empty() {
        let rows: String = drift.iter().map(|entry| row(entry, "drift")).collect();
        page += &format!("<h2>{DRIFT_TITLE}</h2>\n<div class=\"list\">\n{rows}</div>\n");
    }
    Ok(page + &format!("</main>\n<script>\n{SCRIPT}</script>\n</html>\n"))
}

fn notices(review: &Review) -> String {
    let plan = review.plan;
    let named = |name: &dyn Display, note: &str| {
        format!(
            "<code>{}</code> <span>{}</span>",
            escape(name),
            escape(note)
        )
    };
    let losses = data_losses(plan)
        .into_iter()
        .map(|loss| named(&loss.change.slot(), &loss.description));
    let mut deferred = Vec::new();
    for waiting in &plan.deferred {
        deferred.push(named(&waiting.block, deferral_words(waiting.reason)));
        deferred.extend(
            instance_notes(waiting)
                .iter()
                .map(|(address, note)| named(address, note)),
        );
    }
    let failure = plan
        .errored
        .then(|| "This plan is incomplete, and cannot be applied.".to_owned());
    [
        notice("destroy", "Planning failed.", "ul", failure.into_iter()),
        notice("destroy", DATA_LOSS_TITLE, "ul", losses),
        notice("update", DEFERRED_TITLE, "ul", deferred.into_iter()),
        notice(
            "read",
            steps_title(plan),
            "ol",
            berm_plan::step_words(plan).iter().map(escape),
        ),
    ]
    .concat()
}

/// The gravest come first.
fn change_list(review: &Review) -> Result<String, Diagnostic> {
    let mut groups: BTreeMap<Verb, Vec<String>> = BTreeMap::new();
    for change in review.changes() {
        let verb = Verb::of(change);
        groups
            .entry(verb)
            .or_default()
            .push(row(&review.entry(change)?, verb.word()));
    }
    if groups.is_empty() {
        return Ok(String::new());
    }
    let chips = groups.iter().map(|(verb, rows)| {
        let verb = verb.word();
        let count = rows.len();
        format!(
            "<button class=\"{verb}\" data-verb=\"{verb}\" aria-pressed=\"false\"><b>{count}</b> {verb}</button>"
        )
    });
    let chips: String = chips.collect();
    let rows: String = groups.into_values().flatten().collect();
    Ok(format!(
        "<h2>Changes</h2>\n<nav><input id=\"filter\" type=\"search\" aria-label=\"Filter\" \
         placeholder=\"Filter by address, attribute or value\">{chips}\
         <output id=\"count\"></output><button id=\"fold\">Open all</button></nav>\n\
         <div id=\"changes\" class=\"list\">\n{rows}</div>\n"
    ))
}

fn notice(class: &str, title: &str, list: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("<li>{item}</li>")).collect();
    if items.is_empty() {
        return items;
    }
    format!("<aside class=\"{class}\"><h2>{title}</h2><{list}>{items}</{list}></aside>\n")
}

fn row(entry: &Entry, verb: &str) -> String {
    let Entry {
        change,
        cause,
        text,
    } = entry;
    let cause = cause
        .as_ref()
        .map(|cause| format!("<small>{}</small>", escape(cause)))
        .unwrap_or_default();
    format!(
        "<details data-verb=\"{verb}\" data-block=\"{}\"><summary><b class=\"{verb}\">{verb}</b>\
         <code>{}</code>{cause}</summary>{}</details>\n",
        escape(change.address.config()),
        escape(change.slot()),
        listing(text),
    )
}

/// Turns styles into classes.
fn listing(text: &StyledText) -> String {
    let classes = [
        (BOLD, "bold"),
        (RED, "minus"),
        (RED.bold(), "minus bold"),
        (GREEN, "plus"),
        (YELLOW, "tilde"),
        (CYAN, "cyan"),
        (DIM, "dim"),
    ];
    let mut html = String::new();
    for (style, run) in text.runs() {
        match classes.iter().find(|(known, _)| Some(*known) == style) {
            Some((_, class)) => html += &format!("<i class=\"{class}\">{}</i>", escape(run)),
            None => html += &escape(run),
        }
    }
    format!("<pre>{}</pre>", html.trim_end())
}
