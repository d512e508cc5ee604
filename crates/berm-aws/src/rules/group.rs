//! A group's `ingress` and `egress`, which after a read list every rule that it has, whoever made it.

use super::{Peer, Rule, Rules};
use crate::account_region::AccountRegion;
use crate::fields::{flag, items, text, texts};
use berm_diagnostic::Diagnostics;
use berm_engine::{Handle, ObjectReader};
use berm_value::Value;

pub const GROUP: &str = "aws_security_group";
/// What the provider starts the name of a group with that has neither `name` nor `name_prefix`.
pub const DEFAULT_PREFIX: &str = "terraform-";
pub const DIRECTIONS: [&str; 2] = ["ingress", "egress"];

pub fn is_group(kind: &str) -> bool {
    kind == GROUP || kind == "aws_default_security_group"
}

#[derive(Clone, Debug)]
pub struct Group {
    pub handle: Handle,
    pub id: String,
}

impl Group {
    pub async fn fetch(
        object_reader: &ObjectReader<'_>,
        account_region: &AccountRegion,
        id: &str,
    ) -> Result<Self, Diagnostics> {
        Ok(Self {
            handle: account_region.fetch(object_reader, GROUP, id).await?,
            id: id.to_owned(),
        })
    }

    pub fn rules(&self) -> Rules {
        Self::rules_of(self.handle.value(), &self.id)
    }

    /// The known rules in the value of a group.
    pub fn rules_of(value: &Value, id: &str) -> Rules {
        let blocks = DIRECTIONS.into_iter().flat_map(|direction| {
            items(value, direction)
                .iter()
                .map(move |block| (direction, block))
        });
        let rules = blocks.flat_map(|(direction, block)| {
            let groups = texts(block, "security_groups").chain(flag(block, "self").then_some(id));
            let protocol = text(block, "protocol").unwrap_or("-1");
            let description = text(block, "description").unwrap_or_default();
            peers(block, groups).map(move |peer| {
                (
                    Rule::new(direction == "egress", protocol, block, peer),
                    description.to_owned(),
                )
            })
        });
        rules.collect()
    }
}

/// The peers of an inline rule or of an `aws_security_group_rule`, which name their groups differently.
pub(super) fn peers<'v>(
    rule: &'v Value,
    groups: impl Iterator<Item = &'v str>,
) -> impl Iterator<Item = Peer> {
    let ranges = texts(rule, "cidr_blocks")
        .chain(texts(rule, "ipv6_cidr_blocks"))
        .map(Peer::range);
    let lists = texts(rule, "prefix_list_ids").map(|id| Peer::PrefixList(id.to_owned()));
    ranges.chain(lists).chain(groups.map(Peer::group))
}
