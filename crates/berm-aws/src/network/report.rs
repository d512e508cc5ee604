//! Says what a plan does to traffic.

use super::kinds::is_unmodelled;
use super::versions::{Versions, claims, touches_network};
use berm_plan::{Deferred, NetworkChange, Placeholders, Plan};
use berm_traffic::{Change, Claim, End, Flow, Traffic, Unchecked, compare};

/// `during` bounds the states that the apply passes through.
pub fn report(
    plan: &Plan,
    versions: &Versions,
    during: &[Vec<Claim>],
    placeholders: &Placeholders,
) -> NetworkChange {
    let before = claims(&versions.before);
    let after = claims(&versions.after);
    let mut traffic = compare(Change {
        before: &before,
        after: &after,
        during,
        vanished: &versions.vanished,
    });
    traffic.unchecked.extend(unjudged(plan));
    traffic.unchecked.extend(versions.unchecked.iter().cloned());
    name_placeholders(&mut traffic, placeholders);
    NetworkChange {
        traffic,
        before,
        after,
        other_names: versions.other_names.clone(),
    }
}

/// The parts of the plan that the model knows nothing of.
pub fn unjudged(plan: &Plan) -> Vec<Unchecked> {
    let mut unchecked = Vec::new();
    for change in plan.changes.iter().filter(|change| touches_network(change)) {
        let value = if change.after.is_null() {
            &change.before
        } else {
            &change.after
        };
        let kind = &**change.address.kind();
        let is_edge_table =
            kind == "aws_route_table_association" && super::resource::is_set(value, "gateway_id");
        let is_regional = kind == "aws_nat_gateway" && !super::resource::is_set(value, "subnet_id");
        let what = if is_edge_table {
            "the route table of a gateway"
        } else if is_regional {
            "a regional NAT gateway"
        } else if is_unmodelled(&change.address.resource.name) {
            kind
        } else {
            continue;
        };
        let reason = format!("berm does not model {what}");
        unchecked.push(Unchecked::Resource {
            address: change.slot().to_string().into(),
            reason,
        });
    }
    for deferred in plan
        .deferred
        .iter()
        .filter(|deferred| is_network_block(deferred))
    {
        let reason = "it is deferred, and is judged in the plan of a later round".to_owned();
        unchecked.push(Unchecked::Resource {
            address: deferred.block.to_string().into(),
            reason,
        });
    }
    unchecked
}

/// Whether a deferred block is a part of the network.
pub fn is_network_block(deferred: &Deferred) -> bool {
    let name = &deferred.block.name;
    super::kinds::is_modelled(name) || is_unmodelled(name) || super::ends::is_end_kind(&name.kind)
}

/// A new object that the model has no name for goes by its placeholder, which means nothing to a reader.
fn name_placeholders(traffic: &mut Traffic, placeholders: &Placeholders) {
    let rename = |flow: &mut Flow| {
        for clause in flow.reasons.iter_mut().chain(&mut flow.unseen) {
            *clause = placeholders.describe(clause);
        }
    };
    for flow in traffic
        .opens
        .iter_mut()
        .chain(&mut traffic.cuts)
        .chain(&mut traffic.interrupts)
    {
        rename(flow);
    }
    for entry in &mut traffic.unchecked {
        match entry {
            Unchecked::MayOpen(flow) | Unchecked::MayCut(flow) | Unchecked::MayLeak(flow) => {
                rename(flow)
            }
            Unchecked::Resource { reason, .. } => *reason = placeholders.describe(reason),
        }
    }
    for end in &mut traffic.ends {
        if let End::Members(name) | End::Service(name) = end
            && placeholders.in_text(name).next().is_some()
        {
            *name = placeholders.describe(name).into();
        }
    }
}
