//! The way between two interfaces: ACLs, routes and gateways. None of them keeps state, so a reply must pass too.
//!
//! This file is the walk, whose steps call each other. The files beside it judge or record hops, and follow nothing.

mod acl;
mod associations;
mod gateways;
mod packet;
mod routes;
mod tracer;
mod transit;

use crate::bounds::{Bounds, Truth};
use crate::network::{Network, Topic, holds};
use crate::party::{Appearance, Location, Realm};
use crate::trace::{Hop, Leg, Trace};
use crate::{Cidr, Claim, Direction, Fact, Family, Id, Target, UNKNOWN};
use acl::acl;
use associations::associations;
use packet::Packet;
use tracer::Tracer;

/// The most gateways that are tried for one connection. Doubtful routes that form a loop branch without end.
const MAX_STEPS: u16 = 200;

/// Follows packets through a network, and tells the trace, if there is one, what they meet.
pub(crate) struct Path<'w, 'a> {
    network: &'w Network<'a>,
    tracer: Tracer<'w, 'a>,
    /// How the request has arrived, by any of the ways that it may take.
    appearance: Option<Appearance>,
    steps_left: u16,
}

impl<'w, 'a> Path<'w, 'a> {
    pub fn new(network: &'w Network<'a>, trace: Option<&'w mut Trace<'a>>) -> Self {
        Self {
            network,
            tracer: Tracer::new(network, trace),
            appearance: None,
            steps_left: MAX_STEPS,
        }
    }

    /// The connections that `from` can open to `to` if no security group is in the way, and how the groups see them.
    pub fn connection(mut self, from: &Location, to: &Location) -> (Bounds, Appearance) {
        let request = Packet::new(from, to, Leg::Request);
        let allowed = match (from.is_inside(), to.is_inside()) {
            (true, _) => self.send(request),
            // Only the reply's routes tell through which gateway something outside comes in.
            (false, true) if from.address.cidr().is_some() => self.send(request.counterpart()),
            // An AWS service opens no connections, and two outsiders are not this network's concern.
            (false, _) => self.tracer.refuse(Leg::Request, None, || {
                "neither end opens connections here".to_owned()
            }),
        };
        (
            allowed.given(from.exists.and(to.exists)),
            self.appearance.unwrap_or(Appearance::DIRECT),
        )
    }

    /// Follows a packet from its source. A request's reply is included, and so is the request of a reply that leaves.
    fn send(&mut self, packet: Packet) -> Bounds {
        match packet.source.subnet() {
            Some(subnet) => self.leave(subnet, packet),
            None => {
                self.tracer.assume(|| "the subnet of an end".to_owned());
                self.without_routes(packet)
            }
        }
    }

    fn leave(&mut self, subnet: &Id, packet: Packet) -> Bounds {
        if packet.destination.subnet() == Some(subnet) && &**subnet != UNKNOWN {
            // Traffic within a subnet meets no ACL and no route.
            return self.answer(packet);
        }
        let filtered = acl(&mut self.tracer, subnet, Direction::Egress, packet);
        filtered.and(&self.route(subnet, packet))
    }

    /// The packet has reached the VPC `vpc`, or is still in it, and is to be delivered there.
    fn deliver(&mut self, vpc: Option<&Id>, packet: Packet) -> Bounds {
        let network = self.network;
        let destination = packet.destination;
        let is_here = match vpc {
            None => Truth::Yes,
            Some(vpc) if destination.is_inside() => network
                .vpc_of(destination)
                .is_none_or(|own| own == vpc)
                .into(),
            // The ranges of a VPC in another state are not known, so the route that leads there is believed.
            Some(vpc) if network.inventory.is_foreign(vpc) => {
                destination.address.cidr().is_some().into()
            }
            Some(vpc) => network.has_address(vpc, destination.address),
        };
        if is_here == Truth::No {
            return self.tracer.refuse(packet.leg, vpc, || {
                format!(
                    "the route ends in {}, and the end is not there",
                    vpc.map_or("", |vpc| network.inventory.name(vpc))
                )
            });
        }
        self.tracer.doubt_if(is_here, || {
            "the range of a VPC is known only after apply".to_owned()
        });
        self.arrive(packet).given(is_here)
    }

