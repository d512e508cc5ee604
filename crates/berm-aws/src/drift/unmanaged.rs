//! The rules of managed groups that nothing declares.

use super::hcl::blocks;
use super::near_miss::{NearMiss, near};
use super::references::References;
use super::secrets::{Hidden, Secrets};
use super::strays::GroupWithStrays;
use crate::account_region::AccountRegion;
use crate::rules::{Rule, listed};
use crate::secrecy::HIDDEN;
use berm_address::ResourceInstance;
use berm_diagnostic::Diagnostics;
use berm_engine::{Console, Draft, ObjectReader};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Unmanaged {
    /// The rule's id in AWS.
    pub id: String,
    pub group: ResourceInstance,
    pub group_id: String,
    /// In words, such as `tcp 22 from 0.0.0.0/0`.
    pub rule: String,
    pub description: String,
    /// An `import` block and a `resource` block that declare it.
    pub hcl: String,
    pub near_misses: Vec<NearMiss>,
}

pub async fn rules(
    groups: &[GroupWithStrays<'_>],
    draft: &Draft<'_>,
    object_reader: &ObjectReader<'_>,
    console: &Console<'_>,
) -> Result<Vec<Unmanaged>, Diagnostics> {
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let references = References::new(draft.plan, console);
    let secrets = Secrets::of(draft.plan);
    let mut found = Vec::new();
    for group in groups {
        let ids = listed(object_reader, &AccountRegion::of(&group.handle), &group.id).await?;
        for (rule, description) in &group.strays {
            // It has been revoked since the group was read.
            let Some(id) = ids.get(rule) else { continue };
            let near_misses = near(group, rule)
                .map(|declared| NearMiss {
                    address: declared.address.clone(),
                    rule: declared.rule.to_string(),
                })
                .collect();
            let hidden = secrets.hidden_in(&group.id, rule);
            found.push(Unmanaged {
                id: id.clone(),
                group: group.address.clone(),
                group_id: group.id.clone(),
                rule: words(rule, hidden),
                description: description.clone(),
                hcl: blocks(group, id, rule, description, &references, hidden),
                near_misses,
            });
        }
    }
    Ok(found)
}

fn words(rule: &Rule, hidden: Hidden) -> String {
    let mut words = rule.to_string();
    if hidden.ports {
        let side = if rule.egress { "to" } else { "from" };
        words = format!("{HIDDEN} {side} {}", rule.peer.as_str());
    }
    if hidden.peer {
        words = words.replace(rule.peer.as_str(), HIDDEN);
    }
    words
}
