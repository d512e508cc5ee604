//! One version of a network, for one address family, indexed for the questions that the gates ask.

use crate::bounds::Truth;
use crate::party::{Address, Location, Party, Realm};
use crate::{
    Cidr, Claim, Direction, EndKind, Fact, Family, Id, Interface, Peer, Range, Rule, UNKNOWN,
};
use foldhash::{HashMap, HashMapExt, HashSet};

/// What all versions of a network together say about which objects are the state's own.
#[derive(Default)]
pub(crate) struct Inventory<'a> {
    names: HashMap<&'a str, &'a str>,
    /// The groups that have a rule of this direction in some version.
    has_rules: HashSet<(&'a str, Direction)>,
    /// The prefix lists of AWS services.
    service_lists: HashSet<&'a str>,
}

impl<'a> Inventory<'a> {
    pub fn of(claims: impl IntoIterator<Item = &'a Claim>) -> Self {
        let mut inventory = Self::default();
        for claim in claims {
            match &claim.fact {
                Fact::Object { id, name } => _ = inventory.names.insert(id, name),
                Fact::Rule(rule) => _ = inventory.has_rules.insert((&rule.group, rule.direction)),
                Fact::GatewayEndpoint { prefix_list, .. } => {
                    _ = inventory.service_lists.insert(prefix_list)
                }
                _ => {}
            }
        }
        inventory
    }

    /// The address of the object with this id, or else the id.
    pub fn name(&self, id: &'a str) -> &'a str {
        self.names.get(id).copied().unwrap_or(id)
    }

    pub fn is_foreign(&self, id: &str) -> bool {
        !self.names.contains_key(id)
    }

    /// Whether the state says nothing at all about this direction of the group.
    pub fn is_unseen(&self, group: &str, direction: Direction) -> bool {
        group != UNKNOWN && self.is_foreign(group) && !self.has_rules.contains(&(group, direction))
    }

    pub fn is_service_list(&self, list: &str) -> bool {
        self.service_lists.contains(list)
    }
}

/// The kinds of question that claims are filed under, each with the id that it is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Object,
    /// What a subnet, group, gateway, peering, attachment or transit table is, and where.
    Definition,
    /// The ranges of a VPC or a subnet, or the entries of a prefix list.
    Ranges,
    /// The rules of a group, or the entries of an ACL.
    Filter(Direction),
    /// The ACL of a subnet, or the default one of a VPC.
    Acl,
    /// The route table of a subnet or an attachment, or the main one of a VPC.
    Table,
    Routes,
    /// The peerings and transit gateway attachments of a VPC.
    Links,
    Propagations,
    NoGroupReferences,
}

pub(crate) struct Network<'a> {
    pub family: Family,
    pub claims: &'a [Claim],
    pub inventory: &'a Inventory<'a>,
    index: HashMap<(Topic, &'a str), Vec<&'a Claim>>,
}