    /// The last hop.
    fn arrive(&mut self, packet: Packet) -> Bounds {
        if !packet.destination.is_inside() {
            self.tracer
                .assume(|| "what lies at the outside range".to_owned());
            return self.come_back(packet);
        }
        let admitted = match packet.destination.subnet() {
            Some(subnet) => acl(&mut self.tracer, subnet, Direction::Ingress, packet),
            None => Bounds::open(),
        };
        admitted.and(&self.answer(packet))
    }

    /// The packet has reached an interface. If it is a request, the reply goes to the address that it now bears.
    fn answer(&mut self, packet: Packet) -> Bounds {
        if packet.leg == Leg::Reply {
            return Bounds::open();
        }
        let family = self.network.family;
        self.appearance = Some(self.appearance.map_or(packet.appearance, |other| {
            other.or(packet.appearance, family)
        }));
        self.send(packet.counterpart())
    }

    /// The packet has left the known network. Its counterpart is taken to come back the same way.
    fn come_back(&mut self, packet: Packet) -> Bounds {
        match packet.source.subnet() {
            Some(subnet) => acl(
                &mut self.tracer,
                subnet,
                Direction::Ingress,
                packet.counterpart(),
            ),
            None => Bounds::open(),
        }
    }

    /// Judges by what can be told when the route table is in another state.
    fn without_routes(&mut self, packet: Packet) -> Bounds {
        let network = self.network;
        if let (Some(from), Some(to)) = (
            network.vpc_of(packet.source),
            network.vpc_of(packet.destination),
        ) && from != to
            && !gateways::may_be_linked(network, from, to)
        {
            return self.tracer.refuse(packet.leg, Some(from), || {
                format!(
                    "nothing links {} and {}",
                    network.inventory.name(from),
                    network.inventory.name(to)
                )
            });
        }
        if !packet.destination.is_on_internet() {
            return self.arrive(packet);
        }
        // A request may leave through a NAT gateway, but only a public address can be called.
        let is_addressable = if packet.leg == Leg::Reply {
            gateways::public_address(&mut self.tracer, packet)
        } else {
            Bounds::open()
        };
        is_addressable.and(&self.come_back(packet))
    }

    /// Follows a packet that has left `subnet`, or has been handed to it by a gateway.
    fn route(&mut self, subnet: &Id, packet: Packet) -> Bounds {
        let network = self.network;
        let vpc = network.vpc_of_subnet(subnet);
        let mut cases = Vec::new();
        for association in associations(network, Topic::Table, subnet) {
            cases.push(match association {
                Some(
                    claim @ Claim {
                        fact: Fact::TableAssociation { table, .. } | Fact::MainTable { table, .. },
                        ..
                    },
                ) => self.judge_by_routes(claim, table, subnet, packet),
                _ => self.unseen_table(vpc, packet, || {
                    format!("the route table of {}", network.inventory.name(subnet))
                }),
            });
        }
        Bounds::one_of(cases)
    }

    fn unseen_table(
        &mut self,
        vpc: Option<&Id>,
        packet: Packet,
        part: impl FnOnce() -> String,
    ) -> Bounds {
        if packet.seeks_internet {
            return Bounds::open();
        }
        // Every table has the local route, so it need not be seen.
        if vpc.is_none() || vpc != self.network.vpc_of(packet.destination) {
            self.tracer.assume(part);
        }
        self.without_routes(packet)
    }

