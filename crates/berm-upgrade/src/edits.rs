//! Replacements in one text, and notes about it.

use berm_diagnostic::{Diagnostic, Diagnostics, Source, Span};
use std::sync::Arc;

pub struct Edits {
    pub source: Arc<Source>,
    replacements: Vec<(u32, u32, String)>,
    notes: Diagnostics,
}

impl Edits {
    pub fn new(source: &Arc<Source>) -> Self {
        Self {
            source: source.clone(),
            replacements: Vec::new(),
            notes: Diagnostics::new(),
        }
    }

    pub fn text(&self, start: u32, end: u32) -> &str {
        self.source
            .text
            .get(start as usize..end as usize)
            .unwrap_or_default()
    }

    pub fn replace(&mut self, start: u32, end: u32, text: impl Into<String>) {
        self.replacements.push((start, end, text.into()));
    }

    pub fn set(&mut self, span: &Span, text: impl Into<String>) {
        self.replace(span.start, span.end, text);
    }

    /// Insertions at one place keep their order, and come before a replacement that starts there.
    pub fn insert(&mut self, at: u32, text: impl Into<String>) {
        self.replace(at, at, text);
    }

    pub fn note(&mut self, start: u32, end: u32, summary: &str, detail: &str) {
        self.notes
            .push(Diagnostic::warning(summary, detail).at(&Span {
                source: self.source.clone(),
                start,
                end,
            }));
    }

    pub fn note_at(&mut self, span: &Span, summary: &str, detail: &str) {
        self.note(span.start, span.end, summary, detail);
    }

    /// The new text. Of two replacements that overlap, the one that starts first is made.
    pub fn finish(mut self, notes: &mut Diagnostics) -> String {
        self.replacements
            .sort_by_key(|(start, end, _)| (*start, *end));
        let mut text = String::with_capacity(self.source.text.len());
        let mut done = 0;
        for (start, end, new) in &self.replacements {
            if *start >= done {
                text.extend([self.text(done, *start), new]);
                done = *end;
            }
        }
        text += self.text(done, self.source.span().end);
        notes.extend(self.notes);
        text
    }
}
