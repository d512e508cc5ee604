//! The addresses at which a made-up member must be, so that each rule of a gate surely admits it or surely does not.
//!
//! A member that may be in a range which the gate admits anyway would hide what opens for those outside that range.

use crate::{Cidr, Claim, Direction, Fact, Id, Peer, Range, Rule};
use foldhash::{HashMap, HashMapExt};
use std::collections::BTreeSet;

pub(super) struct Pieces<'c> {
    /// The rules of each group in each direction, before and after.
    gates: HashMap<(Id, Direction), Vec<&'c Rule>>,
    /// The entries of each prefix list, before and after.
    lists: HashMap<&'c Id, Vec<Cidr>>,
    vpcs: &'c [Cidr],
}

impl<'c> Pieces<'c> {
    pub fn new(before: &'c [Claim], after: &'c [Claim], vpcs: &'c [Cidr]) -> Self {
        let mut gates: HashMap<_, Vec<&Rule>> = HashMap::new();
        let mut lists: HashMap<_, Vec<Cidr>> = HashMap::new();
        for claim in before.iter().chain(after) {
            match &claim.fact {
                Fact::Rule(rule) => gates
                    .entry((rule.group.clone(), rule.direction))
                    .or_default()
                    .push(rule),
                Fact::PrefixListEntry { list, range } => {
                    lists.entry(list).or_default().extend(range.known());
                }
                _ => {}
            }
        }
        Self { gates, lists, vpcs }
    }

    pub fn gate(&self, group: &Id, direction: Direction) -> &[&'c Rule] {
        let rules = self.gates.get(&(group.clone(), direction));
        rules.map_or(&[], Vec::as_slice)
    }

    /// A range in each piece of what `rule` admits. None where a member without an address tells as much.
    pub fn reached_by(&self, rule: &Rule) -> BTreeSet<Cidr> {
        let named = self.named_beside(rule);
        let mut pieces = BTreeSet::new();
        let mut whole_vpcs = Vec::new();
        if matches!(rule.peer, Peer::Group(_)) {
            whole_vpcs.extend(self.vpcs);
        }
        for range in self.ranges_of(rule) {
            if self.may_hold_members(range) {
                pieces.extend(split(range, &named));
            } else {
                // A range on the internet holds no member's own address, unless it takes in a whole VPC.
                whole_vpcs.extend(self.vpcs.iter().filter(|vpc| range.contains(**vpc)));
            }
        }
        for vpc in whole_vpcs {
            let parts = split(vpc, &named);
            if parts != [vpc] {
                pieces.extend(parts);
            }
        }
        pieces
    }

    fn may_hold_members(&self, range: Cidr) -> bool {
        range.is_private() || self.vpcs.iter().any(|vpc| vpc.contains(range))
    }

    /// The ranges that the gate of `rule` names for any of its services.
    fn named_beside(&self, rule: &Rule) -> BTreeSet<Cidr> {
        let mut named = BTreeSet::new();
        for other in self.gate(&rule.group, rule.direction) {
            if other.services.overlaps(&rule.services) {
                named.extend(self.ranges_of(other));
            }
        }
        named
    }

    fn ranges_of(&self, rule: &Rule) -> Vec<Cidr> {
        match &rule.peer {
            Peer::Range(Range::Known(range)) => vec![*range],
            Peer::PrefixList(list) => self.lists.get(list).cloned().unwrap_or_default(),
            Peer::Range(Range::Unknown(_)) | Peer::Group(_) => Vec::new(),
        }
    }
}

/// For `whole` and each of the `named` ranges inside it, a part that no narrower one has.
fn split(whole: Cidr, named: &BTreeSet<Cidr>) -> Vec<Cidr> {
    let inside = |outer: Cidr| -> BTreeSet<Cidr> {
        let narrower = named.iter().copied();
        narrower
            .filter(|range| *range != outer && outer.contains(*range))
            .collect()
    };
    let mut parts = Vec::new();
    for range in [whole].into_iter().chain(inside(whole)) {
        parts.extend(range.without(&inside(range)).first());
    }
    parts
}
