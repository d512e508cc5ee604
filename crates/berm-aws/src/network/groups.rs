//! Security groups, their rules in all three forms.

use super::aliases::Aliases;
use super::resource::{Resource, entries, is_secret, is_unknown, range, range_of};
use super::scene::{Scene, unknown_value};
use super::vpcs::VPCS;
use crate::fields::{flag, integer, text};
use crate::rules;
use berm_traffic::{Direction, Fact, Family, Id, Peer, Protocol, Range, Rule, Services};
use berm_value::Value;

pub const DIRECTIONS: [(&str, Direction); 2] = [
    ("ingress", Direction::Ingress),
    ("egress", Direction::Egress),
];
const RANGE_ARGUMENTS: [&str; 4] = ["cidr_blocks", "ipv6_cidr_blocks", "cidr_ipv4", "cidr_ipv6"];
const PORT_ARGUMENTS: [&str; 4] = ["protocol", "ip_protocol", "from_port", "to_port"];

pub fn state(scene: &mut Scene) {
    for resource in scene.managed(&["aws_security_group", "aws_default_security_group"]) {
        let Some(group) = scene.state_object(resource) else {
            continue;
        };
        if let Some(vpc) = scene.id(&resource.value, "vpc_id") {
            scene.state(
                resource,
                Fact::GroupVpc {
                    group: group.clone(),
                    vpc,
                },
            );
        }
        for (argument, direction) in DIRECTIONS {
            for block in entries(&resource.value, argument) {
                state_rule(
                    scene,
                    resource,
                    Some(argument),
                    &group,
                    Some(direction),
                    &block,
                );
            }
        }
    }
    for resource in scene.managed(&rules::RULE_KINDS) {
        let Some(group) = scene.id(&resource.value, "security_group_id") else {
            continue;
        };
        let direction = match (resource.kind(), resource.text("type")) {
            (rules::INGRESS, _) | (_, Some("ingress")) => Some(Direction::Ingress),
            (rules::EGRESS, _) | (_, Some("egress")) => Some(Direction::Egress),
            _ => None,
        };
        state_rule(scene, resource, None, &group, direction, &resource.value);
    }
    default_groups(scene);
}

/// `block` is an inline rule, in the group's `argument`, or a whole rule resource.
fn state_rule(
    scene: &mut Scene,
    resource: &Resource,
    argument: Option<&str>,
    group: &Id,
    direction: Option<Direction>,
    block: &Value,
) {
    let known_services = services_of(block);
    let is_doubtful = known_services.is_none() || direction.is_none() || is_unknown(block, "self");
    let services = known_services.unwrap_or_else(|| widest_services(block));
    for peer in peers(scene, group, block) {
        for (_, way) in DIRECTIONS
            .into_iter()
            .filter(|(_, way)| direction.is_none_or(|known| known == *way))
        {
            let rule = Rule {
                group: group.clone(),
                direction: way,
                services: services.clone(),
                peer: peer.clone(),
            };
            let claim = match argument {
                Some(argument) => scene.state_listed(resource, argument, Fact::Rule(rule)),
                None => scene.state(resource, Fact::Rule(rule)),
            };
            claim.hides_ranges = is_secret(block, &RANGE_ARGUMENTS);
            claim.hides_ports = is_secret(block, &PORT_ARGUMENTS);
            if is_doubtful {
                claim.doubt = unknown_value(resource);
            }
        }
    }
}

fn peers(scene: &Scene, group: &Id, block: &Value) -> Vec<Peer> {
    if !block.is_known() {
        return [Family::V4, Family::V6]
            .map(|family| Peer::Range(Range::Unknown(family)))
            .into();
    }
    let mut peers = Vec::new();
    for (list, single, family) in [
        ("cidr_blocks", "cidr_ipv4", Family::V4),
        ("ipv6_cidr_blocks", "cidr_ipv6", Family::V6),
    ] {
        let listed = entries(block, list);
        let ranges = listed
            .iter()
            .filter_map(|item| range_of(item, family))
            .chain(range(block, single, family));
        peers.extend(ranges.map(Peer::Range));
    }
    let lists = scene
        .ids(block, "prefix_list_ids")
        .into_iter()
        .chain(scene.id(block, "prefix_list_id"));
    peers.extend(lists.map(Peer::PrefixList));
    peers.extend(
        scene
            .ids(block, "security_groups")
            .into_iter()
            .map(Peer::Group),
    );
    if flag(block, "self") || is_unknown(block, "self") {
        peers.push(Peer::Group(group.clone()));
    } else {
        let named = ["source_security_group_id", "referenced_security_group_id"]
            .map(|name| scene.id(block, name));
        peers.extend(named.into_iter().flatten().map(Peer::Group));
    }
    peers
}

