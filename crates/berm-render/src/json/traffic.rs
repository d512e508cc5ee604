//! The `traffic` of `show -json`. Each entry has one protocol, and holds every pair of its ends.

use super::write::{compact, is_false};
use crate::traffic::{HIDDEN, unchecked_words};
use berm_traffic::{Cidr, End, Family, Flow, Protocol, Services, Traffic, Unchecked};
use serde::Serialize;
use std::collections::BTreeSet;
use std::sync::Arc;

const NAMED: [Protocol; 4] = [
    Protocol::TCP,
    Protocol::UDP,
    Protocol::ICMP,
    Protocol::ICMPV6,
];
/// More protocols without a name than this share one entry.
const MAX_NUMBERED: usize = 8;

pub fn traffic_json(traffic: &Traffic) -> String {
    compact(&TrafficJson::new(traffic))
}

#[derive(Serialize)]
pub(crate) struct TrafficJson<'a> {
    opens: Vec<TrafficEntryJson<'a>>,
    cuts: Vec<TrafficEntryJson<'a>>,
    interrupts: Vec<TrafficEntryJson<'a>>,
    unchecked: Vec<TrafficEntryJson<'a>>,
}

#[derive(Default, Serialize)]
struct TrafficEntryJson<'a> {
    from: Arc<[String]>,
    to: Arc<[String]>,
    #[serde(flatten)]
    service: ServiceJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    families: Option<Vec<&'static str>>,
    #[serde(skip_serializing_if = "is_false")]
    from_internet: bool,
    #[serde(skip_serializing_if = "is_false")]
    to_internet: bool,
    by: &'a [Arc<str>],
    #[serde(skip_serializing_if = "str::is_empty")]
    reason: String,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unseen: &'a [String],
    /// Only for what is unchecked.
    #[serde(skip_serializing_if = "Option::is_none")]
    effect: Option<&'static str>,
}

/// A protocol, and at most one list that narrows it.
#[derive(Default, Serialize)]
struct ServiceJson {
    protocol: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ports: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    types: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    numbers: Vec<String>,
}

impl ServiceJson {
    fn whole(protocol: impl ToString) -> Self {
        Self {
            protocol: protocol.to_string(),
            ..Self::default()
        }
    }
}

impl<'a> TrafficJson<'a> {
    pub fn new(traffic: &'a Traffic) -> Self {
        let list = |flows: &'a [Flow]| {
            let mut list = Vec::new();
            for flow in flows {
                list.extend(entries(traffic, flow, &flow.reasons.join("; "), None));
            }
            list
        };
        let unchecked = traffic.unchecked.iter();
        Self {
            opens: list(&traffic.opens),
            cuts: list(&traffic.cuts),
            interrupts: list(&traffic.interrupts),
            unchecked: unchecked
                .flat_map(|unchecked| unchecked_entries(traffic, unchecked))
                .collect(),
        }
    }
}

fn unchecked_entries<'a>(traffic: &Traffic, unchecked: &'a Unchecked) -> Vec<TrafficEntryJson<'a>> {
    let (effect, flow) = match unchecked {
        Unchecked::MayOpen(flow) => ("may_open", flow),
        Unchecked::MayCut(flow) => ("may_cut", flow),
        Unchecked::MayLeak(flow) => ("may_open_meanwhile", flow),
        Unchecked::Resource { address, reason } => {
            return vec![TrafficEntryJson {
                service: ServiceJson::whole("all"),
                by: std::slice::from_ref(address),
                reason: reason.clone(),
                effect: Some("unknown"),
                ..TrafficEntryJson::default()
            }];
        }
    };
    entries(traffic, flow, &unchecked_words(unchecked), Some(effect))
}

fn entries<'a>(
    traffic: &Traffic,
    flow: &'a Flow,
    reason: &str,
    effect: Option<&'static str>,
) -> Vec<TrafficEntryJson<'a>> {
    let from: Arc<[String]> = ends(traffic.senders(flow)).into();
    let to: Arc<[String]> = ends(traffic.targets(flow)).into();
    let entry = |service| TrafficEntryJson {
        from: from.clone(),
        to: to.clone(),
        service,
        families: Some(flow.families.iter().copied().map(family_word).collect()),
        from_internet: traffic.is_from_internet(flow),
        to_internet: traffic.is_to_internet(flow),
        by: &flow.by,
        reason: reason.to_owned(),
        unseen: &flow.unseen,
        effect,
    };
    let services = by_protocol(flow.services.as_ref());
    services.into_iter().map(entry).collect()
}

pub(crate) fn family_word(family: Family) -> &'static str {
    match family {
        Family::V4 => "ipv4",
        Family::V6 => "ipv6",
    }
}

/// The services of a flow, one for each of its entries. They are `None` if they are sensitive.
fn by_protocol(services: Option<&Services>) -> Vec<ServiceJson> {
    let Some(services) = services else {
        return vec![ServiceJson::whole(HIDDEN)];
    };
    if services.is_all() {
        return vec![ServiceJson::whole("all")];
    }
    let mut list = Vec::new();
    let mut numbered = Vec::new();
    for (protocol, intervals) in services.by_protocol() {
        if !NAMED.contains(&protocol) {
            numbered.push(protocol);
            continue;
        }
        let mut service = ServiceJson::whole(protocol);
        let spans = Services::spell_ports(protocol, &intervals);
        if protocol.is_icmp() {
            service.types = spans;
        } else {
            service.ports = spans;
        }
        list.push(service);
    }
    if numbered.len() <= MAX_NUMBERED {
        list.extend(numbered.into_iter().map(ServiceJson::whole));
        return list;
    }
    // As ports of one protocol, the numbers merge into spans.
    let numbers = numbered.iter().map(|protocol| u32::from(protocol.0));
    let as_ports = Services::from(numbers.map(|number| (number, number)).collect::<Vec<_>>());
    let mut other = ServiceJson::whole("other");
    for (protocol, intervals) in as_ports.by_protocol() {
        other
            .numbers
            .extend(Services::spell_ports(protocol, &intervals));
    }
    list.push(other);
    list
}

pub(crate) fn ends<'e>(ends: impl IntoIterator<Item = &'e End>) -> Vec<String> {
    let mut names = Vec::new();
    for end in ends {
        match end {
            End::Resource(name) | End::Members(name) | End::Service(name) => {
                names.push(name.to_string())
            }
            End::Range { range: None, .. } => names.push(HIDDEN.to_owned()),
            End::Range {
                range: Some(range),
                except,
                ..
            } => {
                // Cutting a sensitive range out would show it by what is left.
                let holes: BTreeSet<Cidr> = except.iter().flatten().copied().collect();
                names.extend(range.without(&holes).iter().map(ToString::to_string));
            }
        }
    }
    names
}