    fn judge_by_routes(
        &mut self,
        association: &'a Claim,
        table: &'a Id,
        subnet: &Id,
        packet: Packet,
    ) -> Bounds {
        let network = self.network;
        if &**table == UNKNOWN {
            return self.give_up(packet, || {
                format!(
                    "the route table of {} is known only after apply",
                    association.source
                )
            });
        }
        let vpc = network.vpc_of_subnet(subnet);
        let mut candidates = routes::static_routes(&mut self.tracer, table, packet.destination);
        candidates.extend(routes::local_route(network, vpc, packet.destination));
        let (chosen, may_miss) = routes::choose(candidates);
        let mut cases = Vec::new();
        for route in chosen {
            routes::record_route(&mut self.tracer, association, table, &route, packet);
            cases.push(self.follow(&route.target, subnet, packet));
        }
        if may_miss && network.inventory.is_foreign(table) {
            cases.push(self.unseen_table(vpc, packet, || format!("the routes of {table}")));
        } else if may_miss {
            cases.push(routes::no_route(
                &mut self.tracer,
                association,
                table,
                packet,
            ));
        }
        Bounds::one_of(cases)
    }

    /// Follows a packet that the route table of `subnet` has sent to `target`.
    fn follow(&mut self, target: &Target, subnet: &Id, mut packet: Packet) -> Bounds {
        let network = self.network;
        let vpc = network.vpc_of_subnet(subnet);
        if let Some(rest) = self.count_step(&mut packet) {
            return rest;
        }
        if packet.seeks_internet {
            return match target {
                Target::InternetGateway(_) | Target::EgressOnlyGateway(_) => Bounds::open(),
                Target::Appliance(_) => Bounds::unknown(),
                _ => Bounds::closed(),
            };
        }
        match target {
            Target::Local if packet.destination.subnet() == Some(subnet) => self.arrive(packet),
            Target::Local => self.deliver(vpc, packet),
            Target::Blackhole | Target::Attachment(_) => Bounds::closed(),
            Target::InternetGateway(id) => self.internet_gateway(id, vpc, packet),
            Target::EgressOnlyGateway(id) if packet.leg == Leg::Reply => {
                self.tracer.refuse(Leg::Request, Some(id), || {
                    format!(
                        "{} lets nothing in that it has not let out",
                        network.inventory.name(id)
                    )
                })
            }
            Target::EgressOnlyGateway(id) => self.internet_gateway(id, vpc, packet),
            Target::GatewayEndpoint(id) => {
                let usable = gateways::attached(&mut self.tracer, id, vpc, packet)
                    .and(&gateways::only_for_own(&mut self.tracer, id, vpc, packet));
                usable.and(&self.come_back(packet))
            }
            Target::NatGateway(id) => self.nat_gateway(id, subnet, packet),
            Target::Peering(id) => self.peering(id, vpc, packet),
            Target::TransitGateway(id) => self.enter_transit(id, subnet, packet),
            Target::Outside(id) if !packet.destination.is_inside() => self.beyond(id, packet),
            Target::Outside(id) | Target::Appliance(id) => self.give_up(packet, || {
                format!(
                    "berm does not model what {} does with traffic that is routed to it",
                    network.inventory.name(id)
                )
            }),
        }
    }

    /// The packet goes into a gateway whose far side is not in the state.
    fn beyond(&mut self, gateway: &Id, packet: Packet) -> Bounds {
        let name = self.network.inventory.name(gateway);
        if &**gateway == UNKNOWN {
            return self.give_up(packet, || {
                "the target of a route is known only after apply".to_owned()
            });
        }
        self.tracer.assume(|| format!("what lies beyond {name}"));
        self.arrive(packet)
    }

    fn internet_gateway(&mut self, gateway: &Id, vpc: Option<&Id>, packet: Packet) -> Bounds {
        let network = self.network;
        let destination = packet.destination;
        // An interface has the same IPv6 address in its VPC and on the internet.
        let is_in_other_vpc = network.family == Family::V6
            && network
                .vpc_of(destination)
                .is_some_and(|theirs| Some(theirs) != vpc)
            && !destination.address.cidr().is_some_and(Cidr::is_private);
        if !destination.is_on_internet() && !is_in_other_vpc {
            let name = network.inventory.name(gateway);
            return self.tracer.refuse(packet.leg, Some(gateway), || {
                format!("the route leads to {name}, and the end is not on the internet")
            });
        }
        let attached = gateways::attached(&mut self.tracer, gateway, vpc, packet);
        let usable = attached
            .and(&gateways::public_address(&mut self.tracer, packet))
            .and(&gateways::only_for_own(
                &mut self.tracer,
                gateway,
                vpc,
                packet,
            ));
        usable.and(&if is_in_other_vpc {
            self.cross_internet(gateway, packet)
        } else {
            self.come_back(packet)
        })
    }

