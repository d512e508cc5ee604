//! Which changes can make up for each other through facts that the plan does not change.
//!
//! A rule may move between two groups of one member. A range may give way to an entry of a prefix list that the group
//! admits already, or to a membership in a group that it admits. Such work must keep in step.

use super::work::members_of;
use crate::network::Versions;
use berm_traffic::{Fact, Peer};
use std::collections::{BTreeSet, HashMap};

/// For each link of some work, the links that it brings with it.
pub struct Overlaps(HashMap<String, BTreeSet<String>>);

impl Overlaps {
    /// `ties` are further pairs of a link and one that it brings.
    pub fn of(versions: &Versions, ties: &[(String, String)]) -> Self {
        let mut related: HashMap<String, BTreeSet<String>> = HashMap::new();
        let mut relate =
            |link: String, other: String| related.entry(link).or_default().insert(other);
        for (link, other) in ties {
            relate(link.clone(), other.clone());
        }
        for stated in versions.before.iter().chain(&versions.after) {
            match &stated.claim.fact {
                Fact::Interface(interface) => {
                    for group in interface.groups.iter().flatten() {
                        relate(group.to_string(), format!("the end {}", interface.end));
                    }
                }
                Fact::Rule(rule) => match &rule.peer {
                    Peer::PrefixList(list) => _ = relate(list.to_string(), rule.group.to_string()),
                    Peer::Group(peer) => _ = relate(members_of(peer), rule.group.to_string()),
                    Peer::Range(_) => {}
                },
                _ => {}
            }
        }
        Self(related)
    }

    /// The links that `link` leads to: from a peer to the groups that admit it, and from a group to its ends, but never
    /// back.
    pub fn brought_by(&self, link: &str) -> impl Iterator<Item = &str> {
        self.0.get(link).into_iter().flatten().map(String::as_str)
    }
}
