//! Whether an end has a public IPv4 address. `None` stands for "cannot be told" throughout.

use super::attachments::Attached;
use super::end::End;
use super::kinds::{CLIENTS, ENDS, INSTANCES, LAUNCHERS};
use super::names::Template;
use crate::network::members::values_named;
use crate::network::resource::{Resource, is_unknown};
use crate::network::scene::Scene;
use berm_value::Value;

const AT_LAUNCH: &str = "associate_public_ip_address";

pub(super) fn is_public(scene: &Scene, end: &End, subnet: Option<&Resource>) -> Option<bool> {
    if end.attached_ids(Attached::ElasticIp).next().is_some() {
        return Some(true);
    }
    match has_own_address(scene, end, subnet) {
        Some(false) if end.may_get_elastic_ip => None,
        is_public => is_public,
    }
}

/// Whether it is public without an Elastic IP.
fn has_own_address(scene: &Scene, end: &End, subnet: Option<&Resource>) -> Option<bool> {
    let resource = end.instance.unwrap_or(end.resource);
    let by_subnet = subnet.and_then(|subnet| flag(subnet, "map_public_ip_on_launch"));
    match resource.kind() {
        kind if INSTANCES.contains(&kind) && !resource.is_new => {
            of_running_instance(end, resource, by_subnet)
        }
        // AWS assigns no address to an interface that exists before its instance.
        _ if end.instance.is_some() => Some(false),
        kind if INSTANCES.contains(&kind)
            || kind == "aws_autoscaling_group"
            || (LAUNCHERS.contains(&kind) && end.template.resource().is_some()) =>
        {
            at_launch(end, by_subnet)
        }
        "aws_lb" | "aws_alb" | "aws_elb" => {
            let is_internal = flag(resource, "internal")?;
            Some(
                !is_internal
                    && resource.text("ip_address_type") != Some("dualstack-without-public-ipv4"),
            )
        }
        "aws_rds_cluster" => of_cluster(scene, resource),
        kind => match setting(resource, &["publicly_accessible", "assign_public_ip"]) {
            Some(value) => truth(&value),
            None if ENDS.contains(&kind) || CLIENTS.contains(&kind) => Some(false),
            // Other services have ways of their own to get an address, as EMR and Transfer Family do.
            None => None,
        },
    }
}

fn of_running_instance(end: &End, instance: &Resource, by_subnet: Option<bool>) -> Option<bool> {
    if end
        .formerly_attached
        .iter()
        .all(|attachment| attachment.what != Attached::ElasticIp)
    {
        return Some(instance.text("public_ip").is_some() || instance.flag(AT_LAUNCH));
    }
    // An instance that loses its Elastic IP gets another address only if it was launched with one.
    if by_subnet == Some(false) && !instance.declares(AT_LAUNCH) {
        Some(false)
    } else {
        None
    }
}

/// The resource decides, or else its template, or else its subnet.
fn at_launch(end: &End, by_subnet: Option<bool>) -> Option<bool> {
    if let Some(value) = setting(end.resource, &[AT_LAUNCH]) {
        return truth(&value);
    }
    let template = match end.template {
        Template::Seen(template) => template,
        Template::None => return by_subnet,
        Template::Unseen => return None,
    };
    // A launch configuration stores `false` for a setting that was left to the subnet.
    let is_unset = template.kind() == "aws_launch_configuration" && !template.declares(AT_LAUNCH);
    match setting(template, &[AT_LAUNCH]).map(|value| truth(&value)) {
        Some(Some(false)) if is_unset => by_subnet,
        Some(is_public) => is_public,
        None => by_subnet,
    }
}

/// A cluster is as public as any of its instances.
fn of_cluster(scene: &Scene, cluster: &Resource) -> Option<bool> {
    let names: Vec<&str> = ["id", "cluster_identifier"]
        .iter()
        .filter_map(|name| cluster.text(name))
        .collect();
    let mut is_public = flag(cluster, "publicly_accessible");
    for instance in scene.managed(&["aws_rds_cluster_instance"]) {
        let is_member = instance
            .text("cluster_identifier")
            .map(|name| names.contains(&name));
        match (is_member, flag(instance, "publicly_accessible")) {
            (Some(true), Some(true)) => return Some(true),
            (Some(false), _) | (_, Some(false)) => {}
            _ => is_public = None,
        }
    }
    is_public
}

/// The first attribute of one of these names that is set, at any depth.
fn setting(resource: &Resource, names: &[&str]) -> Option<Value> {
    values_named(&resource.value, &|name| names.contains(&name))
        .into_iter()
        .find(|value| value.as_str() != Some(""))
}

/// A launch template spells its flags as text.
fn truth(value: &Value) -> Option<bool> {
    value
        .is_known()
        .then(|| value.as_bool().unwrap_or(value.as_str() == Some("true")))
}

fn flag(resource: &Resource, name: &str) -> Option<bool> {
    (!is_unknown(&resource.value, name)).then(|| resource.flag(name))
}
