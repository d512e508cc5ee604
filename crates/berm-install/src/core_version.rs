//! `required_version`: the releases of Terraform that berm stands in for.

use crate::{Constraints, parse_version};
use berm_diagnostic::{Diagnostic, Span};
use berm_state::TERRAFORM_VERSION;

const LATER_RELEASES: [&str; 2] = ["1.16", "1.17"];

/// Whether a `required_version` allows the release that berm stands in for, or a later one whose language it has.
pub fn allows_berm(constraint: &str) -> Option<bool> {
    let constraints: Constraints = constraint.parse().ok()?;
    let later = LATER_RELEASES
        .iter()
        .flat_map(|minor| (0..100).map(move |patch| format!("{minor}.{patch}")));
    let mut versions = [TERRAFORM_VERSION.to_owned()].into_iter().chain(later);
    Some(
        versions.any(|version| {
            parse_version(&version).is_some_and(|version| constraints.allows(&version))
        }),
    )
}

pub fn check_required_version(constraint: &str, span: &Span) -> Result<(), Diagnostic> {
    let detail = match allows_berm(constraint) {
        Some(true) => return Ok(()),
        Some(false) => format!(
            "This module requires Terraform {constraint}, and berm stands in for {TERRAFORM_VERSION}, {}.",
            LATER_RELEASES.join(" and ")
        ),
        None => format!("{constraint:?} is not a version constraint."),
    };
    Err(Diagnostic::error("Unsupported Terraform Core version", detail).at(span))
}