impl<'a> Network<'a> {
    pub fn new(claims: &'a [Claim], family: Family, inventory: &'a Inventory<'a>) -> Self {
        let mut index: HashMap<(Topic, &'a str), Vec<&'a Claim>> = HashMap::new();
        for claim in claims {
            if range_of(&claim.fact).is_some_and(|range| range.family() != family) {
                continue;
            }
            let mut file = |topic: Topic, id: &'a Id| {
                // Two ids that are not known need not be the same.
                if &**id != UNKNOWN {
                    index.entry((topic, id)).or_default().push(claim);
                }
            };
            match &claim.fact {
                Fact::Object { id, .. } => file(Topic::Object, id),
                Fact::Interface(_)
                | Fact::GatewayEndpoint { .. }
                | Fact::Uses { .. }
                | Fact::Offers { .. } => {}
                Fact::VpcRange { vpc: id, .. }
                | Fact::SubnetRange { subnet: id, .. }
                | Fact::PrefixListEntry { list: id, .. } => file(Topic::Ranges, id),
                Fact::Subnet { id, .. }
                | Fact::GroupVpc { group: id, .. }
                | Fact::Attached { gateway: id, .. }
                | Fact::NatGateway { id, .. }
                | Fact::TransitPeering { id, .. }
                | Fact::TransitTable { id, .. } => file(Topic::Definition, id),
                Fact::Rule(Rule {
                    group: id,
                    direction,
                    ..
                })
                | Fact::AclEntry {
                    acl: id, direction, ..
                } => {
                    file(Topic::Filter(*direction), id);
                }
                Fact::AclAssociation { subnet: id, .. } | Fact::DefaultAcl { vpc: id, .. } => {
                    file(Topic::Acl, id)
                }
                Fact::TableAssociation { holder: id, .. } | Fact::MainTable { vpc: id, .. } => {
                    file(Topic::Table, id)
                }
                Fact::Route { table, .. } => file(Topic::Routes, table),
                Fact::Peering {
                    id,
                    vpcs: [requester, accepter],
                } => {
                    file(Topic::Definition, id);
                    file(Topic::Links, requester);
                    file(Topic::Links, accepter);
                }
                Fact::TransitVpcAttachment { id, vpc, .. } => {
                    file(Topic::Definition, id);
                    file(Topic::Links, vpc);
                }
                Fact::TransitPropagation { table, .. } => file(Topic::Propagations, table),
                Fact::NoGroupReferences { id } => file(Topic::NoGroupReferences, id),
            }
        }
        for ((topic, _), claims) in &mut index {
            if matches!(topic, Topic::Filter(_)) {
                claims.sort_by_key(|claim| acl_order(&claim.fact));
            }
        }
        Self {
            family,
            claims,
            inventory,
            index,
        }
    }

