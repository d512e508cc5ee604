//! What a change does to traffic, merged into entries that a person can read.

mod builder;
mod bystanders;
mod causes;
mod findings;
mod masked;
mod names;
mod secrets;
mod traffic;
mod unchecked;
mod versions;
mod visibility;
mod weight;

pub(crate) use builder::Builder;
pub(crate) use causes::Explainer;
pub(crate) use findings::{Findings, Kind, classify};
pub(crate) use names::list;
pub(crate) use secrets::{HiddenRanges, Secrets};
pub use traffic::{End, Flow, Traffic, Unchecked};
pub(crate) use unchecked::stray_services;
pub use versions::Change;
pub(crate) use versions::{FIRST_DURING, families};
pub(crate) use visibility::Visibility;

use crate::bulk::{Universe, touched};
use crate::network::Inventory;
use crate::{Claim, Services};
use bystanders::Bystanders;
use masked::Masked;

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
