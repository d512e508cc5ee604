//! The results of tests as a JUnit report.

use super::text::{left_behind, plain, with_values};
use berm_render::diagnostics_text;
use berm_test::{FileReport, RunReport, Status};

pub fn report(files: &[FileReport]) -> String {
    let suites: String = files.iter().map(suite).collect();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suites}</testsuites>\n")
}

fn suite(report: &FileReport) -> String {
    let count = |status| {
        report
            .runs
            .iter()
            .filter(|run| run.status == status)
            .count()
    };
    let cases: String = report.runs.iter().map(|run| case(report, run)).collect();
    let clean_ups = report.clean_ups.iter().map(|clean_up| {
        diagnostics_text(&clean_up.diagnostics) + &left_behind(report.file, clean_up)
    });
    let own = diagnostics_text(&report.diagnostics) + &clean_ups.collect::<String>();
    format!(
        "  <testsuite name=\"{}\" tests=\"{}\" skipped=\"{}\" failures=\"{}\" errors=\"{}\">\n{cases}{}  </testsuite>\n",
        escape(&report.file.path),
        report.runs.len(),
        count(Status::Skip),
        count(Status::Fail),
        count(Status::Error),
        if own.is_empty() {
            own
        } else {
            format!("    <system-err>{}</system-err>\n", escape(&own))
        },
    )
}

fn case(report: &FileReport, run: &RunReport) -> String {
    let time = run.time.map(|(began, took)| {
        format!(
            " time=\"{}\" timestamp=\"{}\"",
            took.as_secs_f64(),
            humantime::format_rfc3339_seconds(began)
        )
    });
    let problems = escape(&diagnostics_text(&with_values(run)));
    let content = match run.status {
        Status::Pass if problems.is_empty() => problems,
        Status::Pass => format!("<system-err>{problems}</system-err>"),
        Status::Fail => format!(
            "<failure message=\"{}\">{problems}</failure>",
            escape(&failure(run))
        ),
        Status::Error => format!("<error message=\"Encountered an error\">{problems}</error>"),
        Status::Skip if report.status == Status::Error => {
            "<skipped message=\"Testcase skipped due to a previous testcase error\"></skipped>"
                .to_owned()
        }
        Status::Skip => {
            "<skipped message=\"Testcase skipped due to an interrupt\"></skipped>".to_owned()
        }
    };
    let name = escape(&run.name);
    let class = escape(&report.file.path);
    format!(
        "    <testcase name=\"{name}\" classname=\"{class}\"{}>{content}</testcase>\n",
        time.unwrap_or_default()
    )
}

fn failure(run: &RunReport) -> String {
    let first = run
        .diagnostics
        .iter()
        .find(|problem| problem.is_error())
        .map_or("", |problem| &problem.detail);
    match run.observed.len() {
        0 => first.to_owned(),
        failed => format!("{failed} of {} assertions failed: {first}", run.assertions),
    }
}

/// Escapes text, also for attributes. A character that XML cannot hold is replaced.
fn escape(text: &str) -> String {
    let letter = |letter: char| match letter {
        '&' | '<' | '>' | '"' => format!("&#{};", u32::from(letter)),
        '\t' | '\n' | '\r' => letter.to_string(),
        ..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.to_string(),
        _ => letter.to_string(),
    };
    plain(text).chars().map(letter).collect()
}
