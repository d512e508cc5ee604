//! Decides where the unknown members of a group are worth a mention.
//!
//! They could have any address, so nearly every rule may match them. A range in the same entry already says that.

use super::findings::{Finding, Kind};
use super::versions::{AFTER, BEFORE};
use crate::bulk::{EndSet, Label, Track, Universe};
use crate::{Direction, EndKind, Fact, Peer};
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use std::collections::BTreeSet;

pub(crate) struct Visibility<'u, 'a> {
    universe: &'u Universe<'a>,
    /// The ends that stand for the members of a group.
    stand_ins: EndSet,
    /// Those of them whose outbound rules change.
    with_new_egress: EndSet,
    /// The ends outside every subnet.
    outside: EndSet,
    /// For each group, the stand-ins of the groups that a rule links to it as senders.
    linked: HashMap<&'a str, EndSet>,
    /// For each stand-in, the resources that are in its group.
    members: HashMap<u32, EndSet>,
    /// The groups that hold a resource at some time, whatever family its addresses have.
    used_groups: HashSet<&'a str>,
}

impl<'u, 'a> Visibility<'u, 'a> {
    pub fn new(universe: &'u Universe<'a>) -> Self {
        let mut stand_ins = EndSet::new();
        let mut with_new_egress = EndSet::new();
        let mut outside = EndSet::new();
        let mut stand_ins_of: HashMap<&str, EndSet> = HashMap::new();
        let mut resources_of: HashMap<&str, EndSet> = HashMap::new();
        for (number, track) in universe.numbered() {
            let by_group = match track.label {
                Label::GroupMembers(_) => {
                    stand_ins.insert(number);
                    if has_new_egress(universe, track) {
                        with_new_egress.insert(number);
                    }
                    &mut stand_ins_of
                }
                Label::Resource(_) => &mut resources_of,
                _ => {
                    if track
                        .parties
                        .iter()
                        .flatten()
                        .all(|party| !party.location.is_inside())
                    {
                        outside.insert(number);
                    }
                    continue;
                }
            };
            for group in groups_of(track) {
                by_group.entry(group).or_default().insert(number);
            }
        }
        let mut members: HashMap<u32, EndSet> = HashMap::new();
        for (group, numbers) in &stand_ins_of {
            let Some(resources) = resources_of.get(group) else {
                continue;
            };
            for number in numbers.iter() {
                *members.entry(number).or_default() |= resources;
            }
        }
        let mut linked: HashMap<&'a str, EndSet> = HashMap::new();
        let mut used_groups: HashSet<&'a str> = HashSet::new();
        for claim in universe.networks.iter().flat_map(|network| network.claims) {
            if let Fact::Interface(interface) = &claim.fact
                && interface.kind != EndKind::GroupMembers
            {
                used_groups.extend(interface.groups.iter().flatten().map(|group| &**group));
            }
            let Fact::Rule(rule) = &claim.fact else {
                continue;
            };
            let Peer::Group(peer) = &rule.peer else {
                continue;
            };
            let (sender, target) = match rule.direction {
                Direction::Ingress => (peer, &rule.group),
                Direction::Egress => (&rule.group, peer),
            };
            if let Some(senders) = stand_ins_of.get(&**sender) {
                *linked.entry(target).or_default() |= senders;
            }
        }
        Self {
            universe,
            stand_ins,
            with_new_egress,
            outside,
            linked,
            members,
            used_groups,
        }
    }

    /// The senders of a difference that are worth showing. `targets` are of one class, and so have the same groups.
    pub fn related(&self, senders: &EndSet, targets: &EndSet) -> EndSet {
        // Towards a range, nothing else speaks for the outbound rules of a group without known members.
        if senders.is_disjoint(&self.stand_ins) || targets.is_subset(&self.outside) {
            return senders.clone();
        }
        let mut shown = senders - &self.stand_ins;
        let target = targets.min().and_then(|number| self.universe.track(number));
        let groups: Vec<&str> = target.into_iter().flat_map(groups_of).collect();
        for linked in groups.iter().filter_map(|group| self.linked.get(*group)) {
            shown |= &(linked & senders);
        }
        if target
            .is_some_and(|target| matches!(target.label, Label::SubnetMembers(_) | Label::Range))
        {
            shown |= &(senders & &self.with_new_egress);
        }
        shown
    }

