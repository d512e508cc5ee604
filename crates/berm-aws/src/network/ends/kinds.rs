//! Which resources are ends, and of what sort.

use crate::fields::{integer, items};
use crate::network::members::{has_groups, is_member_kind};
use crate::network::resource::Resource;
use crate::network::routes::is_gateway_endpoint;
use crate::network::scene::Scene;
use berm_traffic::{EndKind, Id, UNKNOWN};

/// The types that are ends even without a group of their own. Any other type is one if it names a group.
pub const ENDS: [&str; 15] = [
    "aws_instance",
    "aws_spot_instance_request",
    "aws_network_interface",
    "aws_lb",
    "aws_alb",
    "aws_elb",
    "aws_db_instance",
    "aws_rds_cluster",
    "aws_elasticache_cluster",
    "aws_elasticache_replication_group",
    "aws_efs_mount_target",
    "aws_vpc_endpoint",
    "aws_lambda_function",
    "aws_ecs_service",
    "aws_autoscaling_group",
];

/// These say which groups other things get, and have no interface.
pub const TEMPLATES: [&str; 2] = ["aws_launch_template", "aws_launch_configuration"];

const NODE_GROUP: &str = "aws_eks_node_group";

/// These are ends if the state shows their launch template, with groups.
pub const LAUNCHERS: [&str; 3] = [NODE_GROUP, "aws_ec2_fleet", "aws_spot_fleet_request"];

/// These name groups that they are not in. A node group's are those that may log in to its nodes.
pub const NON_MEMBERS: [&str; 3] = [
    NODE_GROUP,
    "aws_db_option_group",
    "aws_ec2_network_insights_analysis",
];

pub const INSTANCES: [&str; 2] = ["aws_instance", "aws_spot_instance_request"];

/// These have one interface, whose addresses they show.
pub const SINGLE: [&str; 4] = [
    "aws_instance",
    "aws_spot_instance_request",
    "aws_network_interface",
    "aws_efs_mount_target",
];

/// These take no connections.
pub const CLIENTS: [&str; 2] = ["aws_lambda_function", "aws_codebuild_project"];

pub fn is_end_kind(kind: &str) -> bool {
    ENDS.contains(&kind)
        || TEMPLATES.contains(&kind)
        || LAUNCHERS.contains(&kind)
        || kind == "aws_rds_cluster_instance"
}

pub fn is_end(resource: &Resource) -> bool {
    let kind = resource.kind();
    if !is_member_kind(&resource.address.resource.name)
        || TEMPLATES.contains(&kind)
        || NON_MEMBERS.contains(&kind)
    {
        return false;
    }
    // A node of a replication group is a part of that end.
    let is_node =
        kind == "aws_elasticache_cluster" && resource.text("replication_group_id").is_some();
    !is_node
        && !is_gateway_endpoint(resource)
        && (ENDS.contains(&kind) || has_groups(&resource.value))
}

pub fn end_kind(kind: &str) -> EndKind {
    if CLIENTS.contains(&kind) {
        EndKind::Client
    } else if SINGLE.contains(&kind) {
        EndKind::Resource
    } else {
        EndKind::Fleet
    }
}

/// The ids that an attachment may name a resource by.
pub fn holder_ids(scene: &Scene, resource: &Resource) -> Vec<Id> {
    let mut ids = Vec::new();
    ids.extend(scene.id(&resource.value, "id"));
    ids.extend(scene.id(&resource.value, "spot_instance_id"));
    ids.extend(primary_interface(scene, resource));
    // Two unknown ids are not known to be the same.
    ids.retain(|id| &**id != UNKNOWN);
    ids
}

pub fn primary_interface(scene: &Scene, resource: &Resource) -> Option<Id> {
    let value = &resource.value;
    let first = items(value, "network_interface")
        .iter()
        .filter(|block| integer(block, "device_index") == Some(0));
    let mut blocks = first.chain(items(value, "primary_network_interface"));
    blocks
        .find_map(|block| scene.id(block, "network_interface_id"))
        .or_else(|| scene.id(value, "primary_network_interface_id"))
}
