//! The order that `schedule` gives to changes of rules.

use StageKind::{Narrow, Widen};
use berm_traffic::{
    Action, Capacity, Claim, Direction, EndKind, Fact, Family, Interface, Layer, Peer, Protocol,
    Range, Rule, Schedule, Services, StageKind, schedule,
};
use std::collections::BTreeSet;

pub fn rule(group: &str, direction: Direction, ports: (u16, u16), peer: &str) -> Claim {
    let peer = match peer.parse() {
        Ok(range) => Peer::Range(Range::Known(range)),
        Err(_) if peer.starts_with("pl-") => Peer::PrefixList(peer.into()),
        Err(_) => Peer::Group(peer.into()),
    };
    let services = Services::ports(Protocol::TCP, ports.0, ports.1);
    Claim::new(
        group,
        Fact::Rule(Rule {
            group: group.into(),
            direction,
            services,
            peer,
        }),
    )
}

fn admits(ports: (u16, u16), peer: &str) -> Claim {
    rule("db", Direction::Ingress, ports, peer)
}

/// The groups `app` and `db`, with members that no state knows, and these rules.
pub fn network(rules: &[Claim]) -> Vec<Claim> {
    let mut claims = rules.to_vec();
    for group in ["app", "db"] {
        let members = Interface {
            end: group.into(),
            kind: EndKind::GroupMembers,
            family: Family::V4,
            subnet: None,
            address: None,
            is_public: Some(true),
            groups: Some(vec![group.into()]),
        };
        claims.push(Claim::new(
            group,
            Fact::Object {
                id: group.into(),
                name: group.into(),
            },
        ));
        claims.push(Claim::new(group, Fact::Interface(members)));
    }
    claims
}

pub fn action(kind: StageKind, claim: &Claim) -> Action {
    Action {
        layer: Layer::Groups,
        kind,
        is_atomic: false,
        adds: if kind == Widen {
            vec![claim.clone()]
        } else {
            Vec::new()
        },
        removes: if kind == Narrow {
            vec![claim.fact.clone()]
        } else {
            Vec::new()
        },
        meanwhile: Vec::new(),
        provides: Vec::new(),
        needs: Vec::new(),
        loads: vec![(0, if kind == Widen { 1 } else { -1 })],
        is_optional: false,
        activity: "a rule changes".into(),
    }
}

/// The actions are numbered with the removals first.
fn order(old: &[Claim], new: &[Claim], capacity: Capacity) -> Schedule {
    let before = network(old);
    let after = network(new);
    let removals = old.iter().map(|claim| action(Narrow, claim));
    let actions: Vec<Action> = removals
        .chain(new.iter().map(|claim| action(Widen, claim)))
        .collect();
    schedule(
        &before,
        &after,
        before.clone(),
        &actions,
        &[capacity],
        &BTreeSet::new(),
    )
    .unwrap()
}

fn stages(schedule: &Schedule) -> Vec<(Vec<usize>, bool)> {
    schedule
        .stages
        .iter()
        .map(|stage| (stage.actions.clone(), stage.is_safe))
        .collect()
}

pub const ROOMY: Capacity = Capacity {
    room: 60,
    is_firm: false,
};

#[test]
fn a_wider_rule_comes_before_the_old_one_goes() {
    let schedule = order(
        &[admits((22, 22), "8.8.8.0/24")],
        &[admits((22, 22), "8.8.0.0/16")],
        ROOMY,
    );
    assert_eq!(stages(&schedule), [(vec![1], true), (vec![0], true)]);
}

#[test]
fn a_gate_closes_before_the_other_on_the_same_way_opens() {
    let outbound = rule("app", Direction::Egress, (5432, 5432), "db");
    let schedule = order(&[outbound], &[admits((5432, 5432), "app")], ROOMY);
    assert_eq!(stages(&schedule), [(vec![0], true), (vec![1], true)]);
    assert!(schedule.is_interlocked);
}

#[test]
fn with_little_room_rules_change_one_after_the_other() {
    let old = [admits((1, 1), "8.8.8.0/24"), admits((2, 2), "8.8.8.0/24")];
    let new = [admits((1, 1), "8.8.0.0/16"), admits((2, 2), "8.8.0.0/16")];
    let schedule = order(
        &old,
        &new,
        Capacity {
            room: 1,
            is_firm: false,
        },
    );
    assert_eq!(
        stages(&schedule),
        [
            (vec![2], true),
            (vec![0], true),
            (vec![3], true),
            (vec![1], true)
        ]
    );
    assert_eq!(schedule.overfull, [0; 0]);
}

#[test]
fn with_no_room_a_default_quota_is_exceeded_and_a_firm_one_makes_a_gap() {
    let old = [admits((22, 22), "8.8.8.0/24")];
    let new = [admits((22, 22), "8.8.0.0/16")];
    let by_default = order(
        &old,
        &new,
        Capacity {
            room: 0,
            is_firm: false,
        },
    );
    assert_eq!(stages(&by_default), [(vec![1], true), (vec![0], true)]);
    assert_eq!(by_default.overfull, [0]);
    let firm = order(
        &old,
        &new,
        Capacity {
            room: 0,
            is_firm: true,
        },
    );
    assert_eq!(stages(&firm).first(), Some(&(vec![0], false)));
}

#[test]
fn needs_in_a_cycle_are_named() {
    let claims = [1, 2, 3].map(|port| admits((port, port), "8.8.8.0/24"));
    let needing = |number: usize, need| Action {
        provides: vec![number],
        needs: vec![need],
        ..action(Widen, &claims[number])
    };
    // Needs within one stage are left to the edges between its steps, so the cycle must span two.
    let actions = [
        needing(0, 1),
        needing(1, 2),
        Action {
            kind: Narrow,
            ..needing(2, 1)
        },
    ];
    let before = network(&[]);
    assert_eq!(
        schedule(
            &before,
            &network(&claims),
            before.clone(),
            &actions,
            &[ROOMY],
            &BTreeSet::new()
        )
        .err(),
        Some(vec![1, 2])
    );
}

#[test]
fn a_helping_rule_is_left_out_if_it_admits_members_beside_an_admitted_range() {
    let vpc = Fact::VpcRange {
        vpc: "vpc".into(),
        range: Range::Known("10.0.0.0/16".parse().unwrap()),
    };
    let outbound = rule("app", Direction::Egress, (443, 443), "db");
    let claims = network(&[
        Claim::new("vpc", vpc),
        outbound,
        admits((443, 443), "10.0.2.0/24"),
    ]);
    let helping = Action {
        is_optional: true,
        ..action(Widen, &admits((443, 443), "app"))
    };
    let order = |fully_known: &[&str]| {
        let fully_known = fully_known.iter().map(|group| (*group).into()).collect();
        let actions = [helping.clone()];
        stages(
            &schedule(
                &claims,
                &claims,
                claims.clone(),
                &actions,
                &[ROOMY],
                &fully_known,
            )
            .unwrap(),
        )
    };
    assert_eq!(order(&[]), []);
    // It opens nothing if the group that it admits is known to be empty.
    assert_eq!(order(&["app"]), [(vec![0], true)]);
}
