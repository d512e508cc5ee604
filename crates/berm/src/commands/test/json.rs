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
    let origin = Origin {
        stream,
        file: Some(&file.path),
        run: None,
    };
    let of_run = |run| Origin {
        run: Some(run),
        ..origin
    };
    match *event {
        Event::FileStarted => origin.progress("starting", "in progress", None),
        Event::RunStarted(run) => of_run(run).progress("starting", "in progress", None),
        Event::RunFinished(run, subject) => {
            let origin = of_run(&run.name);
            let mut lines = origin.complete(run.status);
            if verbose && let Some(subject) = subject {
                lines += &origin
                    .subject(subject)
                    .unwrap_or_else(|problem| origin.diagnostics(&[problem], None));
            }
            lines + &origin.diagnostics(&run.diagnostics, Some(run))
        }
        Event::TearingDown => origin.progress("teardown", "tearing down", None),
        Event::CleaningUp(run) => of_run(run).progress("teardown", "tearing down", None),
        Event::CleanedUp(clean_up) => {
            let origin = of_run(&clean_up.run);
            origin.left_behind(file, clean_up) + &origin.diagnostics(&clean_up.diagnostics, None)
        }
        Event::FileFinished(report) => {
            origin.complete(report.status) + &origin.diagnostics(&report.diagnostics, None)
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

/// Takes apart an object that `berm_render` has written.
fn fields(object: &str) -> Fields {
    own_json(serde_json::from_str(object))
}

fn set(fields: &mut Fields, name: &str, value: &(impl serde::Serialize + ?Sized)) {
    fields.insert(name.to_owned(), own_json(to_raw_value(value)));
}

/// The result of reading or writing berm's own JSON. Raw values have no limit on their depth.
#[expect(clippy::expect_used, reason = "no input can make it fail")]
fn own_json<T>(result: serde_json::Result<T>) -> T {
    result.expect("berm writes valid JSON, and every key is a string")
}

impl Origin<'_> {
    fn line(self, mut fields: Fields) -> String {
        for (name, value) in [("@testfile", self.file), ("@testrun", self.run)] {
            if let Some(value) = value {
                set(&mut fields, name, value);
            }
        }
        own_json(serde_json::to_string(&fields)) + "\n"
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
        if status.is_none() {
            content.insert("elapsed", json!(0));
        }
        self.message(
            "info",
            &format!("  {run:?}... {words}"),
            "test_run",
            &content,
        )
    }

    fn complete(self, status: Status) -> String {
        self.progress("complete", &text::verdict(status), Some(status))
    }

    fn diagnostics(self, problems: &[Diagnostic], run: Option<&RunReport>) -> String {
        let line = |problem: &Diagnostic| {
            let written = self.stream.diagnostics(std::slice::from_ref(problem));
            let mut message: Value = own_json(serde_json::from_str(&written));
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
