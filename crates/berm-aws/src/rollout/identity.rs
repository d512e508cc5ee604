//! What makes two objects one in the eyes of AWS, which allows only one of them at a time.

use super::context::Context;
use super::parts;
use super::shared_kinds::has_unique_name;
use crate::fields::text;
use berm_plan::fingerprint;
use berm_traffic::Cidr;
use berm_value::Value;
use std::collections::HashSet;

/// The types besides parts and shared objects, each with the arguments that tell its objects apart.
const KEYED: [(&str, &[&str]); 18] = [
    (
        "aws_ec2_managed_prefix_list_entry",
        &["prefix_list_id", "cidr"],
    ),
    (
        "aws_network_interface_sg_attachment",
        &["network_interface_id", "security_group_id"],
    ),
    (
        "aws_vpc_endpoint_security_group_association",
        &["vpc_endpoint_id", "security_group_id"],
    ),
    ("aws_subnet", &["vpc_id", "cidr_block"]),
    ("aws_internet_gateway", &["vpc_id"]),
    ("aws_internet_gateway_attachment", &["vpc_id"]),
    ("aws_egress_only_internet_gateway", &["vpc_id"]),
    ("aws_nat_gateway", &["allocation_id"]),
    ("aws_main_route_table_association", &["vpc_id"]),
    ("aws_vpc_peering_connection", &["vpc_id", "peer_vpc_id"]),
    (
        "aws_vpn_gateway_route_propagation",
        &["vpn_gateway_id", "route_table_id"],
    ),
    (
        "aws_ec2_transit_gateway_vpc_attachment",
        &["transit_gateway_id", "vpc_id"],
    ),
    (
        "aws_ec2_transit_gateway_route_table_association",
        &["transit_gateway_attachment_id"],
    ),
    (
        "aws_ec2_transit_gateway_route_table_propagation",
        &[
            "transit_gateway_attachment_id",
            "transit_gateway_route_table_id",
        ],
    ),
    ("aws_lb_listener", &["load_balancer_arn", "port"]),
    ("aws_alb_listener", &["load_balancer_arn", "port"]),
    // AWS allows two rules with the same conditions, but the second would never match.
    ("aws_lb_listener_rule", &["listener_arn", "condition"]),
    ("aws_alb_listener_rule", &["listener_arn", "condition"]),
];
/// The arguments that hold a domain name, in which neither case nor a last dot counts.
const DOMAIN_NAMES: [(&str, &str); 1] = [("aws_route53_record", "name")];
/// The types that parts name by a name, which a successor may have too, each with the parts' argument for that.
const NAMED_HOLDERS: [(&str, &str); 4] = [
    ("aws_iam_role", "role"),
    ("aws_iam_user", "user"),
    ("aws_iam_group", "group"),
    ("aws_autoscaling_group", "autoscaling_group_name"),
];

/// The arguments that tell the objects of this type apart.
pub fn key_arguments(kind: &str) -> Option<&'static [&'static str]> {
    if let Some(part) = parts::kind_of(kind) {
        return Some(part.key);
    }
    if NAMED_HOLDERS.iter().any(|(holder, _)| *holder == kind) || has_unique_name(kind) {
        return Some(&["name"]);
    }
    KEYED
        .iter()
        .find(|(known, _)| *known == kind)
        .map(|(_, arguments)| *arguments)
}

/// The key of an object. `None` if there is no object, if none of the arguments is set, or if one is not known yet.
pub fn key(kind: &str, object: &Value) -> Option<Vec<String>> {
    let mut key = Vec::new();
    for name in key_arguments(kind)? {
        let mut part = object.get(name).map_or(Some(String::new()), canonical)?;
        if DOMAIN_NAMES.contains(&(kind, name)) {
            part = part.trim_end_matches('.').to_lowercase();
        }
        // Only one of the arguments that may give a route's destination is set, and any other must be.
        if part.is_empty() && parts::kind_of(kind).is_none() {
            return None;
        }
        key.push(part);
    }
    key.iter().any(|part| !part.is_empty()).then_some(key)
}

/// A text that is the same for all spellings of a value, and empty for all ways to leave it unset.
pub fn canonical(value: &Value) -> Option<String> {
    let range = value
        .as_str()
        .filter(|text| text.contains('/'))
        .and_then(|text| text.parse::<Cidr>().ok());
    range
        .map(|range| range.to_string())
        .or_else(|| fingerprint(value))
}

/// The names of the roles and other holders that the plan destroys. What names one does not outlast it, even if a
/// successor has the same name.
pub fn doomed_names<'a>(context: &Context<'a>) -> HashSet<(&'a str, &'a str)> {
    let mut doomed = HashSet::new();
    for (holder, argument) in NAMED_HOLDERS {
        for change in context
            .changes(|kind| kind == holder)
            .into_iter()
            .filter(|change| change.action.deletes())
        {
            doomed.extend(text(&change.before, "name").map(|name| (argument, name)));
        }
    }
    doomed
}

/// Whether a part belongs to one of the `doomed` holders.
pub fn has_doomed_holder(part: &Value, doomed: &HashSet<(&str, &str)>) -> bool {
    NAMED_HOLDERS.iter().any(|(_, argument)| {
        text(part, argument).is_some_and(|name| doomed.contains(&(argument, name)))
    })
}
