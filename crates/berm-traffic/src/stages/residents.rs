//! Makes up the members that changing groups may have in each subnet, where routes or ACLs change too.

use crate::{Claim, EndKind, Fact, Family, Id, Interface, Peer};
use foldhash::{HashMap, HashMapExt, HashSet};
use std::collections::BTreeSet;

/// More would take seconds to judge in each stage.
const MAX_RESIDENTS: usize = 10_000;

/// The claims for the made-up members. `None` if there would be too many.
pub(super) fn of(before: &[Claim], after: &[Claim]) -> Option<Vec<Claim>> {
    let old: HashSet<&Fact> = before.iter().map(|claim| &claim.fact).collect();
    let new: HashSet<&Fact> = after.iter().map(|claim| &claim.fact).collect();
    let changing = changing_groups(&old, &new);
    // Only a group and a subnet that last have members with traffic to keep.
    let mut groups: BTreeSet<(&Id, &Id)> = BTreeSet::new();
    let mut subnets: HashMap<&Id, BTreeSet<&Id>> = HashMap::new();
    let mut with_ipv6: HashSet<&Id> = HashSet::default();
    for fact in old.intersection(&new) {
        match fact {
            Fact::GroupVpc { group, vpc } if changing.contains(group) => {
                _ = groups.insert((group, vpc))
            }
            Fact::Subnet { id, vpc, .. } => _ = subnets.entry(vpc).or_default().insert(id),
            Fact::SubnetRange { subnet, range } if range.family() == Family::V6 => {
                _ = with_ipv6.insert(subnet)
            }
            _ => {}
        }
    }
    let mut residents = Vec::new();
    for (group, vpc) in groups {
        for subnet in subnets.get(vpc).into_iter().flatten() {
            // Both, since only a public address can use an internet gateway.
            residents.push(resident(group, subnet, Family::V4, false));
            residents.push(resident(group, subnet, Family::V4, true));
            if with_ipv6.contains(subnet) {
                residents.push(resident(group, subnet, Family::V6, true));
            }
        }
        if residents.len() > MAX_RESIDENTS {
            return None;
        }
    }
    Some(residents)
}

/// The groups whose rules change or name a prefix list that does, and the groups that changing rules name.
fn changing_groups<'f>(old: &HashSet<&'f Fact>, new: &HashSet<&'f Fact>) -> HashSet<&'f Id> {
    let mut groups = HashSet::default();
    let mut lists: HashSet<&Id> = HashSet::default();
    for fact in old.symmetric_difference(new) {
        match fact {
            Fact::Rule(rule) => {
                groups.insert(&rule.group);
                // The rule applies to the members of its peer, whose subnets may be just those with a changing path.
                if let Peer::Group(peer) = &rule.peer {
                    groups.insert(peer);
                }
            }
            Fact::PrefixListEntry { list, .. } => _ = lists.insert(list),
            _ => {}
        }
    }
    for fact in old {
        if let Fact::Rule(rule) = fact
            && matches!(&rule.peer, Peer::PrefixList(list) if lists.contains(list))
        {
            groups.insert(&rule.group);
        }
    }
    groups
}

fn resident(group: &Id, subnet: &Id, family: Family, is_public: bool) -> Claim {
    let interface = Interface {
        end: format!("{group} in {subnet}, public: {is_public}").into(),
        kind: EndKind::Fleet,
        family,
        subnet: Some(subnet.clone()),
        address: None,
        is_public: Some(is_public),
        groups: Some(vec![group.clone()]),
    };
    Claim::new(group.clone(), Fact::Interface(interface))
}
