//! The private IPv4 addresses of an end, and those of IPv6.

use super::end::End;
use super::kinds::{INSTANCES, LAUNCHERS, SINGLE};
use crate::fields::{flag, integer, items};
use crate::network::resource::{Resource, range_of};
use berm_traffic::{Cidr, Family, Range};
use berm_value::Value;

const IPV4_ATTRIBUTES: [&str; 5] = [
    "private_ip",
    "private_ips",
    "private_ip_list",
    "secondary_private_ips",
    "ip_address",
];
const IPV6_ATTRIBUTES: [&str; 3] = ["ipv6_addresses", "ipv6_address_list", "ipv6_address"];
const IPV6_COUNT: &str = "ipv6_address_count";

/// The addresses of an end in one subnet. `None` stands for any address of the subnet.
pub(super) fn addresses(end: &End, subnet: Option<&Resource>) -> Vec<(Family, Option<Cidr>)> {
    let resource = end.resource;
    let is_ipv6_only = subnet.is_some_and(|subnet| subnet.flag("ipv6_native"));
    let mut ipv4 = shown(resource, &IPV4_ATTRIBUTES, Family::V4);
    if ipv4.is_empty() && !is_ipv6_only {
        ipv4.push(None);
    }
    let mut ipv6 = shown(resource, &IPV6_ATTRIBUTES, Family::V6);
    if resource.declares(IPV6_COUNT) && integer(&resource.value, IPV6_COUNT) == Some(0) {
        // In the plan that takes them away, the list still has the addresses.
        ipv6.clear();
    }
    if ipv6.is_empty() && (is_ipv6_only || gets_ipv6(end, subnet)) {
        ipv6.push(None);
    }
    let ipv4 = ipv4.into_iter().map(|address| (Family::V4, address));
    ipv4.chain(ipv6.into_iter().map(|address| (Family::V6, address)))
        .collect()
}

/// The addresses in these attributes. `None` is one that is known only after apply.
fn shown(resource: &Resource, attributes: &[&str], family: Family) -> Vec<Option<Cidr>> {
    let mut found = Vec::new();
    if SINGLE.contains(&resource.kind()) {
        for name in attributes {
            let values = items(&resource.value, name)
                .iter()
                .chain(resource.value.get(name));
            found.extend(
                values
                    .filter_map(|value| range_of(value, family))
                    .map(Range::known),
            );
        }
    }
    found.sort();
    found.dedup();
    found
}

/// Whether an end has an IPv6 address that its attributes do not show.
fn gets_ipv6(end: &End, subnet: Option<&Resource>) -> bool {
    let resource = end.resource;
    let value = &resource.value;
    let address_type = resource
        .text("ip_address_type")
        .or(resource.text("network_type"))
        .unwrap_or_default();
    let address_type = address_type.to_ascii_lowercase();
    if address_type.contains("dual") || address_type.contains("ipv6") {
        return true;
    }
    if items(value, "vpc_config")
        .iter()
        .any(|config| flag(config, "ipv6_allowed_for_dual_stack"))
    {
        return true;
    }
    let of_template = end.template.resource().map_or(&[][..], |template| {
        items(&template.value, "network_interfaces")
    });
    if of_template.iter().chain([value]).any(asks_for_ipv6) {
        return true;
    }
    let follows_subnet = match resource.kind() {
        "aws_autoscaling_group" | "aws_ecs_service" => true,
        kind if LAUNCHERS.contains(&kind) => true,
        kind if INSTANCES.contains(&kind) || kind == "aws_network_interface" => {
            resource.is_new && integer(value, IPV6_COUNT).is_none()
        }
        _ => false,
    };
    follows_subnet && subnet.is_some_and(|subnet| subnet.flag("assign_ipv6_address_on_creation"))
}

fn asks_for_ipv6(interface: &Value) -> bool {
    let may_be_positive = |name: &str| {
        interface.get(name).is_some_and(|count| !count.is_known())
            || integer(interface, name).is_some_and(|count| count > 0)
    };
    may_be_positive(IPV6_COUNT)
        || may_be_positive("ipv6_prefix_count")
        || !items(interface, "ipv6_prefixes").is_empty()
}
