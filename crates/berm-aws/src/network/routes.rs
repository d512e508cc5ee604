//! Route tables of VPCs, their routes, and which subnet has which.

use super::kinds::{GATEWAYS, TargetOf};
use super::resource::{Resource, entries, is_secret, range};
use super::scene::{Scene, unknown_value};
use super::vpcs::{VPCS, mention_subnet};
use berm_traffic::{Fact, Family, Id, Peer, Range, Target, UNKNOWN};
use berm_value::Value;

/// The arguments that name a route's target. An instance's route has its interface too, so that comes first.
const TARGETS: [(&str, TargetOf); 11] = [
    ("nat_gateway_id", nat_gateway),
    ("egress_only_gateway_id", Target::EgressOnlyGateway),
    ("vpc_peering_connection_id", Target::Peering),
    ("transit_gateway_id", Target::TransitGateway),
    ("gateway_id", gateway),
    ("local_gateway_id", Target::Outside),
    ("carrier_gateway_id", Target::Outside),
    ("core_network_arn", Target::Appliance),
    ("vpc_endpoint_id", Target::Appliance),
    ("network_interface_id", Target::Appliance),
    ("instance_id", Target::Appliance),
];
const RANGES: [(&str, Family); 4] = [
    ("cidr_block", Family::V4),
    ("destination_cidr_block", Family::V4),
    ("ipv6_cidr_block", Family::V6),
    ("destination_ipv6_cidr_block", Family::V6),
];
/// Where a VPN or Direct Connect is taken to announce routes.
const ON_PREMISES: [&str; 3] = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"];

pub fn state(scene: &mut Scene) {
    main_tables(scene);
    for resource in scene.managed(&["aws_route_table", "aws_default_route_table"]) {
        let Some(table) = scene.state_object(resource) else {
            continue;
        };
        for route in entries(&resource.value, "route") {
            state_route(scene, resource, Some("route"), &table, &route);
        }
        for gateway in scene.ids(&resource.value, "propagating_vgws") {
            state_propagation(scene, resource, Some("propagating_vgws"), &table, &gateway);
        }
    }
    for resource in scene.managed(&["aws_route", "aws_vpn_gateway_route_propagation"]) {
        let Some(table) = scene.id(&resource.value, "route_table_id") else {
            continue;
        };
        match scene.id(&resource.value, "vpn_gateway_id") {
            Some(gateway) => state_propagation(scene, resource, None, &table, &gateway),
            None => state_route(scene, resource, None, &table, &resource.value),
        }
    }
    for resource in scene.managed(&["aws_route_table_association"]) {
        let value = &resource.value;
        let Some((holder, table)) = scene
            .id(value, "subnet_id")
            .zip(scene.id(value, "route_table_id"))
        else {
            continue;
        };
        mention_subnet(scene, resource, &holder, &table);
        scene.state(resource, Fact::TableAssociation { holder, table });
    }
    gateway_endpoints(scene);
}

/// A default table that no resource manages is taken to have only the routes that this state writes into it.
fn main_tables(scene: &mut Scene) {
    for resource in scene.managed(&VPCS) {
        let default = if resource.kind() == "aws_default_vpc" {
            // AWS gives this one a route to the internet, so it counts as a table of another state.
            scene.id(&resource.value, "default_route_table_id")
        } else {
            scene.state_default(resource, "default_route_table_id")
        };
        let Some(vpc) = scene.id(&resource.value, "id") else {
            continue;
        };
        let mut table = scene.id(&resource.value, "main_route_table_id").or(default);
        // Deleting the association puts back the table that was the main one before it.
        let former = scene
            .former
            .into_iter()
            .flat_map(|former| former.managed(&["aws_main_route_table_association"]));
        for association in former
            .filter(|association| scene.id(&association.value, "vpc_id").as_ref() == Some(&vpc))
        {
            table = scene
                .id(&association.value, "original_route_table_id")
                .or(table);
        }
        if let Some(table) = table {
            scene.state_listed(
                resource,
                "main_route_table_id",
                Fact::MainTable { vpc, table },
            );
        }
    }
    for resource in scene.managed(&["aws_main_route_table_association"]) {
        if let Some((vpc, table)) = scene
            .id(&resource.value, "vpc_id")
            .zip(scene.id(&resource.value, "route_table_id"))
        {
            // The provider reads the main table as the VPC's default one, so only this resource still knows that.
            let default = scene
                .find(&vpc)
                .filter(|owner| owner.kind() == "aws_vpc" && !owner.is_data());
            let default =
                default.and_then(|owner| scene.id(&owner.value, "default_route_table_id"));
            if default.is_some() && default != scene.id(&resource.value, "original_route_table_id")
            {
                scene.state_default(resource, "original_route_table_id");
            }
            scene.state(resource, Fact::MainTable { vpc, table });
        }
    }
}

