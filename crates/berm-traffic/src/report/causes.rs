//! Says which changes cause a finding, by tracing some of its pairs in the versions that differ.

use super::findings::{Finding, Kind};
use super::traffic::Flow;
use super::unchecked::stray_services;
use super::versions::{AFTER, BEFORE, FIRST_DURING};
use super::weight::{Weight, deciding};
use crate::bulk::{EndSet, Track, Universe};
use crate::trace::Trace;
use crate::{Claim, Fact, Services};
use foldhash::{HashSet, HashSetExt};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The most pairs that are traced for a whole report, and for either side of one entry.
const MAX_TRACES: usize = 4_000;
const MAX_TRACES_PER_SIDE: usize = 500;

pub(crate) struct Explainer<'u, 'a> {
    universe: &'u Universe<'a>,
    /// The facts of before and of after.
    facts: [HashSet<&'a Fact>; 2],
    traces_per_side: usize,
    /// The doubts that are on no way, since it is not known where they belong.
    strays: BTreeSet<String>,
    /// The addresses of the VPCs.
    vpcs: HashSet<&'a str>,
}

#[derive(Default)]
struct Explanation {
    by: BTreeMap<Arc<str>, Weight>,
    reasons: BTreeSet<String>,
    unseen: BTreeSet<String>,
}

impl Explanation {
    fn blame(&mut self, weight: Weight, claim: &Claim) {
        let known = self.by.entry(claim.source.clone()).or_insert(weight);
        *known = weight.min(*known);
    }
}

impl<'u, 'a> Explainer<'u, 'a> {
    pub fn new(universe: &'u Universe<'a>, findings: usize) -> Self {
        let facts = [BEFORE, AFTER].map(|version| {
            let claims = universe
                .networks
                .get(version)
                .into_iter()
                .flat_map(|network| network.claims);
            claims.map(|claim| &claim.fact).collect()
        });
        let mut strays = BTreeSet::new();
        for claim in universe
            .networks
            .get(AFTER)
            .into_iter()
            .flat_map(|network| network.claims)
        {
            if stray_services(&claim.fact).is_some() {
                strays.insert(format!(
                    "what {} belongs to is known only after apply",
                    claim.source
                ));
            }
        }
        let mut vpcs = HashSet::new();
        for claim in universe
            .networks
            .iter()
            .take(FIRST_DURING)
            .flat_map(|network| network.claims)
        {
            if matches!(claim.fact, Fact::VpcRange { .. }) {
                vpcs.insert(&*claim.source);
            }
        }
        Self {
            universe,
            facts,
            strays,
            vpcs,
            traces_per_side: (MAX_TRACES / findings.max(1)).clamp(1, MAX_TRACES_PER_SIDE),
        }
    }

    /// A flow with only its causes filled in.
    pub fn explain(&self, finding: &Finding) -> Flow {
        self.explain_samples(finding, |from, to, explanation| {
            self.explain_pair(finding, from, to, explanation)
        })
    }

    /// Explains a flow in a network that does not change, where the causes are the rules that let it through.
    pub fn explain_standing(&self, finding: &Finding) -> Flow {
        self.explain_samples(finding, |from, to, explanation| {
            let Some(trace) = self.universe.trace(BEFORE, from, to, &finding.services) else {
                return;
            };
            let rules = trace
                .claims()
                .filter(|claim| matches!(claim.fact, Fact::Rule(_)));
            for rule in rules {
                explanation.blame(Weight::of(rule, &self.vpcs), rule);
            }
            explanation.unseen.extend(trace.unseen);
            if finding.kind == Kind::MayOpen {
                explanation.reasons.extend(trace.doubts);
            }
        })
    }

    fn explain_samples(
        &self,
        finding: &Finding,
        explain: impl Fn(&Track<'a>, &Track<'a>, &mut Explanation),
    ) -> Flow {
        let senders = self.samples(&finding.senders);
        let targets = self.samples(&finding.targets);
        let mut explanation = Explanation::default();
        // Each sample is traced at least once, and with another end than itself where there is one.
        for turn in 0..senders.len().max(targets.len()).min(self.traces_per_side) {
            let Some(to) = targets.iter().cycle().nth(turn) else {
                break;
            };
            let mut candidates = senders.iter().cycle().skip(turn).take(2);
            let Some(from) = candidates
                .clone()
                .find(|from| !std::ptr::eq(**from, *to))
                .or(candidates.next())
            else {
                break;
            };
            explain(from, to, &mut explanation);
        }
        let mut by = Vec::from_iter(explanation.by);
        by.sort_by_key(|(_, weight)| *weight);
        Flow {
            from: 0,
            to: 0,
            services: None,
            families: Vec::new(),
            by: by.into_iter().map(|(address, _)| address).collect(),
            reasons: explanation.reasons.into_iter().collect(),
            unseen: explanation.unseen.into_iter().collect(),
        }
    }

