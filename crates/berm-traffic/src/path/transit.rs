//! Transit gateways: a packet enters by an attachment, whose route table names the attachment that it leaves by.

use super::acl::acl;
use super::packet::Packet;
use super::routes::{Candidate, Origin, prefix_len};
use super::tracer::Tracer;
use crate::bounds::{Bounds, Truth};
use crate::network::{Network, Topic, holds};
use crate::party::Location;
use crate::{Direction, Fact, Id, Target};

/// The packet passes a gateway or an attachment, which may have security group referencing turned off.
pub(super) fn heed_references<'p>(
    network: &Network,
    id: &Id,
    mut packet: Packet<'p>,
) -> Packet<'p> {
    for claim in network.about(Topic::NoGroupReferences, id) {
        packet.appearance.names_sender = packet.appearance.names_sender.and(holds(claim).negated());
    }
    packet
}

/// Traffic enters through the attachment's subnet in its own zone, and passes that subnet's inbound ACL.
pub(super) fn attachment_subnet(
    tracer: &mut Tracer,
    attachment: &Id,
    subnets: &[Id],
    from: &Id,
    packet: Packet,
) -> Bounds {
    let network = tracer.network;
    let name = network.inventory.name(attachment);
    if subnets.contains(from) {
        return acl(tracer, from, Direction::Ingress, packet);
    }
    let mut cases = Vec::new();
    for subnet in subnets {
        match (network.zone_of_subnet(subnet), network.zone_of_subnet(from)) {
            (Some(theirs), Some(ours)) if theirs == ours => {
                return acl(tracer, subnet, Direction::Ingress, packet);
            }
            (Some(_), Some(_)) => {}
            _ if network.inventory.is_foreign(subnet) => {
                cases.push(acl(tracer, subnet, Direction::Ingress, packet))
            }
            _ => cases.push(tracer.unknown_gate(|| {
                format!("it is not known whether {name} has a subnet in the end's zone")
            })),
        }
    }
    if cases.is_empty() {
        return tracer.refuse(packet.leg, Some(attachment), || {
            format!("{name} has no subnet in the end's zone")
        });
    }
    Bounds::one_of(cases)
}

/// A peering attachment has a table on each of its gateways.
pub(super) fn belongs_elsewhere(network: &Network, table: &Id, gateway: &Id) -> bool {
    let mut definitions = network.about(Topic::Definition, table).iter();
    definitions.any(
        |claim| matches!(&claim.fact, Fact::TransitTable { gateway: own, .. } if own != gateway),
    )
}

/// Adds the routes to the VPCs that propagate into `table`. Returns whether something whose ranges the state does
/// not show, such as a VPN, may have given it a route for the destination.
pub(super) fn propagated_routes<'a>(
    tracer: &mut Tracer<'_, 'a>,
    table: &Id,
    destination: &Location,
    candidates: &mut Vec<Candidate<'a>>,
) -> bool {
    let network = tracer.network;
    let mut may_have_learnt_more = false;
    let destination_vpc = network.vpc_of(destination);
    for propagation in network.about(Topic::Propagations, table) {
        let Fact::TransitPropagation { attachment, .. } = &propagation.fact else {
            continue;
        };
        let vpc = network
            .about(Topic::Definition, attachment)
            .iter()
            .find_map(|claim| match &claim.fact {
                Fact::TransitVpcAttachment { vpc, .. } => Some(vpc),
                _ => None,
            });
        let ranges = vpc.map_or(&[][..], |vpc| network.about(Topic::Ranges, vpc));
        let is_there = vpc.is_some() && destination_vpc == vpc;
        if ranges.is_empty() {
            let is_unseen = vpc.map_or(network.exists(attachment) != Truth::No, |vpc| {
                network.inventory.is_foreign(vpc)
            });
            let is_unseen = is_unseen || network.inventory.is_foreign(attachment);
            may_have_learnt_more |= is_unseen && (is_there || !destination.is_inside());
        }
        let has_one_range = ranges.len() == 1;
        for claim in ranges {
            let Fact::VpcRange { range, .. } = claim.fact else {
                continue;
            };
            let is_in_range = if is_there && has_one_range {
                Truth::Yes
            } else {
                destination.address.is_in(range)
            };
            if is_in_range == Truth::No {
                continue;
            }
            tracer.doubt_if(is_in_range, || {
                format!(
                    "it is not known which ranges {} propagates",
                    propagation.source
                )
            });
            candidates.push(Candidate {
                prefix_len: prefix_len(range),
                origin: Origin::Propagated,
                applies: is_in_range.and(holds(propagation)).and(holds(claim)),
                target: Target::Attachment(attachment.clone()),
                claims: vec![propagation],
            });
        }
    }
    may_have_learnt_more
}

/// The subnets of an attachment through which a packet may come out: the one in the zone that it came from, or any.
pub(super) fn exits<'s>(network: &Network, subnets: &'s [Id], zone: Option<&str>) -> Vec<&'s Id> {
    let near = subnets
        .iter()
        .find(|subnet| zone.is_some() && network.zone_of_subnet(subnet) == zone);
    near.map_or_else(|| subnets.iter().collect(), |subnet| vec![subnet])
}
