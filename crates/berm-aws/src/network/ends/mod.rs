//! The resources that open and take connections: where their interfaces are, and in which groups.

mod addresses;
mod attachments;
mod end;
mod kinds;
mod names;
mod public;

pub use attachments::{UNKNOWN_HOLDER, unplaced_attachments};
pub use kinds::{INSTANCES, is_end_kind, primary_interface};

use super::members::{has_groups, holds_groups, values_named};
use super::resource::{Resource, entries};
use super::scene::Scene;
use crate::fields::items;
use attachments::{Attached, Attachments};
use berm_traffic::{Fact, Family, Id, Interface, UNKNOWN};
use berm_value::Value;
use end::End;
use kinds::{CLIENTS, LAUNCHERS, NON_MEMBERS, SINGLE, TEMPLATES, end_kind, holder_ids, is_end};
use names::{Names, Template};
use std::collections::HashMap;

const SUBNET_ARGUMENTS: [&str; 6] = [
    "subnet_id",
    "subnet_ids",
    "subnets",
    "client_subnets",
    "vpc_zone_identifier",
    "vpc_subnet_ids",
];

struct Ends<'s, 'a> {
    scene: &'s Scene<'a>,
    names: Names<'a>,
    attachments: Attachments,
    /// Those of the version before. A holder's own attributes may still mirror them.
    former_attachments: Attachments,
    /// The interfaces of the state that are the primary ones of its instances, with those.
    primaries: HashMap<Id, &'a Resource>,
}

pub fn state(scene: &mut Scene) {
    let ends = Ends::new(scene);
    let mut found = Vec::new();
    for resource in scene.resources() {
        if let Some(end) = ends.end(resource) {
            found.push((resource, ends.interfaces(&end), end.supports()));
        }
    }
    for (resource, interfaces, supports) in found {
        for interface in interfaces {
            scene.state(resource, Fact::Interface(interface));
            if let Some(stated) = scene.statements.last_mut() {
                stated.supports = supports.clone();
            }
        }
    }
}

impl<'s, 'a> Ends<'s, 'a> {
    fn new(scene: &'s Scene<'a>) -> Self {
        let mut primaries = HashMap::new();
        for instance in scene.managed(&INSTANCES) {
            let interface =
                primary_interface(scene, instance).filter(|id| scene.find(id).is_some());
            primaries.extend(interface.map(|id| (id, instance)));
        }
        Self {
            scene,
            names: Names::of(scene),
            attachments: Attachments::of(scene),
            former_attachments: scene.former.map(Attachments::of).unwrap_or_default(),
            primaries,
        }
    }

