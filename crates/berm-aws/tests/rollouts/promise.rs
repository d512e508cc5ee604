//! Holds an apply to the promise: what works before and after keeps working, and nothing else opens.

use crate::design::{MEMBERS, OUTSIDERS};
use crate::ec2::{Version, as_packets_see};
use crate::judge::{Packet, allowed, contains};
use crate::network::{Network, ipv6_of};
use crate::provider::schemas::LIST;
use berm_plan::Plan;
use berm_traffic::{End, Flow, Protocol, Services, Traffic, Unchecked};
use std::net::IpAddr;

/// Gives the first breach that the plan had announced, if there is one.
pub fn check(plan: &Plan, versions: &[Version], goal: &Network) -> Result<Option<String>, String> {
    let before = allowed(&versions[0].network);
    let after = allowed(goal);
    let kept = &before & &after;
    let permitted = &before | &after;
    let traffic = plan
        .network
        .as_ref()
        .map(|network| network.traffic.clone())
        .unwrap_or_default();
    let mut excused = None;
    for (call, network) in as_packets_see(versions) {
        let now = allowed(&network);
        let cut = kept.difference(&now).map(|packet| (packet, true));
        let leaked = now.difference(&permitted).map(|packet| (packet, false));
        for (packet, is_cut) in cut.chain(leaked) {
            let what = if is_cut {
                "traffic is cut"
            } else {
                "traffic leaks"
            };
            let breach = || format!("{what}: {packet:?} after {call}");
            if !is_announced(&traffic, packet, is_cut) {
                return Err(breach());
            }
            excused.get_or_insert_with(breach);
        }
    }
    Ok(excused)
}

fn is_announced(traffic: &Traffic, packet: &Packet, is_cut: bool) -> bool {
    if is_cut
        && traffic
            .interrupts
            .iter()
            .any(|flow| covers(traffic, flow, packet))
    {
        return true;
    }
    traffic.unchecked.iter().any(|entry| match entry {
        Unchecked::MayCut(flow) => is_cut && covers(traffic, flow, packet),
        Unchecked::MayOpen(flow) | Unchecked::MayLeak(flow) => {
            !is_cut && covers(traffic, flow, packet)
        }
        // The simulation has no other state that could name a prefix list.
        Unchecked::Resource { address, .. } if address.starts_with(LIST) => false,
        // What members of the state send each other must be named in a flow.
        Unchecked::Resource { .. } => position(&MEMBERS, packet.from)
            .and(position(&MEMBERS, packet.to))
            .is_none(),
    })
}

/// Which of these hosts has the address, in either family.
fn position(hosts: &[&str], address: IpAddr) -> Option<usize> {
    hosts
        .iter()
        .position(|host| host.parse() == Ok(address) || ipv6_of(host).parse() == Ok(address))
}

fn covers(traffic: &Traffic, flow: &Flow, packet: &Packet) -> bool {
    let service = Services::ports(
        Protocol::parse(packet.protocol).unwrap(),
        packet.port,
        packet.port,
    );
    flow.services
        .as_ref()
        .is_some_and(|services| services.overlaps(&service))
        && traffic
            .senders(flow)
            .into_iter()
            .any(|end| stands_for(end, packet.from))
        && traffic
            .targets(flow)
            .into_iter()
            .any(|end| stands_for(end, packet.to))
}

fn stands_for(end: &End, address: IpAddr) -> bool {
    let member = position(&MEMBERS, address);
    match end {
        End::Resource(name) => member.is_some_and(|number| name.ends_with(&format!(".m{number}"))),
        End::Members(_) => position(&OUTSIDERS, address).is_some(),
        End::Range {
            range: Some(range), ..
        } => member.is_none() && contains(&range.to_string(), address),
        End::Range { range: None, .. } | End::Service(_) => false,
    }
}
