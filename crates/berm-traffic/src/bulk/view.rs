//! Judges all senders to a target at once, in one version of the network.

use super::egress::Egress;
use super::ends::Universe;
use super::ingress::{Ingress, SenderIndex};
use super::senders::Senders;
use super::set::EndSet;
use super::ways::{Inbound, Ways, coarse};
use crate::bounds::Truth;
use crate::groups;
use crate::network::Network;
use crate::party::{Address, Appearance, Party};
use crate::{Direction, Fact, Family, Id, Peer};
use foldhash::{HashMap, HashMapExt};

pub(super) struct View<'u, 'a> {
    universe: &'u Universe<'a>,
    version: usize,
    ways: Ways<'u, 'a>,
    everyone: Groups<'u, 'a>,
    /// Most targets are judged only for the few senders that change, which is far quicker with gates of their own.
    changed: Groups<'u, 'a>,
    gateways: Gateways<'u, 'a>,
}

/// The senders to judge.
#[derive(Clone, Copy)]
pub(super) enum Scope<'s> {
    Everyone,
    Changed,
    Among(&'s EndSet),
}

/// Targets with the same class have the same senders.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct TargetClass<'u> {
    segment: usize,
    /// As outbound rules see it.
    address: Address,
    pub groups: &'u Option<Vec<Id>>,
    takes_connections: bool,
}

/// The security groups at both ends, for one set of senders.
struct Groups<'u, 'a> {
    ingress: Ingress<'u, 'a>,
    egress: Egress<'u, 'a>,
    /// What the last target's groups admit. The next target often has the same.
    last: Option<Admission<'u>>,
}

struct Admission<'u> {
    target: &'u Party,
    /// For connections that show the sender as it is.
    direct: Senders,
    /// Behind a NAT gateway, any sender may be admitted by a rule that does not match its own address.
    admits_gateway: bool,
    /// For other connections. It is filled when asked.
    indirect: HashMap<Appearance, Senders>,
}

/// The addresses that NAT gateways give to what they pass on.
struct Gateways<'u, 'a> {
    network: &'u Network<'a>,
    addresses: Vec<Address>,
    /// Whether a peer may be one of them. It is filled when asked.
    is_named_by: HashMap<&'a Peer, bool>,
}

impl<'u, 'a> View<'u, 'a> {
    /// `changed` are the senders of [`Scope::Changed`].
    pub fn new(
        universe: &'u Universe<'a>,
        network: &'u Network<'a>,
        version: usize,
        changed: &EndSet,
    ) -> Self {
        let everyone: EndSet = universe.numbered().map(|(number, _)| number).collect();
        Self {
            universe,
            version,
            ways: Ways::new(universe, network, version),
            everyone: Groups::new(universe, network, version, &everyone),
            changed: Groups::new(universe, network, version, changed),
            gateways: Gateways::new(network),
        }
    }

    fn party(&self, end: u32) -> Option<&'u Party> {
        self.universe.track(end)?.party(self.version)
    }

    pub fn segment_of(&self, end: u32) -> Option<usize> {
        self.ways.segment_of(end)
    }

    pub fn target_class(&self, target: u32) -> Option<TargetClass<'u>> {
        let party = self.party(target)?;
        Some(TargetClass {
            segment: self.segment_of(target)?,
            address: coarse(party.location.address, &self.everyone.egress.ranges),
            groups: &party.groups,
            takes_connections: party.takes_connections,
        })
    }

    pub fn all_ways_to(&mut self, target: u32) -> Option<&Inbound> {
        let segment = self.ways.segment_of(target)?;
        self.ways.inbound(segment, &self.everyone.ingress.index.all)
    }

    /// What the senders of `scope` get through to the target.
    pub fn senders_to(&mut self, target: u32, scope: Scope) -> Senders {
        let mut senders = Senders::default();
        let (Some(segment), Some(target)) = (self.segment_of(target), self.party(target)) else {
            return senders;
        };
        let Groups {
            ingress,
            egress,
            last,
        } = match scope {
            Scope::Changed => &mut self.changed,
            Scope::Everyone | Scope::Among(_) => &mut self.everyone,
        };
        last.take_if(|admission| !admission.is_for(target));
        let admission = last.get_or_insert_with(|| Admission {
            target,
            direct: ingress.admitted(target, Appearance::DIRECT),
            admits_gateway: self.gateways.may_be_admitted_by(target),
            indirect: HashMap::new(),
        });
        let direct = &admission.direct;
        let candidates = if admission.admits_gateway {
            &ingress.index.all
        } else {
            direct.all()
        };
        let candidates = match scope {
            Scope::Among(senders) => candidates & senders,
            Scope::Everyone | Scope::Changed => candidates.clone(),
        };
        if candidates.is_empty() {
            return senders;
        }
        let Some(ways) = self.ways.inbound(segment, &candidates) else {
            return senders;
        };
        for (appearance, allowed) in &ways.allowed {
            if candidates.is_disjoint(allowed.all()) {
                continue;
            }
            let is_direct =
                appearance.translated.is_none() && appearance.names_sender == Truth::Yes;
            let admitted = if is_direct {
                direct
            } else {
                admission
                    .indirect
                    .entry(*appearance)
                    .or_insert_with(|| ingress.admitted(target, *appearance))
            };
            // `allowed` also has the ways that earlier targets have asked for.
            let arriving = if is_direct && !matches!(scope, Scope::Among(_)) {
                admitted.and(allowed)
            } else {
                admitted.among(&candidates).and(allowed)
            };
            if !arriving.is_empty() {
                senders.allow_all(
                    egress.let_out(&arriving, target, appearance.names_target),
                    Truth::Yes,
                );
            }
        }
        senders
    }
}

impl<'u, 'a> Groups<'u, 'a> {
    fn new(
        universe: &'u Universe<'a>,
        network: &'u Network<'a>,
        version: usize,
        senders: &EndSet,
    ) -> Self {
        let index = SenderIndex::new(universe, version, senders);
        Self {
            egress: Egress::new(universe, network, version, &index),
            ingress: Ingress::new(network, index),
            last: None,
        }
    }
}

impl Admission<'_> {
    fn is_for(&self, target: &Party) -> bool {
        self.target.groups == target.groups
            && self.target.takes_connections == target.takes_connections
    }
}

impl<'u, 'a> Gateways<'u, 'a> {
    fn new(network: &'u Network<'a>) -> Self {
        let mut addresses = Vec::new();
        for claim in network.claims {
            if let Fact::NatGateway {
                subnet, address, ..
            } = &claim.fact
                && network.family == Family::V4
            {
                addresses.push(network.nat_address(subnet, *address));
            }
        }
        Self {
            network,
            addresses,
            is_named_by: HashMap::new(),
        }
    }

    fn may_be_admitted_by(&mut self, target: &Party) -> bool {
        if self.addresses.is_empty() {
            return false;
        }
        for (_, rule) in groups::rules(self.network, target, Direction::Ingress) {
            if matches!(rule.peer, Peer::Group(_)) {
                continue;
            }
            let is_peer = |address: &Address| {
                groups::matches_translated(self.network, &rule.peer, *address) != Truth::No
            };
            let names_one = || self.addresses.iter().any(is_peer);
            if *self.is_named_by.entry(&rule.peer).or_insert_with(names_one) {
                return true;
            }
        }
        false
    }
}
