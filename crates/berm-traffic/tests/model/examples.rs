//! What reports and answers say about one small network.

use crate::random::cidr;
use berm_traffic::{
    Change, Claim, Direction, End, EndKind, Endpoint, Fact, Family, Flow, Interface, Peer,
    Protocol, Range, Rule, Services, Target, Traffic, Unchecked, Verdict, compare, reach, reaching,
};

fn tcp(port: u16) -> Services {
    Services::ports(Protocol::TCP, port, port)
}

fn range(text: &str) -> Range {
    Range::Known(cidr(text))
}

/// An object whose id is its address.
fn object(name: &str) -> Claim {
    Claim::new(
        name,
        Fact::Object {
            id: name.into(),
            name: name.into(),
        },
    )
}

fn rule(source: &str, group: &str, direction: Direction, services: Services, peer: &str) -> Claim {
    let peer = peer.parse().map_or(Peer::Group(peer.into()), |cidr| {
        Peer::Range(Range::Known(cidr))
    });
    Claim::new(
        source,
        Fact::Rule(Rule {
            group: group.into(),
            direction,
            services,
            peer,
        }),
    )
}

fn route(source: &str, table: &str, target: Target) -> Claim {
    Claim::new(
        source,
        Fact::Route {
            table: table.into(),
            destination: Peer::Range(range("0.0.0.0/0")),
            target,
        },
    )
}

fn acl_entry(
    source: &str,
    direction: Direction,
    number: i64,
    services: Services,
    allows: bool,
) -> Claim {
    let range = range("0.0.0.0/0");
    Claim::new(
        source,
        Fact::AclEntry {
            acl: "acl.main".into(),
            direction,
            number,
            services,
            range,
            allows,
        },
    )
}

fn host(name: &str, subnet: &str, address: Option<&str>, group: &str) -> Claim {
    let interface = Interface {
        end: name.into(),
        kind: EndKind::Resource,
        family: Family::V4,
        subnet: Some(subnet.into()),
        address: address.map(cidr),
        is_public: Some(subnet == "subnet.public"),
        groups: Some(vec![group.into()]),
    };
    Claim::new(name, Fact::Interface(interface))
}

fn members(group: &str) -> Claim {
    let interface = Interface {
        end: group.into(),
        kind: EndKind::GroupMembers,
        family: Family::V4,
        subnet: None,
        address: None,
        is_public: Some(true),
        groups: Some(vec![group.into()]),
    };
    Claim::new(group, Fact::Interface(interface))
}

/// A web server in a public subnet, which may use a database in a private one.
fn network() -> Vec<Claim> {
    let vpc = "vpc.main";
    let mut claims = [
        vpc,
        "acl.main",
        "gateway.main",
        "nat.main",
        "group.web",
        "group.db",
    ]
    .map(object)
    .to_vec();
    claims.push(Claim::new(
        vpc,
        Fact::VpcRange {
            vpc: vpc.into(),
            range: range("10.0.0.0/16"),
        },
    ));
    claims.push(Claim::new(
        vpc,
        Fact::DefaultAcl {
            vpc: vpc.into(),
            acl: "acl.main".into(),
        },
    ));
    for (id, table, text) in [
        ("subnet.public", "table.public", "10.0.0.0/24"),
        ("subnet.private", "table.private", "10.0.1.0/24"),
    ] {
        claims.extend([object(id), object(table)]);
        claims.push(Claim::new(
            id,
            Fact::Subnet {
                id: id.into(),
                vpc: vpc.into(),
                zone: None,
            },
        ));
        claims.push(Claim::new(
            id,
            Fact::SubnetRange {
                subnet: id.into(),
                range: range(text),
            },
        ));
        claims.push(Claim::new(
            id,
            Fact::TableAssociation {
                holder: id.into(),
                table: table.into(),
            },
        ));
    }
    let nat = Fact::NatGateway {
        id: "nat.main".into(),
        subnet: "subnet.public".into(),
        address: None,
        is_public: true,
    };
    claims.extend([
        Claim::new("nat.main", nat),
        Claim::new(
            "gateway.main",
            Fact::Attached {
                gateway: "gateway.main".into(),
                vpc: vpc.into(),
            },
        ),
        route(
            "route.public",
            "table.public",
            Target::InternetGateway("gateway.main".into()),
        ),
        route(
            "route.private",
            "table.private",
            Target::NatGateway("nat.main".into()),
        ),
        acl_entry("entry.in", Direction::Ingress, 100, Services::all(), true),
        acl_entry("entry.out", Direction::Egress, 100, Services::all(), true),
        rule(
            "rule.out",
            "group.web",
            Direction::Egress,
            Services::all(),
            "0.0.0.0/0",
        ),
        rule(
            "rule.sql",
            "group.db",
            Direction::Ingress,
            tcp(5432),
            "group.web",
        ),
        host(
            "instance.web",
            "subnet.public",
            Some("10.0.0.10"),
            "group.web",
        ),
        host(
            "database.main",
            "subnet.private",
            Some("10.0.1.10"),
            "group.db",
        ),
    ]);
    claims
}

