//! Has the plan import what a create would empty, or would clash with, and what no list in the state shows.

use crate::account_region::unchecked;
use crate::fields::text;
use crate::rollout::context::Context;
use crate::rollout::parts::{Part, PartLedger, PartWisher, TABLE_ASSOCIATION, clash};
use berm_engine::Review;
use berm_plan::{Action, Change};
use std::collections::HashSet;

/// The provider empties a default ACL or table when it takes charge of one. An imported one is edited like any other.
pub fn import_defaults(context: &Context, review: &mut Review) {
    let mut vpcs = context.changes(|kind| kind == "aws_vpc");
    vpcs.retain(|vpc| matches!(vpc.action, Action::NoOp | Action::Update));
    let defaults = [
        (
            "aws_default_network_acl",
            "default_network_acl_id",
            "ingress",
            "default_network_acl_id",
        ),
        (
            "aws_default_route_table",
            "default_route_table_id",
            "route",
            "id",
        ),
    ];
    for (kind, argument, list, import_id) in defaults {
        for change in context.changes(|name| name == kind) {
            let id = text(&change.after, argument);
            let Some(vpc) = vpcs
                .iter()
                .find(|vpc| id.is_some() && text(&vpc.before, argument) == id)
            else {
                continue;
            };
            // Without its list, an imported table would keep the routes that a create removes.
            if change.action == Action::Create
                && context.written(&change.address, list).is_some()
                && let Some(id) = text(&vpc.before, import_id)
            {
                let account_region =
                    crate::account_region::AccountRegion::new(&change.provider, &vpc.before);
                review
                    .imports
                    .insert(change.address.clone(), account_region.import_id(id));
            }
        }
    }
}

/// Looks for the table of each subnet that is to get one. A switch gives the association a new id, so a run that is
/// cut off just then leaves a state that has lost it.
pub async fn find_associations(
    context: &Context<'_>,
    ledger: &PartLedger<'_>,
    review: &mut Review,
) {
    let mut new: Vec<(&Part, &Change, &str)> = Vec::new();
    for holding in ledger
        .holdings
        .values()
        .filter(|holding| holding.existing.is_none())
    {
        if let Some((part, PartWisher::Resource(change))) = &holding.wanted
            && part.kind.name == TABLE_ASSOCIATION.name
            && change.action == Action::Create
            && !part.is_secret()
            && let Some(subnet) = text(&change.after, "subnet_id")
        {
            new.push((part, change, subnet));
        }
    }
    let vanished = context
        .plan()
        .drift
        .iter()
        .filter(|drift| TABLE_ASSOCIATION.is(drift.address.kind()));
    let lost: HashSet<&str> = vanished
        .filter_map(|drift| text(&drift.before, "subnet_id"))
        .collect();
    let looking = new.iter().map(|(part, _, subnet)| {
        part.account_region.list(
            context.object_reader,
            "aws_route_tables",
            "association.subnet-id",
            subnet,
        )
    });
    for ((part, change, subnet), found) in new.iter().zip(futures::future::join_all(looking).await)
    {
        let tables = match found {
            Ok(tables) => tables,
            Err(problems) => {
                review.diagnostics.push(unchecked(
                    &format!("whether the subnet of {} has a table", change.address),
                    &problems,
                ));
                continue;
            }
        };
        let Some(table) = tables.first() else {
            continue;
        };
        // AWS takes a second association with the same table as the first.
        let is_as_wanted = part.text("route_table_id") == Some(table);
        if is_as_wanted
            || lost.contains(subnet)
            || context.adopt
            || context.object_reader.is_in_doubt(&change.address)
        {
            review.imports.insert(
                change.address.clone(),
                part.account_region.import_id(&format!("{subnet}/{table}")),
            );
        // Nothing shows that the association is this state's, and a takeover would move the subnet.
        } else {
            review.diagnostics.push(clash(context, change, part));
        }
    }
}