    pub fn about<'s>(&'s self, topic: Topic, id: &'s str) -> &'s [&'a Claim] {
        // The map is covariant in its keys, so it can be searched with an id that lives less long than they do.
        let index: &'s HashMap<(Topic, &'s str), Vec<&'a Claim>> = &self.index;
        index.get(&(topic, id)).map_or(&[], Vec::as_slice)
    }

    /// Whether an object of the state exists in this version.
    pub fn exists(&self, id: &str) -> Truth {
        self.about(Topic::Object, id)
            .iter()
            .map(|claim| holds(claim))
            .max()
            .unwrap_or(Truth::No)
    }

    pub fn vpc_of_subnet(&self, subnet: &str) -> Option<&'a Id> {
        self.about(Topic::Definition, subnet)
            .iter()
            .find_map(|claim| match &claim.fact {
                Fact::Subnet { vpc, .. } if &**vpc != UNKNOWN => Some(vpc),
                _ => None,
            })
    }

    pub fn zone_of_subnet(&self, subnet: &str) -> Option<&'a str> {
        self.about(Topic::Definition, subnet)
            .iter()
            .find_map(|claim| match &claim.fact {
                Fact::Subnet { zone, .. } => zone.as_deref(),
                _ => None,
            })
    }

    pub fn vpc_of_group(&self, group: &str) -> Option<&'a Id> {
        self.about(Topic::Definition, group)
            .iter()
            .find_map(|claim| match &claim.fact {
                Fact::GroupVpc { vpc, .. } if &**vpc != UNKNOWN => Some(vpc),
                _ => None,
            })
    }

    pub fn vpc_of<'s>(&'s self, location: &'s Location) -> Option<&'s Id> {
        match &location.realm {
            Realm::Subnet(subnet) => self.vpc_of_subnet(subnet),
            Realm::Vpc(vpc) => vpc.as_ref(),
            Realm::Spare | Realm::Outside | Realm::Service(_) => None,
        }
    }

    /// The ranges of a VPC or a subnet, or the entries of a prefix list.
    pub fn ranges<'s>(&'s self, id: &'s str) -> impl Iterator<Item = (&'a Claim, Range)> + 's {
        self.about(Topic::Ranges, id)
            .iter()
            .filter_map(|claim| Some((*claim, range_of(&claim.fact)?)))
    }

    /// Whether the address is in one of the ranges of a VPC or a prefix list.
    pub fn has_address(&self, id: &str, address: Address) -> Truth {
        self.ranges(id)
            .map(|(claim, range)| address.is_in(range).and(holds(claim)))
            .max()
            .unwrap_or(Truth::No)
    }

    /// Whether a range or a prefix list holds the location's address.
    pub fn matches_address(&self, peer: &Peer, location: &Location) -> Truth {
        match peer {
            Peer::Range(range) => location.address.is_in(*range),
            Peer::PrefixList(list) if self.inventory.is_service_list(list) => {
                (location.realm == Realm::Service(list.clone())).into()
            }
            Peer::PrefixList(list) if self.inventory.is_foreign(list) => {
                self.has_address(list, location.address).or(Truth::Maybe)
            }
            Peer::PrefixList(list) => self.has_address(list, location.address),
            Peer::Group(_) => Truth::No,
        }
    }

    pub fn party(&self, claim: &Claim, interface: &Interface) -> Party {
        let realm = match &interface.subnet {
            Some(subnet) => Realm::Subnet(subnet.clone()),
            None => Realm::Vpc(self.vpc_of_groups(interface).cloned()),
        };
        let address = match interface.address {
            Some(address) => Address::Exact(address),
            None => Address::Within(
                self.enclosing_range(interface.subnet.as_ref(), self.vpc_of_groups(interface)),
            ),
        };
        let is_public = match (self.family, interface.is_public) {
            // IPv6 has no address translation: a route to an internet gateway is all that it takes.
            (Family::V6, _) => Truth::Yes,
            (Family::V4, Some(is_public)) => is_public.into(),
            (Family::V4, None) => Truth::Maybe,
        };
        Party {
            location: Location {
                realm,
                address,
                is_public,
                exists: holds(claim),
            },
            groups: interface.groups.clone(),
            takes_connections: interface.kind != EndKind::Client,
        }
    }

    pub fn nat_address(&self, subnet: &Id, address: Option<Cidr>) -> Address {
        address.map_or_else(
            || Address::Within(self.enclosing_range(Some(subnet), None)),
            Address::Exact,
        )
    }

    fn vpc_of_groups(&self, interface: &Interface) -> Option<&'a Id> {
        interface
            .groups
            .iter()
            .flatten()
            .find_map(|group| self.vpc_of_group(group))
    }

    /// The narrowest range that is known to hold every address of a subnet or else of a VPC.
    pub fn enclosing_range(&self, subnet: Option<&Id>, vpc: Option<&Id>) -> Cidr {
        let vpc_of_subnet = subnet.and_then(|subnet| self.vpc_of_subnet(subnet));
        for id in [subnet, vpc_of_subnet, vpc].into_iter().flatten() {
            let ranges: Option<Vec<Cidr>> =
                self.ranges(id).map(|(_, range)| range.known()).collect();
            let ranges = ranges.unwrap_or_default();
            let Some(first) = ranges.first() else {
                continue;
            };
            if let Some(wide) = first
                .and_wider()
                .find(|wide| ranges.iter().all(|range| wide.contains(*range)))
            {
                return wide;
            }
        }
        Cidr::everything(self.family)
    }
}

pub(crate) fn holds(claim: &Claim) -> Truth {
    if claim.doubt.is_some() {
        Truth::Maybe
    } else {
        Truth::Yes
    }
}

/// The range that a fact is about, if it is about one.
pub fn range_of(fact: &Fact) -> Option<Range> {
    match fact {
        Fact::VpcRange { range, .. }
        | Fact::SubnetRange { range, .. }
        | Fact::PrefixListEntry { range, .. }
        | Fact::AclEntry { range, .. }
        | Fact::Rule(Rule {
            peer: Peer::Range(range),
            ..
        })
        | Fact::Route {
            destination: Peer::Range(range),
            ..
        } => Some(*range),
        _ => None,
    }
}

/// Entries are tried by number. A number is shared only while one entry replaces another.
fn acl_order(fact: &Fact) -> i64 {
    match fact {
        Fact::AclEntry { number, .. } => *number,
        _ => 0,
    }
}
