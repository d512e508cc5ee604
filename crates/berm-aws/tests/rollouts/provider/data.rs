//! The data sources that tactics and steps read.

use super::interfaces::OF_SERVICE;
use super::values::{items, list_of, object, set_of, text, texts, with};
use crate::network::{Network, Refusal};
use berm_value::Value;
use std::collections::BTreeSet;

pub fn read(network: &Network, kind: &str, config: &Value) -> Result<Value, Refusal> {
    match kind {
        "aws_network_interface" => {
            let interface = network
                .interfaces
                .get(text(config, "id"))
                .ok_or("no matching interface")?;
            let requester = if text(config, "id").ends_with(OF_SERVICE) {
                "amazon-elb"
            } else {
                ""
            };
            Ok(with(
                config,
                [
                    ("security_groups", set_of(&interface.groups)),
                    ("requester_id", Value::string(requester)),
                ],
            ))
        }
        "aws_vpc_security_group_rule" => {
            let id = text(config, "security_group_rule_id");
            let rule = super::rules::read_single(network, id).ok_or("no matching rule")?;
            Ok(with(
                &rule,
                [("is_egress", Value::bool(network.rules[id].0.is_egress))],
            ))
        }
        "aws_nat_gateways" => {
            let asks_for = |value: &str| {
                let mut filters = items(config, "filter").iter();
                filters.any(|filter| texts(filter, "values").contains(&value))
            };
            // A gateway is ready by the time of the next run.
            let gateways = network.paths.gateways.iter();
            let found = gateways.filter(|(id, gateway)| {
                asks_for("available") && (asks_for(&gateway.subnet) || asks_for(id))
            });
            Ok(object([("ids", list_of(found.map(|(id, _)| id)))]))
        }
        _ => {
            // There is only one VPC.
            let is_telling =
                |filter: &&Value| kind != "aws_security_groups" || text(filter, "name") != "vpc-id";
            let filter = items(config, "filter").iter().find(is_telling).unwrap();
            Ok(object([("ids", list_of(listed(network, kind, filter)))]))
        }
    }
}

fn listed<'n>(network: &'n Network, kind: &str, filter: &Value) -> BTreeSet<&'n String> {
    let wanted = texts(filter, "values").concat();
    let naming = |is_egress: bool| {
        let rules = network.rules.values().map(|(rule, _)| rule);
        rules
            .filter(|rule| rule.peer == wanted && rule.is_egress == is_egress)
            .map(|rule| &rule.group)
            .collect()
    };
    match (kind, text(filter, "name")) {
        ("aws_network_interfaces", "group-id") => {
            let members = network
                .interfaces
                .iter()
                .filter(|(_, interface)| interface.groups.contains(&wanted));
            members.map(|(id, _)| id).collect()
        }
        ("aws_security_groups", "group-name") => {
            let names = texts(filter, "values");
            network
                .groups
                .iter()
                .filter(|(_, group)| names.contains(&group.name.as_str()))
                .map(|(id, _)| id)
                .collect()
        }
        ("aws_security_groups", "ip-permission.group-id") => naming(false),
        ("aws_security_groups", "egress.ip-permission.group-id") => naming(true),
        ("aws_vpc_security_group_rules", "group-id") => network
            .rules
            .iter()
            .filter(|(_, (rule, _))| rule.group == wanted)
            .map(|(id, _)| id)
            .collect(),
        ("aws_route_tables", "association.subnet-id") => network
            .paths
            .tables
            .get(&wanted)
            .map(|association| &association.with)
            .into_iter()
            .collect(),
        ("aws_network_acls", "association.subnet-id") => {
            let association = network.paths.acls.get(&wanted);
            BTreeSet::from_iter(association.map(|association| &association.with))
        }
        ("aws_vpc_peering_connections" | "aws_ec2_transit_gateway_vpc_attachments", _) => {
            BTreeSet::new()
        }
        (_, name) => panic!("the simulation has no filter {name} for {kind}"),
    }
}
