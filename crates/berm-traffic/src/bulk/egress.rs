//! What the senders' own groups let out, in one version of the network.

use super::ends::Universe;
use super::ingress::SenderIndex;
use super::senders::Senders;
use super::set::EndSet;
use super::ways::coarse;
use crate::bounds::{Bounds, Truth};
use crate::network::{Network, holds};
use crate::party::{Address, Party};
use crate::{Cidr, Direction, Peer, Range, UNKNOWN, groups};
use foldhash::{HashMap, HashMapExt};
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct Egress<'u, 'a> {
    network: &'u Network<'a>,
    /// The ranges that outbound rules tell apart.
    pub ranges: BTreeSet<Cidr>,
    /// What is let out whatever the target is.
    unfiltered: Senders,
    /// What the rules for each peer let out.
    by_range: BTreeMap<Cidr, Senders>,
    by_group: HashMap<&'a str, Senders>,
    by_service: HashMap<&'a str, Senders>,
    /// What all rules that name no group and no service let out to an address. It is filled when asked.
    by_address: HashMap<Address, Senders>,
}

impl<'u, 'a> Egress<'u, 'a> {
    pub fn new(
        universe: &Universe,
        network: &'u Network<'a>,
        version: usize,
        senders: &SenderIndex,
    ) -> Self {
        let mut egress = Self {
            network,
            ranges: BTreeSet::new(),
            unfiltered: Senders::default(),
            by_range: BTreeMap::new(),
            by_group: HashMap::new(),
            by_service: HashMap::new(),
            by_address: HashMap::new(),
        };
        for number in senders.all.iter() {
            let Some(party) = universe
                .track(number)
                .and_then(|track| track.party(version))
            else {
                continue;
            };
            let baseline = groups::baseline(network, party, Direction::Egress);
            if !baseline.is_closed() {
                egress
                    .unfiltered
                    .insert(baseline, EndSet::from_iter([number]));
            }
        }
        let mut rules: HashMap<(&'a Peer, Bounds), EndSet> = HashMap::new();
        for (group, members) in &senders.by_group {
            for (claim, rule) in groups::rules_of_group(network, group, Direction::Egress) {
                let allowed = Bounds::exactly(rule.services.clone()).given(holds(claim));
                *rules.entry((&rule.peer, allowed)).or_default() |= members;
            }
        }
        for ((peer, allowed), senders) in rules {
            egress.add(peer, allowed, &senders);
        }
        egress.ranges = egress.by_range.keys().copied().collect();
        egress
    }

    fn add(&mut self, peer: &'a Peer, allowed: Bounds, senders: &EndSet) {
        let network = self.network;
        match peer {
            Peer::Range(range) => self.add_range(*range, allowed, senders),
            Peer::Group(group) => self
                .by_group
                .entry(group)
                .or_default()
                .allow(&allowed, senders),
            Peer::PrefixList(list) if network.inventory.is_service_list(list) => {
                self.by_service
                    .entry(list)
                    .or_default()
                    .allow(&allowed, senders);
            }
            Peer::PrefixList(list) => {
                for (claim, range) in network.ranges(list) {
                    self.add_range(range, allowed.clone().given(holds(claim)), senders);
                }
                if network.inventory.is_foreign(list) {
                    self.add_range(Range::Unknown(network.family), allowed, senders);
                }
            }
        }
    }

    fn add_range(&mut self, range: Range, allowed: Bounds, senders: &EndSet) {
        match range {
            Range::Known(range) => self
                .by_range
                .entry(range)
                .or_default()
                .allow(&allowed, senders),
            Range::Unknown(_) => self.unfiltered.allow(&allowed.given(Truth::Maybe), senders),
        }
    }

    /// The part of `arriving` that is let out to `target`. `names_target` says whether rules can match its groups.
    pub fn let_out(&mut self, arriving: &Senders, target: &Party, names_target: Truth) -> Senders {
        let mut senders = arriving.and(self.toward(coarse(target.location.address, &self.ranges)));
        if let Some(allowed) = target
            .location
            .service()
            .and_then(|list| self.by_service.get(&**list))
        {
            senders.allow_all(arriving.and(allowed), Truth::Yes);
        }
        let groups = target.group_ids();
        for allowed in groups
            .iter()
            .filter(|id| &***id != UNKNOWN)
            .filter_map(|id| self.by_group.get(&**id))
        {
            senders.allow_all(arriving.and(allowed), names_target);
        }
        // A group that is not known may be any.
        let mut doubtful: Vec<&Senders> = Vec::new();
        if groups.iter().any(|group| &**group == UNKNOWN) {
            doubtful.extend(self.by_group.values());
        } else if !groups.is_empty() {
            doubtful.extend(self.by_group.get(UNKNOWN));
        }
        for allowed in doubtful {
            senders.allow_all(arriving.and(allowed), names_target.and(Truth::Maybe));
        }
        senders
    }

    fn toward(&mut self, address: Address) -> &Senders {
        if !self.by_address.contains_key(&address) {
            let senders = self.gather(address);
            self.by_address.insert(address, senders);
        }
        self.by_address.get(&address).unwrap_or(&self.unfiltered)
    }

    /// Starts from what is let out to the next wider range, which many addresses share.
    fn gather(&mut self, address: Address) -> Senders {
        match address {
            Address::Service => self
                .toward(Address::Exact(Cidr::everything(self.network.family)))
                .clone(),
            Address::Exact(range) => {
                let mut senders = match range.and_wider().nth(1) {
                    Some(wider) => self
                        .toward(coarse(Address::Exact(wider), &self.ranges))
                        .clone(),
                    None => self.unfiltered.clone(),
                };
                senders.allow_all(
                    self.by_range.get(&range).cloned().unwrap_or_default(),
                    Truth::Yes,
                );
                senders
            }
            Address::Within(range) => {
                let mut senders = self
                    .toward(coarse(Address::Exact(range), &self.ranges))
                    .clone();
                for (_, allowed) in self.by_range.range(range.and_narrower()) {
                    senders.allow_all(allowed.clone(), Truth::Maybe);
                }
                senders
            }
        }
    }
}
