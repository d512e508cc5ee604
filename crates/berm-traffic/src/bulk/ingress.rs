//! What the targets' groups let in from a set of senders, in one version of the network.

use super::ends::Universe;
use super::senders::Senders;
use super::set::EndSet;
use crate::bounds::{Bounds, Truth};
use crate::groups;
use crate::network::{Network, holds};
use crate::party::{Address, Appearance, Party};
use crate::{Cidr, Direction, Id, Peer, Range, UNKNOWN};
use foldhash::{HashMap, HashMapExt};
use std::collections::BTreeMap;

pub(super) struct Ingress<'u, 'a> {
    network: &'u Network<'a>,
    pub index: SenderIndex<'u>,
    peers: HashMap<&'a Peer, Matching>,
}

/// The senders that exist in a version, by each thing that an inbound rule can ask of them.
#[derive(Default)]
pub(super) struct SenderIndex<'u> {
    pub all: EndSet,
    pub by_group: HashMap<&'u str, EndSet>,
    by_exact_address: BTreeMap<Cidr, EndSet>,
    by_enclosing_range: BTreeMap<Cidr, EndSet>,
}

/// The senders that are the peer of an inbound rule for certain, and those that may be.
#[derive(Default)]
struct Matching {
    certain: EndSet,
    possible: EndSet,
}

impl<'u, 'a> Ingress<'u, 'a> {
    pub fn new(network: &'u Network<'a>, index: SenderIndex<'u>) -> Self {
        Self {
            network,
            index,
            peers: HashMap::new(),
        }
    }

    /// What the target's groups let in from each sender, if its connections have this appearance.
    pub fn admitted(&mut self, target: &Party, appearance: Appearance) -> Senders {
        let network = self.network;
        let everyone = &self.index.all;
        let mut admitted = Senders::default();
        admitted.allow(
            &groups::baseline(network, target, Direction::Ingress),
            everyone,
        );
        for (claim, rule) in groups::rules(network, target, Direction::Ingress) {
            let matching = self
                .peers
                .entry(&rule.peer)
                .or_insert_with(|| self.index.matching(network, &rule.peer));
            // When few senders change, most rules name none of them.
            let names_nobody = matching.certain.is_empty() && matching.possible.is_empty();
            if names_nobody && appearance.translated.is_none() {
                continue;
            }
            let mut allowed = Bounds::exactly(rule.services.clone()).given(holds(claim));
            if matches!(rule.peer, Peer::Group(_)) {
                allowed = allowed.given(appearance.names_sender);
            } else if let Some(address) = appearance.translated {
                let is_peer = groups::matches_translated(network, &rule.peer, address);
                admitted.allow(&allowed.given(is_peer), everyone);
                continue;
            }
            admitted.allow(&allowed, &matching.certain);
            admitted.allow(&allowed.given(Truth::Maybe), &matching.possible);
        }
        admitted
    }
}

impl<'u> SenderIndex<'u> {
    pub fn new(universe: &'u Universe, version: usize, senders: &EndSet) -> Self {
        let mut index = Self::default();
        for number in senders.iter() {
            let Some(party) = universe
                .track(number)
                .and_then(|track| track.party(version))
            else {
                continue;
            };
            match party.location.address {
                Address::Exact(range) => index
                    .by_exact_address
                    .entry(range)
                    .or_default()
                    .insert(number),
                Address::Within(range) => index
                    .by_enclosing_range
                    .entry(range)
                    .or_default()
                    .insert(number),
                // An AWS service opens no connections.
                Address::Service => continue,
            }
            index.all.insert(number);
            for group in party.group_ids() {
                index.by_group.entry(group).or_default().insert(number);
            }
        }
        index
    }

    fn matching(&self, network: &Network, peer: &Peer) -> Matching {
        let mut matching = Matching::default();
        match peer {
            Peer::Range(range) => self.add_range(&mut matching, *range, Truth::Yes),
            Peer::PrefixList(list) if network.inventory.is_service_list(list) => {}
            Peer::PrefixList(list) => {
                if network.inventory.is_foreign(list) {
                    matching.possible = self.all.clone();
                }
                for (claim, range) in network.ranges(list) {
                    self.add_range(&mut matching, range, holds(claim));
                }
            }
            Peer::Group(group) => self.add_group(&mut matching, group),
        }
        matching.possible -= &matching.certain;
        matching
    }

    fn add_group(&self, matching: &mut Matching, group: &Id) {
        if &**group == UNKNOWN {
            for members in self.by_group.values() {
                matching.possible |= members;
            }
            return;
        }
        matching.certain = self.by_group.get(&**group).cloned().unwrap_or_default();
        matching.possible = self.by_group.get(UNKNOWN).cloned().unwrap_or_default();
    }

    fn add_range(&self, matching: &mut Matching, range: Range, holds: Truth) {
        let Range::Known(range) = range else {
            matching.possible = self.all.clone();
            return;
        };
        let inside = if holds == Truth::Yes {
            &mut matching.certain
        } else {
            &mut matching.possible
        };
        let exact = self.by_exact_address.range(range.and_narrower());
        for (_, members) in exact.chain(self.by_enclosing_range.range(range.and_narrower())) {
            *inside |= members;
        }
        for members in range
            .and_wider()
            .filter_map(|wider| self.by_enclosing_range.get(&wider))
        {
            matching.possible |= members;
        }
    }
}
