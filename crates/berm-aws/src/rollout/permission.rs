//! One rule of one group, whichever resource owns it.

use crate::account_region::AccountRegion;
use crate::rules::{Peer, Rule};
use berm_value::Marks;

/// One rule of one group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permission {
    pub group: String,
    pub rule: Rule,
}

#[derive(Clone, Debug)]
pub struct Details {
    pub description: String,
    pub marks: Marks,
    pub account_region: AccountRegion,
}

impl Permission {
    pub fn peer_group(&self) -> Option<&str> {
        match &self.rule.peer {
            Peer::Group(id) => Some(id),
            _ => None,
        }
    }

    /// The group that has the rule, and the one that the rule names.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        [Some(self.group.as_str()), self.peer_group()]
            .into_iter()
            .flatten()
    }

    /// The same rule, with what `rename` gives for its own group and for the one that it names.
    pub fn renamed<'s>(&'s self, rename: impl Fn(&'s str) -> &'s str) -> Self {
        self.between(rename(&self.group), self.peer_group().map(rename))
    }

    pub fn between(&self, group: &str, peer: Option<&str>) -> Self {
        let peer = peer.map_or_else(
            || self.rule.peer.clone(),
            |peer| Peer::Group(peer.to_owned()),
        );
        Self {
            group: group.to_owned(),
            rule: Rule {
                peer,
                ..self.rule.clone()
            },
        }
    }
}
