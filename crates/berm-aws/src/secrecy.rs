//! Keeps the ids and ranges that a configuration marks as sensitive out of the words of a review.
//!
//! A look-up is made with the bare id, so its error may repeat that, and a step names an object of another state by it.
//! A rule that was made by hand has no marks, and may still have a range that is sensitive in a declared one.

use crate::network::gather_secret_ids;
use berm_engine::Review;
use berm_plan::{Op, Plan};
use berm_traffic::Cidr;
use berm_value::Value;
use std::cmp::Reverse;

pub const HIDDEN: &str = "(sensitive value)";

/// Those of the objects that berm looks up, or names in steps.
const PREFIXES: [&str; 6] = ["sg-", "eni-", "pl-", "vpc-", "vpce-", "pcx-"];

pub fn hide_secrets(plan: &Plan, review: &mut Review) {
    if review.diagnostics.is_empty() && !review.rollout.has_steps() {
        return;
    }
    let mut secrets = Vec::new();
    for change in plan.changes.iter().chain(&plan.drift) {
        secrets.extend(secret_ids_and_ranges(&change.before));
        secrets.extend(secret_ids_and_ranges(&change.after));
    }
    // A short secret may be a part of a long one, whose rest would then show.
    secrets.sort();
    secrets.dedup();
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    let hide = |text: &mut String| {
        for secret in &secrets {
            if text.contains(secret) {
                *text = text.replace(secret, HIDDEN);
            }
        }
    };
    for diagnostic in &mut review.diagnostics.0 {
        hide(&mut diagnostic.summary);
        hide(&mut diagnostic.detail);
    }
    for step in &mut review.rollout.steps {
        hide(&mut step.subject);
        if let Op::Await(wait) = &mut step.op {
            hide(&mut wait.detail);
        }
    }
}

/// The sensitive ones in a value, as AWS spells them.
pub fn secret_ids_and_ranges(value: &Value) -> Vec<String> {
    let mut ids = Vec::new();
    gather_secret_ids(value, false, &mut ids);
    ids.retain(|id| PREFIXES.iter().any(|prefix| id.starts_with(prefix)));
    let mut secrets: Vec<String> = ids.into_iter().map(str::to_owned).collect();
    gather_secret_ranges(value, false, &mut secrets);
    secrets
}

fn gather_secret_ranges(value: &Value, is_inside_secret: bool, found: &mut Vec<String>) {
    let is_secret = is_inside_secret || value.marks().is_secret();
    if !is_secret && !value.deep_marks().is_secret() {
        return;
    }
    // `0.0.0.0/0` is marked with any inline list that holds a secret, and a reader must see a rule by hand that has it.
    if let Some(Ok(range)) = value.as_str().map(str::parse::<Cidr>)
        && range.prefix_len() > 0
    {
        found.push(range.to_string());
    }
    for (_, child) in value.children() {
        gather_secret_ranges(child, is_secret, found);
    }
}
