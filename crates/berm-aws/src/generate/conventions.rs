//! What generated configuration for AWS should look like.

use super::mixed::check_import;
use super::ownership;
use crate::advisor::Aws;
use crate::fields::text;
use crate::rules::is_rule;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Conventions, Generator, Handle, ImportRequest, Subject};
use berm_plan::Importing;
use berm_value::Value;

/// By type, the arguments that say again what others say, and mostly conflict with them.
const REDUNDANT: [(&str, &[&str]); 4] = [
    (
        "aws_instance",
        &[
            "security_groups",
            "primary_network_interface",
            "network_interface",
            "ipv6_address_count",
        ],
    ),
    ("aws_subnet", &["availability_zone_id"]),
    ("aws_eip", &["network_interface", "instance"]),
    ("aws_nat_gateway", &["secondary_private_ip_address_count"]),
];

impl Conventions for Aws {
    fn check(&self, request: &ImportRequest, generator: &Generator) -> Result<(), Diagnostic> {
        let Importing::Id(id) = &request.importing else {
            return Ok(());
        };
        check_import(
            &request.address,
            id,
            generator.object_reader.config().root(),
        )
        .map_err(|error| error.at(&request.span))
    }

    fn is_redundant(&self, kind: &str, path: &[&str]) -> bool {
        match path {
            _ if !kind.starts_with("aws_") => false,
            [.., "tags_all"] | ["region" | "name_prefix"] => true,
            [name] => REDUNDANT
                .iter()
                .any(|(other, names)| *other == kind && names.contains(name)),
            _ => false,
        }
    }

    fn other_ids(&self, kind: &str) -> &'static [&'static str] {
        match kind {
            "aws_vpc" => &[
                "arn",
                "default_route_table_id",
                "default_network_acl_id",
                "default_security_group_id",
            ],
            "aws_instance" => &["arn", "primary_network_interface_id"],
            _ if kind.starts_with("aws_") => &["arn"],
            _ => &[],
        }
    }

    /// The ICMP type or code -1, which means any.
    fn unread(&self, object: &Handle) -> Vec<(&'static str, Value)> {
        let is_icmp = is_rule(&object.kind)
            && matches!(text(object.value(), "ip_protocol"), Some("icmp" | "1"));
        let is_unread =
            |name: &&str| is_icmp && object.value().get(name).is_some_and(Value::is_null);
        ["from_port", "to_port"]
            .into_iter()
            .filter(is_unread)
            .map(|name| (name, Value::number(-1_i64)))
            .collect()
    }

    fn share_out(&self, subjects: &mut [Subject], generator: &Generator) -> Diagnostics {
        for subject in subjects
            .iter_mut()
            .filter(|subject| subject.handle.kind.starts_with("aws_"))
        {
            // It adds the provider's default tags to `tags`.
            subject.withheld.insert("tags_all");
        }
        ownership::withhold_parts(subjects, generator);
        ownership::shared_rules(subjects, generator)
    }
}
