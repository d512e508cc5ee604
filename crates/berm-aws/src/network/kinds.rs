//! Which resource types make up a network.

use berm_address::{Mode, ResourceName};
use berm_traffic::{Id, Target};

/// The types that the model covers, besides the ends. Each has the prefix of its id, if anything refers to that.
const MODELLED: [(&str, &str); 50] = [
    ("aws_vpc", "vpc-"),
    ("aws_default_vpc", "vpc-"),
    ("aws_vpc_ipv4_cidr_block_association", ""),
    ("aws_vpc_ipv6_cidr_block_association", ""),
    ("aws_subnet", "subnet-"),
    ("aws_default_subnet", "subnet-"),
    ("aws_security_group", "sg-"),
    ("aws_default_security_group", "sg-"),
    ("aws_security_group_rule", ""),
    ("aws_vpc_security_group_ingress_rule", "sgr-"),
    ("aws_vpc_security_group_egress_rule", "sgr-"),
    ("aws_network_interface_sg_attachment", ""),
    ("aws_network_interface_attachment", ""),
    ("aws_ec2_managed_prefix_list", "pl-"),
    ("aws_ec2_managed_prefix_list_entry", ""),
    ("aws_network_acl", "acl-"),
    ("aws_default_network_acl", "acl-"),
    ("aws_network_acl_rule", ""),
    ("aws_network_acl_association", ""),
    ("aws_route_table", "rtb-"),
    ("aws_default_route_table", "rtb-"),
    ("aws_route", ""),
    ("aws_route_table_association", ""),
    ("aws_main_route_table_association", ""),
    ("aws_vpn_gateway_route_propagation", ""),
    ("aws_internet_gateway", "igw-"),
    ("aws_internet_gateway_attachment", ""),
    ("aws_egress_only_internet_gateway", "eigw-"),
    ("aws_nat_gateway", "nat-"),
    ("aws_eip", "eipalloc-"),
    ("aws_eip_association", ""),
    ("aws_vpc_peering_connection", "pcx-"),
    ("aws_vpc_peering_connection_accepter", "pcx-"),
    ("aws_vpc_peering_connection_options", "pcx-"),
    ("aws_vpc_endpoint", "vpce-"),
    ("aws_vpc_endpoint_route_table_association", ""),
    ("aws_vpc_endpoint_security_group_association", ""),
    ("aws_vpc_endpoint_subnet_association", ""),
    ("aws_ec2_transit_gateway", "tgw-"),
    ("aws_ec2_transit_gateway_vpc_attachment", "tgw-attach-"),
    (
        "aws_ec2_transit_gateway_vpc_attachment_accepter",
        "tgw-attach-",
    ),
    ("aws_ec2_transit_gateway_peering_attachment", "tgw-attach-"),
    (
        "aws_ec2_transit_gateway_peering_attachment_accepter",
        "tgw-attach-",
    ),
    ("aws_ec2_transit_gateway_route_table", "tgw-rtb-"),
    ("aws_ec2_transit_gateway_route_table_association", ""),
    ("aws_ec2_transit_gateway_route_table_propagation", ""),
    (
        "aws_ec2_transit_gateway_default_route_table_association",
        "",
    ),
    (
        "aws_ec2_transit_gateway_default_route_table_propagation",
        "",
    ),
    ("aws_ec2_transit_gateway_route", ""),
    ("aws_ec2_transit_gateway_prefix_list_reference", ""),
];

/// The data sources that tell the ranges of what another state manages.
const DATA_SOURCES: [&str; 4] = [
    "aws_vpc",
    "aws_subnet",
    "aws_ec2_managed_prefix_list",
    "aws_prefix_list",
];

/// The beginnings of the types that can open or cut traffic, and that the model does not cover.
const UNMODELLED: [&str; 20] = [
    "aws_networkfirewall_",
    "aws_vpn_",
    "aws_ec2_client_vpn_",
    "aws_networkmanager_",
    "aws_dx_",
    "aws_vpclattice_",
    "aws_vpc_block_public_access_",
    "aws_vpc_route_server",
    "aws_vpc_endpoint_service",
    "aws_vpc_endpoint_connection_accepter",
    "aws_vpc_security_group_rules_exclusive",
    "aws_ec2_transit_gateway_connect",
    "aws_ec2_transit_gateway_policy_",
    "aws_ec2_transit_gateway_multicast_",
    "aws_ec2_local_gateway_",
    "aws_ec2_carrier_gateway",
    "aws_globalaccelerator_endpoint_group",
    "aws_globalaccelerator_custom_routing_endpoint_group",
    "aws_cloudfront_vpc_origin",
    "aws_lightsail_instance_public_ports",
];

pub fn is_modelled(name: &ResourceName) -> bool {
    match name.mode {
        Mode::Managed => {
            MODELLED.iter().any(|(kind, _)| **kind == *name.kind)
                || name.kind.ends_with("_subnet_group")
        }
        Mode::Data => DATA_SOURCES.contains(&&*name.kind),
        Mode::Ephemeral => false,
    }
}

pub fn is_unmodelled(name: &ResourceName) -> bool {
    name.mode == Mode::Managed
        && !is_modelled(name)
        && UNMODELLED.iter().any(|start| name.kind.starts_with(start))
}

/// The attributes of a new object that other resources may name it by, each with the prefix that its value will have.
pub fn id_prefix(name: &ResourceName, attribute: &str) -> Option<&'static str> {
    let kind = &*name.kind;
    if !kind.starts_with("aws_") {
        return None;
    }
    Some(match attribute {
        "id" if kind == "aws_vpn_gateway" => "vgw-",
        "id" => MODELLED
            .iter()
            .find(|(known, _)| *known == kind)
            .map_or("", |(_, prefix)| prefix),
        "default_security_group_id" | "cluster_security_group_id" => "sg-",
        "allocation_id" if kind == "aws_eip" => "eipalloc-",
        "public_ip" if matches!(kind, "aws_eip" | "aws_nat_gateway") => "",
        "default_network_acl_id"
        | "default_route_table_id"
        | "main_route_table_id"
        | "association_default_route_table_id"
        | "propagation_default_route_table_id"
        | "primary_network_interface_id"
        | "spot_instance_id"
        | "prefix_list_id"
        | "transit_gateway_attachment_id"
        | "owner_id"
        | "name" => "",
        _ => return None,
    })
}

pub type TargetOf = fn(Id) -> Target;

/// What `gateway_id` and `nat_gateway_id` may name. AWS goes by the id, and takes one that is in the wrong argument.
pub const GATEWAYS: [(&str, TargetOf); 7] = [
    ("igw-", Target::InternetGateway),
    ("nat-", Target::NatGateway),
    ("eigw-", Target::EgressOnlyGateway),
    ("pcx-", Target::Peering),
    ("tgw-", Target::TransitGateway),
    ("vgw-", Target::Outside),
    ("vpce-", Target::Appliance),
];
