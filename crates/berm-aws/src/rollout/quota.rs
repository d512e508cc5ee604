//! How much room groups, prefix lists and roles have for the old and the new side by side.

use super::context::Context;
use super::holdings::Holdings;
use super::permission::Permission;
use super::work::Work;
use crate::fields::{integer, items, text};
use crate::rules::{PREFIX_LIST, Peer};
use berm_traffic::Capacity;
use foldhash::{HashMap, HashMapExt};

/// AWS's default quota of rules in each direction of a group, for IPv4 and for IPv6 apart.
pub const RULE_QUOTA: i64 = 60;
/// AWS's default quota of managed policies for a role.
pub const POLICY_QUOTA: i64 = 10;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Quota {
    Rules {
        group: String,
        is_egress: bool,
        is_ipv6: bool,
    },
    Entries {
        list: String,
    },
    Policies {
        role: String,
    },
}

/// The quotas that work uses, numbered.
pub struct Quotas {
    pub all: Vec<Quota>,
    numbers: HashMap<Quota, usize>,
    /// For each prefix list, its greatest size, whether it is for IPv6, and how many entries it has.
    lists: HashMap<String, (i64, bool, i64)>,
}

impl Quotas {
    pub fn new(context: &Context) -> Self {
        let mut lists = HashMap::new();
        for change in context.changes(|kind| kind == PREFIX_LIST) {
            let used = items(&change.before, "entry").len() as i64;
            for value in [&change.before, context.after(change)] {
                if let Some((id, size)) = text(value, "id").zip(integer(value, "max_entries")) {
                    let used = if Some(id) == text(&change.before, "id") {
                        used
                    } else {
                        items(value, "entry").len() as i64
                    };
                    lists.insert(
                        id.to_owned(),
                        (size, text(value, "address_family") == Some("IPv6"), used),
                    );
                }
            }
        }
        Self {
            all: Vec::new(),
            numbers: HashMap::new(),
            lists,
        }
    }

    /// A group counts for both families, and a prefix list as its greatest size.
    fn weights(&self, permission: &Permission) -> Vec<(Quota, i64)> {
        let quota = |is_ipv6| Quota::Rules {
            group: permission.group.clone(),
            is_egress: permission.rule.egress,
            is_ipv6,
        };
        match &permission.rule.peer {
            Peer::Ipv4(_) => vec![(quota(false), 1)],
            Peer::Ipv6(_) => vec![(quota(true), 1)],
            Peer::Group(_) => vec![(quota(false), 1), (quota(true), 1)],
            Peer::PrefixList(list) => {
                let (size, is_ipv6, _) = self.lists.get(list).copied().unwrap_or((1, false, 0));
                vec![(quota(is_ipv6), size)]
            }
        }
    }

    /// What a piece of work puts on each quota, or takes off it.
    pub fn loads(&mut self, work: &Work) -> Vec<(usize, i64)> {
        let granted = work
            .grants
            .iter()
            .flat_map(|(permission, _)| self.weights(permission));
        let revoked = work
            .revokes
            .iter()
            .flat_map(|permission| self.weights(permission))
            .map(|(quota, weight)| (quota, -weight));
        let entries = work
            .list_room
            .iter()
            .map(|(list, load)| (Quota::Entries { list: list.clone() }, *load));
        let policies = work
            .role_room
            .iter()
            .map(|(role, load)| (Quota::Policies { role: role.clone() }, *load));
        let loads: Vec<(Quota, i64)> = granted
            .chain(revoked)
            .chain(entries)
            .chain(policies)
            .collect();
        let number = |(quota, load): (Quota, i64)| {
            let number = self.numbers.entry(quota).or_insert_with_key(|quota| {
                self.all.push(quota.clone());
                self.all.len() - 1
            });
            (*number, load)
        };
        loads.into_iter().map(number).collect()
    }

    /// The room on each quota before the apply.
    pub fn capacities(
        &self,
        holdings: &Holdings,
        role_policies: &HashMap<String, [i64; 2]>,
    ) -> Vec<Capacity> {
        let count = |permissions: &mut dyn Iterator<Item = &Permission>| {
            let mut used: HashMap<Quota, i64> = HashMap::new();
            for (quota, weight) in permissions.flat_map(|permission| self.weights(permission)) {
                *used.entry(quota).or_default() += weight;
            }
            used
        };
        let before = count(&mut holdings.existing.keys());
        let kept = holdings
            .existing
            .keys()
            .filter(|old| !holdings.is_given_up(old) && !holdings.wanted.contains_key(old));
        let after = count(&mut holdings.wanted.keys().chain(kept));
        let capacity = |quota: &Quota| match quota {
            Quota::Entries { list } => match self.lists.get(list) {
                Some((size, _, used)) => Capacity {
                    room: size - used,
                    is_firm: true,
                },
                None => Capacity {
                    room: i64::MAX / 2,
                    is_firm: false,
                },
            },
            Quota::Rules { .. } => {
                let [before, after] =
                    [&before, &after].map(|used| used.get(quota).copied().unwrap_or_default());
                within_default(RULE_QUOTA, [before, after])
            }
            Quota::Policies { role } => within_default(
                POLICY_QUOTA,
                role_policies.get(role).copied().unwrap_or_default(),
            ),
        };
        self.all.iter().map(capacity).collect()
    }
}

fn within_default(quota: i64, [before, after]: [i64; 2]) -> Capacity {
    // What is fuller than the default shows that the quota is raised, though not how far.
    let room = if before.max(after) > quota {
        i64::MAX / 2
    } else {
        quota - before
    };
    Capacity {
        room,
        is_firm: false,
    }
}
