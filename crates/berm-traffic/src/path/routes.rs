//! Route tables: the route with the longest prefix decides.

use super::packet::Packet;
use super::tracer::Tracer;
use crate::bounds::{Bounds, Truth};
use crate::groups::why_uncertain;
use crate::network::{Network, Topic, holds};
use crate::party::{Location, Realm};
use crate::trace::{Hop, Leg};
use crate::{Claim, Fact, Id, Peer, Range, Target};

/// Among routes of one length, the first of these wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Static,
    Local,
    PrefixList,
    /// A transit gateway has learnt it.
    Propagated,
}

/// A route that may match a packet.
pub(super) struct Candidate<'a> {
    pub prefix_len: u8,
    pub origin: Origin,
    pub applies: Truth,
    pub target: Target,
    pub claims: Vec<&'a Claim>,
}

/// The length of a destination that is not known, which may beat any other.
const LONGEST: u8 = u8::MAX;

pub(super) fn prefix_len(range: Range) -> u8 {
    range.known().map_or(LONGEST, |cidr| cidr.prefix_len())
}

pub(super) fn local_route<'a>(
    network: &Network<'a>,
    vpc: Option<&Id>,
    destination: &Location,
) -> Vec<Candidate<'a>> {
    let local = |prefix_len, applies| Candidate {
        prefix_len,
        origin: Origin::Local,
        applies,
        target: Target::Local,
        claims: Vec::new(),
    };
    let mut candidates = Vec::new();
    let ranges: Vec<Range> = vpc
        .iter()
        .flat_map(|vpc| network.ranges(vpc))
        .map(|(_, range)| range)
        .collect();
    let theirs = network.vpc_of(destination);
    let is_neighbour =
        destination.is_inside() && (vpc.is_none() || theirs.is_none() || theirs == vpc);
    for range in ranges.iter().filter_map(|range| range.known()) {
        let applies = destination.address.is_in(Range::Known(range));
        if applies == Truth::Yes || (applies == Truth::Maybe && !is_neighbour) {
            candidates.push(local(range.prefix_len(), applies));
        }
    }
    // An end of the same VPC is reached by the local route, even while the VPC's range or its address is unknown.
    let is_elsewhere = theirs.is_none()
        && !ranges.is_empty()
        && ranges
            .iter()
            .all(|range| destination.address.is_in(*range) == Truth::No);
    if candidates.is_empty() && is_neighbour && !is_elsewhere {
        let widest = ranges.iter().map(|range| prefix_len(*range)).min();
        candidates.push(local(widest.unwrap_or(LONGEST), Truth::Yes));
    }
    candidates
}

/// The routes written into `table` that may match.
pub(super) fn static_routes<'a>(
    tracer: &mut Tracer<'_, 'a>,
    table: &Id,
    destination: &Location,
) -> Vec<Candidate<'a>> {
    let network = tracer.network;
    let mut candidates = Vec::new();
    for claim in network.about(Topic::Routes, table) {
        let Fact::Route {
            destination: peer,
            target,
            ..
        } = &claim.fact
        else {
            continue;
        };
        let is_match = network.matches_address(peer, destination);
        if is_match == Truth::No {
            continue;
        }
        tracer.doubt_if(is_match, || why_uncertain(network, claim, peer));
        let mut add = |prefix_len, origin, applies: Truth, entry: Option<&'a Claim>| {
            let claims = [Some(*claim), entry].into_iter().flatten().collect();
            let applies = applies.and(holds(claim));
            candidates.push(Candidate {
                prefix_len,
                origin,
                applies,
                target: target.clone(),
                claims,
            });
        };
        match peer {
            Peer::Range(range) => add(prefix_len(*range), Origin::Static, is_match, None),
            Peer::PrefixList(list)
                if network.inventory.is_foreign(list)
                    || matches!(destination.realm, Realm::Service(_)) =>
            {
                add(LONGEST, Origin::PrefixList, is_match, None);
            }
            Peer::PrefixList(list) => {
                for (entry, range) in network.ranges(list) {
                    let applies = destination.address.is_in(range).and(holds(entry));
                    add(prefix_len(range), Origin::PrefixList, applies, Some(entry));
                }
            }
            Peer::Group(_) => {}
        }
    }
    candidates
}

pub(super) fn record_route<'a>(
    tracer: &mut Tracer<'_, 'a>,
    association: &'a Claim,
    table: &Id,
    route: &Candidate<'a>,
    packet: Packet,
) {
    let name = tracer.network.inventory.name(table);
    let is_blackhole = route.target == Target::Blackhole;
    tracer.record(|| Hop {
        leg: packet.leg,
        groups: None,
        gate: if route.target == Target::Local {
            format!("local route of {name}")
        } else {
            name.to_owned()
        },
        owner: Some(table.to_string()),
        allowed: Bounds::open().given(route.applies.and((!is_blackhole).into())),
        claims: [association]
            .into_iter()
            .chain(route.claims.iter().copied())
            .collect(),
        refusal: format!("the route of {name} is a blackhole"),
    });
}

pub(super) fn no_route<'a>(
    tracer: &mut Tracer<'_, 'a>,
    association: &'a Claim,
    table: &Id,
    packet: Packet,
) -> Bounds {
    let name = tracer.network.inventory.name(table);
    tracer.record(|| Hop {
        leg: packet.leg,
        groups: None,
        gate: name.to_owned(),
        owner: Some(table.to_string()),
        allowed: Bounds::closed(),
        claims: vec![association],
        refusal: format!(
            "{name} has no route for {}",
            if packet.leg == Leg::Reply {
                "its reply"
            } else {
                "it"
            }
        ),
    });
    Bounds::closed()
}

/// The routes of which one is taken, and whether it may be that none is.
pub(super) fn choose(mut candidates: Vec<Candidate>) -> (Vec<Candidate>, bool) {
    let rank = |route: &Candidate| (std::cmp::Reverse(route.prefix_len), route.origin);
    candidates.retain(|route| route.applies != Truth::No);
    candidates.sort_by_key(rank);
    let Some(winner) = candidates
        .iter()
        .find(|route| route.applies == Truth::Yes)
        .map(rank)
    else {
        return (candidates, true);
    };
    candidates.retain(|route| rank(route) <= winner);
    (candidates, false)
}