fn with(claims: &[Claim], added: impl IntoIterator<Item = Claim>) -> Vec<Claim> {
    claims.iter().cloned().chain(added).collect()
}

fn without(claims: &[Claim], source: &str) -> Vec<Claim> {
    claims
        .iter()
        .filter(|claim| &*claim.source != source)
        .cloned()
        .collect()
}

fn change(before: &[Claim], after: &[Claim]) -> Traffic {
    compare(Change {
        before,
        after,
        ..Change::default()
    })
}

fn lines<'a>(traffic: &Traffic, flows: impl IntoIterator<Item = &'a Flow>) -> Vec<String> {
    let name = |end: &End| match end {
        End::Resource(name) | End::Service(name) => name.to_string(),
        End::Members(name) => format!("members of {name}"),
        End::Range {
            is_internet: true, ..
        } => "internet".to_owned(),
        End::Range { range, .. } => range.unwrap().to_string(),
    };
    let line = |flow: &Flow| {
        let from = traffic
            .senders(flow)
            .into_iter()
            .map(name)
            .collect::<Vec<_>>()
            .join(", ");
        let to = traffic
            .targets(flow)
            .into_iter()
            .map(name)
            .collect::<Vec<_>>()
            .join(", ");
        format!(
            "{from} -> {to}: {} by {}",
            flow.services.as_ref().unwrap(),
            flow.by.join(", ")
        )
    };
    flows.into_iter().map(line).collect()
}

fn ssh() -> Claim {
    rule(
        "rule.ssh",
        "group.web",
        Direction::Ingress,
        tcp(22),
        "0.0.0.0/0",
    )
}

#[test]
fn two_hundred_servers_are_one_flow_and_the_internet_comes_first() {
    let server = |n| {
        host(
            &format!("instance.s{n}"),
            "subnet.public",
            Some(&format!("10.0.0.{}", 20 + n)),
            "group.web",
        )
    };
    let before = with(&network(), (1..200).map(server));
    let traffic = change(&before, &with(&before, [ssh()]));
    let [public, private] = &traffic.opens[..] else {
        panic!("{traffic:#?}")
    };
    assert!(
        traffic
            .senders(private)
            .iter()
            .all(|end| matches!(end, End::Resource(_))),
        "the internet says the rest"
    );
    assert!(traffic.is_from_internet(public) && !traffic.is_from_internet(private));
    assert_eq!(traffic.targets(public).len(), 200);
    assert_eq!(public.to, private.to);
    assert_eq!(public.by, ["rule.ssh".into()]);
    assert!(traffic.cuts.is_empty() && traffic.unchecked.is_empty());
}

