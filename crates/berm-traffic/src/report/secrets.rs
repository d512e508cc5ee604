//! Keeps sensitive ranges and ports out of a report, also where they would show as the gap in something else.

use crate::bulk::{EndSet, Universe};
use crate::network::range_of;
use crate::{Cidr, Claim, Direction, Fact, Range, Services};
use foldhash::{HashMap, HashMapExt, HashSet};

#[derive(Default)]
pub(crate) struct Secrets {
    ranges: HashSet<Cidr>,
    /// `0.0.0.0/0` and `::/0` are in nearly every network, and are marked with any inline list that holds a secret.
    /// So they are hidden only in the flows of these rules, and the internet keeps its name in all others.
    rules_for_anywhere: Vec<RuleForAnywhere>,
    /// For each edge of a sensitive set of ports, the ends whose traffic it may shape.
    edges: HashMap<u32, EndSet>,
}

struct RuleForAnywhere {
    direction: Direction,
    services: Services,
    members: EndSet,
}

/// The ranges that the ends of one flow must not show.
#[derive(Clone, Copy)]
pub(crate) struct HiddenRanges<'s> {
    ranges: &'s HashSet<Cidr>,
    pub hides_anywhere: bool,
}

impl HiddenRanges<'_> {
    pub fn shown(&self, range: Option<Cidr>) -> Option<Cidr> {
        let range = range?;
        if self.ranges.contains(&range) || (self.hides_anywhere && range.prefix_len() == 0) {
            return None;
        }
        Some(range)
    }
}

impl Secrets {
    pub fn new(universe: &Universe) -> Self {
        let mut secrets = Self::default();
        let claims = universe.networks.iter().flat_map(|network| network.claims);
        let sensitive: Vec<&Claim> = claims
            .filter(|claim| claim.hides_ranges || claim.hides_ports)
            .collect();
        if sensitive.is_empty() {
            return secrets;
        }
        let everyone: EndSet = universe.numbered().map(|(number, _)| number).collect();
        let members = members_by_group(universe);
        for claim in sensitive {
            let shaped = match &claim.fact {
                Fact::Rule(rule) => members.get(&*rule.group),
                // An ACL may be on the way of any end.
                _ => Some(&everyone),
            };
            if claim.hides_ranges {
                secrets.add_range(&claim.fact, shaped);
            }
            if claim.hides_ports
                && let Some(shaped) = shaped
            {
                secrets.add_ports(&claim.fact, shaped);
            }
        }
        secrets
    }

    fn add_range(&mut self, fact: &Fact, shaped: Option<&EndSet>) {
        let Some(range) = range_of(fact).and_then(Range::known) else {
            return;
        };
        match fact {
            Fact::Rule(rule) if range.prefix_len() == 0 => {
                self.rules_for_anywhere.push(RuleForAnywhere {
                    direction: rule.direction,
                    services: rule.services.clone(),
                    members: shaped.cloned().unwrap_or_default(),
                });
            }
            // These have no edge that could show in a flow.
            Fact::AclEntry { .. } | Fact::Route { .. } if range.prefix_len() == 0 => {}
            _ => _ = self.ranges.insert(range),
        }
    }

    fn add_ports(&mut self, fact: &Fact, shaped: &EndSet) {
        let services = match fact {
            Fact::Rule(rule) => &rule.services,
            Fact::AclEntry { services, .. } => services,
            _ => return,
        };
        for edge in services.edges() {
            *self.edges.entry(edge).or_default() |= shaped;
        }
    }

    /// Whether the range is hidden wherever it stands.
    pub fn has_range(&self, range: Cidr) -> bool {
        self.ranges.contains(&range)
    }

    pub fn hidden_ranges(
        &self,
        services: &Services,
        senders: &EndSet,
        targets: &EndSet,
    ) -> HiddenRanges<'_> {
        let bears_on_flow = |rule: &RuleForAnywhere| {
            let ends = match rule.direction {
                Direction::Ingress => targets,
                Direction::Egress => senders,
            };
            rule.services.overlaps(services) && !rule.members.is_disjoint(ends)
        };
        HiddenRanges {
            ranges: &self.ranges,
            hides_anywhere: self.rules_for_anywhere.iter().any(bears_on_flow),
        }
    }

    /// The spans of `services` that would give a sensitive port away, in a flow between these ends.
    pub fn hidden_services(
        &self,
        services: &Services,
        senders: &EndSet,
        targets: &EndSet,
    ) -> Services {
        let is_telling = |edge: u32| {
            let shaped = self.edges.get(&edge);
            shaped.is_some_and(|ends| !ends.is_disjoint(senders) || !ends.is_disjoint(targets))
        };
        services.spans_with_edge(is_telling)
    }
}

fn members_by_group<'u>(universe: &'u Universe) -> HashMap<&'u str, EndSet> {
    let mut members: HashMap<&str, EndSet> = HashMap::new();
    for (number, track) in universe.numbered() {
        for party in track.parties.iter().flatten() {
            for group in party.group_ids() {
                members.entry(group).or_default().insert(number);
            }
        }
    }
    members
}
