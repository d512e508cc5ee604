//! Tactics for routes, gateways and network ACLs.
//!
//! They only say what each call does to the facts, and what AWS needs done first. The traffic model finds the order.

mod acls;
mod blackholes;
mod confirm;
mod facts;
mod nat;
mod noted_associations;
mod noted_gateways;
mod objects;
mod routes;
mod takeover;

pub use noted_associations::find_noted_associations;
pub use noted_gateways::find_noted_gateways;

use super::context::Context;
use super::parts::{self, PartHolding, PartLedger};
use super::work::Worklist;
use crate::fields::text;
use crate::network::{Versions, background, claims};
use berm_engine::Review;
use berm_plan::Action;
use berm_traffic::{Layer, paths_need_order};
use berm_value::Value;
use facts::Facts;
use foldhash::{HashSet, HashSetExt};
use noted_gateways::Noted;
use objects::Objects;

pub struct Paths<'a> {
    objects: Objects<'a>,
    ledger: PartLedger<'a>,
}

impl<'a> Paths<'a> {
    /// Reports what clashes with the plan. It may ask for another draft, which imports what exists.
    pub async fn review(
        context: &Context<'a>,
        versions: &mut Versions,
        review: &mut Review,
    ) -> Self {
        let objects = Objects::of(context, Noted::of(context).await);
        let kinds = [
            &parts::ROUTE,
            &parts::TABLE_ASSOCIATION,
            &parts::ENDPOINT_ROUTE,
            &parts::TRANSIT_ROUTE,
            &parts::ACL_ENTRY,
            &parts::ACL_ASSOCIATION,
        ];
        let ledger = PartLedger::of(context, &kinds, &|change| objects.is_left_alone(change));
        review.diagnostics.extend(ledger.clashes(context));
        takeover::import_defaults(context, review);
        takeover::find_associations(context, &ledger, review).await;
        blackholes::mark(context, &ledger, versions, review).await;
        review.diagnostics.extend(nat::resets_connections(versions));
        Self { objects, ledger }
    }

    pub fn propose(&self, context: &Context, versions: &Versions, list: &mut Worklist) {
        if !self.need_order(context, versions) {
            // These get no order, but are still stored ahead, so that a kill loses none.
            for holding in self
                .ledger
                .holdings
                .values()
                .filter(|holding| holding.existing.is_none())
            {
                let addition = holding.add(context, list);
                list.unordered.extend(addition);
            }
            self.objects.note_unordered(context, list);
            return;
        }
        list.path_checks = confirm::kept_parts(context, &self.ledger);
        let mut facts = Facts::of(versions);
        routes::propose(context, &self.ledger, &mut facts, list);
        acls::propose(context, &self.ledger, &mut facts, list);
        self.objects.propose(context, &mut facts, list);
        self.ledger.withhold_lists(context, Layer::Paths, list);
    }

    /// Changes that are safe in any order get no steps.
    fn need_order(&self, context: &Context, versions: &Versions) -> bool {
        let needs_steps =
            |holding: &PartHolding| holding.changes_owner() || holding.is_only_noted();
        // The traffic model sees neither an owner nor a collision, so it cannot vouch for these.
        if self.ledger.holdings.values().any(needs_steps) || self.objects.collide(context) {
            return true;
        }
        // References have the table made first, but its routes take a moment to come into force. And once a subnet
        // uses it, the state must know it.
        if self.turns_to_something_new(context) {
            return true;
        }
        let changes =
            context.changes(|kind| parts::kind_of(kind).is_some() || objects::is_path_object(kind));
        if versions.before.is_empty() || changes.iter().all(|change| change.action == Action::NoOp)
        {
            return false;
        }
        if self.objects.lose_users(&changes) {
            return true;
        }
        let (during, _) = background(context.plan(), versions, &HashSet::new());
        paths_need_order(&claims(&versions.before), &claims(&versions.after), &during)
    }

    /// Whether a subnet or a VPC that exists gets a table or an ACL that the plan creates.
    fn turns_to_something_new(&self, context: &Context) -> bool {
        let is_new = |object: &Value, names: [&str; 2]| {
            let mut ids = names.into_iter().filter_map(|name| text(object, name));
            ids.any(|id| context.is_new(id))
        };
        let mut associations: Vec<&Value> = Vec::new();
        for holding in self.ledger.holdings.values() {
            if let Some((part, _)) = &holding.wanted
                && part.text("subnet_id").is_some()
            {
                associations.push(&part.arguments);
            }
        }
        for change in context.changes(|kind| kind == "aws_main_route_table_association") {
            associations.push(context.after(change));
        }
        associations.into_iter().any(|association| {
            is_new(association, ["route_table_id", "network_acl_id"])
                && !is_new(association, ["subnet_id", "vpc_id"])
        })
    }
}
