//! Diagnostics as JSON.

use berm_diagnostic::{Diagnostic, QuotedValues, Span};
use berm_plan::SavedDiagnostic;

use super::{Fields, Json};
use crate::text::diagnostic::Excerpt;

/// `validate -json`, over several lines.
pub fn validation_json(diagnostics: &[Diagnostic]) -> String {
    let errors = diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.is_error())
        .count();
    let fields = Fields::new()
        .set("format_version", "1.0")
        .set("valid", errors == 0)
        .set("error_count", errors)
        .set("warning_count", diagnostics.len() - errors)
        .set(
            "diagnostics",
            Json::array(diagnostics.iter().map(diagnostic)),
        );
    Json::from(fields).pretty()
}

/// The format has no field for a hint, so it ends the detail.
pub(super) fn diagnostic(diagnostic: &Diagnostic) -> Fields {
    let hint = diagnostic
        .hint
        .as_ref()
        .map(|hint| format!("\n\nhint: {hint}"))
        .unwrap_or_default();
    Fields::new()
        .set(
            "severity",
            if diagnostic.is_error() {
                "error"
            } else {
                "warning"
            },
        )
        .set("summary", &diagnostic.summary)
        .set(
            "detail",
            format!("{}{hint}", diagnostic.detail).trim_start(),
        )
        .optional("address", diagnostic.address.as_ref())
        .optional("range", diagnostic.span.as_ref().map(range))
        .optional(
            "snippet",
            diagnostic
                .span
                .as_ref()
                .map(|span| snippet(span, &diagnostic.values)),
        )
}

pub(super) fn saved_diagnostic(diagnostic: &SavedDiagnostic) -> Fields {
    Fields::new()
        .set(
            "severity",
            if diagnostic.is_error {
                "error"
            } else {
                "warning"
            },
        )
        .set("summary", &diagnostic.summary)
        .set("detail", &diagnostic.detail)
        .optional("hint", diagnostic.hint.as_ref())
        .optional("address", diagnostic.address.as_ref())
        .optional("filename", diagnostic.place.as_ref().map(|(file, _)| file))
        .optional("line", diagnostic.place.as_ref().map(|(_, line)| *line))
}

fn range(span: &Span) -> Fields {
    let position = |offset: u32| {
        let position = span.source.position(offset);
        Fields::new()
            .set("line", position.line)
            .set("column", position.column)
            .set("byte", u64::from(offset))
    };
    Fields::new()
        .set("filename", &span.source.name)
        .set("start", position(span.start))
        .set("end", position(span.end))
}

fn snippet(span: &Span, values: &QuotedValues) -> Fields {
    let value = |(reference, statement): &(String, String)| {
        Fields::new()
            .set("traversal", reference)
            .set("statement", statement)
    };
    let excerpt = Excerpt::around(span);
    Fields::new()
        .set("context", Json::null())
        .set("code", excerpt.code)
        .set("start_line", span.line())
        .set("highlight_start_offset", excerpt.highlight.start)
        .set("highlight_end_offset", excerpt.highlight.end)
        .set("values", Json::array(values.0.iter().map(value)))
}
