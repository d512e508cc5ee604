//! The warnings and errors of a saved plan, in the words that every view for people shares.

use crate::style::{BOLD, CYAN, RED, YELLOW, harmless, paint};
use berm_plan::SavedDiagnostic;
use std::collections::HashMap;

/// The diagnostics that have the same words.
pub(crate) struct Notice<'a> {
    pub diagnostic: &'a SavedDiagnostic,
    /// Such as `aws_instance.web at main.tf:3`.
    pub places: Vec<String>,
}

impl Notice<'_> {
    pub fn level(&self) -> &'static str {
        if self.diagnostic.is_error {
            "Error"
        } else {
            "Warning"
        }
    }

    /// All but the summary, without styles.
    pub fn body(&self) -> String {
        let mut lines: Vec<String> = Vec::new();
        if !self.places.is_empty() {
            lines.push(format!("  {}", crate::traffic::some(&self.places)));
        }
        lines.extend(self.diagnostic.detail.trim_end().lines().map(str::to_owned));
        lines.extend(
            self.diagnostic
                .hint
                .iter()
                .map(|hint| format!("hint: {hint}")),
        );
        lines
            .iter()
            .flat_map(|line| line.split('\n'))
            .map(|line| harmless(line) + "\n")
            .collect()
    }
}

/// Errors come first.
pub(crate) fn notices(diagnostics: &[SavedDiagnostic]) -> Vec<Notice<'_>> {
    let mut notices: Vec<Notice> = Vec::new();
    let mut positions = HashMap::new();
    for diagnostic in diagnostics {
        let words = (
            diagnostic.is_error,
            &diagnostic.summary,
            &diagnostic.detail,
            &diagnostic.hint,
        );
        let position = *positions.entry(words).or_insert(notices.len());
        match notices.get_mut(position) {
            Some(notice) => notice.places.extend(place(diagnostic)),
            None => notices.push(Notice {
                diagnostic,
                places: Vec::from_iter(place(diagnostic)),
            }),
        }
    }
    notices.sort_by_key(|notice| !notice.diagnostic.is_error);
    notices
}

fn place(diagnostic: &SavedDiagnostic) -> Option<String> {
    match (&diagnostic.address, &diagnostic.place) {
        (Some(address), Some((file, line))) => Some(format!("{address} at {file}:{line}")),
        (Some(address), None) => Some(address.clone()),
        (None, Some((file, line))) => Some(format!("{file}:{line}")),
        (None, None) => None,
    }
}

/// The diagnostics of a saved plan, for a terminal. Each follows an empty line. In a terminal the end is what stays in
/// sight, so the errors come last.
pub(crate) fn saved_diagnostics_text(diagnostics: &[SavedDiagnostic]) -> String {
    let mut notices = notices(diagnostics);
    notices.sort_by_key(|notice| notice.diagnostic.is_error);
    let mut text = String::new();
    for notice in notices {
        let colour = if notice.diagnostic.is_error {
            RED
        } else {
            YELLOW
        };
        let level = paint(colour.bold(), format!("{}:", notice.level()));
        let body = notice
            .body()
            .replace("\nhint:", &format!("\n{}", paint(CYAN.bold(), "hint:")));
        text += &format!(
            "\n{level} {}\n{body}",
            paint(BOLD, harmless(&notice.diagnostic.summary))
        );
    }
    text
}