    /// The packet comes into another VPC from the internet, which it does only where the way back leads there too.
    fn cross_internet(&mut self, gateway: &Id, packet: Packet) -> Bounds {
        let scout = Packet {
            seeks_internet: true,
            ..packet.counterpart()
        };
        let faces_internet = match packet.destination.subnet() {
            Some(subnet) => Path::new(self.network, None).route(subnet, scout),
            None => Bounds::open(),
        };
        if faces_internet.is_closed() {
            return self.tracer.refuse(packet.leg, Some(gateway), || {
                "one end routes the other over the internet, and the other does not".to_owned()
            });
        }
        faces_internet.and(&self.arrive(Packet {
            appearance: Appearance::BY_ADDRESS,
            ..packet
        }))
    }

    fn nat_gateway(&mut self, gateway: &Id, from_subnet: &Id, packet: Packet) -> Bounds {
        let network = self.network;
        let name = network.inventory.name(gateway);
        if packet.leg == Leg::Reply {
            return self.tracer.refuse(Leg::Request, Some(gateway), || {
                format!("{name} lets nothing in that it has not let out")
            });
        }
        if network.family == Family::V6 {
            return self.give_up(packet, || {
                format!("berm does not model NAT64, which {name} does")
            });
        }
        let supported = Bounds::exactly(gateways::translatable());
        self.tracer.record(|| Hop {
            leg: packet.leg,
            groups: None,
            gate: format!("protocols of {name}"),
            owner: Some(gateway.to_string()),
            allowed: supported.clone(),
            claims: Vec::new(),
            refusal: format!("{name} passes only TCP, UDP and ICMP"),
        });
        if network.inventory.is_foreign(gateway) {
            if !packet.destination.is_on_internet() {
                return self.tracer.refuse(packet.leg, Some(gateway), || {
                    format!("{name} is taken to lead to the internet")
                });
            }
            self.tracer.assume(|| format!("what lies beyond {name}"));
            return supported
                .and(&gateways::attached(&mut self.tracer, gateway, None, packet))
                .and(&self.come_back(packet));
        }
        let definitions = network.about(Topic::Definition, gateway);
        let exists = gateways::pass(
            &mut self.tracer,
            gateway,
            definitions,
            packet.leg,
            "does not exist",
        );
        let mut cases = Vec::new();
        for claim in definitions {
            let Fact::NatGateway {
                subnet,
                address,
                is_public,
                ..
            } = &claim.fact
            else {
                continue;
            };
            let address = network.nat_address(subnet, *address);
            let realm = Realm::Subnet(subnet.clone());
            let translated = Location {
                realm,
                address,
                is_public: (*is_public).into(),
                exists: Truth::Yes,
            };
            cases.push(self.translate(&translated, subnet, from_subnet, packet));
        }
        supported.and(&exists).and(&Bounds::one_of(cases))
    }

    /// The request goes on from the gateway's own address, and the reply is sent back from the gateway's subnet.
    fn translate(
        &mut self,
        gateway: &Location,
        subnet: &Id,
        from_subnet: &Id,
        packet: Packet,
    ) -> Bounds {
        if packet.source == gateway && packet.appearance.translated.is_some() {
            return self.tracer.refuse(packet.leg, Some(subnet), || {
                "the routes form a loop".to_owned()
            });
        }
        let entering = if from_subnet == subnet {
            Bounds::open()
        } else {
            acl(&mut self.tracer, subnet, Direction::Ingress, packet)
        };
        let appearance = Appearance {
            translated: Some(gateway.address),
            ..Appearance::BY_ADDRESS
        };
        let onwards = self.leave(
            subnet,
            Packet {
                source: gateway,
                appearance,
                ..packet
            },
        );
        if onwards.is_closed() {
            return onwards;
        }
        entering
            .and(&onwards)
            .and(&self.leave(subnet, packet.counterpart()))
    }

