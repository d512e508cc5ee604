//! Puts the findings of both address families together as one report.

use super::Secrets;
use super::findings::{Finding, Kind};
use super::names::Namer;
use super::traffic::{Flow, Traffic, Unchecked};
use crate::bulk::Universe;
use crate::{Family, Services};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(crate) struct Builder {
    namer: Namer,
    flows: BTreeMap<(Kind, usize, usize, Option<Services>), Flow>,
}

impl Builder {
    /// `explain` gives a flow with only its causes filled in.
    pub fn add(
        &mut self,
        universe: &Universe,
        family: Family,
        findings: Vec<Finding>,
        explain: impl Fn(&Finding) -> Flow + Sync,
    ) {
        let secrets = Secrets::new(universe);
        self.namer.begin_family(universe);
        let mut parts = Vec::new();
        for finding in findings {
            parts.extend(split_off_secrets(finding, &secrets));
        }
        for ((part, is_hidden), causes) in berm_parallel::ahead(&parts, |(part, _)| explain(part)) {
            let hidden = secrets.hidden_ranges(&part.services, &part.senders, &part.targets);
            let flow = Flow {
                from: self.namer.name(universe, hidden, &part.senders),
                to: self.namer.name(universe, hidden, &part.targets),
                services: (!is_hidden).then(|| part.services.clone()),
                families: vec![family],
                ..causes
            };
            let key = (part.kind, flow.from, flow.to, flow.services.clone());
            match self.flows.entry(key) {
                Entry::Vacant(entry) => _ = entry.insert(flow),
                Entry::Occupied(mut entry) => absorb(entry.get_mut(), flow),
            }
        }
    }

    pub fn finish(self) -> Traffic {
        let mut traffic = self.namer.into_traffic();
        let mut flows: Vec<(Kind, Flow)> = self
            .flows
            .into_iter()
            .map(|((kind, ..), flow)| (kind, flow))
            .collect();
        flows.sort_by_cached_key(|(kind, flow)| {
            let first_target = traffic.list(flow.to).next().cloned();
            (
                *kind,
                !traffic.is_from_internet(flow),
                !traffic.is_to_internet(flow),
                first_target,
                flow.services.clone(),
            )
        });
        for (kind, flow) in flows {
            match kind {
                Kind::Opens => traffic.opens.push(flow),
                Kind::Cuts => traffic.cuts.push(flow),
                Kind::Interrupts => traffic.interrupts.push(flow),
                Kind::MayOpen => traffic.unchecked.push(Unchecked::MayOpen(flow)),
                Kind::MayCut => traffic.unchecked.push(Unchecked::MayCut(flow)),
                Kind::MayLeak => traffic.unchecked.push(Unchecked::MayLeak(flow)),
            }
        }
        traffic
    }
}

/// The parts of a finding, each with whether its services are hidden. A sensitive port must not hide port 22 with it.
fn split_off_secrets(finding: Finding, secrets: &Secrets) -> Vec<(Finding, bool)> {
    let hidden = secrets.hidden_services(&finding.services, &finding.senders, &finding.targets);
    if hidden.is_empty() {
        return vec![(finding, false)];
    }
    if hidden == finding.services {
        return vec![(finding, true)];
    }
    let shown = Finding {
        kind: finding.kind,
        services: finding.services.without(&hidden),
        senders: finding.senders.clone(),
        targets: finding.targets.clone(),
    };
    let hidden = Finding {
        services: hidden,
        ..finding
    };
    vec![(shown, false), (hidden, true)]
}

/// Takes in the same flow of another family, or of another interface of the same ends.
fn absorb(flow: &mut Flow, other: Flow) {
    fn unite<T: Ord>(ours: &mut Vec<T>, theirs: Vec<T>) {
        ours.extend(theirs);
        ours.sort();
        ours.dedup();
    }
    unite(&mut flow.families, other.families);
    // The causes keep their order, since the most telling is first.
    let known: BTreeSet<_> = flow.by.iter().cloned().collect();
    flow.by
        .extend(other.by.into_iter().filter(|cause| !known.contains(cause)));
    unite(&mut flow.reasons, other.reasons);
    unite(&mut flow.unseen, other.unseen);
}
