//! The rules of managed groups that nothing declares.

use super::hcl::blocks;
use super::near_miss::{NearMiss, near};
use super::references::References;
use super::strays::GroupWithStrays;
use crate::account_region::AccountRegion;
use crate::rules::listed;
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
            found.push(Unmanaged {
                id: id.clone(),
                group: group.address.clone(),
                group_id: group.id.clone(),
                rule: rule.to_string(),
                description: description.clone(),
                hcl: blocks(group, id, rule, description, &references),
                near_misses,
            });
        }
    }
    Ok(found)
}
