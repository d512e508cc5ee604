//! How knowledge of one provider's resources enters generated configuration.

use super::generator::Generator;
use super::subject::Subject;
use crate::Handle;
use crate::plan::ImportRequest;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_value::Value;

/// What is known about one provider's resources that their schemas do not say.
pub trait Conventions {
    /// Refuses an import that cannot become one resource.
    fn check(&self, request: &ImportRequest, generator: &Generator) -> Result<(), Diagnostic>;

    /// Whether an argument only repeats another, so that it is written only if the plan needs it. `path` has the names
    /// of the blocks around it, and then its own.
    fn is_redundant(&self, kind: &str, path: &[&str]) -> bool;

    /// The attributes other than `id` by which others refer to such a resource.
    fn other_ids(&self, kind: &str) -> &'static [&'static str];

    /// Arguments that the provider reads as null, though it could not create the object again without them.
    fn unread(&self, object: &Handle) -> Vec<(&'static str, Value)>;

    /// Fills in [`Subject::withheld`].
    fn share_out(&self, subjects: &mut [Subject], generator: &Generator) -> Diagnostics;
}
