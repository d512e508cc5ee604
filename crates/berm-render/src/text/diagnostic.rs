//! Errors and warnings, with the source lines that they point at.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use berm_diagnostic::{Diagnostic, Span};

use crate::style::{CYAN, counted, harmless, paint};

/// The most lines of source shown for one diagnostic.
const MAX_LINES: usize = 8;
/// The most bytes of source shown before the start of a span, and after it.
const MAX_REACH: usize = 1000;

/// Diagnostics for a terminal. Each diagnostic follows an empty line. Warnings come first, and those with the same
/// words are shown once.
pub fn diagnostics_text(diagnostics: &[Diagnostic]) -> String {
    let mut seen = HashSet::new();
    let (errors, warnings): (Vec<_>, Vec<_>) = diagnostics
        .iter()
        .filter(|d| seen.insert(*d))
        .partition(|d| d.is_error());
    let mut alike: HashMap<(&str, &str), usize> = HashMap::new();
    for warning in warnings.iter().filter(|warning| warning.span.is_some()) {
        *alike
            .entry((&warning.summary, &warning.detail))
            .or_default() += 1;
    }
    let mut text = String::new();
    for warning in warnings {
        let count = if warning.span.is_some() {
            alike.remove(&(&*warning.summary, &*warning.detail))
        } else {
            Some(1)
        };
        let Some(count) = count else { continue };
        text += &render_one(warning);
        if count > 1 {
            text += &format!(
                "(and {} like it elsewhere)\n",
                counted(count - 1, "more warning")
            );
        }
    }
    text.extend(errors.into_iter().map(render_one));
    text
}

fn render_one(diagnostic: &Diagnostic) -> String {
    let level = if diagnostic.is_error() {
        Level::ERROR.with_name("Error")
    } else {
        Level::WARNING.with_name("Warning")
    };
    let mut group = Group::with_title(level.primary_title(&diagnostic.summary));
    let label = diagnostic
        .address
        .as_ref()
        .map(|address| format!("with {address}"));
    if let Some(span) = &diagnostic.span {
        let Excerpt { code, highlight } = Excerpt::around(span);
        let snippet = Snippet::source(code)
            .path(&span.source.name)
            .line_start(span.line())
            .fold(false);
        group = group.element(
            snippet.annotation(
                AnnotationKind::Primary
                    .span(highlight)
                    .label(label.as_deref()),
            ),
        );
    }
    let mut text = format!("\n{}\n", Renderer::styled().render(&[group]));
    if let Some(label) = label
        && diagnostic.span.is_none()
    {
        text += &format!("  {label}\n");
    }
    if let Some(block) = unnamed_block(diagnostic) {
        text += &format!("   = in {block}\n");
    }
    for (reference, statement) in &diagnostic.values.0 {
        text += &format!("   = {reference} {statement}\n");
    }
    if !diagnostic.detail.is_empty() {
        text += &format!("\n{}\n", diagnostic.detail.trim_end());
    }
    if let Some(hint) = &diagnostic.hint {
        text += &format!("{} {hint}\n", paint(CYAN.bold(), "hint:"));
    }
    text
}

/// The block that a diagnostic is in, unless its address or the lines shown tell that already.
fn unnamed_block(diagnostic: &Diagnostic) -> Option<String> {
    if diagnostic.address.is_some() {
        return None;
    }
    let span = diagnostic.span.as_ref()?;
    let (name, start) = berm_syntax::enclosing_block(span)?;
    let is_header_shown = span.source.position(start).line == span.line();
    (!is_header_shown).then(|| harmless(name))
}

/// The lines on which a span starts, and its place in them.
pub(crate) struct Excerpt<'a> {
    pub code: &'a str,
    pub highlight: Range<usize>,
}

impl Excerpt<'_> {
    pub fn around(span: &Span) -> Excerpt<'_> {
        let source = &span.source;
        let first = span.line();
        let at = span.start as usize;
        let last = (first
            + span
                .text()
                .trim_end()
                .matches('\n')
                .take(MAX_LINES - 1)
                .count())
        .max(first);
        let start = source
            .text
            .ceil_char_boundary(source.line_start(first).max(at.saturating_sub(MAX_REACH)));
        let end = source
            .text
            .floor_char_boundary(source.line_start(last + 1).min(at + MAX_REACH));
        let code = source
            .text
            .get(start..end)
            .unwrap_or_default()
            .trim_end_matches(['\r', '\n']);
        let within =
            |offset: u32| code.floor_char_boundary((offset as usize).saturating_sub(start));
        Excerpt {
            code,
            highlight: within(span.start)..within(span.end),
        }
    }
}
