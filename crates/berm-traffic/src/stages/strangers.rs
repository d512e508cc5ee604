//! Makes up the members that changing groups may have in other states.
//!
//! A member's address matters only where a rule names a range. So each group that takes part in the traffic of such a rule
//! that changes gets a member in each piece of that range, and each group that a rule or a move joins to another
//! gets one outside them all.

use super::action::Action;
use super::pieces::Pieces;
use crate::{Cidr, Claim, Direction, EndKind, Fact, Id, Interface, Peer, Range, Rule, Services};
use foldhash::{HashMap, HashMapExt, HashSet};
use std::collections::BTreeSet;

pub(super) fn of(before: &[Claim], after: &[Claim], actions: &[Action]) -> Vec<Claim> {
    let by_list = rules_by_list(before, after);
    let additions = actions.iter().flat_map(|action| &action.adds);
    let added = as_rules(additions.map(|claim| &claim.fact), &by_list);
    let removals = actions.iter().flat_map(|action| &action.removes);
    let removed = as_rules(removals, &by_list);
    let inside: Vec<Cidr> = before
        .iter()
        .filter_map(|claim| vpc_range(&claim.fact))
        .collect();
    let mut members: BTreeSet<(&Id, Cidr)> = BTreeSet::new();
    // Each of these members stands between a rule that comes and one that goes.
    if !added.is_empty() && !removed.is_empty() {
        let pieces = Pieces::new(before, after, &inside);
        for (rules, others) in [(&added, &removed), (&removed, &added)] {
            members.extend(far_ends(rules, others, &pieces));
            members.extend(renamed_peers(rules, others, &pieces));
        }
    }
    // A member without an address may be in a range that is admitted anyway, which would hide what opens for the others.
    let has_switch = actions
        .iter()
        .flat_map(|action| &action.adds)
        .any(|claim| claim.fact.interface().is_some());
    let mut joining: Vec<&Rule> = added.iter().collect();
    if has_switch {
        // A member that moves changes its own gates, so any rule that comes or goes may join it to a group anew.
        joining.extend(&removed);
        members.extend(outside_named_ranges(before, after, &joining, &inside));
    }
    // Fewer rules have fewer services, and so may leave a part unnamed where all together leave none.
    joining.retain(|rule| peer_group(rule).is_some());
    members.extend(outside_named_ranges(before, after, &joining, &inside));
    // A group that is made or deleted has no members that last.
    let objects = |claims: &[Claim]| -> HashSet<Id> {
        claims
            .iter()
            .filter_map(|claim| object(&claim.fact))
            .collect()
    };
    let mut transient = &objects(before) ^ &objects(after);
    transient.extend(actions.iter().flat_map(|action| objects(&action.adds)));
    members.retain(|(group, _)| !transient.contains(*group));
    members
        .into_iter()
        .map(|(group, range)| member(group, range))
        .collect()
}

/// The rules that name each prefix list, before or after.
fn rules_by_list<'c>(
    before: &'c [Claim],
    after: &'c [Claim],
) -> HashMap<&'c Id, BTreeSet<&'c Rule>> {
    let mut by_list: HashMap<&Id, BTreeSet<&Rule>> = HashMap::new();
    for claim in before.iter().chain(after) {
        if let Fact::Rule(rule) = &claim.fact
            && let Peer::PrefixList(list) = &rule.peer
        {
            by_list.entry(list).or_default().insert(rule);
        }
    }
    by_list
}

/// The rules among `facts`. An entry of a prefix list counts as a rule for its range wherever a rule names the list.
fn as_rules<'f>(
    facts: impl Iterator<Item = &'f Fact>,
    by_list: &HashMap<&Id, BTreeSet<&Rule>>,
) -> Vec<Rule> {
    let mut rules = Vec::new();
    for fact in facts {
        match fact {
            Fact::Rule(rule) => rules.push(rule.clone()),
            Fact::PrefixListEntry { list, range } => {
                for rule in by_list.get(list).into_iter().flatten() {
                    rules.push(Rule {
                        peer: Peer::Range(*range),
                        ..(*rule).clone()
                    });
                }
            }
            _ => {}
        }
    }
    rules
}

