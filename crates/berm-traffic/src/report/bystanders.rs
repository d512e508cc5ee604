//! Decides where the unknown members of a subnet, and the rest of a VPC's range, are worth a mention.
//!
//! Their security groups are not in the state, so they match whatever the routes and the other end allow. Resources,
//! and ranges outside the VPCs, are never left out here for saying too little.

use super::findings::{Finding, Findings, Kind};
use super::versions::{AFTER, BEFORE};
use super::visibility::groups_of;
use crate::bulk::{EndSet, Label, Track, Universe};
use crate::party::Realm;
use crate::{Cidr, Fact, Range, Services};
use foldhash::{HashMap, HashMapExt, HashSet};

pub(super) struct Bystanders<'u, 'a> {
    universe: &'u Universe<'a>,
    /// The ends that exist both before and after.
    lasting: EndSet,
    /// The pieces of all subnets.
    in_subnets: EndSet,
    /// The pieces that hold nobody but the resources of this state.
    vacant: EndSet,
    /// The unknown members of the groups that also hold resources of this state.
    in_used_groups: EndSet,
    /// The pieces that stand for the whole range of a VPC, each with whether the VPC has it before and after.
    vpc_ranges: Vec<(u32, bool)>,
    /// The piece for the addresses of the internet that nothing mentions.
    internet: Option<u32>,
}

impl<'u, 'a> Bystanders<'u, 'a> {
    pub fn new(universe: &'u Universe<'a>) -> Self {
        let inhabited: HashSet<_> = universe
            .numbered()
            .filter(|(_, track)| matches!(track.label, Label::Resource(_)))
            .flat_map(|(_, track)| {
                track
                    .parties
                    .iter()
                    .flatten()
                    .filter_map(|party| party.location.subnet())
            })
            .collect();
        let vpc_ranges = vpc_ranges(universe);
        let names = [BEFORE, AFTER].map(|version| end_names(universe, version));
        let mut bystanders = Self {
            universe,
            lasting: EndSet::new(),
            in_subnets: EndSet::new(),
            vacant: EndSet::new(),
            in_used_groups: in_used_groups(universe),
            vpc_ranges: Vec::new(),
            internet: None,
        };
        for (number, track) in universe.numbered() {
            let lasts = track.party(BEFORE).is_some() && track.party(AFTER).is_some();
            // A resource that only gains or loses an address family is there all the time.
            let is_named_in_both = matches!(&track.label, Label::Resource(name) if names.iter().all(|names| names.contains(&**name)));
            if lasts || is_named_in_both {
                bystanders.lasting.insert(number);
            }
            let Some(party) = track.party(AFTER).or(track.party(BEFORE)) else {
                continue;
            };
            if !matches!(track.label, Label::SubnetMembers(_) | Label::Range) {
                continue;
            }
            match (&party.location.realm, track.range) {
                (Realm::Subnet(subnet), _) => {
                    bystanders.in_subnets.insert(number);
                    // Nobody else is in a subnet that is new, or that can be deleted. Without resources of this state
                    // in it, it is meant for those of others, and its members are all that there is to speak of.
                    let is_foreign = universe
                        .networks
                        .iter()
                        .any(|network| network.inventory.is_foreign(subnet));
                    if !lasts && !is_foreign && inhabited.contains(subnet) {
                        bystanders.vacant.insert(number);
                    }
                }
                (Realm::Spare, Some(range)) => {
                    bystanders
                        .vpc_ranges
                        .extend(vpc_ranges.get(&range).map(|lasts| (number, *lasts)));
                }
                (_, Some(range)) if range.prefix_len() == 0 && track.is_on_internet() => {
                    bystanders.internet = Some(number);
                }
                _ => {}
            }
        }
        bystanders
    }

    /// Leaves out the ends that add nothing, and merges the findings that then are alike.
    pub fn pruned(&self, findings: Vec<Finding>) -> Vec<Finding> {
        let exposed =
            self.opened_with_internet(&findings, |finding| [&finding.senders, &finding.targets]);
        let let_out =
            self.opened_with_internet(&findings, |finding| [&finding.targets, &finding.senders]);
        let mut pruned = Findings::new(self.universe);
        for finding in &findings {
            let key = (finding.kind, &finding.services);
            let is_among = |known: &Opened, ends: &EndSet| {
                known.get(&key).is_some_and(|known| ends.is_subset(known))
            };
            let mut senders = self.side(
                finding.kind,
                &finding.senders,
                is_among(&exposed, &finding.targets),
            );
            let mut targets = self.side(
                finding.kind,
                &finding.targets,
                is_among(&let_out, &finding.senders),
            );
            // Such members could be in any subnet, so a rule for all addresses would add every private range to them.
            if let Some(exposed) = exposed.get(&key)
                && !self.is_on_internet(&senders)
            {
                targets -= &(exposed & &self.in_used_groups);
            }
            if let Some(let_out) = let_out.get(&key)
                && !self.is_on_internet(&targets)
            {
                senders -= &(let_out & &self.in_used_groups);
            }
            pruned.add(finding.kind, &finding.services, senders, &targets);
        }
        pruned.merged()
    }

