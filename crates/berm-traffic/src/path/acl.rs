//! Network ACLs: the matching entry with the lowest number decides, and what matches none is denied.

use super::associations::associations;
use super::packet::Packet;
use super::tracer::Tracer;
use crate::bounds::{Bounds, Truth};
use crate::groups::{way, why_uncertain};
use crate::network::{Topic, holds};
use crate::trace::{Hop, Leg};
use crate::{Claim, Direction, Fact, Id, Peer, UNKNOWN};

/// The connections whose `packet` the ACL of `subnet` passes in this direction.
pub(super) fn acl(
    tracer: &mut Tracer,
    subnet: &Id,
    direction: Direction,
    packet: Packet,
) -> Bounds {
    if &**subnet == UNKNOWN {
        return tracer.unknown_gate(|| "the subnet of an end is known only after apply".to_owned());
    }
    let network = tracer.network;
    let mut cases = Vec::new();
    for association in associations(network, Topic::Acl, subnet) {
        cases.push(match association {
            Some(
                claim @ Claim {
                    fact: Fact::AclAssociation { acl, .. } | Fact::DefaultAcl { acl, .. },
                    ..
                },
            ) => judge_by_entries(tracer, claim, acl, direction, packet),
            _ => {
                tracer.assume(|| format!("the network ACL of {}", network.inventory.name(subnet)));
                Bounds::open()
            }
        });
    }
    Bounds::one_of(cases)
}

fn judge_by_entries<'a>(
    tracer: &mut Tracer<'_, 'a>,
    association: &'a Claim,
    acl: &'a Id,
    direction: Direction,
    packet: Packet,
) -> Bounds {
    let network = tracer.network;
    let name = network.inventory.name(acl);
    if &**acl == UNKNOWN {
        return tracer.unknown_gate(|| {
            format!(
                "the ACL of {} is known only after apply",
                association.source
            )
        });
    }
    if network.inventory.is_foreign(acl) {
        // An entry in another state may come ahead of any that this one shows.
        tracer.assume(|| format!("the entries of {name}"));
        return Bounds::open();
    }
    let other = if direction == Direction::Egress {
        packet.destination
    } else {
        packet.source
    };
    let mut claims = vec![association];
    let mut allowed = Bounds::closed();
    let mut denied = Bounds::closed();
    for claim in network.about(Topic::Filter(direction), acl) {
        let Fact::AclEntry {
            services,
            range,
            allows,
            ..
        } = &claim.fact
        else {
            continue;
        };
        let is_peer = other.address.is_in(*range);
        if is_peer == Truth::No {
            continue;
        }
        let applies = Bounds::exactly(services.clone()).given(is_peer.and(holds(claim)));
        let decided = Bounds {
            certain: applies.certain.without(&denied.possible),
            possible: applies
                .possible
                .without(&denied.certain)
                .without(&allowed.certain),
        };
        if tracer.is_asked_about(&decided.possible, packet.leg) {
            claims.push(claim);
            tracer.doubt_if(is_peer, || {
                why_uncertain(network, claim, &Peer::Range(*range))
            });
        }
        if *allows {
            allowed = allowed.or(&decided);
        } else {
            denied = denied.or(&applies);
        }
    }
    if packet.leg == Leg::Reply {
        allowed = requests_answered(&allowed);
    }
    tracer.record(|| Hop {
        leg: packet.leg,
        groups: None,
        gate: format!("{} entries of {name}", way(direction)),
        owner: Some(acl.to_string()),
        allowed: allowed.clone(),
        refusal: refusal(&claims, name, direction, packet.leg),
        claims,
    });
    allowed
}

/// Why the ACL with this name blocks what it blocks. `claims` are the entries that bear on the question.
fn refusal(claims: &[&Claim], name: &str, direction: Direction, leg: Leg) -> String {
    let way = way(direction);
    let what = if leg == Leg::Reply { "its reply" } else { "it" };
    for claim in claims {
        if let Fact::AclEntry {
            number,
            allows: false,
            ..
        } = claim.fact
        {
            return format!("{way} entry {number} of {name} denies {what}");
        }
    }
    format!("no {way} entry of {name} allows {what}")
}

/// The requests whose replies are among the `allowed` packets.
fn requests_answered(allowed: &Bounds) -> Bounds {
    if allowed.is_certain() {
        return Bounds::exactly(allowed.certain.requests_answered());
    }
    Bounds {
        certain: allowed.certain.requests_answered(),
        possible: allowed.possible.requests_answered(),
    }
}