/// The far end of each flow whose two gates both change, one by `rules` and the other by `others`.
fn far_ends<'r>(rules: &[Rule], others: &'r [Rule], pieces: &Pieces) -> Vec<(&'r Id, Cidr)> {
    // Many rules differ only in their peer, and count once here.
    let mut far_gates: HashMap<Direction, BTreeSet<(&Id, &Services)>> = HashMap::new();
    for other in others {
        let gates = far_gates.entry(other.direction.opposite()).or_default();
        gates.insert((&other.group, &other.services));
    }
    let mut members = Vec::new();
    for rule in rules {
        let Some(gates) = far_gates.get(&rule.direction) else {
            continue;
        };
        let addresses = pieces.reached_by(rule);
        if addresses.is_empty() {
            continue;
        }
        for (group, services) in gates {
            let is_admitted = peer_group(rule).is_none_or(|peer| peer == *group);
            if is_admitted && services.overlaps(&rule.services) {
                members.extend(addresses.iter().map(|address| (*group, *address)));
            }
        }
    }
    members
}

/// Both ends of each flow that one of `rules` admits by the peer's address, and one of `others` by the peer's group.
fn renamed_peers<'r>(rules: &[Rule], others: &'r [Rule], pieces: &Pieces) -> Vec<(&'r Id, Cidr)> {
    let mut by_gate: HashMap<(&Id, Direction), Vec<&Rule>> = HashMap::new();
    for rule in rules.iter().filter(|rule| peer_group(rule).is_none()) {
        let gate = (&rule.group, rule.direction);
        by_gate.entry(gate).or_default().push(rule);
    }
    let mut members = Vec::new();
    for other in others {
        let Some(peer) = peer_group(other) else {
            continue;
        };
        let Some(by_address) = by_gate.get(&(&other.group, other.direction)) else {
            continue;
        };
        for rule in by_address {
            let addresses = pieces.reached_by(rule);
            members.extend(addresses.into_iter().map(|address| (peer, address)));
        }
        // The flow is sure to exist only for a member whom the peer's own gate surely admits.
        for far in pieces.gate(peer, other.direction.opposite()) {
            if far.services.overlaps(&other.services) && peer_group(far).is_none() {
                let addresses = pieces.reached_by(far);
                members.extend(addresses.into_iter().map(|address| (&other.group, address)));
            }
        }
    }
    members
}

/// A member of each group of the `joining` rules, in a part of each VPC that no rule for their services names.
fn outside_named_ranges<'r>(
    before: &[Claim],
    after: &[Claim],
    joining: &[&'r Rule],
    vpcs: &[Cidr],
) -> Vec<(&'r Id, Cidr)> {
    let mut members = Vec::new();
    for range in unnamed_ranges(before, after, joining, vpcs) {
        for rule in joining {
            members.push((&rule.group, range));
            members.extend(peer_group(rule).map(|peer| (peer, range)));
        }
    }
    members
}

/// For each VPC of which rules name only parts, for the services of the `joining` rules, a part that none of those names.
fn unnamed_ranges(
    before: &[Claim],
    after: &[Claim],
    joining: &[&Rule],
    vpcs: &[Cidr],
) -> Vec<Cidr> {
    let mut named = BTreeSet::new();
    for rule in before
        .iter()
        .chain(after)
        .filter_map(|claim| rule(&claim.fact))
    {
        if let Peer::Range(Range::Known(range)) = &rule.peer
            && joining
                .iter()
                .any(|other| other.services.overlaps(&rule.services))
        {
            named.insert(*range);
        }
    }
    let mut unnamed = Vec::new();
    for vpc in vpcs {
        let parts: BTreeSet<Cidr> = named
            .iter()
            .copied()
            .filter(|part| part != vpc && vpc.contains(*part))
            .collect();
        if !parts.is_empty() {
            unnamed.extend(vpc.without(&parts).first());
        }
    }
    unnamed
}

fn member(group: &Id, range: Cidr) -> Claim {
    let interface = Interface {
        end: format!("{group} at {range}").into(),
        kind: EndKind::GroupMembers,
        family: range.family(),
        subnet: None,
        address: Some(range),
        is_public: Some(true),
        groups: Some(vec![group.clone()]),
    };
    Claim::new(group.clone(), Fact::Interface(interface))
}

fn rule(fact: &Fact) -> Option<&Rule> {
    match fact {
        Fact::Rule(rule) => Some(rule),
        _ => None,
    }
}

fn peer_group(rule: &Rule) -> Option<&Id> {
    match &rule.peer {
        Peer::Group(group) => Some(group),
        _ => None,
    }
}

fn vpc_range(fact: &Fact) -> Option<Cidr> {
    match fact {
        Fact::VpcRange { range, .. } => range.known(),
        _ => None,
    }
}

fn object(fact: &Fact) -> Option<Id> {
    match fact {
        Fact::Object { id, .. } => Some(id.clone()),
        _ => None,
    }
}
