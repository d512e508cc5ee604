//! Numbers the ends of a network, and follows each through its versions.

use super::atoms::atoms;
use crate::bounds::Truth;
use crate::cidr::PRIVATE;
use crate::connection;
use crate::network::{Inventory, Network, range_of};
use crate::party::{Address, Party, Realm};
use crate::trace::{Hop, Leg, Trace};
use crate::{Cidr, Claim, EndKind, Fact, Family, Id, Interface, Range, Services};
use foldhash::{HashMap, HashMapExt};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// About as many claims take as long to index as one end takes to judge.
const CLAIMS_PER_END: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Label {
    Resource(Arc<str>),
    GroupMembers(Arc<str>),
    /// The addresses of a subnet that no narrower range and no end has.
    SubnetMembers(Arc<str>),
    /// A piece of a subnet, or of the addresses outside all subnets.
    Range,
    /// The AWS service behind the gateway endpoint of this name.
    Service(Arc<str>),
}

/// One end, or one piece of a range, as it is in each version of the network.
pub(crate) struct Track<'a> {
    pub label: Label,
    /// For a piece of a range, its name.
    pub range: Option<Cidr>,
    /// The next wider piece of the same subnet, of the internet, or of the private addresses.
    pub parent: Option<u32>,
    pub children: Vec<u32>,
    pub parties: Vec<Option<Party>>,
    /// For a resource or the members of a group, the claim of its interface.
    pub claims: Vec<Option<&'a Claim>>,
}

pub(crate) struct Universe<'a> {
    pub networks: Vec<Network<'a>>,
    pub tracks: Vec<Track<'a>>,
    /// The names of the resources, which are the first tracks, in sorted order. A report may list millions of them.
    pub resources: Vec<Arc<str>>,
}

/// The interfaces of one end in each version.
type Interfaces<'a> = Vec<Vec<(&'a Claim, &'a Interface)>>;

impl<'a> Track<'a> {
    fn new(label: Label, range: Option<Cidr>, parties: Vec<Option<Party>>) -> Self {
        Self {
            label,
            range,
            parent: None,
            children: Vec::new(),
            parties,
            claims: Vec::new(),
        }
    }

    pub fn party(&self, version: usize) -> Option<&Party> {
        self.parties.get(version)?.as_ref()
    }

    pub fn claim(&self, version: usize) -> Option<&'a Claim> {
        *self.claims.get(version)?
    }

    pub fn is_on_internet(&self) -> bool {
        self.label == Label::Range
            && self
                .parties
                .iter()
                .flatten()
                .all(|party| party.location.is_on_internet())
    }
}

impl<'a> Universe<'a> {
    /// `asked` are ranges to tell apart besides those that the claims mention.
    pub fn new(
        versions: &[&'a [Claim]],
        family: Family,
        inventory: &'a Inventory<'a>,
        asked: &[Cidr],
    ) -> Self {
        let size = versions.iter().map(|claims| claims.len()).max();
        let networks = berm_parallel::map(
            size.unwrap_or_default() / CLAIMS_PER_END,
            versions,
            |claims| Network::new(claims, family, inventory),
        );
        let mut universe = Self {
            networks,
            tracks: Vec::new(),
            resources: Vec::new(),
        };
        let ranges = versions
            .iter()
            .copied()
            .flatten()
            .filter_map(|claim| range_of(&claim.fact)?.known());
        let mut mentioned: BTreeSet<Cidr> =
            ranges.chain(PRIVATE).chain(asked.iter().copied()).collect();
        mentioned.retain(|range| range.family() == family);
        mentioned.insert(Cidr::everything(family));
        let mut pieces = atoms(&mentioned);
        universe.add_interfaces(family, &mut pieces);
        universe.add_subnets(family, &mut pieces);
        universe.add_outside(&pieces);
        universe.add_services(family);
        universe
    }

    pub fn numbered(&self) -> impl Iterator<Item = (u32, &Track<'a>)> {
        (0..).zip(&self.tracks)
    }

    pub fn track(&self, number: u32) -> Option<&Track<'a>> {
        self.tracks.get(number as usize)
    }

