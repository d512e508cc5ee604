//! Makes up the members that changing groups may have in other states.
//!
//! A member's address matters only where a rule names a range. So each group that takes part in the traffic of such a rule
//! that changes gets one member in that range, and each group that a new rule joins to another gets one outside them all.

use super::action::Action;
use crate::{Cidr, Claim, Direction, EndKind, Fact, Id, Interface, Peer, Range, Rule};
use foldhash::HashSet;
use std::collections::BTreeSet;

pub(super) fn of(before: &[Claim], after: &[Claim], actions: &[Action]) -> Vec<Claim> {
    let added = actions
        .iter()
        .flat_map(|action| &action.adds)
        .filter_map(|claim| rule(&claim.fact));
    let added: Vec<&Rule> = added.collect();
    let removed: Vec<&Rule> = actions
        .iter()
        .flat_map(|action| &action.removes)
        .filter_map(rule)
        .collect();
    let inside: Vec<Cidr> = before
        .iter()
        .filter_map(|claim| vpc_range(&claim.fact))
        .collect();
    let mut members: BTreeSet<(&Id, Cidr)> = BTreeSet::new();
    for direction in [Direction::Ingress, Direction::Egress] {
        members.extend(in_named_ranges(&added, &removed, direction, &inside));
        members.extend(in_named_ranges(&removed, &added, direction, &inside));
    }
    // A member without an address may be in a range that is admitted anyway, which would hide what opens for the others.
    // A rule that goes joins groups anew too, if a member moves into one of them before it has gone.
    let has_switch = actions
        .iter()
        .flat_map(|action| &action.adds)
        .any(|claim| claim.fact.interface().is_some());
    let lingering = if has_switch { removed.as_slice() } else { &[] };
    let joining: Vec<&Rule> = added
        .iter()
        .chain(lingering)
        .copied()
        .filter(|rule| peer_group(rule).is_some())
        .collect();
    for range in unnamed_ranges(before, after, &joining, &inside) {
        for rule in &joining {
            members.extend(
                peer_group(rule)
                    .into_iter()
                    .chain([&rule.group])
                    .map(|group| (group, range)),
            );
        }
    }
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

/// The groups that need a member in the range of one of `rules`, because one of `others` changes the opposite way.
fn in_named_ranges<'r>(
    rules: &[&'r Rule],
    others: &[&'r Rule],
    direction: Direction,
    vpcs: &[Cidr],
) -> Vec<(&'r Id, Cidr)> {
    let may_be_inside =
        |range: &Cidr| range.is_private() || vpcs.iter().any(|vpc| vpc.contains(*range));
    let mut members = Vec::new();
    let opposite: Vec<&Rule> = others
        .iter()
        .copied()
        .filter(|other| other.direction != direction)
        .collect();
    let by_group: Vec<&Rule> = others
        .iter()
        .copied()
        .filter(|other| peer_group(other).is_some())
        .collect();
    for rule in rules.iter().filter(|rule| rule.direction == direction) {
        let Peer::Range(Range::Known(range)) = &rule.peer else {
            continue;
        };
        // A range on the internet holds no member's own address.
        if !may_be_inside(range) {
            continue;
        }
        // The far end of a flow whose two gates both change.
        let far = opposite
            .iter()
            .filter(|other| other.services.overlaps(&rule.services));
        members.extend(far.map(|other| (&other.group, *range)));
        // A peer that one rule knows by its address, and the other by its group.
        let twins = by_group
            .iter()
            .filter(|other| (&other.group, other.direction) == (&rule.group, direction));
        members.extend(twins.filter_map(|other| Some((peer_group(other)?, *range))));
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
