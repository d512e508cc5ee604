//! The warnings and errors that a saved plan keeps for whoever reviews it.

use berm_diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SavedDiagnostic {
    pub is_error: bool,
    pub summary: String,
    pub detail: String,
    pub hint: Option<String>,
    pub address: Option<String>,
    /// The file and the line. The line's text is not kept: reports are passed around, and it may hold a secret.
    pub place: Option<(String, usize)>,
}

impl From<&Diagnostic> for SavedDiagnostic {
    fn from(diagnostic: &Diagnostic) -> Self {
        Self {
            is_error: diagnostic.is_error(),
            summary: diagnostic.summary.clone(),
            detail: diagnostic.detail.clone(),
            hint: diagnostic.hint.clone(),
            address: diagnostic.address.clone(),
            place: diagnostic
                .span
                .as_ref()
                .map(|span| (span.source.name.clone(), span.line())),
        }
    }
}
