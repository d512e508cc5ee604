//! The progress of tests as text. Scripts read the lines of verdicts and the summary, so those are Terraform's.

use crate::ui::Ui;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_render::style::{DIM, GREEN, RED, paint};
use berm_test::{CleanUp, Event, RunReport, Status, Subject, Summary, TestFile};
use berm_value::Value;

const MAX_VALUE_LINES: usize = 20;

pub fn event(ui: &Ui, file: &TestFile, event: &Event, verbose: bool) {
    let path = &file.path;
    match event {
        Event::FileStarted => ui.line(format!("{path}... {}", paint(DIM, "in progress"))),
        Event::RunStarted(_) | Event::CleaningUp(_) => {}
        Event::RunFinished(run, subject) => {
            ui.line(format!("  run {:?}... {}", &*run.name, verdict(run.status)));
            let shown = if verbose { subject.map(show) } else { None };
            match shown {
                Some(Ok(text)) => ui.line(format!("\n{text}")),
                Some(Err(problem)) => ui.diagnostics(&[problem]),
                None => {}
            }
            ui.diagnostics(&with_values(run));
        }
        Event::TearingDown => ui.line(format!("{path}... {}", paint(DIM, "tearing down"))),
        Event::CleanedUp(clean_up) => {
            ui.diagnostics(&clean_up.diagnostics);
            ui.aside(&left_behind(file, clean_up));
        }
        Event::FileFinished(report) => {
            ui.line(format!("{path}... {}", verdict(report.status)));
            ui.diagnostics(&report.diagnostics);
        }
    }
}

pub fn summary(
    Summary {
        status,
        passed,
        failed,
        errored,
        skipped,
    }: &Summary,
) -> String {
    let word = if *status <= Status::Pass {
        paint(GREEN, "Success!")
    } else {
        paint(RED, "Failure!")
    };
    let skipped = if *skipped > 0 {
        format!(", {skipped} skipped")
    } else {
        String::new()
    };
    format!(
        "{word} {passed} passed, {} failed{skipped}.",
        failed + errored
    )
}

pub fn verdict(status: Status) -> String {
    match status {
        Status::Skip => paint(DIM, "skip"),
        Status::Pass => paint(GREEN, "pass"),
        Status::Fail | Status::Error => paint(RED, "fail"),
    }
}

pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

fn show(subject: &Subject) -> Result<String, Diagnostic> {
    match &subject.state {
        Some(state) => berm_render::state_text(state, &subject.schemas),
        None => berm_render::plan_text(&subject.plan, &subject.schemas),
    }
}

/// The run's diagnostics, each with the values that its condition saw.
pub fn with_values(run: &RunReport) -> Diagnostics {
    let explained = |problem: &Diagnostic| {
        let lines = observed(run, problem)
            .map(|(name, statement)| format!("\n{name} {statement}"))
            .collect::<String>();
        let gap = if lines.is_empty() { "" } else { "\n" };
        Diagnostic {
            detail: format!("{}{gap}{lines}", problem.detail),
            ..problem.clone()
        }
    };
    run.diagnostics.iter().map(explained).collect()
}

/// Each reference in the condition that `problem` is about, and the rest of a sentence that gives its value.
pub fn observed<'a>(
    run: &'a RunReport,
    problem: &Diagnostic,
) -> impl Iterator<Item = (&'a String, String)> {
    let values = problem
        .span
        .as_ref()
        .and_then(|span| run.observed.get(span));
    values
        .into_iter()
        .flatten()
        .map(|(name, value)| (name, statement(value)))
}

fn statement(value: &Value) -> String {
    let text = plain(&berm_render::value_text(value));
    if text.lines().count() > MAX_VALUE_LINES {
        format!("is a large {}", value.ty().friendly_name())
    } else {
        format!("is {text}")
    }
}

/// Empty if all is gone.
pub fn left_behind(
    file: &TestFile,
    CleanUp {
        run, left, kept_at, ..
    }: &CleanUp,
) -> String {
    let Some(state) = kept_at else {
        return String::new();
    };
    let objects: String = left.iter().map(|slot| format!("  - {slot}\n")).collect();
    format!(
        "\nberm left the following resources in state after executing {}/{run}, and they need to be cleaned up manually:\n\
         {objects}Their state is in {}.\n",
        file.path,
        state.display()
    )
}
