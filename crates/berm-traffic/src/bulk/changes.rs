//! Finds the ends for which something differs between the versions, so that no other pair need be judged.

use super::ends::Universe;
use super::set::EndSet;
use crate::network::{Network, Topic, holds};
use crate::{Claim, Direction, Fact, Peer, groups};
use foldhash::{HashMap, HashMapExt};

pub(super) struct Changes {
    /// The ends that differ, or whose outbound rules do.
    pub senders: EndSet,
    /// The ends that differ, or whose inbound rules do.
    pub targets: EndSet,
    /// Whether anything differs that an ACL or a route may depend on.
    pub has_paths: bool,
}

impl Changes {
    pub fn of(universe: &Universe) -> Self {
        let networks = &universe.networks;
        let has_paths = any_pair(networks, |a, b| differ(path_claims(a), path_claims(b)));
        let mut changes = Self {
            senders: EndSet::new(),
            targets: EndSet::new(),
            has_paths,
        };
        let mut known: HashMap<(&str, Direction), bool> = HashMap::new();
        for (number, track) in universe.numbered() {
            let is_changed = any_pair(&track.parties, |a, b| a != b);
            let groups = track.party(0).map_or(&[][..], |party| party.group_ids());
            for (direction, ends) in [
                (Direction::Egress, &mut changes.senders),
                (Direction::Ingress, &mut changes.targets),
            ] {
                let mut has_new_rules = |group| {
                    let compare =
                        || any_pair(networks, |a, b| rules_differ(a, b, group, direction));
                    *known.entry((group, direction)).or_insert_with(compare)
                };
                if is_changed || groups.iter().any(|group| has_new_rules(group)) {
                    ends.insert(number);
                }
            }
        }
        changes
    }
}

fn any_pair<T>(versions: &[T], differs: impl Fn(&T, &T) -> bool) -> bool {
    versions
        .iter()
        .zip(versions.iter().skip(1))
        .any(|(a, b)| differs(a, b))
}

/// Whether two lists of claims differ. The same claims in another order do, which costs only time.
fn differ<'c>(a: impl Iterator<Item = &'c Claim>, b: impl Iterator<Item = &'c Claim>) -> bool {
    let meaning = |claim: &'c Claim| (&claim.fact, holds(claim));
    a.map(meaning).ne(b.map(meaning))
}

fn path_claims<'a>(network: &Network<'a>) -> impl Iterator<Item = &'a Claim> {
    let is_group = |id: &str| {
        network
            .about(Topic::Definition, id)
            .iter()
            .any(|claim| matches!(claim.fact, Fact::GroupVpc { .. }))
    };
    network
        .claims
        .iter()
        .filter(move |claim| match &claim.fact {
            // Where a group is bears only on its members, which are compared themselves.
            Fact::Rule(_) | Fact::Interface(_) | Fact::GroupVpc { .. } => false,
            Fact::Object { id, .. } => !is_group(id),
            _ => true,
        })
}

fn rules_differ(a: &Network, b: &Network, group: &str, direction: Direction) -> bool {
    let differs = |topic, id| {
        differ(
            a.about(topic, id).iter().copied(),
            b.about(topic, id).iter().copied(),
        )
    };
    differs(Topic::Filter(direction), group)
        || groups::rules_of_group(a, group, direction)
            .any(|(_, rule)| matches!(&rule.peer, Peer::PrefixList(list) if differs(Topic::Ranges, list)))
}