    /// Ends that differ in their subnet, their groups or their range.
    fn samples(&self, ends: &EndSet) -> Vec<&'u Track<'a>> {
        let mut seen = HashSet::new();
        let mut samples = Vec::new();
        let tracks = ends.iter().filter_map(|number| self.universe.track(number));
        for track in tracks.take(8 * self.traces_per_side) {
            let parties = track.parties.iter().take(FIRST_DURING).map(Option::as_ref);
            let likeness: Vec<_> = parties
                .map(|party| party.map(|party| (&party.location.realm, &party.groups)))
                .collect();
            // An end that comes or goes is its own cause.
            let is_own_cause = likeness.contains(&None);
            if seen.insert((likeness, track.range)) || is_own_cause {
                samples.push(track);
            }
            if samples.len() > self.traces_per_side {
                break;
            }
        }
        samples
    }

    fn explain_pair(
        &self,
        finding: &Finding,
        from: &Track<'a>,
        to: &Track<'a>,
        explanation: &mut Explanation,
    ) {
        let focus = &finding.services;
        match finding.kind {
            Kind::Opens | Kind::MayOpen => {
                self.explain_difference(finding, from, to, [AFTER, BEFORE], explanation)
            }
            Kind::Cuts | Kind::MayCut => {
                self.explain_difference(finding, from, to, [BEFORE, AFTER], explanation)
            }
            Kind::Interrupts | Kind::MayLeak => {
                for version in FIRST_DURING..self.universe.networks.len() {
                    self.explain_moment(finding.kind, from, to, version, focus, explanation);
                }
            }
        }
    }

    /// The flow gets through in the version `open`, and less surely or not at all in the version `closed`.
    fn explain_difference(
        &self,
        finding: &Finding,
        from: &Track<'a>,
        to: &Track<'a>,
        [open, closed]: [usize; 2],
        explanation: &mut Explanation,
    ) {
        let Some(passing) = self.universe.trace(open, from, to, &finding.services) else {
            return;
        };
        let blocked = self.universe.trace(closed, from, to, &finding.services);
        let is_only_in = |claim: &&Claim, other: usize| {
            self.facts
                .get(other)
                .is_some_and(|facts| !facts.contains(&claim.fact))
        };
        let interfaces = [from.claim(open), to.claim(open)].into_iter().flatten();
        // A gate that passes the flow in both versions is no cause, even if it does so by other rules.
        let is_sound = |gate: &str| {
            blocked.as_ref().is_some_and(|trace| {
                trace.hops.iter().any(|hop| hop.gate == gate)
                    && trace.obstacles().all(|hop| hop.gate != gate)
            })
        };
        let needed = passing
            .hops
            .iter()
            .filter(|hop| !is_sound(&hop.gate))
            .flat_map(|hop| hop.claims.iter().copied());
        let mut causes: Vec<&Claim> = needed
            .chain(interfaces)
            .filter(|claim| is_only_in(claim, closed))
            .collect();
        if let Some(blocked) = &blocked {
            let obstacles = blocked
                .obstacles()
                .flat_map(|hop| hop.claims.iter().copied());
            causes.extend(obstacles.filter(|claim| is_only_in(claim, open)));
            if causes.is_empty() {
                // No gate blocks it by itself, so a route sends it astray.
                causes.extend(blocked.claims().filter(|claim| is_only_in(claim, open)));
                causes.extend(passing.claims().filter(|claim| is_only_in(claim, closed)));
            }
        }
        let removed = [from, to]
            .into_iter()
            .filter(|end| end.party(AFTER).is_none());
        let removed: Vec<&Claim> = removed.filter_map(|end| end.claim(BEFORE)).collect();
        if !removed.is_empty() {
            // Whatever else goes with an end, that it goes is enough.
            causes = removed;
        }
        for (weight, claim) in deciding(&causes, &self.vpcs) {
            explanation.blame(weight, claim);
        }
        match (finding.kind, &blocked) {
            (Kind::Cuts, Some(blocked)) => explanation
                .reasons
                .extend(blocked.blocker().map(|hop| hop.refusal.clone())),
            (Kind::Cuts, None) => _ = explanation.reasons.insert("an end is removed".to_owned()),
            (Kind::MayOpen | Kind::MayCut, _) => {
                let doubts = [Some(&passing), blocked.as_ref()]
                    .into_iter()
                    .flatten()
                    .flat_map(|trace| &trace.doubts);
                explanation.reasons.extend(doubts.cloned());
                if passing.allowed.certain.covers(&finding.services) && blocked.is_some() {
                    explanation.reasons.extend(self.strays.iter().cloned());
                }
            }
            _ => {}
        }
        explanation.unseen.extend(passing.unseen);
    }

    /// Names what is in doubt in one stretch of the apply, if the flow is.
    fn explain_moment(
        &self,
        kind: Kind,
        from: &Track<'a>,
        to: &Track<'a>,
        version: usize,
        focus: &Services,
        explanation: &mut Explanation,
    ) {
        let Some(trace) = self.universe.trace(version, from, to, focus) else {
            return;
        };
        let is_affected = match kind {
            Kind::Interrupts => !trace.allowed.certain.covers(focus),
            _ => trace.allowed.possible.overlaps(focus),
        };
        if !is_affected {
            return;
        }
        for claim in doubtful_claims(&trace) {
            explanation.blame(Weight::of(claim, &self.vpcs), claim);
            explanation
                .reasons
                .extend(claim.doubt.as_deref().map(str::to_owned));
        }
    }
}

fn doubtful_claims<'a>(trace: &Trace<'a>) -> Vec<&'a Claim> {
    trace
        .claims()
        .filter(|claim| claim.doubt.is_some())
        .collect()
}
