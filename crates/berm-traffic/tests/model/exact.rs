//! Where nothing is in doubt, the model says exactly what single packets do.

use crate::packet::{Endpoint, Outcome};
use crate::probes::{evaluator, holds, is_service, probes, seeds};
use crate::random::{SERVICE, mix, network};
use berm_traffic::{Change, Services, Verdict, compare, reach, reaching};
use fastrand::Rng;
use std::collections::BTreeSet;

const FEATURES: [&str; 27] = [
    "rule for a group",
    "rule for a prefix list",
    "rule for a range",
    "no groups",
    "allowed by an ACL",
    "allowed before a deny",
    "same subnet",
    "local",
    "local route",
    "static route",
    "route by prefix list",
    "main table",
    "longer prefix than a blackhole",
    "internet gateway",
    "from the internet",
    "between VPCs over the internet",
    "egress-only gateway",
    "gateway endpoint",
    "nat",
    "nat to another host",
    "peering",
    "transit",
    "propagated route",
    "transit peering",
    "change of zone",
    "host in the attachment's subnet",
    "central egress",
];

#[test]
fn opens_and_cuts_hold_exactly_the_probes_that_change() {
    let mut exercised = BTreeSet::new();
    let mut changed_kinds = BTreeSet::new();
    for seed in seeds(40) {
        let mut random = Rng::with_seed(seed);
        let before = network(seed);
        let after = mix(
            &before,
            &network(!seed),
            [0.03, 0.1, 0.3, 1.0][seed as usize % 4],
            &mut random,
        );
        let traffic = compare(Change {
            before: &before.concat(),
            after: &after.concat(),
            ..Change::default()
        });
        let networks = [evaluator(&before), evaluator(&after)];
        for probe in probes(&mut random) {
            let mut features = BTreeSet::new();
            let outcomes = networks
                .each_ref()
                .map(|network| network.send(&probe, &mut features));
            if outcomes.contains(&Outcome::Either) {
                continue;
            }
            let expected = [
                outcomes == [Outcome::Closed, Outcome::Open],
                outcomes == [Outcome::Open, Outcome::Closed],
            ];
            let reported =
                [&traffic.opens, &traffic.cuts].map(|flows| holds(&traffic, flows, &probe));
            assert_eq!(
                reported, expected,
                "seed {seed}: {probe:?} is {outcomes:?} through {features:?}"
            );
            if expected.contains(&true) {
                exercised.extend(features);
                changed_kinds.insert((expected, probe.family, probe.protocol));
            }
        }
        assert!(
            traffic
                .opens
                .iter()
                .chain(&traffic.cuts)
                .all(|flow| !flow.by.is_empty()),
            "seed {seed}: no cause"
        );
    }
    assert_eq!(exercised, BTreeSet::from(FEATURES));
    assert_eq!(
        changed_kinds.len(),
        2 * 2 * 6,
        "each protocol is opened and cut in each family"
    );
}

#[test]
fn reach_answers_as_single_packets_do() {
    let asked = |endpoint: &Endpoint| match endpoint {
        Endpoint::Host(name) => berm_traffic::Endpoint::Named(name.to_string()),
        Endpoint::Outside(_) if is_service(endpoint) => {
            berm_traffic::Endpoint::Named(SERVICE.to_owned())
        }
        Endpoint::Outside(address) => berm_traffic::Endpoint::Range(*address),
    };
    let mut verdicts = BTreeSet::new();
    for seed in seeds(12) {
        let mut random = Rng::with_seed(seed);
        let slots = network(seed);
        let claims = slots.concat();
        let network = evaluator(&slots);
        for probe in random.clone().choose_multiple(probes(&mut random), 25) {
            let services = Services::ports(probe.protocol, probe.port, probe.port);
            let Ok(answer) = reach(&claims, &asked(&probe.from), &asked(&probe.to), &services)
            else {
                continue;
            };
            let way = answer.ways.iter().find(|way| way.family == probe.family);
            let verdict = way.map_or(Verdict::Closed, |way| way.verdict);
            let outcome = network.send(&probe, &mut BTreeSet::new());
            let expected = match outcome {
                Outcome::Open => Verdict::Open,
                Outcome::Closed => Verdict::Closed,
                Outcome::Either => Verdict::Unknown,
            };
            assert_eq!(verdict, expected, "seed {seed}: {probe:?} {answer:#?}");
            assert!(
                way.is_none_or(|way| way.blocker.is_some() == (verdict == Verdict::Closed)),
                "{answer:#?}"
            );
            let senders = reaching(&claims, &asked(&probe.to), &services).unwrap();
            assert_eq!(
                holds(&senders, &senders.opens, &probe),
                outcome == Outcome::Open,
                "seed {seed}: {probe:?}"
            );
            verdicts.insert(verdict);
        }
    }
    assert!(verdicts.contains(&Verdict::Open) && verdicts.contains(&Verdict::Closed));
}
