//! Resources that are a part of another, whose own lists show them too once it is read again.

use crate::fields::{flag, items, mentions, text};
use crate::likeness::means_the_same;
use crate::peering::{has_options, link_id};
use crate::rules::{DIRECTIONS, Group, is_group};
use berm_engine::ObjectReader;
use berm_plan::Change;
use berm_value::Value;

/// The argument by which a part names its whole, and the whole's arguments that would list it. `None` for no part.
pub fn link_to_whole(kind: &str, part: &Value) -> Option<(&'static str, &'static [&'static str])> {
    let direction = |egress: bool| -> &'static [&'static str] {
        if egress { &["egress"] } else { &["ingress"] }
    };
    Some(match kind {
        "aws_vpc_security_group_ingress_rule" => ("security_group_id", direction(false)),
        "aws_vpc_security_group_egress_rule" => ("security_group_id", direction(true)),
        "aws_security_group_rule" => (
            "security_group_id",
            text(part, "type").map_or(&["ingress", "egress"], |written| {
                direction(written == "egress")
            }),
        ),
        "aws_network_acl_rule" if part.get("egress").is_some_and(|egress| !egress.is_known()) => {
            ("network_acl_id", &["ingress", "egress"])
        }
        "aws_network_acl_rule" => ("network_acl_id", direction(flag(part, "egress"))),
        "aws_network_acl_association" => ("network_acl_id", &["subnet_ids"]),
        "aws_route" => ("route_table_id", &["route"]),
        "aws_vpn_gateway_route_propagation" => ("route_table_id", &["propagating_vgws"]),
        "aws_internet_gateway_attachment" => ("internet_gateway_id", &["vpc_id"]),
        "aws_network_interface_sg_attachment" => ("network_interface_id", &["security_groups"]),
        "aws_volume_attachment" => ("instance_id", &["ebs_block_device"]),
        _ => return None,
    })
}

/// Whether a change to this attribute only mirrors other resources, or rules that are findings of their own.
pub fn is_listed_apart(object_reader: &ObjectReader, drift: &Change, attribute: &str) -> bool {
    let kind = &**drift.address.kind();
    let id = text(&drift.after, "id");
    let block = object_reader.config().resource(&drift.address.config());
    let is_written =
        block.is_some_and(|block| block.body.names().iter().any(|name| &**name == attribute));
    if is_group(kind) && DIRECTIONS.contains(&attribute) {
        let after = Group::rules_of(&drift.after, "");
        let mut before = Group::rules_of(&drift.before, "").into_keys();
        return !is_written
            || before
                .all(|rule| rule.egress != (attribute == "egress") || after.contains_key(&rule));
    }
    // Inline entries are the configuration's own, so it is a finding if one is gone. Those beside them may be parts.
    let is_intact = || {
        let now = items(&drift.after, attribute);
        items(&drift.before, attribute)
            .iter()
            .all(|old| now.iter().any(|new| means_the_same(old, new)))
    };
    if is_written && (has_options(kind) || !is_intact()) {
        return false;
    }
    if has_options(kind) {
        let same_link = object_reader
            .stored(has_options)
            .into_iter()
            .filter(|side| link_id(&side.kind, side.value()) == id);
        return ["accept_status", "requester", "accepter"].contains(&attribute)
            && same_link.count() > 1;
    }
    let mut parts = object_reader.stored(|kind| link_to_whole(kind, &drift.after).is_some());
    parts.retain(|part| {
        link_to_whole(&part.kind, part.value()).is_some_and(|(pointer, lists)| {
            text(part.value(), pointer) == id && lists.contains(&attribute)
        })
    });
    let entries = drift
        .after
        .get(attribute)
        .map(|now| now.as_seq().unwrap_or(std::slice::from_ref(now)));
    let is_old = |entry: &Value| {
        items(&drift.before, attribute)
            .iter()
            .any(|old| means_the_same(old, entry))
    };
    let mut new = entries.into_iter().flatten().filter(|entry| !is_old(entry));
    !parts.is_empty() && new.all(|entry| parts.iter().any(|part| describes(part.value(), entry)))
}

/// Whether `part` has each text of the entry. A protocol is left aside, since it has several spellings.
fn describes(part: &Value, entry: &Value) -> bool {
    match entry.as_fields() {
        Some(fields) => fields
            .iter()
            .all(|(name, field)| &**name == "protocol" || describes(part, field)),
        None => entry
            .as_str()
            .is_none_or(|text| text.is_empty() || mentions(part, text)),
    }
}
