//! Says in words what a claim decides, without what is sensitive in it.

use super::answer::Decision;
use crate::network::Network;
use crate::report::Secrets;
use crate::{Claim, Direction, Fact, Peer, Range, Services, UNKNOWN};

const HIDDEN: &str = "(sensitive value)";

/// Puts a claim into words. `None` for one that says only that something exists.
pub(super) fn decision(network: &Network, secrets: &Secrets, claim: &Claim) -> Option<Decision> {
    let name = |id| network.inventory.name(id);
    let spell_services = |services: &Services| {
        if claim.hides_ports {
            HIDDEN.to_owned()
        } else {
            services.to_string()
        }
    };
    let spell_range = |range: &Range| match range.known() {
        None => UNKNOWN.to_owned(),
        Some(range) if claim.hides_ranges || secrets.has_range(range) => HIDDEN.to_owned(),
        Some(range) => range.to_string(),
    };
    let spell_peer = |peer: &Peer| match peer {
        Peer::Range(range) => spell_range(range),
        Peer::PrefixList(id) | Peer::Group(id) => network.inventory.name(id).to_owned(),
    };
    let rule = match &claim.fact {
        Fact::Rule(rule) => {
            format!(
                "allow {} {} {}",
                spell_services(&rule.services),
                side(rule.direction),
                spell_peer(&rule.peer)
            )
        }
        Fact::AclEntry {
            direction,
            number,
            services,
            range,
            allows,
            ..
        } => {
            let action = if *allows { "allow" } else { "deny" };
            format!(
                "entry {number}: {action} {} {} {}",
                spell_services(services),
                side(*direction),
                spell_range(range)
            )
        }
        Fact::PrefixListEntry { list, range } => {
            format!("{} holds {}", name(list), spell_range(range))
        }
        Fact::Route {
            destination,
            target,
            ..
        } => {
            format!(
                "route {} to {}",
                spell_peer(destination),
                target.spell(|id| network.inventory.name(id))
            )
        }
        other => link_words(network, other)?,
    };
    Some(Decision {
        source: claim.source.clone(),
        rule,
    })
}

/// Puts into words a fact that ties objects together. Those hold nothing sensitive.
fn link_words(network: &Network, fact: &Fact) -> Option<String> {
    let name = |id| network.inventory.name(id);
    Some(match fact {
        Fact::AclAssociation {
            subnet: holder,
            acl: used,
        }
        | Fact::TableAssociation {
            holder,
            table: used,
        } => {
            format!("{} uses {}", name(holder), name(used))
        }
        Fact::DefaultAcl { vpc, acl } => {
            format!("{} is the default ACL of {}", name(acl), name(vpc))
        }
        Fact::MainTable { vpc, table } => {
            format!("{} is the main route table of {}", name(table), name(vpc))
        }
        Fact::Attached { vpc, .. } => format!("attached to {}", name(vpc)),
        Fact::NatGateway { subnet, .. } => format!("translates the address in {}", name(subnet)),
        Fact::Peering {
            vpcs: [near, far], ..
        }
        | Fact::TransitPeering {
            gateways: [near, far],
            ..
        }
        | Fact::TransitVpcAttachment {
            vpc: near,
            gateway: far,
            ..
        } => {
            format!("links {} and {}", name(near), name(far))
        }
        Fact::TransitPropagation { attachment, .. } => {
            format!("route propagated by {}", name(attachment))
        }
        _ => return None,
    })
}

fn side(direction: Direction) -> &'static str {
    match direction {
        Direction::Ingress => "from",
        Direction::Egress => "to",
    }
}
