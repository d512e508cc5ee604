//! Rules that are resources of their own.

use super::group::peers;
use super::{Peer, Rule};
use crate::account_region::AccountRegion;
use crate::fields::{flag, integer, text, texts};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Handle, ObjectReader};
use berm_value::Value;
use std::collections::BTreeMap;

pub const MANY_PEERS: &str = "aws_security_group_rule";
pub const INGRESS: &str = "aws_vpc_security_group_ingress_rule";
pub const EGRESS: &str = "aws_vpc_security_group_egress_rule";
pub const RULE_KINDS: [&str; 3] = [MANY_PEERS, INGRESS, EGRESS];

pub fn is_rule(kind: &str) -> bool {
    RULE_KINDS.contains(&kind)
}

/// What one rule resource says.
#[derive(Clone, Debug)]
pub struct Declared {
    kind: String,
    value: Value,
    pub group: String,
    /// Those whose peer is known.
    pub rules: Vec<Rule>,
}

impl Declared {
    /// The rules that a resource declares. `None` while the group, the protocol or a port is unknown.
    pub fn new(kind: &str, value: &Value) -> Option<Self> {
        let group = text(value, "security_group_id")?;
        if ["from_port", "to_port"]
            .into_iter()
            .filter_map(|name| value.get(name))
            .any(|port| !port.is_known())
        {
            return None;
        }
        let rules = if kind == MANY_PEERS {
            let egress = text(value, "type")? == "egress";
            let protocol = text(value, "protocol")?;
            let peer_group = if flag(value, "self") {
                Some(group)
            } else {
                text(value, "source_security_group_id")
            };
            peers(value, peer_group.into_iter())
                .map(|peer| Rule::new(egress, protocol, value, peer))
                .collect()
        } else {
            Vec::from_iter(single(kind == EGRESS, value))
        };
        Some(Self {
            kind: kind.to_owned(),
            value: value.clone(),
            group: group.to_owned(),
            rules,
        })
    }

    pub fn all_stored(object_reader: &ObjectReader) -> Vec<(Handle, Self)> {
        object_reader
            .stored(is_rule)
            .into_iter()
            .filter_map(|handle| Some((handle.clone(), Self::new(&handle.kind, handle.value())?)))
            .collect()
    }

    /// The id by which the existing rules import as this resource.
    pub async fn import_id(
        &self,
        object_reader: &ObjectReader<'_>,
        account_region: &AccountRegion,
        listings: &mut Listings,
    ) -> Result<String, Diagnostics> {
        if self.kind == MANY_PEERS {
            return Ok(self.composite_id());
        }
        if !listings.contains_key(&self.group) {
            listings.insert(
                self.group.clone(),
                listed(object_reader, account_region, &self.group).await?,
            );
        }
        let id = self
            .rules
            .first()
            .and_then(|rule| listings.get(&self.group)?.get(rule));
        let missing = || {
            Diagnostic::error(
                "Rule not found",
                format!("AWS does not list the expected rule of {} yet.", self.group),
            )
        };
        Ok(id.ok_or_else(missing)?.clone())
    }

    /// `GROUP_TYPE_PROTOCOL_FROM_TO_SOURCE...`, with each part spelled as the resource spells it.
    fn composite_id(&self) -> String {
        let value = &self.value;
        let protocol = text(value, "protocol")
            .filter(|protocol| *protocol != "-1")
            .unwrap_or("all");
        let ports = ["from_port", "to_port"]
            .map(|name| integer(value, name).unwrap_or_default().to_string());
        let peer_group = if flag(value, "self") {
            Some("self")
        } else {
            text(value, "source_security_group_id")
        };
        let sources = ["cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids"]
            .into_iter()
            .flat_map(|name| texts(value, name));
        let head = [
            self.group.as_str(),
            text(value, "type").unwrap_or_default(),
            protocol,
        ]
        .into_iter()
        .chain(ports.iter().map(String::as_str));
        head.chain(sources)
            .chain(peer_group)
            .collect::<Vec<_>>()
            .join("_")
    }
}

/// The id of each rule, by group.
pub type Listings = BTreeMap<String, BTreeMap<Rule, String>>;

/// Asks AWS for the id of each rule of a group.
pub async fn listed(
    object_reader: &ObjectReader<'_>,
    account_region: &AccountRegion,
    group: &str,
) -> Result<BTreeMap<Rule, String>, Diagnostics> {
    let ids = account_region
        .list(
            object_reader,
            "aws_vpc_security_group_rules",
            "group-id",
            group,
        )
        .await?;
    let reading = ids.iter().map(async |id| {
        let found = account_region
            .look_up(
                object_reader,
                "aws_vpc_security_group_rule",
                [("security_group_rule_id", Value::string(id))],
            )
            .await?;
        Ok::<_, Diagnostics>(
            single(flag(&found, "is_egress"), &found).map(|rule| (rule, id.clone())),
        )
    });
    Ok(futures::future::try_join_all(reading)
        .await?
        .into_iter()
        .flatten()
        .collect())
}

/// The stored resource that owns each rule, by group and rule.
pub fn owners(object_reader: &ObjectReader) -> BTreeMap<(String, Rule), Handle> {
    let each_rule = |(handle, declared): (Handle, Declared)| {
        declared
            .rules
            .into_iter()
            .map(move |rule| ((declared.group.clone(), rule), handle.clone()))
    };
    Declared::all_stored(object_reader)
        .into_iter()
        .flat_map(each_rule)
        .collect()
}

fn single(egress: bool, value: &Value) -> Option<Rule> {
    let range = text(value, "cidr_ipv4")
        .or(text(value, "cidr_ipv6"))
        .map(Peer::range);
    let list = text(value, "prefix_list_id").map(|id| Peer::PrefixList(id.to_owned()));
    let group = text(value, "referenced_security_group_id").map(Peer::group);
    Some(Rule::new(
        egress,
        text(value, "ip_protocol")?,
        value,
        range.or(list).or(group)?,
    ))
}
