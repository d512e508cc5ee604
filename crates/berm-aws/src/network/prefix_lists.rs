//! Prefix lists and their entries.

use super::resource::{Resource, entries, is_secret, range, range_of};
use super::scene::Scene;
use super::vpcs::foreign_id;
use crate::rules;
use berm_traffic::{Fact, Family, Range};

pub fn state(scene: &mut Scene) {
    for resource in scene.managed(&[rules::PREFIX_LIST]) {
        let Some(list) = scene.state_object(resource) else {
            continue;
        };
        for entry in entries(&resource.value, "entry") {
            let family = family_of(resource);
            let range = range(&entry, "cidr", family).unwrap_or(Range::Unknown(family));
            let fact = Fact::PrefixListEntry {
                list: list.clone(),
                range,
            };
            scene.state_listed(resource, "entry", fact).hides_ranges = is_secret(&entry, &["cidr"]);
        }
    }
    for resource in scene.managed(&[rules::PREFIX_LIST_ENTRY]) {
        let Some(list) = scene.id(&resource.value, "prefix_list_id") else {
            continue;
        };
        let family = scene.find(&list).map_or(Family::V4, family_of);
        let Some(range) = range(&resource.value, "cidr", family) else {
            continue;
        };
        scene
            .state(resource, Fact::PrefixListEntry { list, range })
            .hides_ranges = is_secret(&resource.value, &["cidr"]);
    }
    for resource in scene.data(&[rules::PREFIX_LIST, "aws_prefix_list"]) {
        let Some(list) = foreign_id(scene, resource) else {
            continue;
        };
        if resource.is_new {
            continue;
        }
        // The data source has read the whole list.
        scene.state_object(resource);
        let listed = entries(&resource.value, "entries")
            .into_iter()
            .filter_map(|entry| entry.get("cidr").cloned());
        for cidr in listed.chain(entries(&resource.value, "cidr_blocks")) {
            if let Some(range) = range_of(&cidr, family_of(resource)) {
                scene.state(
                    resource,
                    Fact::PrefixListEntry {
                        list: list.clone(),
                        range,
                    },
                );
            }
        }
    }
}

pub fn family_of(prefix_list: &Resource) -> Family {
    if prefix_list.text("address_family") == Some("IPv6") {
        Family::V6
    } else {
        Family::V4
    }
}
