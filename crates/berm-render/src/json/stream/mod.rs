//! The `-json` output of `plan`, `apply` and other commands: one object a line.

mod events;
mod explanation;
mod line;
mod listing;
mod planned;

use super::diagnostic::DiagnosticJson;
use super::state::OutputJson;
use super::write::Object;
use crate::text::plan::applied_line;
use crate::text::progress::Running;
use crate::text::refresh::RefreshProgress;
use berm_diagnostic::Diagnostic;
use berm_explain::Explanation;
use berm_plan::{Deferred, Event, Listing, Plan, PlanMode, Tally};
use berm_state::{Output, TERRAFORM_VERSION};
use events::Stage;
use line::{info, line, log};
use std::collections::BTreeMap;
use std::time::Duration;

/// Writes messages, and keeps track of what is running. Each method returns whole lines, with their line ends.
#[derive(Default)]
pub struct Stream {
    running: Running,
    refresh: RefreshProgress,
}

impl Stream {
    /// The line that opens the stream.
    pub fn version(&self) -> String {
        let message = format!(
            "berm {}, for Terraform {TERRAFORM_VERSION}",
            env!("CARGO_PKG_VERSION")
        );
        let versions = Object::from_iter([("terraform", TERRAFORM_VERSION), ("ui", "1.3")]);
        line("info", &message, "version", versions)
    }

    pub fn log(&self, message: &str) -> String {
        log(message)
    }

    /// A stage of `init`. `code` is Terraform's name for it.
    pub fn init_output(&self, message: &str, code: &str) -> String {
        info(message, "init_output", "message_code", code)
    }

    pub fn diagnostics(&self, diagnostics: &[Diagnostic]) -> String {
        let mut lines = String::new();
        for diagnostic in diagnostics {
            let (level, word) = if diagnostic.is_error() {
                ("error", "Error")
            } else {
                ("warn", "Warning")
            };
            let message = format!("{word}: {}", diagnostic.summary);
            let content = BTreeMap::from([("diagnostic", DiagnosticJson::new(diagnostic))]);
            lines += &line(level, &message, "diagnostic", content);
        }
        lines
    }

    /// The drift, the changes, their summary and the outputs.
    pub fn plan(&self, plan: &Plan) -> String {
        planned::plan(plan)
    }

    /// All that the apply of a saved plan repeats of it.
    pub fn planned_changes(&self, plan: &Plan) -> String {
        planned::changes(plan)
    }

    pub fn deferred(&self, deferred: &Deferred) -> String {
        planned::deferred(deferred)
    }

    pub fn explanation(&self, explanation: &Explanation) -> String {
        explanation::explanation(explanation)
    }

    /// The results of one list. `generated` gives the resource block and the import block of the result at an index, if
    /// they were written.
    pub fn listing(
        &self,
        listing: &Listing,
        generated: impl Fn(usize) -> Option<(String, String)>,
    ) -> String {
        listing::results(listing, generated)
    }

    /// The summary of an apply that succeeded.
    pub fn applied(&self, tally: Tally, mode: PlanMode) -> String {
        let operation = if mode == PlanMode::Destroy {
            "destroy"
        } else {
            "apply"
        };
        planned::summary(&applied_line(tally, mode), tally, operation)
    }

    /// The outputs after an apply, without the values of sensitive ones.
    pub fn outputs(&self, outputs: &BTreeMap<String, Output>) -> String {
        let mut content = Object::default();
        for (name, output) in outputs {
            content.insert(name, OutputJson::redacted(output));
        }
        let message = format!("Outputs: {}", outputs.len());
        info(&message, "outputs", "outputs", content)
    }

    /// The line for an event. `now` is the time since any fixed moment, the same one as for `tick`.
    pub fn event(&mut self, event: &Event, now: Duration) -> String {
        self.running.note(event, now);
        self.refresh.note(event, now);
        events::event(event)
    }

    /// A line for each operation that has run for another ten seconds.
    pub fn tick(&mut self, now: Duration) -> String {
        let mut lines = String::new();
        for due in self.running.due(now) {
            let stage = Stage::Progress(due.elapsed);
            lines += &events::operation_line(&due.slot, due.operation, stage, &None);
        }
        if let Some(message) = self.refresh.due(now) {
            lines += &log(&message);
        }
        lines
    }
}
