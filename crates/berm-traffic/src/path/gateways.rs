//! Whether a gateway that a route names takes a packet.

use super::packet::Packet;
use super::tracer::Tracer;
use crate::bounds::{Bounds, Truth};
use crate::network::{Network, Topic, holds};
use crate::trace::{Hop, Leg};
use crate::{Claim, Fact, Id, Protocol, Services, UNKNOWN};

/// Records the gateway as a hop, which is open if `claims` hold.
pub(super) fn pass<'a>(
    tracer: &mut Tracer<'_, 'a>,
    gateway: &Id,
    claims: &[&'a Claim],
    leg: Leg,
    failure: &str,
) -> Bounds {
    let network = tracer.network;
    let name = network.inventory.name(gateway);
    let exists = if network.inventory.is_foreign(gateway) {
        Truth::Yes
    } else {
        network.exists(gateway)
    };
    let is_in_place = claims
        .iter()
        .map(|claim| holds(claim))
        .max()
        .unwrap_or(Truth::No);
    let allowed = Bounds::open().given(exists.and(is_in_place));
    tracer.record(|| Hop {
        leg,
        groups: None,
        gate: name.to_owned(),
        owner: Some(gateway.to_string()),
        allowed: allowed.clone(),
        claims: [claims, network.about(Topic::Object, gateway)].concat(),
        refusal: format!(
            "{name} {}",
            if exists == Truth::No {
                "does not exist"
            } else {
                failure
            }
        ),
    });
    allowed
}

/// Whether the gateway exists and is attached to the VPC.
pub(super) fn attached(
    tracer: &mut Tracer,
    gateway: &Id,
    vpc: Option<&Id>,
    packet: Packet,
) -> Bounds {
    let network = tracer.network;
    if &**gateway == UNKNOWN {
        return tracer
            .unknown_gate(|| "the target of a route is known only after apply".to_owned());
    }
    if network.inventory.is_foreign(gateway) {
        tracer.assume(|| gateway.to_string());
        return Bounds::open();
    }
    let mut attachments = network.about(Topic::Definition, gateway).to_vec();
    attachments.retain(|claim| match &claim.fact {
        Fact::Attached { vpc: own, .. } => vpc.is_none_or(|vpc| vpc == own) || &**own == UNKNOWN,
        _ => false,
    });
    pass(
        tracer,
        gateway,
        &attachments,
        packet.leg,
        "is not attached to the VPC",
    )
}

/// A VPC's gateways serve only the interfaces of that VPC.
pub(super) fn only_for_own(
    tracer: &mut Tracer,
    gateway: &Id,
    vpc: Option<&Id>,
    packet: Packet,
) -> Bounds {
    let network = tracer.network;
    if network.vpc_of(packet.source) != vpc {
        let name = network.inventory.name(gateway);
        return tracer.refuse(packet.leg, Some(gateway), || {
            format!("{name} serves only its own VPC")
        });
    }
    Bounds::open()
}

/// An internet gateway translates only for an interface that has a public address.
pub(super) fn public_address(tracer: &mut Tracer, packet: Packet) -> Bounds {
    let is_public = packet.source.is_public;
    tracer.doubt_if(is_public, || {
        "it is not known whether the end has a public address".to_owned()
    });
    let allowed = Bounds::open().given(is_public);
    tracer.record(|| Hop {
        leg: Leg::Request,
        groups: None,
        gate: "public address".to_owned(),
        owner: None,
        allowed: allowed.clone(),
        claims: Vec::new(),
        refusal: "the end has no public address".to_owned(),
    });
    allowed
}

pub(super) fn may_be_linked(network: &Network, from: &Id, to: &Id) -> bool {
    let is_in_transit = |vpc: &Id| {
        let mut links = network.about(Topic::Links, vpc).iter();
        links.any(|claim| matches!(claim.fact, Fact::TransitVpcAttachment { .. }))
    };
    let mut links = network.about(Topic::Links, from).iter();
    network.inventory.is_foreign(from)
        || network.inventory.is_foreign(to)
        || links.any(|claim| matches!(&claim.fact, Fact::Peering { vpcs, .. } if vpcs.contains(to)))
        || (is_in_transit(from) && is_in_transit(to))
}

/// The protocols that a NAT gateway passes.
pub(super) fn translatable() -> Services {
    Services::protocol(Protocol::ICMP)
        .or(&Services::protocol(Protocol::TCP))
        .or(&Services::protocol(Protocol::UDP))
}
