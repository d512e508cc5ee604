//! Says where connections are reset although they stay allowed.

use crate::network::Versions;
use berm_diagnostic::Diagnostic;
use berm_plan::list_subjects;
use berm_traffic::{Claim, Fact, Id, Target};
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub fn resets_connections(versions: &Versions) -> Option<Diagnostic> {
    let before = gateways_by_subnet(versions.before.iter().map(|stated| &stated.claim));
    let after = gateways_by_subnet(versions.after.iter().map(|stated| &stated.claim));
    let mut subnets = Vec::new();
    for (subnet, (name, old)) in &before {
        if after
            .get(subnet)
            .is_some_and(|(_, new)| !old.is_subset(new))
        {
            subnets.push(*name);
        }
    }
    if subnets.is_empty() {
        return None;
    }
    subnets.sort_unstable();
    let detail = format!(
        "The traffic of {} leaves through another NAT gateway afterwards. Connections that are open at the switch are \
         reset. If the gateway has another address, whoever admits only the old one refuses the new connections.",
        list_subjects(&subnets)
    );
    Some(Diagnostic::warning(
        "Open connections through NAT are reset",
        detail,
    ))
}

/// For each subnet whose table has a route to a NAT gateway, its address and those gateways.
fn gateways_by_subnet<'c>(
    claims: impl Iterator<Item = &'c Claim>,
) -> BTreeMap<&'c Id, (&'c str, BTreeSet<&'c Id>)> {
    let mut subnets = Vec::new();
    let mut tables: HashMap<&Id, &Id> = HashMap::new();
    let mut gateways: HashMap<&Id, BTreeSet<&Id>> = HashMap::new();
    for claim in claims {
        match &claim.fact {
            Fact::Subnet { id, vpc, .. } => subnets.push((id, vpc, &*claim.source)),
            Fact::TableAssociation { holder, table } | Fact::MainTable { vpc: holder, table } => {
                tables.insert(holder, table);
            }
            Fact::Route {
                table,
                target: Target::NatGateway(gateway),
                ..
            } => {
                gateways.entry(table).or_default().insert(gateway);
            }
            _ => {}
        }
    }
    let mut by_subnet = BTreeMap::new();
    for (subnet, vpc, name) in subnets {
        if let Some(used) = tables
            .get(subnet)
            .or(tables.get(vpc))
            .and_then(|table| gateways.get(table))
        {
            by_subnet.insert(subnet, (name, used.clone()));
        }
    }
    by_subnet
}
