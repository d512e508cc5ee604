//! What ACLs and routes let through from each sender to each target, in one version of the network.

use super::ends::Universe;
use super::senders::Senders;
use super::set::EndSet;
use crate::bounds::{Bounds, Truth};
use crate::cidr::PRIVATE;
use crate::network::{Network, Topic, holds, range_of};
use crate::party::{Address, Appearance, Location, Realm};
use crate::path::Path;
use crate::{Cidr, Fact, Id, Peer, Range, UNKNOWN};
use foldhash::{HashMap, HashMapExt, HashSet};
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct Ways<'u, 'a> {
    network: &'u Network<'a>,
    segments: Vec<Segment>,
    /// The segment of each end, by its number.
    segment_of: Vec<Option<usize>>,
    /// The ways that have been followed: by the kinds of both segments, and whether they are in one subnet.
    followed: HashMap<(usize, usize, bool), (Bounds, Appearance)>,
    /// The ways into each segment.
    inbound: Vec<Inbound>,
}

/// The ends that are in one subnet, and that no ACL or route tells apart.
struct Segment {
    location: Location,
    /// Segments of one kind differ at most in being in different subnets.
    kind: usize,
    /// The same but for a public address, which plays no part on the way from one subnet to another.
    private_kind: usize,
    senders: EndSet,
}

#[derive(Default)]
pub(super) struct Inbound {
    /// The senders whose way is judged.
    judged: EndSet,
    /// What it lets through, by how the groups then see the sender.
    pub allowed: BTreeMap<Appearance, Senders>,
}

impl<'u, 'a> Ways<'u, 'a> {
    pub fn new(universe: &Universe, network: &'u Network<'a>, version: usize) -> Self {
        let ranges = path_ranges(network);
        let twins = twin_subnets(network);
        let mut segments: Vec<Segment> = Vec::new();
        let mut segment_of = Vec::new();
        let mut positions: HashMap<Location, usize> = HashMap::new();
        let mut kinds: HashMap<Location, usize> = HashMap::new();
        for (number, track) in universe.numbered() {
            let Some(party) = track.party(version) else {
                segment_of.push(None);
                continue;
            };
            let location = Location {
                address: coarse(party.location.address, &ranges),
                ..party.location.clone()
            };
            let position = *positions.entry(location).or_insert_with_key(|location| {
                let mut twin = location.clone();
                if let Some(subnet) = location.subnet().and_then(|subnet| twins.get(subnet)) {
                    twin.realm = Realm::Subnet((*subnet).clone());
                }
                let private_twin = Location {
                    is_public: Truth::No,
                    ..twin.clone()
                };
                let [kind, private_kind] = [twin, private_twin].map(|twin| {
                    let next = kinds.len();
                    *kinds.entry(twin).or_insert(next)
                });
                segments.push(Segment {
                    location: location.clone(),
                    kind,
                    private_kind,
                    senders: EndSet::new(),
                });
                segments.len() - 1
            });
            segment_of.push(Some(position));
            if let Some(segment) = segments.get_mut(position) {
                segment.senders.insert(number);
            }
        }
        let inbound = segments.iter().map(|_| Inbound::default()).collect();
        Self {
            network,
            segments,
            segment_of,
            followed: HashMap::new(),
            inbound,
        }
    }

    pub fn segment_of(&self, end: u32) -> Option<usize> {
        *self.segment_of.get(end as usize)?
    }

    /// The ways into a segment, from `senders` at least.
    pub fn inbound(&mut self, segment: usize, senders: &EndSet) -> Option<&Inbound> {
        let target = self.segments.get(segment)?;
        let inbound = self.inbound.get_mut(segment)?;
        if senders.is_subset(&inbound.judged) {
            return Some(inbound);
        }
        let sources = segments_among(
            &self.segments,
            &self.segment_of,
            &(senders - &inbound.judged),
        );
        let mut by_way: HashMap<(Bounds, Appearance), Vec<&EndSet>> = HashMap::new();
        for source in &sources {
            let is_private = source.location.is_inside() && target.location.is_inside();
            let kind = |segment: &Segment| {
                if is_private {
                    segment.private_kind
                } else {
                    segment.kind
                }
            };
            let key = (
                kind(source),
                kind(target),
                source.location.realm == target.location.realm,
            );
            let follow =
                || Path::new(self.network, None).connection(&source.location, &target.location);
            let way = self.followed.entry(key).or_insert_with(follow);
            match by_way.get_mut(way) {
                Some(senders) => senders.push(&source.senders),
                None => _ = by_way.insert(way.clone(), vec![&source.senders]),
            }
        }
        for ((allowed, appearance), senders) in by_way {
            let senders = EndSet::union(&senders);
            inbound.judged |= &senders;
            if !allowed.is_closed() {
                inbound
                    .allowed
                    .entry(appearance)
                    .or_default()
                    .insert(allowed, senders);
            }
        }
        Some(inbound)
    }
}

