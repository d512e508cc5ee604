//! Finds the changes that doubt hides.
//!
//! What may get through before and may get through after has the same bounds in both, whether or not it changes. For
//! such pairs, the facts that decide at each doubtful gate are compared instead.

use super::findings::Kind;
use super::versions::{AFTER, BEFORE, FIRST_DURING};
use crate::bounds::Bounds;
use crate::bulk::{EndSet, Label, Track, Universe};
use crate::party::Location;
use crate::trace::{Leg, Trace};
use crate::{Direction, Fact, Id, Peer, Services};
use foldhash::{HashMap, HashMapExt};
use std::collections::BTreeSet;

/// Beyond this many pairs, all that is in doubt and that a change bears on is reported.
const MAX_PAIRS: usize = 10_000;

/// The sender's groups, the way between, and the target's groups.
const GATES: usize = 3;
const PATH: usize = 1;

/// Something that a gate's answer depends on.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Ground<'t> {
    /// It does not matter which group has the rule.
    Rule(&'t Peer),
    ForeignGroup(&'t Id),
    Location(&'t Location),
    Fact(&'t Fact),
}

/// How one gate decides in one version: each ground with the services that it bears on, and whether it is in doubt.
#[derive(Default)]
struct Grounds<'t> {
    all: BTreeSet<(Ground<'t>, Services, bool)>,
}

pub(super) struct Masked<'u, 'a> {
    universe: &'u Universe<'a>,
    pairs: usize,
}

impl<'u, 'a> Masked<'u, 'a> {
    pub fn new(universe: &'u Universe<'a>) -> Self {
        Self { universe, pairs: 0 }
    }

    /// Whether bounds, given in the order of the versions, leave room for a change that they do not show.
    pub fn is_possible(allowed: &[Bounds]) -> bool {
        !suspects(allowed).is_empty()
    }

    pub fn find(
        &mut self,
        senders: &EndSet,
        targets: &EndSet,
        allowed: &[Bounds],
    ) -> Vec<(Kind, Services, EndSet)> {
        let suspects = suspects(allowed);
        let Some(to) = targets.min().and_then(|number| self.universe.track(number)) else {
            return Vec::new();
        };
        let mut alike: HashMap<_, EndSet> = HashMap::new();
        for number in senders.iter() {
            let Some(track) = self.universe.track(number) else {
                continue;
            };
            alike.entry(&track.parties).or_default().insert(number);
        }
        let mut alike: Vec<EndSet> = alike.into_values().collect();
        alike.sort_by_key(EndSet::min);
        let mut found: Vec<(Kind, Services, EndSet)> = Vec::new();
        for senders in alike {
            let Some(from) = senders.min().and_then(|number| self.universe.track(number)) else {
                continue;
            };
            self.pairs += 1;
            for (kind, focus) in &suspects {
                let services = if self.pairs > MAX_PAIRS {
                    focus.clone()
                } else {
                    self.confirm(*kind, from, to, focus)
                };
                match found
                    .iter_mut()
                    .find(|(known, theirs, _)| known == kind && *theirs == services)
                {
                    Some((.., others)) => *others |= &senders,
                    None if services.is_empty() => {}
                    None => found.push((*kind, services, senders.clone())),
                }
            }
        }
        found
    }

    /// The part of `focus` for which a gate that is in doubt has other grounds.
    fn confirm(&self, kind: Kind, from: &Track<'a>, to: &Track<'a>, focus: &Services) -> Services {
        let judge = |version| {
            let trace = self.universe.trace(version, from, to, focus)?;
            Some((self.grounds(version, from, to, &trace), trace.gates))
        };
        let (Some((before, was)), Some((after, is))) = (judge(BEFORE), judge(AFTER)) else {
            return Services::none();
        };
        let mut confirmed = Services::none();
        let skips_path = self.is_anywhere_in_vpc(from) || self.is_anywhere_in_vpc(to);
        if kind != Kind::Interrupts {
            for (gate, ((before, after), (was, is))) in before
                .iter()
                .zip(&after)
                .zip(was.iter().zip(&is))
                .enumerate()
            {
                if gate == PATH && skips_path {
                    continue;
                }
                let services = match kind {
                    Kind::MayOpen => after.may_pass_more(before, gate).without(&was.certain),
                    _ => before.may_pass_more(after, gate).without(&is.certain),
                };
                confirmed = confirmed.or(&services);
            }
            return confirmed.and(focus);
        }
        for (during, passes) in (FIRST_DURING..self.universe.networks.len()).filter_map(judge) {
            for (gate, ((before, after), (during, passes))) in before
                .iter()
                .zip(&after)
                .zip(during.iter().zip(&passes))
                .enumerate()
            {
                if gate == PATH && skips_path {
                    continue;
                }
                // A gate that is as it was, or as it will be, passes what works both before and after.
                let lost = before
                    .may_pass_more(during, gate)
                    .and(&after.may_pass_more(during, gate));
                confirmed = confirmed.or(&lost.without(&passes.certain));
            }
        }
        // Where an end is missing in between, or a gate is shut, nothing passes.
        for version in FIRST_DURING..self.universe.networks.len() {
            let trace = self.universe.trace(version, from, to, focus);
            confirmed = confirmed.or(&trace.map_or(focus.clone(), |trace| {
                focus.without(&trace.allowed.possible)
            }));
        }
        confirmed.and(focus)
    }

    /// The unknown members of a group are in some subnet of their VPC, whose own members tell what its paths do.
    fn is_anywhere_in_vpc(&self, track: &Track) -> bool {
        let Some((network, party)) = self.universe.networks.first().zip(track.party(BEFORE)) else {
            return false;
        };
        let is_in_own_vpc = network
            .vpc_of(&party.location)
            .is_some_and(|vpc| !network.inventory.is_foreign(vpc));
        matches!(track.label, Label::GroupMembers(_)) && is_in_own_vpc
    }

    fn grounds<'t>(
        &self,
        version: usize,
        from: &'t Track,
        to: &'t Track,
        trace: &Trace<'a>,
    ) -> [Grounds<'t>; GATES]
    where
        'a: 't,
    {
        let [mut leaving, mut path, mut entering]: [Grounds; GATES] = Default::default();
        for hop in &trace.hops {
            for claim in &hop.claims {
                let is_doubted = claim.doubt.is_some();
                let services = match &claim.fact {
                    Fact::Rule(rule) => rule.services.clone(),
                    Fact::AclEntry { services, .. } if hop.leg == Leg::Request => services.clone(),
                    _ => Services::all(),
                };
                let ground = match &claim.fact {
                    Fact::Rule(rule) => Ground::Rule(&rule.peer),
                    fact => Ground::Fact(fact),
                };
                let grounds = match hop.groups {
                    Some(Direction::Egress) => &mut leaving,
                    Some(Direction::Ingress) => &mut entering,
                    None => &mut path,
                };
                grounds.all.insert((ground, services, is_doubted));
            }
        }
        let (Some(network), Some(from), Some(to)) = (
            self.universe.networks.get(version),
            from.party(version),
            to.party(version),
        ) else {
            return [leaving, path, entering];
        };
        for (own, other, grounds) in [(from, to, &mut leaving), (to, from, &mut entering)] {
            let foreign = own
                .group_ids()
                .iter()
                .filter(|group| network.inventory.is_foreign(group));
            grounds
                .all
                .extend(foreign.map(|group| (Ground::ForeignGroup(group), Services::all(), false)));
            grounds
                .all
                .insert((Ground::Location(&other.location), Services::all(), false));
            path.all
                .insert((Ground::Location(&own.location), Services::all(), false));
        }
        // The target's groups see the address of whichever NAT gateway the way leads through.
        for claim in trace
            .claims()
            .filter(|claim| matches!(claim.fact, Fact::NatGateway { .. }))
        {
            entering.all.insert((
                Ground::Fact(&claim.fact),
                Services::all(),
                claim.doubt.is_some(),
            ));
        }
        [leaving, path, entering]
    }
}

impl Grounds<'_> {
    /// What the gate may pass on these grounds and not on the others.
    fn may_pass_more(&self, other: &Self, gate: usize) -> Services {
        let mut services = Services::none();
        for (_, ours, _) in self.all.difference(&other.all) {
            services = services.or(ours);
        }
        // A group's rules only ever allow. On the way, what the others have in addition may deny or divert.
        if gate == PATH {
            for (_, theirs, _) in other.all.difference(&self.all) {
                services = services.or(theirs);
            }
        }
        services
    }
}

/// What the bounds neither report nor rule out.
fn suspects(allowed: &[Bounds]) -> Vec<(Kind, Services)> {
    let (Some(before), Some(after)) = (allowed.get(BEFORE), allowed.get(AFTER)) else {
        return Vec::new();
    };
    if before.is_closed() || (before.is_certain() && after.is_certain()) {
        return Vec::new();
    }
    let lasting = before.possible.and(&after.possible);
    let doubtful = lasting.without(&before.certain).without(&after.certain);
    let mut unsafe_between = Services::none();
    for during in allowed.iter().skip(FIRST_DURING) {
        unsafe_between = unsafe_between.or(&lasting.without(&during.certain));
    }
    let mut suspects = vec![
        (Kind::MayOpen, doubtful.clone()),
        (Kind::MayCut, doubtful),
        (
            Kind::Interrupts,
            unsafe_between.without(&before.certain.and(&after.certain)),
        ),
    ];
    suspects.retain(|(_, services)| !services.is_empty());
    suspects
}
