//! Drops the stored rules that went with a group which no longer exists.
//!
//! A rule resource that the plan leaves out may outlive its group, or the one that it names: after a deletion by
//! hand, or a targeted apply that stopped. Steps would copy that rule, and AWS would refuse the copy.

use super::context::Context;
use super::holdings::{Holding, Holdings};
use super::permission::Permission;
use crate::account_region::{AccountRegion, unchecked};
use crate::fields::text;
use crate::network::{Versions, rule_fact};
use crate::rules::GROUP;
use berm_engine::Review;
use foldhash::{HashSet, HashSetExt};
use std::collections::BTreeMap;

/// Takes such rules out of `holdings`, and out of the traffic model.
pub async fn drop_their_rules(
    context: &Context<'_>,
    holdings: &mut Holdings<'_>,
    versions: &mut Versions,
    review: &mut Review,
) {
    let mut lost = Vec::new();
    let mut foreign = Vec::new();
    for ((account_region, id), rules) in tied_groups(context, holdings) {
        // The stored groups have been read by now. Only those that the state lacks are still to be looked up.
        if holdings.deleted_groups.contains(&id) {
            lost.extend(rules);
        } else if !holdings.knows_group(&id) {
            foreign.push((account_region, id, rules));
        }
    }
    let reading = foreign.iter().map(|(account_region, id, _)| {
        account_region.fetch_if_any(context.object_reader, GROUP, id)
    });
    let answers = futures::future::join_all(reading).await;
    for ((_, id, rules), answer) in foreign.into_iter().zip(answers) {
        match answer {
            Ok(Some(_)) => {}
            Ok(None) => lost.extend(rules),
            // The rules stay, since the swap would cut their traffic if the group does exist.
            Err(problems) => review
                .diagnostics
                .push(unchecked(&format!("whether {id} exists"), &problems)),
        }
    }
    let mut gone = HashSet::new();
    for permission in &lost {
        gone.insert(rule_fact(
            &versions.aliases,
            &permission.group,
            &permission.rule,
        ));
        holdings.existing.remove(permission);
        holdings.wanted.remove(permission);
    }
    versions.forget(&gone);
}

/// The groups that a left-out rule ties to a group which the plan destroys, each with those rules.
fn tied_groups(
    context: &Context,
    holdings: &Holdings,
) -> BTreeMap<(AccountRegion, String), Vec<Permission>> {
    let mut tied: BTreeMap<_, Vec<Permission>> = BTreeMap::new();
    let destroyed: HashSet<&str> = context
        .destroyed_groups()
        .filter_map(|change| text(&change.before, "id"))
        .collect();
    for (permission, holding) in &holdings.existing {
        let Some(peer) = permission.peer_group() else {
            continue;
        };
        let other = if destroyed.contains(peer) {
            permission.group.as_str()
        } else if destroyed.contains(permission.group.as_str())
            // A peer in another account cannot be found either, but then the group still lists the rule.
            && holdings.unconfirmed.contains(permission)
        {
            peer
        } else {
            continue;
        };
        if is_left_out(context, holding) {
            let key = (holding.details.account_region.clone(), other.to_owned());
            tied.entry(key).or_default().push(permission.clone());
        }
    }
    tied
}

/// Whether the plan leaves out all the resources that the state has for the rule.
fn is_left_out(context: &Context, holding: &Holding) -> bool {
    let mut owners = holding.owners.iter();
    owners.all(|owner| context.change_of(&owner.slot.address).is_none())
}