#[test]
fn a_cut_names_its_cause_and_what_blocks() {
    let traffic = change(&network(), &without(&network(), "rule.sql"));
    assert_eq!(
        lines(&traffic, &traffic.cuts),
        ["instance.web -> database.main: tcp 5432 by rule.sql"]
    );
    assert_eq!(traffic.cuts[0].reasons, ["no rule of group.db admits it"]);
    assert!(traffic.cuts[0].unseen.is_empty());
}

#[test]
fn the_members_of_a_subnet_are_an_end() {
    let traffic = change(&network(), &without(&network(), "route.private"));
    let expected = "members of subnet.private -> internet: icmp; tcp; udp by route.private";
    assert_eq!(lines(&traffic, &traffic.cuts), [expected]);
    assert_eq!(
        traffic.cuts[0].reasons,
        ["table.private has no route for it"]
    );
    assert_eq!(
        traffic.cuts[0].unseen,
        ["the security groups of a subnet's members"]
    );
}

#[test]
fn the_members_of_a_group_are_an_end_where_the_state_has_no_servers() {
    let before = [object("group.web"), members("group.web")];
    let traffic = change(&before, &with(&before, [ssh()]));
    assert_eq!(
        lines(&traffic, &traffic.opens[..1]),
        ["internet -> members of group.web: tcp 22 by rule.ssh"]
    );
    assert_eq!(traffic.opens[0].unseen, ["the subnet of an end"]);
}

#[test]
fn a_group_that_goes_cuts_nothing_in_a_family_that_its_servers_lack() {
    let mut over_ipv6 = members("group.old");
    if let Fact::Interface(interface) = &mut over_ipv6.fact {
        interface.family = Family::V6;
    }
    let old_group = [
        object("group.old"),
        members("group.old"),
        over_ipv6,
        rule(
            "rule.old",
            "group.old",
            Direction::Ingress,
            tcp(443),
            "::/0",
        ),
    ];
    let server = |group| host("instance.app", "subnet.private", None, group);
    let unused = with(&network(), old_group);
    assert!(!change(&unused, &network()).cuts.is_empty());

    let before = with(&unused, [server("group.old")]);
    let after = with(&network(), [object("group.new"), server("group.new")]);
    let traffic = change(&before, &after);
    assert_eq!(lines(&traffic, &traffic.cuts), [""; 0]);
}

#[test]
fn a_group_of_another_state_is_never_called_closed() {
    let before = without(&network(), "group.db");
    let traffic = change(&before, &without(&before, "rule.sql"));
    assert!(traffic.cuts.is_empty());
    let [Unchecked::MayCut(flow)] = &traffic.unchecked[..] else {
        panic!("{traffic:#?}")
    };
    assert_eq!(
        lines(&traffic, [flow]),
        ["instance.web -> database.main: tcp 5432 by rule.sql"]
    );
    assert_eq!(
        flow.reasons,
        ["group.db may have rules that are not in this state"]
    );
}

#[test]
fn a_change_between_two_doubts_is_unchecked() {
    let base = with(
        &network(),
        [host("fleet.app", "subnet.public", None, "group.web")],
    );
    let half = |text| {
        with(
            &base,
            [rule(
                "rule.half",
                "group.db",
                Direction::Ingress,
                tcp(22),
                text,
            )],
        )
    };
    let traffic = change(&half("10.0.0.64/26"), &half("10.0.0.128/26"));
    let [Unchecked::MayOpen(opened), Unchecked::MayCut(cut)] = &traffic.unchecked[..] else {
        panic!("{traffic:#?}")
    };
    assert_eq!(
        lines(&traffic, [opened, cut]),
        ["fleet.app -> database.main: tcp 22 by rule.half"; 2]
    );
}

