//! The result of upgrading one file.

use berm_diagnostic::{Diagnostics, Span};

#[derive(Debug, Default)]
pub struct Upgraded {
    /// The new text of each file, in the order given.
    pub texts: Vec<String>,
    /// A warning for each thing that a person must decide.
    pub notes: Diagnostics,
    /// The sources of the local modules that are called.
    pub calls: Vec<String>,
    /// Each `required_version`.
    pub required_versions: Vec<(String, Span)>,
}