/// The segments that have one of `senders`. A segment is judged whole, so one is enough.
fn segments_among<'s>(
    segments: &'s [Segment],
    segment_of: &[Option<usize>],
    senders: &EndSet,
) -> Vec<&'s Segment> {
    if senders.len() > segments.len() {
        return segments
            .iter()
            .filter(|segment| !segment.senders.is_disjoint(senders))
            .collect();
    }
    let mut positions: Vec<usize> = senders
        .iter()
        .filter_map(|sender| *segment_of.get(sender as usize)?)
        .collect();
    positions.sort_unstable();
    positions.dedup();
    positions
        .into_iter()
        .filter_map(|position| segments.get(position))
        .collect()
}

impl Inbound {
    /// The senders whose way is in doubt, or is not the same as in `other`.
    pub fn unsettled(&self, other: &Self) -> EndSet {
        let mut unsettled = EndSet::new();
        for (appearance, senders) in &self.allowed {
            for (allowed, members) in senders.cells() {
                let same = other
                    .allowed
                    .get(appearance)
                    .and_then(|senders| senders.cell(allowed));
                match same {
                    Some(same) if allowed.is_certain() && appearance.is_certain() => {
                        unsettled |= &(members - same)
                    }
                    _ => unsettled |= members,
                }
            }
        }
        unsettled
    }
}

/// The ranges that ACLs and routes tell apart.
fn path_ranges(network: &Network) -> BTreeSet<Cidr> {
    let mut ranges = BTreeSet::from(PRIVATE);
    for claim in network.claims {
        match &claim.fact {
            Fact::Route {
                destination: Peer::PrefixList(list),
                ..
            } => {
                ranges.extend(network.ranges(list).filter_map(|(_, range)| range.known()));
            }
            Fact::Route { .. } | Fact::AclEntry { .. } | Fact::VpcRange { .. } => {
                ranges.extend(range_of(&claim.fact).and_then(Range::known));
            }
            _ => {}
        }
    }
    ranges
}

/// For each subnet, the first with the same VPC, zone, ACL and route table. One that holds a gateway has no twin.
fn twin_subnets<'a>(network: &Network<'a>) -> HashMap<&'a Id, &'a Id> {
    let mut with_gateway: HashSet<&Id> = HashSet::default();
    for claim in network.claims {
        match &claim.fact {
            Fact::NatGateway { subnet, .. } => _ = with_gateway.insert(subnet),
            Fact::TransitVpcAttachment { subnets, .. } => with_gateway.extend(subnets),
            _ => {}
        }
    }
    let mut firsts = HashMap::new();
    let mut twins = HashMap::new();
    for claim in network.claims {
        let Fact::Subnet { id, .. } = &claim.fact else {
            continue;
        };
        if with_gateway.contains(id) || &**id == UNKNOWN {
            continue;
        }
        let associations = [Topic::Acl, Topic::Table].map(|topic| {
            let mut used: Vec<(&Id, Truth)> = Vec::new();
            for claim in network.about(topic, id) {
                if let Fact::AclAssociation { acl: id, .. }
                | Fact::TableAssociation { table: id, .. } = &claim.fact
                {
                    used.push((id, holds(claim)));
                }
            }
            used
        });
        let likeness = (
            network.vpc_of_subnet(id),
            network.zone_of_subnet(id),
            network.inventory.is_foreign(id),
            associations,
        );
        twins.insert(id, *firsts.entry(likeness).or_insert(id));
    }
    twins
}

/// The address widened as far as none of `ranges` can tell.
pub(super) fn coarse(address: Address, ranges: &BTreeSet<Cidr>) -> Address {
    let own = match address {
        Address::Exact(own) => own,
        Address::Within(own) if ranges.range(own.and_narrower()).all(|range| *range == own) => own,
        Address::Within(_) | Address::Service => return address,
    };
    // Of the ranges that hold it, the narrowest is the last in sorted order.
    let mut candidate = ranges.range(..=own).next_back();
    while let Some(range) = candidate.filter(|range| !range.contains(own)) {
        let Some(around_both) = range.and_wider().find(|wider| wider.contains(own)) else {
            break;
        };
        candidate = ranges.range(..=around_both).next_back();
    }
    Address::Exact(
        candidate
            .copied()
            .filter(|range| range.contains(own))
            .unwrap_or(Cidr::everything(own.family())),
    )
}