#[test]
fn a_gateway_that_is_replaced_interrupts() {
    let claims = network();
    let doubt = |claim: &Claim| match &*claim.source {
        "nat.main" => claim.clone().doubted("nat.main is replaced"),
        _ => claim.clone(),
    };
    let during = [claims.iter().map(doubt).collect()];
    let traffic = compare(Change {
        before: &claims,
        after: &claims,
        during: &during,
        ..Change::default()
    });
    let expected = "members of subnet.private -> internet: icmp; tcp; udp by nat.main";
    assert_eq!(lines(&traffic, &traffic.interrupts), [expected]);
    assert_eq!(traffic.interrupts[0].reasons, ["nat.main is replaced"]);
}

#[test]
fn the_public_range_of_a_vpc_is_not_the_internet() {
    let second = Claim::new(
        "vpc.main",
        Fact::VpcRange {
            vpc: "vpc.main".into(),
            range: range("100.64.0.0/16"),
        },
    );
    let before = with(&network(), [second]);
    let after = with(
        &before,
        [rule(
            "rule.pods",
            "group.db",
            Direction::Ingress,
            tcp(22),
            "100.64.0.0/16",
        )],
    );
    let traffic = change(&before, &after);
    assert_eq!(
        lines(&traffic, &traffic.opens),
        ["100.64.0.0/16 -> database.main: tcp 22 by rule.pods"]
    );
}

#[test]
fn a_new_network_is_told_by_its_resources_and_its_rules() {
    let traffic = change(&[], &with(&network(), [ssh()]));
    let expected = [
        "internet -> instance.web: tcp 22 by rule.ssh, entry.in, entry.out, route.public",
        "instance.web -> internet: all by rule.out, entry.in, entry.out, route.public",
        "instance.web -> database.main: tcp 5432 by rule.sql, rule.out, entry.in, entry.out",
    ];
    assert_eq!(lines(&traffic, &traffic.opens), expected);
}

#[test]
fn a_subnet_that_lasts_or_is_of_another_state_may_have_other_members() {
    let inside = rule(
        "rule.inside",
        "group.db",
        Direction::Ingress,
        tcp(22),
        "10.0.0.0/16",
    );
    let expected = "instance.web, members of subnet.private, members of subnet.public, 10.0.0.0/16 -> database.main";
    let traffic = change(&network(), &with(&network(), [inside.clone()]));
    assert_eq!(
        lines(&traffic, &traffic.opens),
        [format!("{expected}: tcp 22 by rule.inside")]
    );

    let mut after = with(&network(), [inside]);
    after.retain(|claim| {
        !["vpc.main", "subnet.public", "subnet.private"]
            .map(object)
            .contains(claim)
    });
    let traffic = change(&[], &after);
    let opened = lines(&traffic, &traffic.opens);
    let expected = "members of subnet.private, members of subnet.public, 10.0.0.0/16 -> database.main: tcp 22 by rule.inside";
    assert!(opened.iter().any(|line| line == expected), "{opened:#?}");
}

#[test]
fn a_server_that_goes_is_the_cause_of_its_cuts() {
    let traffic = change(
        &network(),
        &without(&without(&network(), "database.main"), "rule.sql"),
    );
    assert_eq!(
        lines(&traffic, &traffic.cuts),
        ["instance.web -> database.main: tcp 5432 by database.main"]
    );
}

#[test]
fn only_ends_that_last_can_leak() {
    let newcomer = host(
        "instance.new",
        "subnet.public",
        Some("10.0.0.11"),
        "group.web",
    );
    let after = with(&network(), [newcomer]);
    let passing = rule(
        "rule.brief",
        "group.db",
        Direction::Ingress,
        tcp(22),
        "group.web",
    )
    .doubted("it is there briefly");
    let during = [with(&after, [passing])];
    let traffic = compare(Change {
        before: &network(),
        after: &after,
        during: &during,
        ..Change::default()
    });
    let [Unchecked::MayLeak(flow)] = &traffic.unchecked[..] else {
        panic!("{traffic:#?}")
    };
    assert_eq!(
        lines(&traffic, [flow]),
        ["instance.web -> database.main: tcp 22 by rule.brief"]
    );
}