/// The services that a rule allows. `None` while the protocol or a port is unknown.
fn services_of(block: &Value) -> Option<Services> {
    if PORT_ARGUMENTS.iter().any(|name| is_unknown(block, name)) {
        return None;
    }
    let protocol = text(block, "protocol")
        .or(text(block, "ip_protocol"))
        .unwrap_or("-1");
    let port = |name| integer(block, name).unwrap_or(-1);
    services(protocol, port("from_port"), port("to_port"))
}

/// All that a rule with unknown ports may allow.
fn widest_services(block: &Value) -> Services {
    let protocol = text(block, "protocol")
        .or(text(block, "ip_protocol"))
        .and_then(Protocol::parse);
    protocol.map_or_else(Services::all, Services::protocol)
}

/// The services of a protocol and its ports.
///
/// For ICMP, `from` is the type and `to` the code, and -1 means any. Other protocols than those with ports ignore both.
pub fn services(protocol: &str, from: i64, to: i64) -> Option<Services> {
    if protocol == "-1" || protocol.eq_ignore_ascii_case("all") {
        return Some(Services::all());
    }
    let protocol = Protocol::parse(protocol)?;
    Some(if protocol.has_ports() {
        Services::ports(
            protocol,
            u16::try_from(from).unwrap_or(0),
            u16::try_from(to).unwrap_or(u16::MAX),
        )
    } else if let Ok(kind) = u8::try_from(from)
        && protocol.is_icmp()
    {
        Services::icmp(protocol, kind, u8::try_from(to).ok())
    } else {
        Services::protocol(protocol)
    })
}

/// The fact that a rule of `group` is.
pub fn rule_fact(aliases: &Aliases, group: &str, rule: &rules::Rule) -> Fact {
    let as_range =
        |text: &str, family| Peer::Range(text.parse().map_or(Range::Unknown(family), Range::Known));
    let peer = match &rule.peer {
        rules::Peer::Ipv4(text) => as_range(text, Family::V4),
        rules::Peer::Ipv6(text) => as_range(text, Family::V6),
        rules::Peer::PrefixList(id) => Peer::PrefixList(aliases.resolve(id)),
        rules::Peer::Group(id) => Peer::Group(aliases.resolve(id)),
    };
    Fact::Rule(Rule {
        group: aliases.resolve(group),
        direction: if rule.egress {
            Direction::Egress
        } else {
            Direction::Ingress
        },
        services: services(&rule.protocol, rule.ports.0, rule.ports.1)
            .unwrap_or_else(Services::all),
        peer,
    })
}

/// A default group that no resource manages is taken to have the rules that AWS gave it.
fn default_groups(scene: &mut Scene) {
    for resource in scene.managed(&VPCS) {
        let Some(group) = scene.state_default(resource, "default_security_group_id") else {
            continue;
        };
        let Some(vpc) = scene.id(&resource.value, "id") else {
            continue;
        };
        if scene.find(&group).is_some() {
            continue;
        }
        scene.state(
            resource,
            Fact::GroupVpc {
                group: group.clone(),
                vpc,
            },
        );
        let anywhere = |family| Peer::Range(Range::Known(berm_traffic::Cidr::everything(family)));
        let rules = [
            (Direction::Ingress, Peer::Group(group.clone())),
            (Direction::Egress, anywhere(Family::V4)),
            (Direction::Egress, anywhere(Family::V6)),
        ];
        for (direction, peer) in rules {
            scene.state(
                resource,
                Fact::Rule(Rule {
                    group: group.clone(),
                    direction,
                    services: Services::all(),
                    peer,
                }),
            );
        }
    }
}
