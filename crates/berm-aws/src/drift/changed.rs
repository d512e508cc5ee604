//! The managed objects that a refresh found changed or gone.

use super::Entry;
use super::aftereffects::Aftereffects;
use crate::likeness::means_the_same;
use crate::parts::is_listed_apart;
use crate::rollout::is_temporary;
use berm_address::ResourceInstance;
use berm_engine::ObjectReader;
use berm_plan::{Action, Change, Plan};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Changed {
    pub address: ResourceInstance,
    /// Empty for an object that is gone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<String>,
    /// Its rules, routes and ACL entries that differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<Entry>,
}

/// The objects that changed, and those that vanished.
pub fn objects(plan: &Plan, object_reader: &ObjectReader) -> (Vec<Changed>, Vec<Changed>) {
    let mut changed = Vec::new();
    let mut vanished = Vec::new();
    let aftereffects = Aftereffects::new(object_reader);
    // A stopped apply has stored these ahead, and need not have made them.
    for change in plan
        .drift
        .iter()
        .filter(|change| !is_temporary(&change.address))
    {
        let mut attributes = changed_attributes(object_reader, change);
        attributes.retain(|name| !aftereffects.explains(plan, object_reader, change, name));
        let object = Changed {
            address: change.address.clone(),
            attributes,
            entries: Vec::new(),
        };
        if change.action == Action::Delete {
            vanished.push(object);
        } else if !object.attributes.is_empty() {
            changed.push(object);
        }
    }
    (changed, vanished)
}

fn changed_attributes(object_reader: &ObjectReader, change: &Change) -> Vec<String> {
    let mut names = Vec::new();
    for (name, after) in change.after.as_fields().into_iter().flatten() {
        let differs = change
            .before
            .get(name)
            .is_some_and(|before| !means_the_same(before, after));
        if differs && !is_listed_apart(object_reader, change, name) {
            names.push(name.to_string());
        }
    }
    names
}
