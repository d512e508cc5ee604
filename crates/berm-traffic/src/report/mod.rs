//! What a change does to traffic, merged into entries that a person can read.

mod builder;
mod bystanders;
mod causes;
mod findings;
mod masked;
mod names;
mod secrets;
mod unchecked;
mod visibility;
mod weight;

pub(crate) use builder::Builder;
pub(crate) use causes::Explainer;
pub(crate) use findings::{Findings, Kind, classify};
pub(crate) use names::list;
pub(crate) use secrets::{HiddenRanges, Secrets};
pub(crate) use unchecked::stray_services;
pub(crate) use visibility::Visibility;

use crate::bulk::{Universe, touched};
use crate::network::{Inventory, range_of};
use crate::{Cidr, Claim, Fact, Family, Services};
use bystanders::Bystanders;
use masked::Masked;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The versions of a network that an apply goes through.
#[derive(Clone, Copy, Default)]
pub struct Change<'a> {
    pub before: &'a [Claim],
    pub after: &'a [Claim],
    /// Each stands for every state of one stretch of the apply: what changes during it is in doubt.
    pub during: &'a [Vec<Claim>],
    /// Objects that were the state's own and have vanished. What still names them leads nowhere.
    pub vanished: &'a [Claim],
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// Each end stands here once, since the lists of a large new network name millions.
    pub ends: Vec<End>,
    /// Lists of positions in `ends`. Each stands here once, however many flows have it.
    pub lists: Vec<Vec<u32>>,
    /// What the internet can newly reach comes first.
    pub opens: Vec<Flow>,
    pub cuts: Vec<Flow>,
    /// What works before and after, and may not in between.
    pub interrupts: Vec<Flow>,
    pub unchecked: Vec<Unchecked>,
}

/// Connections that every end of one list can open to every other end of another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flow {
    /// Positions in [`Traffic::lists`].
    pub from: usize,
    pub to: usize,
    /// `None` if they are sensitive.
    pub services: Option<Services>,
    pub families: Vec<Family>,
    /// The addresses of the resources whose changes cause it, the most telling first.
    pub by: Vec<Arc<str>>,
    /// What blocks it, or why it is in doubt. Each is a clause.
    pub reasons: Vec<String>,
    /// The parts of the way that are not in the state, and are taken to let it through.
    pub unseen: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unchecked {
    MayOpen(Flow),
    MayCut(Flow),
    /// It is closed before and after, and may be open in between.
    MayLeak(Flow),
    /// A change whose effect is not judged, or not wholly.
    Resource {
        address: Arc<str>,
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum End {
    /// The addresses of `range` that are in none of `except` and are no end of their own. A range that has public
    /// addresses stands only for those. `None` is a range that is sensitive.
    Range {
        range: Option<Cidr>,
        except: Vec<Option<Cidr>>,
        is_internet: bool,
    },
    Resource(Arc<str>),
    /// Whatever is in this security group or subnet, and not in the state.
    Members(Arc<str>),
    /// An AWS service that a gateway endpoint leads to.
    Service(Arc<str>),
}

impl End {
    pub fn is_internet(&self) -> bool {
        matches!(
            self,
            Self::Range {
                is_internet: true,
                ..
            }
        )
    }
}

impl Traffic {
    pub fn is_empty(&self) -> bool {
        self.opens.is_empty()
            && self.cuts.is_empty()
            && self.interrupts.is_empty()
            && self.unchecked.is_empty()
    }

    /// The senders of a flow. An end is not listed as a sender to itself alone.
    pub fn senders(&self, flow: &Flow) -> Vec<&End> {
        let mut senders: Vec<&End> = self.list(flow.from).collect();
        let mut targets = self.list(flow.to);
        if let Some(only @ End::Resource(_)) = targets.next()
            && targets.next().is_none()
            && senders.len() > 1
        {
            senders.retain(|end| *end != only);
        }
        senders
    }

    pub fn targets(&self, flow: &Flow) -> Vec<&End> {
        self.list(flow.to).collect()
    }

    pub fn is_from_internet(&self, flow: &Flow) -> bool {
        self.list(flow.from).next().is_some_and(End::is_internet)
    }

    pub fn is_to_internet(&self, flow: &Flow) -> bool {
        self.list(flow.to).next().is_some_and(End::is_internet)
    }

    /// The ends of the list at this position, such as [`Flow::from`].
    pub fn list(&self, position: usize) -> impl Iterator<Item = &End> {
        self.lists
            .get(position)
            .into_iter()
            .flatten()
            .filter_map(|end| self.ends.get(*end as usize))
    }
}

/// The versions of a comparison, by their positions.
pub(crate) const BEFORE: usize = 0;
pub(crate) const AFTER: usize = 1;
pub(crate) const FIRST_DURING: usize = 2;

pub fn compare(change: Change) -> Traffic {
    let mut versions = vec![change.before, change.after];
    versions.extend(change.during.iter().map(Vec::as_slice));
    let inventory = Inventory::of(versions.iter().copied().flatten().chain(change.vanished));
    let (mut traffic, unchecked) = berm_parallel::join(
        change.after.len(),
        || changed_flows(change, &versions, &inventory),
        || unchecked::changes(change, &inventory),
    );
    traffic.unchecked.extend(unchecked);
    traffic
}

fn changed_flows<'a>(
    change: Change<'a>,
    versions: &[&'a [Claim]],
    inventory: &'a Inventory<'a>,
) -> Traffic {
    // What is known only after apply to belong somewhere may keep any flow open that seems cut.
    let strays = change
        .after
        .iter()
        .filter_map(|claim| unchecked::stray_services(&claim.fact));
    let stray = strays.fold(Services::none(), |all, services| all.or(&services));
    let mut report = Builder::default();
    for family in families(versions) {
        let universe = Universe::new(versions, family, inventory, &[]);
        let visibility = Visibility::new(&universe);
        let mut findings = Findings::new(&universe);
        let mut masked = Masked::new(&universe);
        touched(&universe, |senders, targets, allowed| {
            let found = classify(allowed);
            let may_be_masked = Masked::is_possible(allowed);
            if found.is_empty() && !may_be_masked {
                return;
            }
            let senders = visibility.related(senders, targets);
            for (kind, services) in found {
                if kind == Kind::Cuts && services.overlaps(&stray) {
                    findings.add(Kind::MayCut, &services, senders.clone(), targets);
                } else {
                    findings.add(kind, &services, senders.clone(), targets);
                }
            }
            if may_be_masked {
                for (kind, services, senders) in masked.find(&senders, targets, allowed) {
                    findings.add(kind, &services, senders, targets);
                }
            }
        });
        let findings = Bystanders::new(&universe).pruned(findings.merged());
        let findings = visibility.without_stand_ins(findings);
        if findings.is_empty() {
            continue;
        }
        let explainer = Explainer::new(&universe, findings.len());
        report.add(&universe, family, findings, |finding| {
            explainer.explain(finding)
        });
    }
    report.finish()
}

/// IPv6 is judged only where something has such an address.
pub(crate) fn families(versions: &[&[Claim]]) -> Vec<Family> {
    let has_ipv6 = versions
        .iter()
        .copied()
        .flatten()
        .any(|claim| match &claim.fact {
            Fact::Interface(interface) => interface.family == Family::V6,
            Fact::SubnetRange { .. } => {
                range_of(&claim.fact).is_some_and(|range| range.family() == Family::V6)
            }
            _ => false,
        });
    if has_ipv6 {
        vec![Family::V4, Family::V6]
    } else {
        vec![Family::V4]
    }
}
