//! Warns of interfaces that a plan would give more groups than they take.
//!
//! A rollout exchanges one group for another in a single call, so it needs no room.

use crate::account_region::{AccountRegion, unchecked};
use crate::fields::{items, text};
use berm_diagnostic::Diagnostic;
use berm_engine::{Draft, ObjectReader, Review};
use berm_plan::{Action, Change};
use berm_value::Value;
use std::collections::BTreeMap;

/// AWS's default quota of groups for one interface.
const GROUP_QUOTA: usize = 5;
const ATTACHMENT: &str = "aws_network_interface_sg_attachment";
const INTERFACE: &str = "aws_network_interface";
const GROUP_LISTS: [(&str, &str); 2] = [
    (INTERFACE, "security_groups"),
    ("aws_instance", "vpc_security_group_ids"),
];

pub async fn review(draft: &Draft<'_>, object_reader: &ObjectReader<'_>, review: &mut Review) {
    let mut attachments: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
    for change in &draft.plan.changes {
        let kind = &**change.address.kind();
        if let Some((_, list)) = GROUP_LISTS.iter().find(|(known, _)| *known == kind) {
            let had = items(&change.before, list).len();
            let needs = items(&change.after, list).len();
            review
                .diagnostics
                .extend(no_room(object_reader, change, "its interface", had, needs));
        }
        if kind == ATTACHMENT {
            let object = if change.action == Action::Delete {
                &change.before
            } else {
                &change.after
            };
            text(object, "network_interface_id")
                .into_iter()
                .for_each(|id| attachments.entry(id).or_default().push(change));
        }
    }
    for (id, changes) in attachments {
        let adds = |change: &&&Change| change.action == Action::Create;
        let Some(first) = changes.iter().find(adds) else {
            continue;
        };
        let account_region = AccountRegion::new(&first.provider, &first.after);
        match account_region
            .look_up(object_reader, INTERFACE, [("id", Value::string(id))])
            .await
        {
            Ok(interface) => {
                let had = items(&interface, "security_groups").len();
                let leaving = changes
                    .iter()
                    .filter(|change| change.action == Action::Delete)
                    .count();
                let needs = (had + changes.iter().filter(adds).count()).saturating_sub(leaving);
                review
                    .diagnostics
                    .extend(no_room(object_reader, first, id, had, needs));
            }
            Err(problems) => review
                .diagnostics
                .push(unchecked(&format!("the groups of {id}"), &problems)),
        }
    }
}

fn no_room(
    object_reader: &ObjectReader,
    change: &Change,
    interface: &str,
    had: usize,
    needs: usize,
) -> Option<Diagnostic> {
    (needs > had.max(GROUP_QUOTA)).then(|| {
        let detail = format!(
            "{} would give {interface} {needs} groups, and AWS allows {GROUP_QUOTA} unless the quota is raised.",
            change.address
        );
        let span = object_reader.config().resource(&change.address.config()).map(|block| block.span.clone());
        let warning = Diagnostic::warning("An interface has no room for another group", detail);
        Diagnostic { span, ..warning.hint("Take another group off it first, or merge two groups.") }
    })
}
