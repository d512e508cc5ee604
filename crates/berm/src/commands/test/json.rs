//! The progress of tests as Terraform's stream of JSON messages.

use super::text::{self, plain};
use berm_diagnostic::Diagnostic;
use berm_render::Stream;
use berm_test::{CleanUp, Event, RunReport, Status, Subject, Summary, TestFile};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The fields of an object as they were written, so that numbers keep every digit.
type Fields = BTreeMap<String, Box<RawValue>>;

/// Where a message belongs.
#[derive(Clone, Copy)]
struct Origin<'a> {
    stream: &'a Stream,
    file: Option<&'a str>,
    run: Option<&'a str>,
}

pub fn overview(stream: &Stream, files: &[TestFile]) -> String {
    let runs: BTreeMap<_, Vec<_>> = files
        .iter()
        .map(|file| (&file.path, file.run_names().collect()))
        .collect();
    let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let message = format!(
        "Found {} and {}",
        counted(files.len(), "file"),
        counted(runs.values().map(Vec::len).sum(), "run block")
    );
    Origin {
        stream,
        file: None,
        run: None,
    }
    .message("info", &message, "test_abstract", &runs)
}

pub fn summary(stream: &Stream, summary: &Summary) -> String {
    let Summary {
        status,
        passed,
        failed,
        errored,
        skipped,
    } = summary;
    let content = json!({ "status": word(*status), "passed": passed, "failed": failed, "errored": errored, "skipped": skipped });
    Origin {
        stream,
        file: None,
        run: None,
    }
    .message("info", &text::summary(summary), "test_summary", &content)
}

pub fn event(stream: &Stream, file: &TestFile, event: &Event, verbose: bool) -> String {
    let place = Origin {
        stream,
        file: Some(&file.path),
        run: None,
    };
    let of_run = |run| Origin {
        run: Some(run),
        ..place
    };
    match *event {
        Event::FileStarted => place.progress("starting", "in progress", None),
        Event::RunStarted(run) => of_run(run).progress("starting", "in progress", None),
        Event::RunFinished(run, subject) => {
            let place = of_run(&run.name);
            let subject = if verbose { subject } else { None };
            let shown = subject.map(|subject| {
                place
                    .subject(subject)
                    .unwrap_or_else(|problem| place.diagnostics(&[problem], None))
            });
            place.complete(run.status)
                + &shown.unwrap_or_default()
                + &place.diagnostics(&run.diagnostics, Some(run))
        }
        Event::TearingDown => place.progress("teardown", "tearing down", None),
        Event::CleaningUp(run) => of_run(run).progress("teardown", "tearing down", None),
        Event::CleanedUp(clean_up) => {
            let place = of_run(&clean_up.run);
            place.left_behind(file, clean_up) + &place.diagnostics(&clean_up.diagnostics, None)
        }
        Event::FileFinished(report) => {
            place.complete(report.status) + &place.diagnostics(&report.diagnostics, None)
        }
    }
}

fn word(status: Status) -> &'static str {
    match status {
        Status::Skip => "skip",
        Status::Pass => "pass",
        Status::Fail => "fail",
        Status::Error => "error",
    }
}

fn fields(object: &str) -> Fields {
    serde_json::from_str(object).unwrap_or_default()
}

fn set(fields: &mut Fields, name: &str, value: &(impl serde::Serialize + ?Sized)) {
    fields.extend(
        to_raw_value(value)
            .ok()
            .map(|value| (name.to_owned(), value)),
    );
}