    fn peering(&mut self, peering: &Id, vpc: Option<&Id>, packet: Packet) -> Bounds {
        let network = self.network;
        let name = network.inventory.name(peering);
        if network.vpc_of(packet.source) != vpc {
            return self.tracer.refuse(packet.leg, Some(peering), || {
                format!("{name} serves only the two VPCs that it links")
            });
        }
        if network.inventory.is_foreign(peering) {
            return self.beyond(peering, packet);
        }
        let definitions = network.about(Topic::Definition, peering);
        let is_active = gateways::pass(
            &mut self.tracer,
            peering,
            definitions,
            packet.leg,
            "is not accepted",
        );
        let mut cases = Vec::new();
        for claim in definitions {
            let Fact::Peering {
                vpcs: [requester, accepter],
                ..
            } = &claim.fact
            else {
                continue;
            };
            cases.push(if vpc.is_none() {
                self.beyond(peering, packet)
            } else if &**requester == UNKNOWN || &**accepter == UNKNOWN {
                self.give_up(packet, || {
                    format!("a VPC of {name} is known only after apply")
                })
            } else if vpc == Some(requester) {
                self.deliver(Some(accepter), packet)
            } else if vpc == Some(accepter) {
                self.deliver(Some(requester), packet)
            } else {
                self.tracer.refuse(packet.leg, Some(peering), || {
                    format!("{name} links other VPCs")
                })
            });
        }
        is_active.and(&Bounds::one_of(cases))
    }

    /// Follows a packet that the route table of `subnet` has sent to a transit gateway.
    fn enter_transit(&mut self, gateway: &Id, subnet: &Id, packet: Packet) -> Bounds {
        let network = self.network;
        let mut packet = Packet {
            zone: network.zone_of_subnet(subnet),
            ..packet
        };
        // Across a transit gateway, only inbound rules can name a group.
        packet.appearance.names_target = Truth::No;
        let packet = transit::heed_references(network, gateway, packet);
        let links = network
            .vpc_of_subnet(subnet)
            .map_or(&[][..], |vpc| network.about(Topic::Links, vpc));
        let mut cases = Vec::new();
        for claim in links {
            let Fact::TransitVpcAttachment {
                id,
                gateway: own,
                subnets,
                ..
            } = &claim.fact
            else {
                continue;
            };
            if own != gateway {
                continue;
            }
            let attached = gateways::pass(
                &mut self.tracer,
                id,
                &[claim],
                packet.leg,
                "is not accepted",
            );
            let entering =
                transit::attachment_subnet(&mut self.tracer, id, subnets, subnet, packet);
            cases.push(attached.and(&entering).and(&self.transit(
                gateway,
                id,
                transit::heed_references(network, id, packet),
            )));
        }
        if !cases.is_empty() {
            return Bounds::one_of(cases);
        }
        let is_seen = |id: Option<&Id>| id.is_some_and(|id| !network.inventory.is_foreign(id));
        if !is_seen(Some(gateway)) || !is_seen(network.vpc_of_subnet(subnet)) {
            return self.beyond(gateway, packet);
        }
        self.tracer.refuse(packet.leg, Some(gateway), || {
            format!(
                "the VPC is not attached to {}",
                network.inventory.name(gateway)
            )
        })
    }

    /// Routes a packet that has come into `gateway` by `attachment`.
    fn transit(&mut self, gateway: &Id, attachment: &Id, mut packet: Packet) -> Bounds {
        let network = self.network;
        if let Some(rest) = self.count_step(&mut packet) {
            return rest;
        }
        let mut cases = Vec::new();
        let mut is_associated = false;
        for claim in network.about(Topic::Table, attachment) {
            let Fact::TableAssociation { table, .. } = &claim.fact else {
                continue;
            };
            if transit::belongs_elsewhere(network, table, gateway) {
                continue;
            }
            is_associated |= holds(claim) == Truth::Yes;
            cases.push(self.transit_table(gateway, claim, table, packet));
        }
        if !is_associated && network.inventory.is_foreign(gateway) {
            cases.push(self.beyond(gateway, packet));
        } else if !is_associated {
            let name = network.inventory.name(attachment);
            cases.push(self.tracer.refuse(packet.leg, Some(attachment), || {
                format!("{name} has no route table")
            }));
        }
        Bounds::one_of(cases)
    }

