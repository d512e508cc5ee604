//! Gives each stand-in the rules of its group, and has each of the two admitted wherever the old one is.

use super::ledger::{Live, RuleLedger};
use crate::rollout::holdings::Wisher;
use crate::rollout::permission::Permission;
use crate::rollout::work::Milestone;

pub fn copy_rules(ledger: &mut RuleLedger) {
    let retirements = ledger.retirements;
    let mut originals: Vec<(Permission, Live)> = Vec::new();
    for (permission, live) in &ledger.live {
        if !ledger.has_stand_in(permission) {
            if permission
                .groups()
                .any(|id| retirements.is_empty_stand_in(id))
            {
                ledger.stray.insert(permission.clone());
            }
        } else if !ledger.is_loose(permission) {
            originals.push((permission.clone(), live.clone()));
        }
    }
    let mut transient = Vec::new();
    for (original, live) in &originals {
        let copy = original.renamed(|id| retirements.meanwhile(id));
        // A copy of a rule made by hand is left without an owner too, so that a later run knows to carry it over.
        let is_by_hand = is_carried_without_owner(ledger, original);
        // Members move one at a time, so the old group and its stand-in must admit each other too.
        let mixed = [
            original.between(&copy.group, original.peer_group()),
            original.between(&original.group, copy.peer_group()),
        ];
        for new in [copy.clone()].into_iter().chain(mixed) {
            ledger.stray.remove(&new);
            if !ledger.live.contains_key(&new) {
                let mut work =
                    ledger.addition(&new, &live.details, !(is_by_hand && new == copy), true);
                work.provides
                    .extend(new.groups().map(|id| Milestone::Filled(id.to_owned())));
                // After a revert it stands in for another group than at first, whose rules its members must not get.
                work.is_optional = new.groups().any(|id| retirements.is_old_stand_in(id));
                ledger.list.push(work);
            }
            if ledger.has_stand_in(&new) {
                transient.push(new);
            }
        }
    }
    // AWS deletes no group that a rule names, and the old one must go to free its name.
    for permission in originals
        .into_iter()
        .map(|(permission, _)| permission)
        .chain(transient)
    {
        ledger.remove(&permission);
    }
}

fn is_carried_without_owner(ledger: &RuleLedger, permission: &Permission) -> bool {
    let wish = ledger
        .holdings
        .wanted
        .get(&permission.renamed(|id| ledger.retirements.finally(id)));
    ledger
        .holdings
        .existing
        .get(permission)
        .is_some_and(|holding| holding.owners.is_empty())
        && wish.is_some_and(|wish| matches!(wish.by, Wisher::Carried { .. }))
}