impl Origin<'_> {
    fn line(self, mut fields: Fields) -> String {
        for (name, value) in [("@testfile", self.file), ("@testrun", self.run)] {
            value
                .into_iter()
                .for_each(|value| set(&mut fields, name, value));
        }
        serde_json::to_string(&fields).unwrap_or_default() + "\n"
    }

    fn message(
        self,
        level: &str,
        message: &str,
        kind: &str,
        content: &impl serde::Serialize,
    ) -> String {
        let mut fields = fields(&self.stream.log(&plain(message)));
        set(&mut fields, "@level", level);
        set(&mut fields, "type", kind);
        set(&mut fields, kind, content);
        self.line(fields)
    }

    fn progress(self, progress: &str, words: &str, status: Option<Status>) -> String {
        let mut content =
            BTreeMap::from([("path", json!(self.file)), ("progress", json!(progress))]);
        content.extend(status.map(|status| ("status", json!(word(status)))));
        let Some(run) = self.run else {
            return self.message(
                "info",
                &format!("{}... {words}", self.file.unwrap_or_default()),
                "test_file",
                &content,
            );
        };
        content.insert("run", json!(run));
        content.extend(status.is_none().then(|| ("elapsed", json!(0))));
        self.message(
            "info",
            &format!("  {run:?}... {words}"),
            "test_run",
            &content,
        )
    }

    fn complete(self, status: Status) -> String {
        self.progress("complete", text::verdict(status), Some(status))
    }

    fn diagnostics(self, problems: &[Diagnostic], run: Option<&RunReport>) -> String {
        let line = |problem: &Diagnostic| {
            let mut message: Value =
                serde_json::from_str(&self.stream.diagnostics(std::slice::from_ref(problem)))
                    .unwrap_or_default();
            if let Some((values, run)) = message.pointer_mut("/diagnostic/snippet/values").zip(run)
            {
                *values = text::observed(run, problem)
                    .map(|(name, is)| json!({ "traversal": name, "statement": is }))
                    .collect();
            }
            self.line(fields(&message.to_string()))
        };
        problems.iter().map(line).collect()
    }

    fn left_behind(
        self,
        file: &TestFile,
        CleanUp {
            run, left, kept_at, ..
        }: &CleanUp,
    ) -> String {
        let Some(state) = kept_at else {
            return String::new();
        };
        let object = |slot: &berm_state::Slot| match &slot.deposed {
            Some(key) => json!({ "instance": slot.address, "deposed_key": key }),
            None => json!({ "instance": slot.address }),
        };
        let content = json!({ "failed_resources": Value::from_iter(left.iter().map(object)), "berm_state": state.to_string_lossy() });
        let message = format!(
            "berm left some resources in state after executing {}/{run}, they need to be cleaned up manually.",
            file.path
        );
        self.message("error", &message, "test_cleanup", &content)
    }

    /// The parts of `show -json` that a test's message has, with the schemas.
    fn subject(
        self,
        Subject {
            config,
            schemas,
            plan,
            state,
        }: &Subject,
    ) -> Result<String, Diagnostic> {
        let (noun, mut content) = match state {
            Some(state) => {
                let whole = fields(&berm_render::state_json(state, schemas)?);
                let mut content = whole
                    .get("values")
                    .map(|values| fields(values.get()))
                    .unwrap_or_default();
                content.extend(
                    whole
                        .get("format_version")
                        .map(|version| ("state_format_version".to_owned(), version.clone())),
                );
                ("state", content)
            }
            None => {
                let mut content = fields(&berm_render::plan_json(plan, config, schemas)?);
                let version = content.remove("format_version");
                content.retain(|name, _| {
                    [
                        "output_changes",
                        "resource_changes",
                        "resource_drift",
                        "relevant_attributes",
                    ]
                    .contains(&&**name)
                });
                content.extend(version.map(|version| ("plan_format_version".to_owned(), version)));
                ("plan", content)
            }
        };
        let renamed = |name: String| {
            if name == "format_version" {
                "provider_format_version".to_owned()
            } else {
                name
            }
        };
        content.extend(
            fields(&berm_render::schemas_json(schemas))
                .into_iter()
                .map(|(name, value)| (renamed(name), value)),
        );
        Ok(self.message(
            "info",
            &format!("-verbose flag enabled, printing {noun}"),
            &format!("test_{noun}"),
            &content,
        ))
    }
}
