//! Groups that admit each other cannot be deleted until those rules are gone.

use super::context::Context;
use super::holdings::{listed, permissions};
use super::permission::{Details, Permission};
use super::work::Worklist;
use crate::account_region::AccountRegion;
use crate::fields::text;
use crate::rules::{is_group, is_rule};
use berm_plan::{Change, Op, Rollout};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Adds steps that revoke those rules, for the groups that `rollout` does not already see to.
pub fn unlink(context: &Context, rollout: &mut Rollout) {
    let mut ring = destroyed_groups(context, rollout);
    keep_only_rings(&mut ring);
    if ring.is_empty() {
        return;
    }
    let list = Worklist::new(context);
    let unlinked = rollout.add(0, Op::Barrier, "");
    for (change, rules) in ring.values() {
        for (permission, details) in rules {
            if permission
                .peer_group()
                .is_some_and(|peer| ring.contains_key(peer))
            {
                let step = rollout.add(
                    0,
                    Op::Destroy(list.rule(permission, details, None, true)),
                    list.words(permission, details),
                );
                rollout.order(step, unlinked);
            }
        }
        let destruction = rollout.add(
            1,
            Op::Delete {
                slot: change.slot(),
                is_held: false,
            },
            "",
        );
        rollout.order(unlinked, destruction);
    }
}

/// Groups by their id, each with those of its inline rules that name another group.
type LinkedGroups<'a> = BTreeMap<&'a str, (&'a Change, Vec<(Permission, Details)>)>;

/// The groups that the plan destroys in their usual place. A rule with a resource of its own goes before them anyway.
fn destroyed_groups<'a>(context: &Context<'a>, rollout: &Rollout) -> LinkedGroups<'a> {
    let held: HashSet<_> = rollout
        .steps
        .iter()
        .filter_map(|step| match &step.op {
            Op::Delete {
                slot,
                is_held: true,
            } => Some(slot.clone()),
            _ => None,
        })
        .collect();
    let destroyed = |wanted: fn(&str) -> bool| {
        context
            .changes(wanted)
            .into_iter()
            .filter(|change| change.action.deletes())
    };
    let separate =
        destroyed(is_rule).filter_map(|change| permissions(change.address.kind(), &change.before));
    let separate: BTreeSet<Permission> = separate.flatten().collect();
    let mut groups = BTreeMap::new();
    for change in destroyed(is_group).filter(|change| !held.contains(&change.slot())) {
        let Some(id) = text(&change.before, "id") else {
            continue;
        };
        let mut rules = listed(
            id,
            &change.before,
            &AccountRegion::new(&change.provider, &change.before),
        );
        rules.retain(|(permission, _)| {
            !separate.contains(permission) && permission.peer_group().is_some_and(|peer| peer != id)
        });
        groups.insert(id, (change, rules));
    }
    groups
}

/// Takes away each group that admits none of the rest or that none of the rest admits, until there is no such group.
fn keep_only_rings(ring: &mut LinkedGroups) {
    loop {
        let peers = |rules: &[(Permission, _)]| -> Vec<String> {
            rules
                .iter()
                .filter_map(|(permission, _)| permission.peer_group())
                .map(str::to_owned)
                .collect()
        };
        let named: HashSet<String> = ring.values().flat_map(|(_, rules)| peers(rules)).collect();
        let ids: HashSet<&str> = ring.keys().copied().collect();
        let size = ring.len();
        ring.retain(|id, (_, rules)| {
            named.contains(*id) && peers(rules).iter().any(|peer| ids.contains(peer.as_str()))
        });
        if ring.len() == size {
            break;
        }
    }
}