/// `route` is an inline one, in the table's `argument`, or a whole `aws_route`.
fn state_route(
    scene: &mut Scene,
    resource: &Resource,
    argument: Option<&str>,
    table: &Id,
    route: &Value,
) {
    let ranges = RANGES
        .iter()
        .filter_map(|(name, family)| range(route, name, *family));
    let mut destinations: Vec<Peer> = ranges.map(Peer::Range).collect();
    destinations.extend(
        scene
            .id(route, "destination_prefix_list_id")
            .map(Peer::PrefixList),
    );
    if !route.is_known() {
        destinations = [Family::V4, Family::V6]
            .map(|family| Peer::Range(Range::Unknown(family)))
            .into();
    }
    let named = TARGETS
        .iter()
        .find_map(|(name, target)| Some((scene.id(route, name)?, target)));
    let is_unknown = named.as_ref().is_none_or(|(id, _)| &**id == UNKNOWN);
    let target = match named {
        Some((id, target)) if !is_unknown => target(id),
        _ => Target::Outside(UNKNOWN.into()),
    };
    for destination in destinations {
        let fact = Fact::Route {
            table: table.clone(),
            destination,
            target: target.clone(),
        };
        let claim = match argument {
            Some(argument) => scene.state_listed(resource, argument, fact),
            None => scene.state(resource, fact),
        };
        claim.hides_ranges = is_secret(route, &RANGES.map(|(name, _)| name));
        if is_unknown {
            claim.doubt = unknown_value(resource);
        }
    }
}

fn gateway(id: Id) -> Target {
    if &*id == "local" {
        return Target::Local;
    }
    target_by_prefix(&id).unwrap_or(Target::InternetGateway(id))
}

fn nat_gateway(id: Id) -> Target {
    target_by_prefix(&id).unwrap_or(Target::NatGateway(id))
}

fn target_by_prefix(id: &Id) -> Option<Target> {
    let (_, target) = GATEWAYS.iter().find(|(prefix, _)| id.starts_with(prefix))?;
    Some(target(id.clone()))
}

fn state_propagation(
    scene: &mut Scene,
    resource: &Resource,
    argument: Option<&str>,
    table: &Id,
    gateway: &Id,
) {
    for range in ON_PREMISES.iter().filter_map(|range| range.parse().ok()) {
        let destination = Peer::Range(Range::Known(range));
        let fact = Fact::Route {
            table: table.clone(),
            destination,
            target: Target::Outside(gateway.clone()),
        };
        let claim = match argument {
            Some(argument) => scene.state_listed(resource, argument, fact),
            None => scene.state(resource, fact),
        };
        claim.doubt = Some("the routes that a VPN gateway propagates are not in the state".into());
    }
}

pub fn is_gateway_endpoint(resource: &Resource) -> bool {
    resource.kind() == "aws_vpc_endpoint"
        && matches!(resource.text("vpc_endpoint_type"), None | Some("Gateway"))
}

fn gateway_endpoints(scene: &mut Scene) {
    let route = |table: Id, endpoint: &Id, list: &Id| Fact::Route {
        table,
        destination: Peer::PrefixList(list.clone()),
        target: Target::GatewayEndpoint(endpoint.clone()),
    };
    for resource in scene
        .managed(&["aws_vpc_endpoint"])
        .into_iter()
        .filter(|resource| is_gateway_endpoint(resource))
    {
        let Some(endpoint) = scene.state_object(resource) else {
            continue;
        };
        let prefix_list = service_list(scene, resource);
        let service = match resource.text("service_name") {
            Some(name) if !is_secret(&resource.value, &["service_name"]) => name.into(),
            _ => format!("the service of {}", resource.name).into(),
        };
        scene.state(
            resource,
            Fact::GatewayEndpoint {
                service,
                prefix_list: prefix_list.clone(),
            },
        );
        if let Some(vpc) = scene.id(&resource.value, "vpc_id") {
            scene.state(
                resource,
                Fact::Attached {
                    gateway: endpoint.clone(),
                    vpc,
                },
            );
        }
        for table in scene.ids(&resource.value, "route_table_ids") {
            scene.state_listed(
                resource,
                "route_table_ids",
                route(table, &endpoint, &prefix_list),
            );
        }
    }
    for resource in scene.managed(&["aws_vpc_endpoint_route_table_association"]) {
        let value = &resource.value;
        let Some((table, endpoint)) = scene
            .id(value, "route_table_id")
            .zip(scene.id(value, "vpc_endpoint_id"))
        else {
            continue;
        };
        let list = match scene.find(&endpoint) {
            Some(owner) => service_list(scene, owner),
            None => {
                let prefix_list: Id = format!("the prefix list of {endpoint}").into();
                let service = format!("the service of {endpoint}").into();
                scene.state(
                    resource,
                    Fact::GatewayEndpoint {
                        service,
                        prefix_list: prefix_list.clone(),
                    },
                );
                prefix_list
            }
        };
        scene.state(resource, route(table, &endpoint, &list));
    }
}

fn service_list(scene: &Scene, endpoint: &Resource) -> Id {
    scene
        .id(&endpoint.value, "prefix_list_id")
        .unwrap_or_else(|| format!("the prefix list of {}", endpoint.name).into())
}
