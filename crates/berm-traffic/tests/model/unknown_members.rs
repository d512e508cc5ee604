//! A stage that `schedule` calls safe is so for a member of each group at any address.

use crate::stages::{ROOMY, action, network, rule};
use berm_traffic::{
    Action, Cidr, Claim, Direction, Fact, Peer, Protocol, Range, Services, StageKind, schedule,
};
use std::collections::BTreeSet;

const GROUPS: [&str; 2] = ["app", "db"];
const LIST: &str = "pl-offices";
const ENTRIES: [&str; 3] = ["10.0.1.0/25", "10.0.1.0/24", "10.0.2.0/24"];
const PEERS: [&str; 9] = [
    LIST,
    "app",
    "db",
    "0.0.0.0/0",
    "10.0.0.0/8",
    "10.0.0.0/16",
    "10.0.1.0/24",
    "10.0.1.0/25",
    "10.0.2.0/24",
];
/// One in each piece of the VPC that the ranges tell apart.
const ADDRESSES: [&str; 4] = ["10.0.1.9", "10.0.1.200", "10.0.2.9", "10.0.3.9"];
const PORTS: [(u16, u16); 3] = [(80, 80), (443, 443), (80, 443)];

#[derive(Clone, Copy, Debug)]
struct Member {
    group: &'static str,
    address: Cidr,
}

fn is_listed(claims: &[&Claim], address: Cidr) -> bool {
    claims.iter().any(|claim| match &claim.fact {
        Fact::PrefixListEntry { range, .. } => range.known().unwrap().contains(address),
        _ => false,
    })
}

/// Whether a rule of `own`'s group lets `other` through.
fn passes(claims: &[&Claim], direction: Direction, own: Member, other: Member, port: u16) -> bool {
    claims.iter().any(|claim| {
        let Fact::Rule(rule) = &claim.fact else {
            return false;
        };
        let is_peer = match &rule.peer {
            Peer::Group(group) => &**group == other.group,
            Peer::Range(Range::Known(range)) => range.contains(other.address),
            Peer::PrefixList(_) => is_listed(claims, other.address),
            Peer::Range(Range::Unknown(_)) => false,
        };
        let service = Services::ports(Protocol::TCP, port, port);
        &*rule.group == own.group
            && rule.direction == direction
            && is_peer
            && rule.services.overlaps(&service)
    })
}

fn connects(claims: &[&Claim], (from, to, port): (Member, Member, u16)) -> bool {
    passes(claims, Direction::Egress, from, to, port)
        && passes(claims, Direction::Ingress, to, from, port)
}

fn packets() -> Vec<(Member, Member, u16)> {
    let mut members = Vec::new();
    for group in GROUPS {
        for address in ADDRESSES {
            let address = address.parse().unwrap();
            members.push(Member { group, address });
        }
    }
    let mut packets = Vec::new();
    for from in &members {
        for to in &members {
            packets.extend([80, 100, 443].map(|port| (*from, *to, port)));
        }
    }
    packets
}

/// The rules and entries that stay, those that go, and those that come.
fn random_rules(random: &mut fastrand::Rng) -> [Vec<Claim>; 3] {
    let mut sets: [Vec<Claim>; 3] = Default::default();
    let mut seen = BTreeSet::new();
    for _ in 0..random.usize(3..9) {
        let claim = rule(
            random.choice(GROUPS).unwrap(),
            random
                .choice([Direction::Ingress, Direction::Egress])
                .unwrap(),
            random.choice(PORTS).unwrap(),
            random.choice(PEERS).unwrap(),
        );
        if seen.insert(claim.fact.clone()) {
            sets[random.usize(..3)].push(claim);
        }
    }
    for entry in ENTRIES {
        let range = Range::Known(entry.parse().unwrap());
        let fact = Fact::PrefixListEntry {
            list: LIST.into(),
            range,
        };
        // One entry in four is in neither version.
        if let Some(set) = sets.get_mut(random.usize(..4)) {
            set.push(Claim::new(LIST, fact));
        }
    }
    sets
}

fn in_vpc(staying: &[Claim], changing: &[Claim]) -> Vec<Claim> {
    let mut claims = network(&[staying, changing].concat());
    let range = Range::Known("10.0.0.0/16".parse().unwrap());
    let vpc = "vpc".into();
    claims.push(Claim::new("vpc", Fact::VpcRange { vpc, range }));
    let object = Fact::Object {
        id: LIST.into(),
        name: LIST.into(),
    };
    claims.push(Claim::new(LIST, object));
    claims
}

#[test]
fn a_safe_stage_is_safe_wherever_the_members_are() {
    let packets = packets();
    let mut interlocked = 0;
    for seed in 0..400 {
        let [staying, going, coming] = random_rules(&mut fastrand::Rng::with_seed(seed));
        let before = in_vpc(&staying, &going);
        let after = in_vpc(&staying, &coming);
        let mut actions: Vec<Action> = Vec::new();
        actions.extend(going.iter().map(|claim| action(StageKind::Narrow, claim)));
        actions.extend(coming.iter().map(|claim| action(StageKind::Widen, claim)));
        let found = schedule(
            &before,
            &after,
            before.clone(),
            &actions,
            &[ROOMY],
            &BTreeSet::new(),
        )
        .unwrap();
        interlocked += usize::from(found.is_interlocked);
        let before = Vec::from_iter(&before);
        let after = Vec::from_iter(&after);
        for stage in found.stages.iter().filter(|stage| stage.is_safe) {
            let most = Vec::from_iter(&stage.during);
            let mut least = most.clone();
            least.retain(|claim| claim.doubt.is_none());
            for packet in &packets {
                let at_ends = (connects(&before, *packet), connects(&after, *packet));
                let holds = match at_ends {
                    (true, true) => connects(&least, *packet),
                    (false, false) => !connects(&most, *packet),
                    _ => true,
                };
                assert!(
                    holds,
                    "seed {seed}: {packet:?} {at_ends:?}\nstaying {staying:?}\ngoing {going:?}\ncoming {coming:?}"
                );
            }
        }
    }
    assert!(interlocked > 0, "no change had to wait");
}