    /// The ends for which a flow opens with the whole internet on the first of the two `sides`.
    fn opened_with_internet<'f>(
        &self,
        findings: &'f [Finding],
        sides: impl Fn(&Finding) -> [&EndSet; 2],
    ) -> Opened<'f> {
        let mut opened = Opened::new();
        for finding in findings
            .iter()
            .filter(|finding| matches!(finding.kind, Kind::Opens | Kind::MayOpen))
        {
            let [outer, inner] = sides(finding);
            if self
                .internet
                .is_some_and(|internet| outer.contains(internet))
            {
                *opened.entry((finding.kind, &finding.services)).or_default() |= inner;
            }
        }
        opened
    }

    fn is_on_internet(&self, ends: &EndSet) -> bool {
        ends.min()
            .and_then(|number| self.universe.track(number))
            .is_some_and(Track::is_on_internet)
    }

    fn side(&self, kind: Kind, ends: &EndSet, opens_for_anyone: bool) -> EndSet {
        let mut shown = ends
            - if opens_for_anyone {
                &self.in_subnets
            } else {
                &self.vacant
            };
        if kind == Kind::MayLeak {
            // An end that comes or goes has no "before and after" for a flow to be closed in.
            shown = &shown & &self.lasting;
        }
        let has_subnets = !self.in_subnets.is_empty();
        for (number, lasts) in &self.vpc_ranges {
            // Other states may have subnets in a VPC that lasts, but not in one that comes or goes.
            if opens_for_anyone || (has_subnets && !lasts) {
                shown = self.without_range(shown, *number);
            }
        }
        shown
    }

    /// Takes a piece out together with those inside it, unless that would change how another range is named.
    fn without_range(&self, ends: EndSet, number: u32) -> EndSet {
        let parent = self.universe.track(number).and_then(|track| track.parent);
        if !ends.contains(number) || parent.is_some_and(|parent| ends.contains(parent)) {
            return ends;
        }
        let mut pieces = EndSet::new();
        let mut pending = vec![number];
        while let Some(piece) = pending.pop() {
            pieces.insert(piece);
            pending.extend(
                self.universe
                    .track(piece)
                    .into_iter()
                    .flat_map(|track| &track.children),
            );
        }
        &ends - &pieces
    }
}

type Opened<'f> = HashMap<(Kind, &'f Services), EndSet>;

fn in_used_groups(universe: &Universe) -> EndSet {
    let resources = universe
        .numbered()
        .filter(|(_, track)| matches!(track.label, Label::Resource(_)));
    let used: HashSet<&str> = resources.flat_map(|(_, track)| groups_of(track)).collect();
    let mut members = EndSet::new();
    for (number, track) in universe.numbered() {
        if matches!(track.label, Label::GroupMembers(_))
            && groups_of(track).any(|group| used.contains(group))
        {
            members.insert(number);
        }
    }
    members
}

fn end_names<'a>(universe: &Universe<'a>, version: usize) -> HashSet<&'a str> {
    let mut names = HashSet::default();
    for claim in universe
        .networks
        .get(version)
        .into_iter()
        .flat_map(|network| network.claims)
    {
        if let Fact::Interface(interface) = &claim.fact {
            names.insert(&*interface.end);
        }
    }
    names
}

/// The ranges of the VPCs, each with whether it lasts. That of another state's VPC does, whenever this state reads it.
fn vpc_ranges(universe: &Universe) -> HashMap<Cidr, bool> {
    let mut ranges = HashMap::new();
    let mut before = HashSet::default();
    for (version, network) in universe.networks.iter().enumerate().take(AFTER + 1) {
        for claim in network.claims {
            let Fact::VpcRange {
                vpc,
                range: Range::Known(range),
            } = &claim.fact
            else {
                continue;
            };
            if version == BEFORE {
                before.insert(range);
            }
            let lasts =
                network.inventory.is_foreign(vpc) || (version == AFTER && before.contains(range));
            *ranges.entry(*range).or_default() |= lasts;
        }
    }
    ranges
}
