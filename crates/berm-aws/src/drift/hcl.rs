//! The blocks that take over a rule made by hand. They are for the root module.

use super::references::References;
use super::secrets::Hidden;
use super::strays::GroupWithStrays;
use crate::fields::{items, texts};
use crate::rules::{DIRECTIONS, EGRESS, INGRESS, Peer, Rule};
use crate::secrecy::HIDDEN;
use berm_syntax::quote;
use berm_value::Value;

/// A value that is `hidden` is written as text that the provider refuses, for the user to replace.
pub fn blocks(
    group: &GroupWithStrays,
    id: &str,
    rule: &Rule,
    description: &str,
    references: &References,
    hidden: Hidden,
) -> String {
    let kind = if rule.egress { EGRESS } else { INGRESS };
    let name = format!(
        "{}_{}",
        group.address.resource.name.name,
        id.trim_start_matches("sgr-")
    );
    let reference = |id: &str| references.get(id).unwrap_or_else(|| quote(id));
    let provider = &group.handle.provider;
    let mut arguments = Vec::new();
    if let Some(alias) = &provider.alias {
        arguments.push(("provider", format!("{}.{alias}", provider.source.name)));
    }
    if let Some(region) = &group.region {
        arguments.push(("region", quote(region)));
    }
    arguments.push(("security_group_id", reference(&group.id)));
    if !description.is_empty() {
        arguments.push(("description", quote(description)));
    }
    arguments.push(("ip_protocol", quote(&rule.protocol)));
    if matches!(rule.protocol.as_str(), "tcp" | "udp" | "icmp" | "icmpv6") {
        for (name, port) in [("from_port", rule.ports.0), ("to_port", rule.ports.1)] {
            let port = if hidden.ports {
                quote(HIDDEN)
            } else {
                port.to_string()
            };
            arguments.push((name, port));
        }
    }
    let (argument, mut peer) = match &rule.peer {
        Peer::Ipv4(range) => ("cidr_ipv4", quote(range)),
        Peer::Ipv6(range) => ("cidr_ipv6", quote(range)),
        Peer::PrefixList(list) => ("prefix_list_id", reference(list)),
        Peer::Group(peer) => (
            "referenced_security_group_id",
            reference(with_account(group.handle.value(), peer)),
        ),
    };
    // A reference shows no id.
    if hidden.peer && peer.contains(rule.peer.as_str()) {
        peer = quote(HIDDEN);
    }
    arguments.push((argument, peer));
    let width = arguments
        .iter()
        .map(|(name, _)| name.len())
        .max()
        .unwrap_or_default();
    let body: String = arguments
        .iter()
        .map(|(name, value)| format!("  {name:width$} = {value}\n"))
        .collect();
    let id = group
        .region
        .as_ref()
        .map_or_else(|| id.to_owned(), |region| format!("{id}@{region}"));
    format!(
        "import {{\n  to = {kind}.{name}\n  id = {}\n}}\n\nresource \"{kind}\" \"{name}\" {{\n{body}}}\n",
        quote(&id)
    )
}

/// A peer group as the group's own lists spell it: as `ACCOUNT/sg-…` if it is in another account.
fn with_account<'v>(group: &'v Value, peer: &'v str) -> &'v str {
    let rules = DIRECTIONS
        .into_iter()
        .flat_map(|direction| items(group, direction));
    let mut peers = rules.flat_map(|rule| texts(rule, "security_groups"));
    peers
        .find(|spelled| spelled.split_once('/').is_some_and(|(_, id)| id == peer))
        .unwrap_or(peer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fields::{object, strings};

    #[test]
    fn a_peer_in_another_account_keeps_the_account() {
        let rule = object([("security_groups", strings(["sg-1", "111122223333/sg-2"]))]);
        let group = object([("egress", Value::tuple(vec![rule]))]);
        assert_eq!(with_account(&group, "sg-1"), "sg-1");
        assert_eq!(with_account(&group, "sg-2"), "111122223333/sg-2");
        assert_eq!(
            with_account(&group, "111122223333/sg-2"),
            "111122223333/sg-2"
        );
    }
}
