//! Answers, and what a provider has to say about them.

use std::fmt;

use berm_diagnostic::Severity;
use berm_value::Path;

/// A provider's complaint, or berm's about a provider that crashed or sent nonsense.
#[derive(Clone, Debug, PartialEq)]
pub struct ProviderDiagnostic {
    pub severity: Severity,
    pub summary: String,
    pub detail: String,
    /// The attribute that it is about.
    pub path: Option<Path>,
}

impl ProviderDiagnostic {
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            summary: summary.into(),
            detail: detail.into(),
            path: None,
        }
    }

    pub fn at(self, path: Path) -> Self {
        Self {
            path: Some(path),
            ..self
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for ProviderDiagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.detail.is_empty() {
            f.write_str(&self.summary)
        } else {
            write!(f, "{}: {}", self.summary, self.detail)
        }
    }
}

impl std::error::Error for ProviderDiagnostic {}

/// The answer to a call. It has a value exactly when it has no error, except that `apply` may have both.
#[derive(Clone, Debug)]
pub struct Reply<T> {
    pub value: Option<T>,
    pub diagnostics: Vec<ProviderDiagnostic>,
}

impl<T> Reply<T> {
    pub fn ok(value: T) -> Self {
        Self {
            value: Some(value),
            diagnostics: Vec::new(),
        }
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(ProviderDiagnostic::is_error)
    }
}

impl<T> From<Result<T, ProviderDiagnostic>> for Reply<T> {
    fn from(result: Result<T, ProviderDiagnostic>) -> Self {
        result.map_or_else(
            |error| Self {
                value: None,
                diagnostics: vec![error],
            },
            Self::ok,
        )
    }
}
