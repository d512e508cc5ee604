//! The ends that stand for whatever else is in a security group.

use super::prefix_lists::family_of;
use super::scene::Scene;
use super::vpcs::VPCS;
use berm_traffic::{EndKind, Fact, Family, Id, Interface, Peer, Rule, UNKNOWN};
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Makes an end of the members of each group that the state manages, writes a rule into, or names in a rule.
pub fn state(scene: &mut Scene) {
    let groups = groups_with_members(scene);
    let with_ipv6 = groups_with_ipv6(scene);
    for (group, source) in BTreeMap::from_iter(groups) {
        let owner = scene.find(&group).filter(|owner| !owner.is_data());
        let end = owner.map_or_else(|| group.clone(), |owner| owner.name.clone());
        let families = if with_ipv6.contains(&group) {
            &[Family::V4, Family::V6][..]
        } else {
            &[Family::V4]
        };
        for family in families {
            let interface = Interface {
                end: end.clone(),
                kind: EndKind::GroupMembers,
                family: *family,
                subnet: None,
                address: None,
                is_public: Some(true),
                groups: Some(vec![group.clone()]),
            };
            scene.state_for(source.clone(), Fact::Interface(interface));
        }
    }
}

/// Each rule of this version and then of the former, with its source and whether it is of the former.
fn rules<'s>(scene: &'s Scene) -> impl Iterator<Item = (&'s Rule, &'s Arc<str>, bool)> {
    let own = scene.statements.iter().map(|stated| (stated, false));
    let former = scene
        .former
        .into_iter()
        .flat_map(|former| &former.statements);
    own.chain(former.map(|stated| (stated, true)))
        .filter_map(|(stated, is_former)| match &stated.claim.fact {
            Fact::Rule(rule) => Some((rule, &stated.claim.source, is_former)),
            _ => None,
        })
}

fn groups_with_ipv6(scene: &Scene) -> HashSet<Id> {
    let mut groups = HashSet::new();
    for (rule, ..) in rules(scene) {
        if is_ipv6(scene, &rule.peer) {
            groups.insert(rule.group.clone());
        }
    }
    groups
}

/// The groups that get an end, each with the resource that stands for it.
fn groups_with_members(scene: &Scene) -> HashMap<Id, Arc<str>> {
    let mut groups: HashMap<Id, Arc<str>> = HashMap::new();
    for (rule, source, is_former) in rules(scene) {
        let peer = match &rule.peer {
            Peer::Group(peer) => Some(peer),
            _ => None,
        };
        for group in [Some(&rule.group), peer].into_iter().flatten() {
            // A group of another state goes on existing when this one stops naming it.
            let is_foreign = || {
                scene
                    .former
                    .is_some_and(|former| former.find(group).is_none())
            };
            if !groups.contains_key(group) && (!is_former || is_foreign()) {
                groups.insert(group.clone(), source.clone());
            }
        }
    }
    for resource in scene.managed(&["aws_security_group", "aws_default_security_group"]) {
        groups.extend(
            scene
                .id(&resource.value, "id")
                .map(|id| (id, resource.name.clone())),
        );
    }
    groups.remove(UNKNOWN);
    for vpc in scene.managed(&VPCS).into_iter().chain(
        scene
            .former
            .into_iter()
            .flat_map(|former| former.managed(&VPCS)),
    ) {
        // Nobody has chosen the rules of a default group that no resource manages.
        let default = scene.id(&vpc.value, "default_security_group_id");
        if let Some(default) =
            default.filter(|id| scene.find(id).is_none() && groups.get(id) == Some(&vpc.name))
        {
            groups.remove(&default);
        }
    }
    groups
}

fn is_ipv6(scene: &Scene, peer: &Peer) -> bool {
    match peer {
        Peer::Range(range) => range.family() == Family::V6,
        Peer::PrefixList(id) => {
            let list = scene.find(id).or_else(|| scene.former?.find(id));
            list.is_some_and(|list| family_of(list) == Family::V6)
        }
        Peer::Group(_) => false,
    }
}
