//! Version constraints in the spelling of a plan's JSON.

use berm_address::ProviderSource;
use berm_config::Module;
use std::collections::BTreeSet;

/// The order of the terms that name the same version.
const OPERATORS: [&str; 8] = [">", ">=", "", "=", "~>", "<=", "<", "!="];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    release: Vec<u64>,
    operator: Option<usize>,
    text: String,
}

/// The module's constraints on a provider in their usual spelling: `>= 3.0.0, ~> 3.1`, lowest version first.
pub(super) fn version_constraint(module: &Module, source: &ProviderSource) -> String {
    let mut terms = BTreeSet::new();
    for (provider, constraint) in module.requirements() {
        if provider == *source
            && let Some(constraint) = constraint
        {
            terms.extend(constraint.split(',').map(term));
        }
    }
    let texts: Vec<String> = terms.into_iter().map(|term| term.text).collect();
    texts.join(", ")
}

fn term(text: &str) -> Term {
    let text = text.trim();
    let version = text.trim_start_matches(['<', '>', '=', '!', '~', ' ']);
    let operator = text.strip_suffix(version).unwrap_or_default().trim();
    let (release, suffix) = version.split_at(version.find(['-', '+']).unwrap_or(version.len()));
    let mut release: Vec<u64> = release
        .split('.')
        .map(|number| number.parse().unwrap_or_default())
        .collect();
    // After `~>`, the number of parts has a meaning.
    let least_parts = if operator == "~>" { 2 } else { 3 };
    release.resize(release.len().max(least_parts), 0);
    let parts: Vec<String> = release.iter().map(u64::to_string).collect();
    let version = parts.join(".") + suffix;
    release.resize(3, 0);
    Term {
        release,
        operator: OPERATORS.iter().position(|known| *known == operator),
        text: match operator {
            "" | "=" => version,
            _ => format!("{operator} {version}"),
        },
    }
}
