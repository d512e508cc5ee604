//! Temporary rules that stand in for others while those cannot do their job.

use super::ledger::RuleLedger;
use crate::rollout::permission::{Details, Permission};
use crate::rollout::prefix_lists::rewritten_entries;
use crate::rollout::switches::Switches;
use crate::rollout::work::Work;
use crate::rules::{Peer, Rule};
use std::collections::{BTreeMap, HashMap};

/// Members move one at a time. While some have and others have not, the old groups must admit the new, and the new
/// the old.
pub fn admit_moving_members(ledger: &mut RuleLedger, switches: &Switches) {
    let mut left_for: HashMap<&str, Vec<&str>> = HashMap::new();
    let mut joined_from: HashMap<&str, Vec<&str>> = HashMap::new();
    for (old, new) in switches {
        left_for.entry(old).or_default().push(new);
        joined_from.entry(new).or_default().push(old);
    }
    let mut twins = BTreeMap::new();
    for (permission, live) in &ledger.live {
        let Some(peer) = permission.peer_group() else {
            continue;
        };
        let group = permission.group.as_str();
        let is_wanted = ledger.holdings.wanted.contains_key(permission);
        let was_there = !is_wanted || ledger.holdings.existing.contains_key(permission);
        let mut other_peers: Vec<&str> = Vec::new();
        if is_wanted && joined_from.contains_key(group) {
            other_peers.extend(joined_from.get(peer).into_iter().flatten());
        }
        if was_there && left_for.contains_key(group) {
            other_peers.extend(left_for.get(peer).into_iter().flatten());
        }
        for other in other_peers {
            twins.insert(permission.between(group, Some(other)), live.details.clone());
        }
    }
    add(ledger, twins);
}

/// AWS has no call that changes the description of a prefix list's entry, so the provider takes it out and puts it
/// back. Meanwhile, each rule that names the list has a twin that names the entry's range.
pub fn cover_rewritten_entries(ledger: &mut RuleLedger) {
    let rewritten = rewritten_entries(ledger.context);
    let mut twins = BTreeMap::new();
    for (permission, live) in &ledger.live {
        let Peer::PrefixList(list) = &permission.rule.peer else {
            continue;
        };
        for range in rewritten.get(list.as_str()).into_iter().flatten() {
            let rule = Rule {
                peer: Peer::range(range.as_str().unwrap_or_default()),
                ..permission.rule.clone()
            };
            let details = Details {
                marks: live.details.marks | range.marks(),
                ..live.details.clone()
            };
            twins.insert(
                Permission {
                    group: permission.group.clone(),
                    rule,
                },
                details,
            );
        }
    }
    add(ledger, twins);
}

fn add(ledger: &mut RuleLedger, twins: BTreeMap<Permission, Details>) {
    for (twin, details) in twins {
        // The ledger has dropped the old form of a rule that is changed in place. That form serves as the twin until its
        // change, and AWS would refuse a second.
        let exists =
            ledger.live.contains_key(&twin) || ledger.holdings.existing.contains_key(&twin);
        if !exists && !ledger.is_loose(&twin) && !ledger.has_stand_in(&twin) {
            let work = ledger.addition(&twin, &details, true, true);
            // A twin allows what no configuration declares, so the schedule may leave it out.
            ledger.list.push(Work {
                is_optional: true,
                ..work
            });
        }
    }
}