fn ask(claims: &[Claim], from: &str, to: &str, services: Services) -> berm_traffic::Answer {
    reach(
        claims,
        &Endpoint::parse(from),
        &Endpoint::parse(to),
        &services,
    )
    .unwrap()
}

#[test]
fn an_open_way_lists_the_deciding_rule_at_each_gate() {
    let answer = ask(&network(), "instance.web", "10.0.1.10", tcp(5432));
    assert_eq!(answer.verdict, Verdict::Open);
    let [way] = &answer.ways[..] else {
        panic!("{answer:#?}")
    };
    let request = way.gates.iter().filter(|gate| !gate.is_reply);
    let rules: Vec<&str> = request
        .map(|gate| gate.decisions.last().unwrap().rule.as_str())
        .collect();
    let expected = [
        "allow all to 0.0.0.0/0",
        "entry 100: allow all to 0.0.0.0/0",
        "subnet.public uses table.public",
        "entry 100: allow all from 0.0.0.0/0",
        "allow tcp 5432 from group.web",
    ];
    assert_eq!(rules, expected);
}

#[test]
fn a_closed_way_names_the_resource_to_look_at() {
    let denied = with(
        &network(),
        [acl_entry(
            "entry.deny",
            Direction::Egress,
            1,
            tcp(49152),
            false,
        )],
    );
    for (claims, port, address, reason) in [
        (&network(), 22, "group.db", "no rule of group.db admits it"),
        (
            &denied,
            5432,
            "entry.deny",
            "outbound entry 1 of acl.main denies its reply",
        ),
    ] {
        let answer = ask(claims, "instance.web", "database.main", tcp(port));
        assert_eq!(answer.verdict, Verdict::Closed);
        assert_eq!(answer.reasons, [reason]);
        assert_eq!(
            answer.ways[0].blocker.as_ref().unwrap().address.as_deref(),
            Some(address)
        );
    }
}

#[test]
fn what_is_open_only_in_part_is_unknown() {
    let office = with(
        &network(),
        [rule(
            "rule.ssh",
            "group.web",
            Direction::Ingress,
            tcp(22),
            "198.51.100.0/24",
        )],
    );
    assert_eq!(
        ask(&office, "198.51.100.7", "instance.web", tcp(22)).verdict,
        Verdict::Open
    );
    let answer = ask(&office, "internet", "instance.web", tcp(22));
    assert_eq!(answer.verdict, Verdict::Unknown);
    assert_eq!(
        answer.reasons,
        ["it is closed for some of the addresses asked about"]
    );
    let open = End::Range {
        range: Some(cidr("198.51.100.0/24")),
        except: Vec::new(),
        is_internet: true,
    };
    assert_eq!(answer.ways[0].from, [open]);

    let answer = ask(
        &network(),
        "instance.web",
        "database.main",
        Services::protocol(Protocol::TCP),
    );
    assert_eq!(
        answer.reasons,
        ["it is closed for some of the protocols and ports asked about"]
    );
    assert_eq!(answer.ways[0].services, Some(tcp(5432)));

    let answer = ask(&network(), "subnet.private", "internet", tcp(443));
    assert_eq!(answer.verdict, Verdict::Unknown);
    assert!(
        answer.reasons.contains(
            &"the state does not show the security groups of a subnet's members".to_owned()
        )
    );
}

#[test]
fn one_end_lists_what_reaches_it() {
    let traffic = reaching(&network(), &Endpoint::parse("group.db"), &Services::all()).unwrap();
    assert_eq!(
        lines(&traffic, &traffic.opens),
        ["instance.web -> database.main: tcp 5432 by rule.sql, rule.out"]
    );
}

#[test]
fn an_unknown_name_suggests_near_ones() {
    let error = reaching(
        &network(),
        &Endpoint::parse("instance.wbe"),
        &Services::all(),
    )
    .unwrap_err();
    assert_eq!(error.suggestions, ["instance.web"]);
}
