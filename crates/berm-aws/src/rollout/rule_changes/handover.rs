//! Finds what holds each rule, and takes the rules that live on away from the resources that would revoke them.

use super::ledger::{Live, RuleHolder, RuleLedger};
use crate::rollout::holdings::{Edit, Holdings, Wisher};
use crate::rollout::permission::Permission;
use crate::rollout::temporary::is_temporary;
use berm_plan::Action;
use berm_traffic::{Claim, Fact};
use std::collections::BTreeSet;

/// Gives the claims of the rules that stay for now, since a deferred block may want them.
pub fn take_stock(ledger: &mut RuleLedger) -> Vec<Claim> {
    let Holdings {
        edits,
        unlisted,
        existing,
        wanted,
        ..
    } = ledger.holdings;
    let held_back = list_existing(ledger);
    for edit in edits.iter().filter(|edit| edit.change.action.deletes()) {
        give_up(ledger, edit, &held_back);
    }
    let updates = edits
        .iter()
        .filter(|edit| edit.change.action == Action::Update);
    let changed_in_place: BTreeSet<&Permission> = updates.flat_map(|edit| &edit.before).collect();
    let mut claims = Vec::new();
    for permission in held_back.difference(&changed_in_place) {
        ledger.store_now(permission);
        if let Some(live) = ledger.live.get_mut(permission) {
            live.is_given_up = false;
            claims.push(ledger.list.claim(permission, &live.details));
        }
    }
    for (permission, group) in unlisted {
        // Its resource revokes it. AWS would refuse the group's own update for doing so again.
        if existing
            .get(permission)
            .is_some_and(|holding| holding.owners.iter().any(|owner| owner.leaving.is_some()))
        {
            ledger.edit_inline(group, true);
        }
        if ledger
            .live
            .get(permission)
            .is_some_and(|live| !live.is_given_up)
            || wanted.contains_key(permission)
        {
            ledger.edit_inline(group, !ledger.is_loose(permission));
        }
    }
    claims
}

/// Gives the rules that must not go yet.
fn list_existing<'r>(ledger: &mut RuleLedger<'r, '_, '_>) -> BTreeSet<&'r Permission> {
    let Holdings {
        existing,
        wanted,
        unlisted,
        ..
    } = ledger.holdings;
    let deferred = &ledger.context.plan().deferred;
    let may_be_wanted_later = deferred
        .iter()
        .any(|deferred| deferred.block.name.kind.contains("security_group"));
    let mut held_back = BTreeSet::new();
    for (permission, holding) in existing {
        let is_going = permission
            .groups()
            .any(|id| ledger.retirements.is_going(id));
        let is_loose = ledger.is_loose(permission);
        let is_leaving =
            ledger.holdings.is_given_up(permission) && !wanted.contains_key(permission);
        if may_be_wanted_later && is_leaving && !is_going && !is_loose {
            held_back.insert(permission);
        }
        // One that the plan leaves out is handed on too, since nothing else would ever take it out of the state.
        let left_out = holding
            .owners
            .iter()
            .find(|owner| owner.leaving.is_none() && is_temporary(&owner.slot.address));
        let holder = left_out.map_or(RuleHolder::Unowned, |owner| {
            RuleHolder::Temporary(owner.slot.address.clone())
        });
        let is_given_up = !is_loose && (is_going || unlisted.contains_key(permission));
        ledger.live.insert(
            permission.clone(),
            Live {
                details: holding.details.clone(),
                holder,
                is_given_up,
            },
        );
    }
    held_back
}

/// Decides whether a resource's planned destruction takes place, or its rules become temporary objects instead.
fn give_up<'r>(
    ledger: &mut RuleLedger<'r, '_, '_>,
    edit: &'r Edit,
    held_back: &BTreeSet<&Permission>,
) {
    let Holdings {
        existing, wanted, ..
    } = ledger.holdings;
    let Edit {
        change,
        before,
        after,
        ..
    } = edit;
    let is_shared = |old: &Permission| {
        existing
            .get(old)
            .is_some_and(|holding| holding.owners.len() > 1)
    };
    // A resource's destruction revokes all its rules, including one that must stay.
    let lives_on = before
        .iter()
        .any(|old| wanted.contains_key(old) || held_back.contains(old) || is_shared(old));
    // The rules about a group that frees its name must go before the resource's others.
    let goes_in_parts = before.iter().any(|old| ledger.has_stand_in(old))
        && !before.iter().all(|old| ledger.has_stand_in(old));
    // A successor that is not known yet may be the same rule, for which AWS has room only once the old is gone.
    let must_go_first = after.is_none()
        && !before
            .iter()
            .flat_map(Permission::groups)
            .any(|id| ledger.retirements.is_going(id));
    if before.iter().any(|old| ledger.is_loose(old)) || (must_go_first && !lives_on) {
        return;
    }
    let is_released = lives_on || goes_in_parts;
    if is_released {
        ledger.list.releases.push(change.slot());
        let facts: Vec<Fact> = before.iter().map(|old| ledger.list.fact(old)).collect();
        ledger.list.handed_on.extend(facts);
    }
    for old in before {
        // Until a resource takes the rule over, only a temporary object shows that it was not made by hand.
        let is_kept_by_other = wanted.get(old).is_some_and(|wish| {
            !matches!(
                wish.by,
                Wisher::Resource(_) | Wisher::Carried { had_owner: true }
            )
        });
        if is_released && !is_kept_by_other {
            ledger.store_now(old);
        }
        let Some(live) = ledger.live.get_mut(old) else {
            continue;
        };
        live.is_given_up = true;
        if !is_released {
            live.holder = RuleHolder::Planned(change, before);
        }
    }
}
