//! The old and new values of the rules, routes and ACL entries that differ between two versions of a network.

use crate::secrecy::HIDDEN;
use berm_traffic::{Claim, Direction, Fact, Peer, Range, Services, Target, UNKNOWN, range_of};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap, HashSet};

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Entry {
    /// Such as `route to 0.0.0.0/0`, `inbound entry 100` or `inbound rule`.
    pub name: String,
    /// `None` if it is new.
    pub before: Option<String>,
    /// `None` if it is gone.
    pub after: Option<String>,
}

/// What AWS tells a fact from its neighbours by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum EntryKey<'a> {
    Route {
        table: &'a str,
        destination: &'a Peer,
    },
    AclEntry {
        acl: &'a str,
        direction: Direction,
        number: i64,
    },
    Rule(&'a berm_traffic::Rule),
}

/// The entries that differ, by the address of the resource that has them.
pub fn by_resource<'a>(before: &'a [Claim], after: &'a [Claim]) -> HashMap<&'a str, Vec<Entry>> {
    let words = Words::new(before.iter().chain(after));
    let mut pairs: BTreeMap<EntryKey, (Option<&Claim>, Option<&Claim>)> = BTreeMap::new();
    for claim in before {
        if let Some(key) = key(&claim.fact) {
            pairs.entry(key).or_default().0 = Some(claim);
        }
    }
    for claim in after {
        if let Some(key) = key(&claim.fact) {
            pairs.entry(key).or_default().1 = Some(claim);
        }
    }
    let mut entries: HashMap<&str, Vec<Entry>> = HashMap::new();
    for (key, (old, new)) in pairs {
        let Some(owner) = old.or(new) else { continue };
        if old.map(|claim| &claim.fact) == new.map(|claim| &claim.fact) {
            continue;
        }
        // What has taken the place of a sensitive value may hold most of it.
        let is_hidden =
            |hides: fn(&Claim) -> bool| old.is_some_and(hides) || new.is_some_and(hides);
        let hides_ranges = is_hidden(|claim| claim.hides_ranges);
        let hides_ports = is_hidden(|claim| claim.hides_ports);
        let value = |claim: &Claim| words.value(&claim.fact, hides_ranges, hides_ports);
        let entry = Entry {
            name: words.name(&key, hides_ranges),
            before: old.map(value),
            after: new.map(value),
        };
        entries.entry(&owner.source).or_default().push(entry);
    }
    entries
}

fn key(fact: &Fact) -> Option<EntryKey<'_>> {
    match fact {
        Fact::Route {
            table, destination, ..
        } => Some(EntryKey::Route { table, destination }),
        Fact::AclEntry {
            acl,
            direction,
            number,
            ..
        } => Some(EntryKey::AclEntry {
            acl,
            direction: *direction,
            number: *number,
        }),
        Fact::Rule(rule) => Some(EntryKey::Rule(rule)),
        _ => None,
    }
}

#[derive(Default)]
struct Words<'a> {
    /// The address of each object of the state, by its id.
    addresses: HashMap<&'a str, &'a str>,
    secret_ranges: HashSet<Range>,
}

impl<'a> Words<'a> {
    fn new(claims: impl Iterator<Item = &'a Claim>) -> Self {
        let mut words = Self::default();
        for claim in claims {
            if let Fact::Object { id, name } = &claim.fact {
                words.addresses.insert(id, name);
            }
            // `0.0.0.0/0` is marked with any inline list that holds a secret, so it is hidden only in that list.
            if claim.hides_ranges
                && let Some(Range::Known(range)) = range_of(&claim.fact)
                && range.prefix_len() > 0
            {
                words.secret_ranges.insert(Range::Known(range));
            }
        }
        words
    }

    fn name(&self, key: &EntryKey, hides_ranges: bool) -> String {
        let way = |direction| {
            if direction == Direction::Ingress {
                "inbound"
            } else {
                "outbound"
            }
        };
        match key {
            EntryKey::Route { destination, .. } => {
                format!("route to {}", self.peer(destination, hides_ranges))
            }
            EntryKey::AclEntry {
                direction, number, ..
            } => format!("{} entry {number}", way(*direction)),
            EntryKey::Rule(rule) => format!("{} rule", way(rule.direction)),
        }
    }

    fn value(&self, fact: &Fact, hides_ranges: bool, hides_ports: bool) -> String {
        let traffic = |services: &Services, direction: Direction, peer: &Peer| {
            let services = if hides_ports {
                HIDDEN.to_owned()
            } else {
                services.to_string()
            };
            let side = if direction == Direction::Ingress {
                "from"
            } else {
                "to"
            };
            format!("{services} {side} {}", self.peer(peer, hides_ranges))
        };
        match fact {
            Fact::Route { target, .. } => self.target(target).to_owned(),
            Fact::AclEntry {
                direction,
                services,
                range,
                allows,
                ..
            } => {
                let action = if *allows { "allow" } else { "deny" };
                format!(
                    "{action} {}",
                    traffic(services, *direction, &Peer::Range(*range))
                )
            }
            Fact::Rule(rule) => traffic(&rule.services, rule.direction, &rule.peer),
            _ => String::new(),
        }
    }

    fn peer(&self, peer: &Peer, hides_ranges: bool) -> String {
        match peer {
            Peer::Range(range) if hides_ranges || self.secret_ranges.contains(range) => {
                HIDDEN.to_owned()
            }
            Peer::Range(Range::Known(range)) => range.to_string(),
            Peer::Range(Range::Unknown(_)) => UNKNOWN.to_owned(),
            Peer::PrefixList(id) | Peer::Group(id) => self.object(id).to_owned(),
        }
    }

    fn target<'s>(&'s self, target: &'s Target) -> &'s str {
        target.spell(|id| self.object(id))
    }

    fn object<'s>(&'s self, id: &'s str) -> &'s str {
        self.addresses.get(id).copied().unwrap_or(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use berm_traffic::Protocol;

    #[test]
    fn a_sensitive_entry_hides_its_successor_too() {
        let claim = |range: &str, port| {
            let fact = Fact::AclEntry {
                acl: "acl-1".into(),
                direction: Direction::Ingress,
                number: 100,
                services: Services::ports(Protocol::TCP, port, port),
                range: Range::Known(range.parse().unwrap()),
                allows: true,
            };
            Claim::new("aws_network_acl.back", fact)
        };
        let before = [Claim {
            hides_ranges: true,
            ..claim("198.51.100.0/24", 22)
        }];
        let after = [claim("198.51.100.0/23", 23)];
        let expected = Entry {
            name: "inbound entry 100".to_owned(),
            before: Some("allow tcp 22 from (sensitive value)".to_owned()),
            after: Some("allow tcp 23 from (sensitive value)".to_owned()),
        };
        assert_eq!(
            by_resource(&before, &after)["aws_network_acl.back"],
            [expected]
        );
        assert!(by_resource(&after, &after).is_empty());
    }
}