    /// Leaves a stand-in out where members that the state knows say the same, and leaves out what then is empty.
    pub fn without_stand_ins(&self, mut findings: Vec<Finding>) -> Vec<Finding> {
        let mut shown: HashMap<(Kind, bool), [EndSet; 2]> = HashMap::new();
        let key = |finding: &Finding| {
            let is_internet = |ends: &EndSet| {
                ends.min()
                    .and_then(|end| self.universe.track(end))
                    .is_some_and(Track::is_on_internet)
            };
            (
                finding.kind,
                is_internet(&finding.senders) || is_internet(&finding.targets),
            )
        };
        for finding in &findings {
            let [senders, targets] = shown.entry(key(finding)).or_default();
            *senders |= &finding.senders;
            *targets |= &finding.targets;
        }
        let hidden: HashMap<(Kind, bool), [EndSet; 2]> = shown
            .iter()
            .map(|(key, sides)| (*key, sides.each_ref().map(|side| self.spoken_for(side))))
            .collect();
        for finding in &mut findings {
            if let Some([senders, targets]) = hidden.get(&key(finding)) {
                finding.senders -= senders;
                finding.targets -= targets;
            }
        }
        findings.retain(|finding| {
            !finding.senders.is_empty() && !finding.targets.is_empty() && !self.is_loop(finding)
        });
        findings
    }

    /// The stand-ins among `shown` that add nothing to it.
    fn spoken_for(&self, shown: &EndSet) -> EndSet {
        let adds_nothing = |number: &u32| {
            let Some(track) = self.universe.track(*number) else {
                return false;
            };
            let Some(members) = self.members.get(number) else {
                // Members without an IPv6 address lose nothing over IPv6 when their group goes.
                let goes = track.party(AFTER).is_none();
                return goes && groups_of(track).any(|group| self.used_groups.contains(group));
            };
            // A group that is new, or that goes, has no members but those of this plan.
            let lasts = track.party(BEFORE).map(|party| &party.groups)
                == track.party(AFTER).map(|party| &party.groups);
            !lasts || !members.is_disjoint(shown)
        };
        (shown & &self.stand_ins)
            .iter()
            .filter(adds_nothing)
            .collect()
    }

    /// Whether the finding is only about one interface and itself.
    fn is_loop(&self, finding: &Finding) -> bool {
        let only = finding
            .senders
            .min()
            .and_then(|number| self.universe.track(number));
        let is_one_address = |track: &Track| {
            let mut interfaces = track.claims.iter().flatten().map(|claim| &claim.fact);
            interfaces.all(|fact| matches!(fact, Fact::Interface(interface) if interface.kind == EndKind::Resource))
        };
        finding.senders.len() == 1
            && finding.senders == finding.targets
            && only.is_some_and(|track| {
                matches!(track.label, Label::Resource(_)) && is_one_address(track)
            })
    }
}

pub(super) fn groups_of<'t>(track: &'t Track) -> impl Iterator<Item = &'t str> {
    track
        .parties
        .iter()
        .flatten()
        .flat_map(|party| party.group_ids())
        .map(|group| &**group)
}

/// Whether the end's outbound rules differ between before and after.
fn has_new_egress(universe: &Universe, track: &Track) -> bool {
    let rules = |version: usize| {
        let (network, party) = universe.networks.get(version).zip(track.party(version))?;
        let rules = crate::groups::rules(network, party, Direction::Egress);
        Some(
            rules
                .map(|(_, rule)| (&rule.services, &rule.peer))
                .collect::<BTreeSet<_>>(),
        )
    };
    rules(BEFORE) != rules(AFTER)
}
