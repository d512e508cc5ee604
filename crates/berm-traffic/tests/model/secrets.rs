//! A sensitive range or port shows in no report and in no answer.

use crate::probes::seeds;
use crate::random::{HOSTS, Slots, cidr, host_name, mix, network};
use berm_traffic::{
    Change, Endpoint, Fact, Peer, Protocol, Range, Rule, Services, Traffic, Unchecked, compare,
    reach, reaching,
};
use fastrand::Rng;

const SECRET_RANGE: &str = "198.18.77.0/24";
const SECRET_PORT: u16 = 31337;

/// Puts the secrets into some rules, ACL entries, routes and prefix lists.
fn with_secrets(mut slots: Slots, is_marked: bool, seed: u64) -> Slots {
    let mut random = Rng::with_seed(seed);
    for claim in slots.iter_mut().flatten() {
        if let Fact::Rule(Rule {
            peer: Peer::Range(range),
            ..
        })
        | Fact::Route {
            destination: Peer::Range(range),
            ..
        }
        | Fact::AclEntry { range, .. }
        | Fact::PrefixListEntry { range, .. } = &mut claim.fact
            && random.usize(..15) == 0
        {
            *range = Range::Known(cidr(SECRET_RANGE));
            claim.hides_ranges = is_marked;
        }
        if let Fact::Rule(Rule { services, .. }) | Fact::AclEntry { services, .. } = &mut claim.fact
            && random.usize(..15) == 0
        {
            *services = Services::ports(Protocol::TCP, SECRET_PORT, SECRET_PORT);
            claim.hides_ports = is_marked;
        }
    }
    slots
}

/// All its words, and its ports as they are spelled.
fn spell(traffic: &Traffic) -> String {
    let doubtful = traffic.unchecked.iter().filter_map(|entry| match entry {
        Unchecked::MayOpen(flow) | Unchecked::MayCut(flow) | Unchecked::MayLeak(flow) => Some(flow),
        Unchecked::Resource { .. } => None,
    });
    let flows = traffic
        .opens
        .iter()
        .chain(&traffic.cuts)
        .chain(&traffic.interrupts)
        .chain(doubtful);
    let services: Vec<String> = flows
        .filter_map(|flow| flow.services.as_ref())
        .map(Services::to_string)
        .collect();
    format!("{traffic:?} {services:?}")
}

/// Whether the range shows, and whether the port does, if only as the gap between its neighbours.
fn shown(seed: u64, is_marked: bool) -> [bool; 2] {
    let before = with_secrets(network(seed), is_marked, seed);
    let other = with_secrets(network(!seed), is_marked, !seed);
    let after = mix(&before, &other, 0.3, &mut Rng::with_seed(seed)).concat();
    let mut text = spell(&compare(Change {
        before: &before.concat(),
        after: &after,
        ..Change::default()
    }));
    let host = Endpoint::Named(host_name(seed as usize % HOSTS).to_string());
    if let Ok(senders) = reaching(&after, &host, &Services::all()) {
        text += &spell(&senders);
        for (from, to) in [(&host, &Endpoint::Internet), (&Endpoint::Internet, &host)] {
            for way in reach(&after, from, to, &Services::all()).unwrap().ways {
                text += &format!(
                    "{way:?} {:?}",
                    way.services.as_ref().map(Services::to_string)
                );
            }
        }
    }
    let numbers: Vec<&str> = text
        .split(|letter: char| !letter.is_ascii_digit())
        .collect();
    let shows_port = (SECRET_PORT - 1..=SECRET_PORT + 1)
        .any(|port| numbers.contains(&port.to_string().as_str()));
    [text.contains("198.18.7"), shows_port]
}

#[test]
fn sensitive_ranges_and_ports_never_show() {
    for seed in seeds(10) {
        assert_eq!(shown(seed, true), [false, false], "seed {seed}");
    }
    assert!(
        seeds(10).any(|seed| shown(seed, false) == [true, true]),
        "unmarked, they would show"
    );
}
