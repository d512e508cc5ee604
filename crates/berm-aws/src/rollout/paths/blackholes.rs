//! Finds the routes that lead to a NAT gateway which is gone, as they do after a stop in the gap of one.
//!
//! The provider does not say so, and the model would take such a gateway for one of another state.

use super::noted_gateways::{GATEWAY, live_gateways};
use crate::account_region::{AccountRegion, unchecked};
use crate::network::Versions;
use crate::rollout::context::Context;
use crate::rollout::notes::stored_ids;
use crate::rollout::parts::PartLedger;
use berm_engine::Review;
use berm_traffic::{Fact, Target};
use std::collections::BTreeMap;

/// Asks only for the gateways that the state lacks, and that the plan turns a route away from.
pub async fn mark(
    context: &Context<'_>,
    ledger: &PartLedger<'_>,
    versions: &mut Versions,
    review: &mut Review,
) {
    let mut left: BTreeMap<&str, &AccountRegion> = BTreeMap::new();
    for holding in ledger.holdings.values() {
        let Some(route) = &holding.existing else {
            continue;
        };
        let Some(gateway) = route.text("nat_gateway_id") else {
            continue;
        };
        let is_left = match &holding.wanted {
            Some((wanted, _)) => wanted.text("nat_gateway_id") != Some(gateway),
            None => holding.is_given_up(),
        };
        if is_left {
            left.insert(gateway, &route.account_region);
        }
    }
    if left.is_empty() {
        return;
    }
    let stored = stored_ids(context, GATEWAY);
    left.retain(|id, _| !stored.contains(*id));
    for (id, account_region) in left {
        match live_gateways(
            context,
            account_region,
            "nat-gateway-id",
            id,
            &["pending", "available"],
        )
        .await
        {
            Ok(found) if found.is_empty() => make_blackholes(id, versions),
            Ok(_) => {}
            Err(problems) => review
                .diagnostics
                .push(unchecked("whether a route's NAT gateway exists", &problems)),
        }
    }
}

fn make_blackholes(gateway: &str, versions: &mut Versions) {
    let dead = Target::NatGateway(versions.aliases.resolve(gateway));
    for stated in versions.before.iter_mut().chain(&mut versions.after) {
        if let Fact::Route { target, .. } = &mut stated.claim.fact
            && *target == dead
        {
            *target = Target::Blackhole;
        }
    }
}
