//! Diagnostics as JSON.

use super::write::pretty;
use crate::text::diagnostic::Excerpt;
use berm_diagnostic::{Diagnostic, QuotedValues, Span};
use berm_plan::SavedDiagnostic;
use serde::Serialize;

/// `validate -json`, over several lines.
pub fn validation_json(diagnostics: &[Diagnostic]) -> String {
    #[derive(Serialize)]
    struct Validation<'a> {
        format_version: &'static str,
        valid: bool,
        error_count: usize,
        warning_count: usize,
        diagnostics: Vec<DiagnosticJson<'a>>,
    }
    let errors = diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.is_error());
    let error_count = errors.count();
    pretty(&Validation {
        format_version: "1.0",
        valid: error_count == 0,
        error_count,
        warning_count: diagnostics.len() - error_count,
        diagnostics: diagnostics.iter().map(DiagnosticJson::new).collect(),
    })
}

/// What `state show -json` and `workspace list -json` write in place of their answer when they fail.
pub fn failure_json(diagnostics: &[Diagnostic]) -> String {
    #[derive(Serialize)]
    struct Failure<'a> {
        format_version: &'static str,
        diagnostics: Vec<DiagnosticJson<'a>>,
    }
    pretty(&Failure {
        format_version: "1.0",
        diagnostics: diagnostics.iter().map(DiagnosticJson::new).collect(),
    })
}

#[derive(Serialize)]
pub(super) struct DiagnosticJson<'a> {
    severity: &'static str,
    summary: &'a str,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    range: Option<RangeJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    snippet: Option<Snippet<'a>>,
}

impl<'a> DiagnosticJson<'a> {
    pub fn new(diagnostic: &'a Diagnostic) -> Self {
        let mut detail = diagnostic.detail.clone();
        // The format has no field for a hint, so it ends the detail.
        if let Some(hint) = &diagnostic.hint {
            detail += &format!("\n\nhint: {hint}");
        }
        let span = diagnostic.span.as_ref();
        Self {
            severity: severity(diagnostic.is_error()),
            summary: &diagnostic.summary,
            detail: detail.trim_start().to_owned(),
            address: diagnostic.address.as_deref(),
            range: span.map(RangeJson::new),
            snippet: span.map(|span| Snippet::new(span, &diagnostic.values)),
        }
    }
}

#[derive(Serialize)]
pub(super) struct SavedDiagnosticJson<'a> {
    severity: &'static str,
    summary: &'a str,
    detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    filename: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

impl<'a> SavedDiagnosticJson<'a> {
    pub fn new(diagnostic: &'a SavedDiagnostic) -> Self {
        let location = diagnostic.place.as_ref();
        Self {
            severity: severity(diagnostic.is_error),
            summary: &diagnostic.summary,
            detail: &diagnostic.detail,
            hint: diagnostic.hint.as_deref(),
            address: diagnostic.address.as_deref(),
            filename: location.map(|(file, _)| file.as_str()),
            line: location.map(|(_, line)| *line),
        }
    }
}

fn severity(is_error: bool) -> &'static str {
    if is_error { "error" } else { "warning" }
}

#[derive(Serialize)]
struct RangeJson<'a> {
    filename: &'a str,
    start: PositionJson,
    end: PositionJson,
}

#[derive(Serialize)]
struct PositionJson {
    line: usize,
    column: usize,
    byte: u32,
}

impl<'a> RangeJson<'a> {
    fn new(span: &'a Span) -> Self {
        let position = |byte: u32| {
            let position = span.source.position(byte);
            PositionJson {
                line: position.line,
                column: position.column,
                byte,
            }
        };
        Self {
            filename: &span.source.name,
            start: position(span.start),
            end: position(span.end),
        }
    }
}

#[derive(Serialize)]
struct Snippet<'a> {
    context: Option<&'a str>,
    code: &'a str,
    start_line: usize,
    highlight_start_offset: usize,
    highlight_end_offset: usize,
    values: Vec<QuotedValue<'a>>,
}

#[derive(Serialize)]
struct QuotedValue<'a> {
    traversal: &'a str,
    statement: &'a str,
}

impl<'a> Snippet<'a> {
    fn new(span: &'a Span, values: &'a QuotedValues) -> Self {
        let excerpt = Excerpt::around(span);
        let values = values.0.iter().map(|(traversal, statement)| QuotedValue {
            traversal,
            statement,
        });
        Self {
            context: berm_syntax::enclosing_block(span).map(|(name, _)| name),
            code: excerpt.code,
            start_line: span.line(),
            highlight_start_offset: excerpt.highlight.start,
            highlight_end_offset: excerpt.highlight.end,
            values: values.collect(),
        }
    }
}
