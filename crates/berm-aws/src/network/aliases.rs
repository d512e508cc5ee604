//! Gives each object one id, whichever resource or spelling names it.

use super::kinds::GATEWAYS;
use super::resource::Resource;
use crate::fields::without_account;
use berm_traffic::{Id, UNKNOWN};
use berm_value::Value;
use std::collections::{HashMap, HashSet};

/// The resources that take charge of an object which exists without them, and the argument that names it.
const TAKEN_OVER: [(&str, &str); 6] = [
    ("aws_default_network_acl", "default_network_acl_id"),
    ("aws_default_route_table", "default_route_table_id"),
    (
        "aws_vpc_peering_connection_accepter",
        "vpc_peering_connection_id",
    ),
    (
        "aws_vpc_peering_connection_options",
        "vpc_peering_connection_id",
    ),
    (
        "aws_ec2_transit_gateway_vpc_attachment_accepter",
        "transit_gateway_attachment_id",
    ),
    (
        "aws_ec2_transit_gateway_peering_attachment_accepter",
        "transit_gateway_attachment_id",
    ),
];

/// The longest chain of aliases that is followed.
const MAX_ALIASES: usize = 4;

#[derive(Clone, Default)]
pub struct Aliases(HashMap<String, Id>);

impl Aliases {
    pub fn of<'r>(resources: impl Iterator<Item = &'r Resource> + Clone) -> Self {
        let mut aliases = Self::default();
        let vpcs: HashMap<&str, &Resource> = resources
            .clone()
            .filter(|resource| {
                !resource.is_data() && matches!(resource.kind(), "aws_vpc" | "aws_default_vpc")
            })
            .filter_map(|vpc| Some((vpc.text("id")?, vpc)))
            .collect();
        for resource in resources.clone().filter(|resource| resource.is_new) {
            let vpc = resource.text("vpc_id").and_then(|id| vpcs.get(id));
            match resource.kind() {
                "aws_default_security_group" => {
                    aliases.add(
                        resource.text("id"),
                        vpc.and_then(|vpc| vpc.text("default_security_group_id")),
                    );
                }
                "aws_vpc" | "aws_default_vpc" => {
                    aliases.add(
                        resource.text("main_route_table_id"),
                        resource.text("default_route_table_id"),
                    );
                }
                "aws_eip" => aliases.add(resource.text("allocation_id"), resource.text("id")),
                "aws_ec2_transit_gateway" => {
                    let association = resource.text("association_default_route_table_id");
                    if resource.text("default_route_table_association") != Some("disable") {
                        aliases.add(
                            resource.text("propagation_default_route_table_id"),
                            association,
                        );
                    }
                }
                kind => {
                    let argument = TAKEN_OVER.iter().find(|(known, _)| *known == kind);
                    aliases.add(
                        resource.text("id"),
                        argument.and_then(|(_, argument)| resource.text(argument)),
                    );
                }
            }
        }
        // An object of another state goes by its id in reports, so a sensitive one needs another name.
        let own: HashSet<&str> = resources
            .clone()
            .filter(|resource| !resource.is_data())
            .filter_map(|resource| resource.text("id"))
            .collect();
        let mut secret = Vec::new();
        for resource in resources {
            gather_secret_ids(&resource.value, false, &mut secret);
        }
        for id in secret.into_iter().filter(|id| !own.contains(id)) {
            let number = aliases.0.len() + 1;
            // The prefix tells what a route's gateway is.
            let prefix = GATEWAYS
                .into_iter()
                .map(|(prefix, _)| prefix)
                .find(|prefix| id.starts_with(prefix))
                .unwrap_or_default();
            aliases
                .0
                .entry(id.to_owned())
                .or_insert_with(|| format!("{prefix}(sensitive id {number})").into());
        }
        aliases
    }

    fn add(&mut self, alias: Option<&str>, id: Option<&str>) {
        if let (Some(alias), Some(id)) = (alias, id) {
            self.0.insert(alias.to_owned(), id.into());
        }
    }

    pub fn resolve(&self, id: &str) -> Id {
        let mut id = without_account(id);
        // An alias may name another: a default route table may be given its new VPC's main one.
        for _ in 0..MAX_ALIASES {
            let Some(next) = self.0.get(id) else { break };
            id = next;
        }
        id.into()
    }

    /// The id that a value names. `None` if the value is not set.
    pub fn id_of(&self, value: &Value) -> Option<Id> {
        if !value.is_known() {
            return Some(UNKNOWN.into());
        }
        value
            .as_str()
            .filter(|text| !text.is_empty())
            .map(|text| self.resolve(text))
    }
}

pub fn gather_secret_ids<'v>(value: &'v Value, is_secret: bool, found: &mut Vec<&'v str>) {
    let is_secret = is_secret || value.marks().is_secret();
    if !is_secret && !value.deep_marks().is_secret() {
        return;
    }
    found.extend(
        value
            .as_str()
            .map(without_account)
            .filter(|text| text.contains('-')),
    );
    for (_, child) in value.children() {
        gather_secret_ids(child, is_secret, found);
    }
}