    /// How a connection is judged in one version. `None` if one of its ends is not in that version.
    pub fn trace(
        &self,
        version: usize,
        from: &Track<'a>,
        to: &Track<'a>,
        focus: &Services,
    ) -> Option<Trace<'a>> {
        let mut trace = connection::follow(
            self.networks.get(version)?,
            from.party(version)?,
            to.party(version)?,
            focus,
        );
        for claim in [from.claim(version), to.claim(version)]
            .into_iter()
            .flatten()
        {
            if claim.doubt.is_some() {
                let allowed = crate::bounds::Bounds::unknown();
                let gate = claim.source.to_string();
                trace.push(Hop {
                    leg: Leg::Request,
                    groups: None,
                    gate,
                    owner: None,
                    allowed,
                    claims: vec![claim],
                    refusal: String::new(),
                });
            }
        }
        Some(trace)
    }

    /// Each interface of each version begins a track, which goes on in the likest interface of the end in the others.
    fn add_interfaces(&mut self, family: Family, pieces: &mut BTreeSet<Cidr>) {
        let mut ends: HashMap<(bool, &'a Arc<str>), Interfaces<'a>> = HashMap::new();
        for (version, network) in self.networks.iter().enumerate() {
            for claim in network.claims {
                let Fact::Interface(interface) = &claim.fact else {
                    continue;
                };
                if interface.family != family {
                    continue;
                }
                let is_members = interface.kind == EndKind::GroupMembers;
                if let Some(address) = interface.address
                    && !is_members
                {
                    // That address is an end of its own, and so no range stands for it.
                    pieces.remove(&address);
                }
                let versions = ends.entry((is_members, &interface.end)).or_default();
                versions.resize(self.networks.len(), Vec::new());
                if let Some(interfaces) = versions.get_mut(version) {
                    interfaces.push((claim, interface));
                }
            }
        }
        let mut ends = Vec::from_iter(ends);
        ends.sort_unstable_by_key(|(key, _)| *key);
        let tracks = berm_parallel::map(ends.len(), ends, |((is_members, name), versions)| {
            let label = if is_members {
                Label::GroupMembers(name.clone())
            } else {
                Label::Resource(name.clone())
            };
            self.tracks_of(&label, &versions)
        });
        for track in tracks.into_iter().flatten() {
            if let Label::Resource(name) = &track.label {
                self.resources.push(name.clone());
            }
            self.tracks.push(track);
        }
    }

    fn tracks_of(&self, label: &Label, versions: &Interfaces<'a>) -> Vec<Track<'a>> {
        let mut tracks = Vec::with_capacity(1);
        let mut seen: Vec<Vec<Option<&Interface>>> = Vec::new();
        for (_, interface) in versions.iter().flatten() {
            let likest: Vec<_> = versions
                .iter()
                .map(|others| likest(interface, others))
                .collect();
            let course: Vec<_> = likest
                .iter()
                .map(|found| found.map(|(_, other)| other))
                .collect();
            if seen.contains(&course) {
                continue;
            }
            seen.push(course);
            let parties = self.networks.iter().zip(&likest);
            let parties = parties
                .map(|(network, found)| found.map(|(claim, other)| network.party(claim, other)));
            let claims = likest
                .iter()
                .map(|found| found.map(|(claim, _)| claim))
                .collect();
            tracks.push(Track {
                claims,
                ..Track::new(label.clone(), None, parties.collect())
            });
        }
        tracks
    }

    fn add_subnets(&mut self, family: Family, pieces: &mut BTreeSet<Cidr>) {
        let mut subnets: BTreeMap<&str, Vec<Option<(&Id, Range)>>> = BTreeMap::new();
        for (version, network) in self.networks.iter().enumerate() {
            for claim in network.claims {
                let Fact::Subnet { id, .. } = &claim.fact else {
                    continue;
                };
                let range = match network.ranges(id).next() {
                    Some((_, range)) => range,
                    None if family == Family::V4 && network.inventory.is_foreign(id) => {
                        Range::Unknown(family)
                    }
                    None => continue,
                };
                let versions = subnets.entry(network.inventory.name(id)).or_default();
                versions.resize(self.networks.len(), None);
                if let Some(subnet) = versions.get_mut(version) {
                    *subnet = Some((id, range));
                }
            }
        }
        let mut taken = Vec::new();
        for (name, versions) in subnets {
            let ranges: BTreeSet<Cidr> = versions
                .iter()
                .flatten()
                .filter_map(|(_, range)| range.known())
                .collect();
            let inside: BTreeSet<Cidr> = ranges
                .iter()
                .flat_map(|range| pieces.range(range.and_narrower()))
                .copied()
                .collect();
            let first = self.tracks.len();
            if ranges.is_empty() {
                let parties = self.subnet_parties(&versions, None);
                self.tracks
                    .push(Track::new(Label::SubnetMembers(name.into()), None, parties));
            }
            for piece in inside {
                let label = if ranges.contains(&piece) {
                    Label::SubnetMembers(name.into())
                } else {
                    Label::Range
                };
                self.tracks.push(Track::new(
                    label,
                    Some(piece),
                    self.subnet_parties(&versions, Some(piece)),
                ));
                taken.push(piece);
            }
            self.nest(first);
        }
        // Subnets of different VPCs may overlap, so the pieces are given up only now.
        for piece in taken {
            pieces.remove(&piece);
        }
    }

    fn subnet_parties(
        &self,
        versions: &[Option<(&Id, Range)>],
        piece: Option<Cidr>,
    ) -> Vec<Option<Party>> {
        let party = |network: &Network, id: &Id, range: Range| {
            let address = match (range.known(), piece) {
                (Some(range), Some(piece)) if range.contains(piece) => Address::Exact(piece),
                (Some(_), _) => return None,
                (None, _) => Address::Within(network.enclosing_range(Some(id), None)),
            };
            let exists = if network.inventory.is_foreign(id) {
                Truth::Yes
            } else {
                network.exists(id)
            };
            Some(Party::in_subnet(id, address, exists))
        };
        let versions = self.networks.iter().zip(versions);
        versions
            .map(|(network, subnet)| subnet.and_then(|(id, range)| party(network, id, range)))
            .collect()
    }

    fn add_outside(&mut self, pieces: &BTreeSet<Cidr>) {
        let mut vpc_ranges = BTreeSet::new();
        for claim in self.networks.iter().flat_map(|network| network.claims) {
            if let Fact::VpcRange { range, .. } = &claim.fact {
                vpc_ranges.extend(range.known());
            }
        }
        let mut parties = Vec::new();
        for piece in pieces {
            // A VPC's range is not on the internet even if it is public, as those of IPv6 are.
            let is_spare = piece.and_wider().any(|wider| vpc_ranges.contains(&wider));
            let realm = if is_spare {
                Realm::Spare
            } else {
                Realm::Outside
            };
            parties.push((*piece, Party::outside(realm, Address::Exact(*piece))));
        }
        for is_on_internet in [true, false] {
            let first = self.tracks.len();
            for (piece, party) in &parties {
                if party.location.is_on_internet() == is_on_internet {
                    let parties = vec![Some(party.clone()); self.networks.len()];
                    self.tracks
                        .push(Track::new(Label::Range, Some(*piece), parties));
                }
            }
            self.nest(first);
        }
    }

    /// A service exists whether or not an endpoint leads to it, so it is in every version.
    fn add_services(&mut self, family: Family) {
        let mut services: BTreeMap<&Id, &Arc<str>> = BTreeMap::new();
        for claim in self.networks.iter().flat_map(|network| network.claims) {
            if let Fact::GatewayEndpoint {
                prefix_list,
                service,
            } = &claim.fact
                && family == Family::V4
            {
                services.insert(prefix_list, service);
            }
        }
        for (list, name) in services {
            let party = Party::outside(Realm::Service(list.clone()), Address::Service);
            self.tracks.push(Track::new(
                Label::Service(name.clone()),
                None,
                vec![Some(party); self.networks.len()],
            ));
        }
    }

    /// Links the pieces from the track `first` on, which are in sorted order, to those around them.
    fn nest(&mut self, first: usize) {
        let mut around: Vec<(u32, Cidr)> = Vec::new();
        let mut links = Vec::new();
        for (number, track) in (0..).zip(&mut self.tracks).skip(first) {
            let Some(range) = track.range else { continue };
            while around
                .last()
                .is_some_and(|(_, wider)| !wider.contains(range))
            {
                around.pop();
            }
            track.parent = around.last().map(|(parent, _)| *parent);
            links.extend(track.parent.map(|parent| (parent, number)));
            around.push((number, range));
        }
        for (parent, child) in links {
            if let Some(track) = self.tracks.get_mut(parent as usize) {
                track.children.push(child);
            }
        }
    }
}

/// The interface itself if it is among `others`, or else the one in the same place, or else any.
fn likest<'a>(
    interface: &Interface,
    others: &[(&'a Claim, &'a Interface)],
) -> Option<(&'a Claim, &'a Interface)> {
    if let [only] = others {
        return Some(*only);
    }
    let likeness = |other: &Interface| {
        let is_in_subnet = other.subnet == interface.subnet;
        (
            other == interface,
            is_in_subnet && other.address == interface.address,
            is_in_subnet,
        )
    };
    others
        .iter()
        .rev()
        .copied()
        .max_by_key(|(_, other)| likeness(other))
}
