//! Network ACLs, their entries, and which subnet has which.

use super::groups::{DIRECTIONS, services};
use super::resource::{Resource, entries, is_secret, is_unknown, range};
use super::scene::{Scene, unknown_value};
use super::vpcs::{VPCS, mention_subnet};
use crate::fields::{integer, text};
use berm_traffic::{Cidr, Direction, Fact, Family, Id, Protocol, Range, Services};
use berm_value::Value;

const SERVICE_ARGUMENTS: [&str; 5] = ["protocol", "from_port", "to_port", "icmp_type", "icmp_code"];
const ORDER_ARGUMENTS: [&str; 5] = ["rule_no", "rule_number", "action", "rule_action", "egress"];
/// The usual ones among the further protocols that the provider lets an entry name. Any other leaves it in doubt.
const PROTOCOL_NUMBERS: [(&str, &str); 7] = [
    ("igmp", "2"),
    ("gre", "47"),
    ("esp", "50"),
    ("ah", "51"),
    ("ipv6-icmp", "58"),
    ("vrrp", "112"),
    ("sctp", "132"),
];

pub fn state(scene: &mut Scene) {
    for resource in scene.managed(&VPCS) {
        default_acl(scene, resource);
    }
    for resource in scene.managed(&["aws_network_acl", "aws_default_network_acl"]) {
        let Some(acl) = scene.state_object(resource) else {
            continue;
        };
        for (argument, direction) in DIRECTIONS {
            for entry in entries(&resource.value, argument) {
                state_entry(scene, resource, Some(argument), &acl, &[direction], &entry);
            }
        }
        if resource.kind() == "aws_default_network_acl" {
            // A subnet that no other ACL names has this one, so its own list adds nothing.
            if let Some(vpc) = scene.id(&resource.value, "vpc_id") {
                scene.state(resource, Fact::DefaultAcl { vpc, acl });
            }
            continue;
        }
        for subnet in scene.ids(&resource.value, "subnet_ids") {
            mention_subnet(scene, resource, &subnet, &acl);
            scene.state_listed(
                resource,
                "subnet_ids",
                Fact::AclAssociation {
                    subnet,
                    acl: acl.clone(),
                },
            );
        }
    }
    for resource in scene.managed(&["aws_network_acl_rule"]) {
        let Some(acl) = scene.id(&resource.value, "network_acl_id") else {
            continue;
        };
        let directions: &[Direction] = if resource.flag("egress") {
            &[Direction::Egress]
        } else if is_unknown(&resource.value, "egress") {
            &[Direction::Ingress, Direction::Egress]
        } else {
            &[Direction::Ingress]
        };
        state_entry(scene, resource, None, &acl, directions, &resource.value);
    }
    for resource in scene.managed(&["aws_network_acl_association"]) {
        let value = &resource.value;
        let Some((subnet, acl)) = scene
            .id(value, "subnet_id")
            .zip(scene.id(value, "network_acl_id"))
        else {
            continue;
        };
        mention_subnet(scene, resource, &subnet, &acl);
        scene.state(resource, Fact::AclAssociation { subnet, acl });
    }
}

/// A default ACL that no resource manages is taken to allow everything, as AWS made it.
fn default_acl(scene: &mut Scene, resource: &Resource) {
    let Some(acl) = scene.state_default(resource, "default_network_acl_id") else {
        return;
    };
    let Some(vpc) = scene.id(&resource.value, "id") else {
        return;
    };
    scene.state(
        resource,
        Fact::DefaultAcl {
            vpc,
            acl: acl.clone(),
        },
    );
    if scene.find(&acl).is_some() {
        return;
    }
    for (_, direction) in DIRECTIONS {
        for (number, family) in [(100, Family::V4), (101, Family::V6)] {
            let range = Range::Known(Cidr::everything(family));
            let services = Services::all();
            scene.state(
                resource,
                Fact::AclEntry {
                    acl: acl.clone(),
                    direction,
                    number,
                    services,
                    range,
                    allows: true,
                },
            );
        }
    }
}

/// `entry` is an inline one, in the ACL's `argument`, or a whole `aws_network_acl_rule`.
fn state_entry(
    scene: &mut Scene,
    resource: &Resource,
    argument: Option<&str>,
    acl: &Id,
    directions: &[Direction],
    entry: &Value,
) {
    let mut ranges: Vec<Range> = range(entry, "cidr_block", Family::V4)
        .into_iter()
        .chain(range(entry, "ipv6_cidr_block", Family::V6))
        .collect();
    if !entry.is_known() {
        ranges = vec![Range::Unknown(Family::V4), Range::Unknown(Family::V6)];
    }
    let known_services = services_of(entry);
    let is_doubtful =
        known_services.is_none() || ORDER_ARGUMENTS.iter().any(|name| is_unknown(entry, name));
    let services = known_services.unwrap_or_else(Services::all);
    // An entry whose number is unknown may come first.
    let number = integer(entry, "rule_no")
        .or(integer(entry, "rule_number"))
        .unwrap_or(0);
    let verdicts = match text(entry, "action").or(text(entry, "rule_action")) {
        Some(action) => vec![action.eq_ignore_ascii_case("allow")],
        None => vec![true, false],
    };
    for direction in directions.iter().copied() {
        for range in ranges.iter().copied() {
            for allows in verdicts.iter().copied() {
                let fact = Fact::AclEntry {
                    acl: acl.clone(),
                    direction,
                    number,
                    services: services.clone(),
                    range,
                    allows,
                };
                let claim = match argument {
                    Some(argument) => scene.state_listed(resource, argument, fact),
                    None => scene.state(resource, fact),
                };
                claim.hides_ranges = is_secret(entry, &["cidr_block", "ipv6_cidr_block"]);
                claim.hides_ports = is_secret(entry, &SERVICE_ARGUMENTS);
                if is_doubtful {
                    claim.doubt = unknown_value(resource);
                }
            }
        }
    }
}

/// The provider sends 0 for a port, a type or a code that is not set.
fn services_of(entry: &Value) -> Option<Services> {
    if SERVICE_ARGUMENTS.iter().any(|name| is_unknown(entry, name)) {
        return None;
    }
    let written = text(entry, "protocol")?;
    let protocol = PROTOCOL_NUMBERS
        .iter()
        .find(|(name, _)| *name == written)
        .map_or(written, |(_, number)| number);
    let is_icmp = Protocol::parse(protocol).is_some_and(Protocol::is_icmp);
    let names = if is_icmp {
        ["icmp_type", "icmp_code"]
    } else {
        ["from_port", "to_port"]
    };
    let [from, to] = names.map(|name| integer(entry, name).unwrap_or(0));
    services(protocol, from, to)
}