    fn transit_table(
        &mut self,
        gateway: &Id,
        association: &'a Claim,
        table: &Id,
        packet: Packet,
    ) -> Bounds {
        if &**table == UNKNOWN {
            return self.give_up(packet, || {
                format!(
                    "the route table of {} is known only after apply",
                    association.source
                )
            });
        }
        let mut candidates = routes::static_routes(&mut self.tracer, table, packet.destination);
        let may_have_learnt_more = transit::propagated_routes(
            &mut self.tracer,
            table,
            packet.destination,
            &mut candidates,
        );
        let (chosen, may_miss) = routes::choose(candidates);
        let mut cases = Vec::new();
        for route in chosen {
            routes::record_route(&mut self.tracer, association, table, &route, packet);
            cases.push(match &route.target {
                Target::Attachment(attachment) => self.leave_transit(gateway, attachment, packet),
                _ => Bounds::closed(),
            });
        }
        if may_miss && (may_have_learnt_more || self.network.inventory.is_foreign(table)) {
            cases.push(self.beyond(gateway, packet));
        } else if may_miss {
            cases.push(routes::no_route(
                &mut self.tracer,
                association,
                table,
                packet,
            ));
        }
        Bounds::one_of(cases)
    }

    fn leave_transit(&mut self, gateway: &Id, attachment: &Id, packet: Packet) -> Bounds {
        let network = self.network;
        let definitions = network.about(Topic::Definition, attachment);
        if network.inventory.is_foreign(attachment) {
            return self.beyond(attachment, packet);
        }
        let is_attached = gateways::pass(
            &mut self.tracer,
            attachment,
            definitions,
            packet.leg,
            "is not accepted",
        );
        let mut cases = Vec::new();
        for claim in definitions {
            match &claim.fact {
                Fact::TransitVpcAttachment { subnets, .. } => {
                    for subnet in transit::exits(network, subnets, packet.zone) {
                        cases.push(self.leave(
                            subnet,
                            transit::heed_references(network, attachment, packet),
                        ));
                    }
                }
                Fact::TransitPeering {
                    gateways: [near, far],
                    ..
                } => {
                    // Neither a zone nor a group means anything on the far side.
                    let mut packet = Packet {
                        zone: None,
                        ..packet
                    };
                    packet.appearance.names_sender = Truth::No;
                    cases.push(self.transit(
                        if near == gateway { far } else { near },
                        attachment,
                        packet,
                    ));
                }
                _ => {}
            }
        }
        is_attached.and(&Bounds::one_of(cases))
    }

    /// Counts one more gateway on the packet's way. If it is one too many, returns the answer for the rest of the way.
    fn count_step(&mut self, packet: &mut Packet) -> Option<Bounds> {
        if packet.gateways_left == 0 {
            return Some(
                self.tracer
                    .refuse(packet.leg, None, || "the routes form a loop".to_owned()),
            );
        }
        if self.steps_left == 0 {
            self.appearance = Some(Appearance::unknown(self.network.family));
            return Some(
                self.tracer
                    .unknown_gate(|| "there are too many ways that it may take".to_owned()),
            );
        }
        packet.gateways_left -= 1;
        self.steps_left -= 1;
        None
    }

    /// The way cannot be followed any further. If the packet gets there at all, it must still pass the last hop.
    fn give_up(&mut self, packet: Packet, doubt: impl FnOnce() -> String) -> Bounds {
        let gate = self.tracer.unknown_gate(doubt);
        if packet.seeks_internet {
            gate
        } else {
            gate.and(&self.arrive(packet))
        }
    }
}
