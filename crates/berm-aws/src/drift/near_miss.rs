//! Declared rules that differ in one respect from a rule that nothing declares, and may have been meant to be that one.

use super::strays::{Declaration, GroupWithStrays, strays_among};
use crate::fields::text;
use crate::rules::{Rule, is_group, is_rule};
use berm_address::ResourceInstance;
use berm_diagnostic::Diagnostic;
use berm_engine::{Draft, ObjectReader};
use berm_plan::Action;
use serde::Serialize;
use std::collections::HashSet;

#[derive(Debug, Serialize)]
pub struct NearMiss {
    pub address: ResourceInstance,
    pub rule: String,
}

/// A warning for each rule that the plan adds, where the group already has one that is nearly the same.
pub fn near_misses(draft: &Draft, object_reader: &ObjectReader) -> Vec<Diagnostic> {
    let mut gaining = HashSet::new();
    for change in &draft.plan.changes {
        if change.action == Action::NoOp {
            continue;
        }
        if is_rule(change.address.kind()) {
            gaining.extend(text(&change.after, "security_group_id"));
        } else if is_group(change.address.kind()) {
            gaining.extend(text(&change.before, "id"));
        }
    }
    if gaining.is_empty() {
        return Vec::new();
    }
    let mut warnings = Vec::new();
    for group in strays_among(draft, object_reader, &|id| gaining.contains(id)) {
        for stray in group.strays.keys() {
            for declaration in near(&group, stray).filter(|declaration| !declaration.exists) {
                let detail = format!(
                    "{} declares {}. {} has {stray}, which nothing declares. AWS takes these for two rules.",
                    declaration.address, declaration.rule, group.address
                );
                let warning = Diagnostic::warning("A rule nearly matches one that exists", detail)
                    .hint(
                        "If that one is meant, declare it exactly. `berm drift` prints its blocks.",
                    );
                let block = object_reader
                    .config()
                    .resource(&declaration.address.config());
                warnings.push(Diagnostic {
                    span: block.map(|block| block.span.clone()),
                    ..warning
                });
            }
        }
    }
    warnings
}

/// A sensitive rule is left out, since to be near another gives most of it away.
pub fn near<'g, 'p>(
    group: &'g GroupWithStrays<'p>,
    stray: &'g Rule,
) -> impl Iterator<Item = &'g Declaration<'p>> {
    group
        .declared
        .iter()
        .filter(move |declaration| !declaration.is_sensitive && is_near(stray, &declaration.rule))
}

/// Whether two rules differ only in the protocol, in one end of the ports, or in the length of the range.
fn is_near(a: &Rule, b: &Rule) -> bool {
    let network = |rule: &Rule| rule.peer.as_str().split('/').next().map(str::to_owned);
    let near = match (
        a.protocol == b.protocol,
        a.ports == b.ports,
        a.peer == b.peer,
    ) {
        (false, true, true) => true,
        (true, false, true) => a.ports.0 == b.ports.0 || (a.ports.1 == b.ports.1 && a.ports.1 > 0),
        (true, true, false) => network(a) == network(b),
        _ => false,
    };
    near && a.egress == b.egress
}
