//! Makes the rules that follow a replaced group although no change of the plan says so.
//!
//! Those are rules made by hand, and those of resources that the targets leave out. Such a resource is stored with the
//! new group, as if it had been replaced, but by what the state has of it and not by its configuration.

use super::ledger::RuleLedger;
use crate::rollout::adoption::Takeovers;
use crate::rollout::carry_over::{Follower, followers};
use crate::rollout::holdings::Wisher;
use crate::rollout::permission::Permission;
use crate::rollout::temporary::{own_arguments, rule_id, with_id};
use crate::rollout::work::{Milestone, Work};
use crate::rules::MANY_PEERS;
use berm_plan::{Op, Source, Target};
use berm_state::Slot;
use berm_traffic::StageKind;
use std::collections::HashMap;

/// Once a resource is stored with the new group, its old rules would otherwise pass for ones made by hand.
pub fn keep_old_rules_known(ledger: &mut RuleLedger) {
    for follower in followers(ledger.context, ledger.retirements) {
        for old in follower
            .before
            .iter()
            .filter(|old| !follower.after.contains(old))
        {
            ledger.store_now(old);
        }
    }
}

pub fn carry_over(ledger: &mut RuleLedger, takeovers: &Takeovers) {
    let mut followers = followers(ledger.context, ledger.retirements);
    followers.retain(|follower| {
        follower
            .after
            .iter()
            .all(|new| is_carried_or_kept(ledger, new))
    });
    let mut made_as_own_type = HashMap::new();
    for follower in &followers {
        if let [new] = follower.after.as_slice()
            && &**follower.address.kind() != MANY_PEERS
            && !ledger.live.contains_key(new)
        {
            made_as_own_type.insert(new, follower);
        }
    }
    for (permission, wish) in &ledger.holdings.wanted {
        let Wisher::Carried { had_owner } = wish.by else {
            continue;
        };
        if ledger.live.contains_key(permission) {
            continue;
        }
        let mut work = ledger.addition(permission, &wish.details, had_owner, false);
        // This type finds its rule by an id that AWS chooses.
        if let Some(follower) = made_as_own_type.get(permission)
            && let [(op, _)] = work.steps.as_mut_slice()
        {
            let target = follower.target(Source::Described(own_arguments(&follower.value)));
            *op = Op::Create {
                target,
                is_stored: true,
                withheld: None,
            };
        }
        ledger.list.push(Work {
            is_required: true,
            ..work
        });
    }
    for follower in &followers {
        let stores = if &**follower.address.kind() == MANY_PEERS {
            let id = rule_id(&format!("{:?}", follower.after));
            vec![follower.target(Source::Described(with_id(&follower.value, id)))]
        } else if follower
            .after
            .iter()
            .any(|new| made_as_own_type.contains_key(new))
        {
            Vec::new()
        } else if let Some(existing) = takeovers.get(&follower.address) {
            vec![existing.clone()]
        } else {
            continue;
        };
        hand_back(ledger, follower, stores);
    }
}

fn is_carried_or_kept(ledger: &RuleLedger, permission: &Permission) -> bool {
    let wish = ledger.holdings.wanted.get(permission);
    wish.is_some_and(|wish| matches!(wish.by, Wisher::Carried { .. } | Wisher::Staying))
}

/// Takes the temporary objects out of the state once the resource has their rules.
fn hand_back(ledger: &mut RuleLedger, follower: &Follower, stores: Vec<Target>) {
    let mut work = Work::new(
        StageKind::Widen,
        format!("{} follows its group", follower.address),
    );
    let releases = follower
        .after
        .iter()
        .filter_map(|new| ledger.temporary_of(new))
        .map(Slot::current)
        .collect();
    work.steps
        .push((Op::Rebind { stores, releases }, String::new()));
    work.needs
        .extend(follower.after.iter().cloned().map(Milestone::Added));
    work.links.extend(
        follower
            .after
            .iter()
            .flat_map(|new| new.groups())
            .map(str::to_owned),
    );
    work.is_required = true;
    ledger.list.push(work);
}
