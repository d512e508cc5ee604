//! The changes whose effect a comparison of flows cannot show, or not wholly.

use super::traffic::Unchecked;
use super::versions::Change;
use crate::network::{Inventory, range_of};
use crate::{Claim, Fact, Id, Peer, Protocol, Range, Rule, Services, UNKNOWN};
use foldhash::HashSet;
use std::collections::BTreeSet;

pub(super) fn changes(change: Change, inventory: &Inventory) -> Vec<Unchecked> {
    let before: HashSet<&Fact> = change.before.iter().map(|claim| &claim.fact).collect();
    let after: HashSet<&Fact> = change.after.iter().map(|claim| &claim.fact).collect();
    let everything = || change.before.iter().chain(change.after);
    let used: HashSet<&Id> = everything()
        .filter_map(|claim| used_container(&claim.fact))
        .collect();
    let lasting: HashSet<&Id> = everything()
        .filter_map(|claim| match &claim.fact {
            Fact::Object { id, .. }
                if before.contains(&claim.fact) && after.contains(&claim.fact) =>
            {
                Some(id)
            }
            _ => None,
        })
        .collect();
    let mut found = BTreeSet::new();
    for claim in everything() {
        if before.contains(&claim.fact) && after.contains(&claim.fact) {
            continue;
        }
        let mut note = |reason: String| found.insert((claim.source.clone(), reason));
        if let Some(reason) = unknown_value(claim, inventory) {
            note(reason);
        }
        match container(&claim.fact) {
            _ if stray_services(&claim.fact).is_some() => {
                _ = note("what it belongs to is known only after apply".to_owned())
            }
            // A group is an end of its own, so its rules are judged wherever it is.
            Some(_) if matches!(claim.fact, Fact::Rule(_)) => {}
            Some(id) if inventory.is_foreign(id) => {
                _ = note(format!("the rest of {id} is not in this state"))
            }
            Some(id) if lasting.contains(id) && !used.contains(id) => {
                note(format!(
                    "nothing in this state uses {}, and other states are not checked",
                    inventory.name(id)
                ));
            }
            _ => {}
        }
    }
    for claim in change.before {
        if !after.contains(&claim.fact) && loses_reply_ports(claim, change.after) {
            let reason =
                "it narrows the ports that replies may go to, and berm checks only port 49152";
            found.insert((claim.source.clone(), reason.to_owned()));
        }
    }
    found
        .into_iter()
        .map(|(address, reason)| Unchecked::Resource { address, reason })
        .collect()
}

/// Two values that are both unknown give the same bounds, so the change from one to the other shows in no flow.
fn unknown_value(claim: &Claim, inventory: &Inventory) -> Option<String> {
    let peer = match &claim.fact {
        Fact::Rule(Rule { peer, .. })
        | Fact::Route {
            destination: peer, ..
        } => Some(peer),
        _ => None,
    };
    if let Some(doubt) = &claim.doubt {
        return Some(doubt.to_string());
    }
    match peer {
        Some(Peer::PrefixList(id) | Peer::Group(id)) if &**id == UNKNOWN => {
            Some("its peer is known only after apply".to_owned())
        }
        Some(Peer::PrefixList(list))
            if inventory.is_foreign(list) && !inventory.is_service_list(list) =>
        {
            Some(format!("the entries of {list} are not in this state"))
        }
        _ if container(&claim.fact).is_some()
            && matches!(range_of(&claim.fact), Some(Range::Unknown(_))) =>
        {
            Some("its range is known only after apply".to_owned())
        }
        _ => None,
    }
}

/// If it is not known what a fact belongs to, the services that it may let through anywhere.
pub(crate) fn stray_services(fact: &Fact) -> Option<Services> {
    let owner = match fact {
        Fact::AclAssociation { subnet: id, .. }
        | Fact::TableAssociation { holder: id, .. }
        | Fact::DefaultAcl { vpc: id, .. }
        | Fact::MainTable { vpc: id, .. }
        | Fact::TransitPropagation { table: id, .. } => id,
        _ => container(fact)?,
    };
    match fact {
        _ if &**owner != UNKNOWN => None,
        Fact::Rule(rule) => Some(rule.services.clone()),
        _ => Some(Services::all()),
    }
}

/// The object that a fact is a part of.
fn container(fact: &Fact) -> Option<&Id> {
    match fact {
        Fact::Rule(Rule { group: id, .. })
        | Fact::PrefixListEntry { list: id, .. }
        | Fact::AclEntry { acl: id, .. }
        | Fact::Route { table: id, .. } => Some(id),
        _ => None,
    }
}

/// The prefix list, ACL or route table that a fact puts to use.
fn used_container(fact: &Fact) -> Option<&Id> {
    match fact {
        Fact::Rule(Rule {
            peer: Peer::PrefixList(id),
            ..
        })
        | Fact::Route {
            destination: Peer::PrefixList(id),
            ..
        }
        | Fact::AclAssociation { acl: id, .. }
        | Fact::DefaultAcl { acl: id, .. }
        | Fact::TableAssociation { table: id, .. }
        | Fact::MainTable { table: id, .. } => Some(id),
        _ => None,
    }
}

/// Whether an ACL entry allowed replies to port 49152 and others, and its successors allow fewer of those others.
fn loses_reply_ports(claim: &Claim, after: &[Claim]) -> bool {
    let Fact::AclEntry {
        acl,
        direction,
        services,
        range,
        allows: true,
        ..
    } = &claim.fact
    else {
        return false;
    };
    let mut kept = Services::none();
    for other in after {
        if let Fact::AclEntry {
            acl: same,
            direction: way,
            services,
            range: theirs,
            allows: true,
            ..
        } = &other.fact
            && (same, way) == (acl, direction)
            && theirs
                .known()
                .zip(range.known())
                .is_some_and(|(theirs, ours)| theirs.intersection(ours).is_some())
        {
            kept = kept.or(services);
        }
    }
    [Protocol::TCP, Protocol::UDP].into_iter().any(|protocol| {
        let ephemeral = Services::ports(protocol, 1024, u16::MAX);
        let is_answered = |allowed: &Services| {
            allowed
                .requests_answered()
                .covers(&Services::protocol(protocol))
        };
        is_answered(services) && is_answered(&kept) && !kept.covers(&services.and(&ephemeral))
    })
}