    /// The resource as an end of traffic. `None` if it is no end.
    fn end(&self, resource: &'a Resource) -> Option<End<'_>> {
        if !is_end(resource) && !self.has_nodes_in_groups(resource) {
            return None;
        }
        let interface = primary_interface(self.scene, resource);
        if interface
            .as_ref()
            .is_some_and(|id| self.primaries.contains_key(id))
        {
            // An instance whose interface is a resource is that resource's end.
            return None;
        }
        let mut ids = holder_ids(self.scene, resource);
        let instance = ids.iter().find_map(|id| self.primaries.get(id)).copied();
        if let Some(instance) = instance {
            ids.extend(holder_ids(self.scene, instance));
        }
        ids.sort();
        ids.dedup();
        Some(End {
            resource,
            instance,
            template: self.names.template(resource),
            attached: self.attachments.to(&ids),
            formerly_attached: self.former_attachments.to(&ids),
            may_get_elastic_ip: SINGLE.contains(&resource.kind())
                && self.attachments.has_unplaced_elastic_ip,
        })
    }

    fn has_nodes_in_groups(&self, resource: &Resource) -> bool {
        if resource.is_data() || !LAUNCHERS.contains(&resource.kind()) {
            return false;
        }
        let template = self.names.template(resource).resource();
        template.is_some_and(|template| has_groups(&template.value))
    }

    fn interfaces(&self, end: &End) -> Vec<Interface> {
        let kind = end.resource.kind();
        let groups = self.groups(end);
        let mut subnets: Vec<Option<Id>> = self.subnets(end).into_iter().map(Some).collect();
        if subnets.is_empty() {
            if groups.is_empty() && (CLIENTS.contains(&kind) || kind == "aws_ecs_service") {
                // It is in no VPC, or uses the interfaces of its hosts.
                return Vec::new();
            }
            subnets.push(None);
        }
        let mut interfaces = Vec::new();
        for subnet_id in subnets {
            let subnet = subnet_id.as_ref().and_then(|id| self.scene.find(id));
            let common = Interface {
                end: end.resource.name.clone(),
                kind: end_kind(kind),
                family: Family::V4,
                subnet: subnet_id,
                address: None,
                is_public: public::is_public(self.scene, end, subnet),
                groups: self.filtering_groups(end, groups.clone(), subnet),
            };
            for (family, address) in addresses::addresses(end, subnet) {
                interfaces.push(Interface {
                    family,
                    address,
                    ..common.clone()
                });
            }
        }
        interfaces
    }

    /// The groups that the end or its template lists.
    fn groups(&self, end: &End) -> Vec<Id> {
        let mut groups = if NON_MEMBERS.contains(&end.resource.kind()) {
            Vec::new()
        } else {
            self.listed_groups(end.resource)
        };
        if let Some(template) = end.template.resource()
            && groups.is_empty()
        {
            groups = self.listed_groups(template);
        }
        end.drop_mirrored(&mut groups, holds_groups);
        groups
    }

    fn listed_groups(&self, resource: &Resource) -> Vec<Id> {
        let is_name = |value: &Value| {
            value
                .as_str()
                .is_some_and(|text| !text.is_empty() && !text.starts_with("sg-"))
        };
        let ids = values_named(&resource.value, &holds_groups)
            .into_iter()
            .filter(|value| !is_name(value));
        let mut groups: Vec<Id> = ids
            .filter_map(|value| self.scene.aliases.id_of(&value))
            .collect();
        // Only the default VPC knows groups by name. An instance that exists lists their ids too.
        if resource.is_new || TEMPLATES.contains(&resource.kind()) {
            let names = ["security_groups", "security_group_names"]
                .map(|list| entries(&resource.value, list))
                .concat();
            for name in names
                .iter()
                .filter(|value| is_name(value))
                .filter_map(Value::as_str)
            {
                let group = self.names.find("aws_security_group", name, resource);
                groups.push(
                    group
                        .and_then(|group| self.scene.id(&group.value, "id"))
                        .unwrap_or_else(|| UNKNOWN.into()),
                );
            }
        }
        groups
    }

    /// The groups that filter an interface, as [`Interface::groups`] has them.
    fn filtering_groups(
        &self,
        end: &End,
        mut groups: Vec<Id>,
        subnet: Option<&Resource>,
    ) -> Option<Vec<Id>> {
        if groups.is_empty()
            && matches!(
                end.resource.text("load_balancer_type"),
                Some("network" | "gateway")
            )
        {
            return None;
        }
        let vpc =
            subnet.and_then(|subnet| self.scene.find(&self.scene.id(&subnet.value, "vpc_id")?));
        let default = vpc.and_then(|vpc| self.scene.id(&vpc.value, "default_security_group_id"));
        // What names no group starts in its VPC's default one, and attachments only add to that.
        let is_launched = end.resource.is_new || end.attached_ids(Attached::Group).next().is_none();
        if groups.is_empty() && is_launched && !matches!(end.template, Template::Unseen) {
            groups.extend(default.clone());
        }
        if end
            .attached
            .iter()
            .any(|attachment| attachment.replaces_default)
        {
            groups.retain(|group| Some(group) != default.as_ref());
        }
        groups.extend(end.attached_ids(Attached::Group));
        groups.sort();
        groups.dedup();
        Some(groups)
    }

    fn subnets(&self, end: &End) -> Vec<Id> {
        let mut subnets = self.listed_subnets(end.resource);
        if let Some(template) = end.template.resource()
            && subnets.is_empty()
        {
            subnets = self.listed_subnets(template);
        }
        end.drop_mirrored(&mut subnets, |name| SUBNET_ARGUMENTS.contains(&name));
        subnets.extend(end.attached_ids(Attached::Subnet));
        subnets.sort();
        subnets.dedup();
        subnets
    }

    fn listed_subnets(&self, resource: &Resource) -> Vec<Id> {
        // A load balancer and an endpoint have two lists, and one that is not set lags behind the other in an update.
        let mut values = if let Some(list) = ["subnets", "subnet_ids"]
            .iter()
            .find(|list| resource.declares(list))
        {
            entries(&resource.value, list)
        } else if resource.declares("subnet_mapping") {
            items(&resource.value, "subnet_mapping")
                .iter()
                .flat_map(subnet_values)
                .collect()
        } else {
            Vec::new()
        };
        if values.is_empty() {
            values = subnet_values(&resource.value);
        }
        for name in values_named(&resource.value, &|name| name.ends_with("subnet_group_name")) {
            if !name.is_known() {
                values.push(name);
            } else if let Some(group) = name
                .as_str()
                .and_then(|name| self.names.subnet_group(name, resource))
            {
                values.extend(entries(&group.value, "subnet_ids"));
            }
        }
        values
            .iter()
            .filter_map(|value| self.scene.aliases.id_of(value))
            .collect()
    }
}

fn subnet_values(object: &Value) -> Vec<Value> {
    if !object.is_known() {
        return vec![object.clone()];
    }
    values_named(object, &|name| SUBNET_ARGUMENTS.contains(&name))
}
