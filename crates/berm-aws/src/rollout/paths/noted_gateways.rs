//! Finds the NAT gateways that an earlier apply has made, and was cut off from storing.
//!
//! A gateway takes minutes to create, and one that the state lacks keeps its Elastic IP from any other.

use crate::account_region::AccountRegion;
use crate::fields::{object, strings, text, texts};
use crate::rollout::context::Context;
use crate::rollout::notes;
use crate::rollout::temporary::{FOUND, owner_of};
use crate::rollout::work::{Work, Worklist};
use berm_address::ResourceInstance;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Handle, Review};
use berm_plan::{Change, Op};
use berm_value::Value;
use std::collections::HashSet;

pub const GATEWAY: &str = "aws_nat_gateway";
/// Only one gateway can have an Elastic IP.
const TELLING: [&str; 2] = ["subnet_id", "allocation_id"];

/// The new gateways that get a note.
#[derive(Default)]
pub struct Noted<'a>(HashSet<&'a ResourceInstance>);

impl<'a> Noted<'a> {
    /// Chooses the new gateways that get a note.
    ///
    /// One gets none if another gateway may have its subnet and address, or a later plan would take that for it.
    pub async fn of(context: &Context<'a>) -> Self {
        let mut noted = Self::default();
        for change in context.changes(|kind| kind == GATEWAY) {
            let arguments = context.after(change);
            let [Some(subnet), Some(address)] = TELLING.map(|name| text(arguments, name)) else {
                continue;
            };
            if !change.action.creates() {
                continue;
            }
            let is_free = context.is_new(subnet) || context.is_new(address) || {
                let account_region = AccountRegion::new(&change.provider, arguments);
                let known = notes::stored_ids(context, GATEWAY);
                let states = ["pending", "available"];
                // A failed look-up does not show that no other gateway is there.
                matches!(
                    look_up(context, &account_region, arguments, &states, &known).await,
                    Ok(None)
                )
            };
            if is_free {
                noted.0.insert(&change.address);
            }
        }
        noted
    }

    /// Has the state get the note, if `change` has one, before `work` makes its object.
    pub fn attach(&self, context: &Context, change: &Change, work: &mut Work, list: &mut Worklist) {
        if !self.0.contains(&change.address) {
            return;
        }
        let arguments = context.foresight.after(change);
        let account_region = AccountRegion::new(&change.provider, arguments);
        let note = notes::write(
            context,
            &change.address,
            &account_region,
            arguments,
            &TELLING,
            list,
        );
        for (op, _) in &mut work.steps {
            if let Op::Apply(apply) = op {
                apply.releases.push(note.address.clone());
            }
        }
        work.stored_ahead.push(note);
    }
}

/// Has the draft made again with each noted gateway that exists in the state, where the plan then keeps or destroys it.
pub async fn find_noted_gateways(context: &Context<'_>, review: &mut Review) {
    let noted = notes::read(context, GATEWAY);
    if noted.is_empty() {
        return;
    }
    let mut known = notes::stored_ids(context, GATEWAY);
    let mut list = Worklist::new(context);
    for (address, note) in noted {
        // The provider tells no state of a gateway, and a route to one that is not ready drops its traffic.
        let account_region = AccountRegion::of(&note);
        let pending = look_up(context, &account_region, note.value(), &["pending"], &known).await;
        let found = match pending {
            Ok(None) => {
                look_up(
                    context,
                    &account_region,
                    note.value(),
                    &["available"],
                    &known,
                )
                .await
            }
            Ok(Some(_)) => {
                let detail = format!(
                    "An earlier apply has begun to create {}, and AWS is not done with it.",
                    owner_of(&address)
                );
                let error = Diagnostic::error("The NAT gateway is not ready", detail);
                review
                    .diagnostics
                    .push(error.hint("Try again in a few minutes."));
                continue;
            }
            Err(problems) => Err(problems),
        };
        let gateway = match found {
            Ok(Some(gateway)) => gateway.value().with_secrets_of(note.value()),
            Ok(None) => continue,
            Err(problems) => {
                let error = notes::look_up_failed("a NAT gateway", &problems);
                review.diagnostics.push(error);
                continue;
            }
        };
        // Two stops in a row may have left two notes of one gateway.
        known.extend(text(&gateway, "id").map(str::to_owned));
        let stored = context
            .object_reader
            .to_stored(&note.provider, GATEWAY, &gateway);
        if let Some((provider, object)) = review.diagnostics.take(stored) {
            let address = list.addresses.beside(&address, FOUND);
            review.revisions.found.push((address, provider, object));
        }
    }
}

/// The gateway in one of these states that has the subnet and the address in `arguments`, and none of the `known` ids.
async fn look_up(
    context: &Context<'_>,
    account_region: &AccountRegion,
    arguments: &Value,
    states: &[&str],
    known: &HashSet<String>,
) -> Result<Option<Handle>, Diagnostics> {
    let Some(subnet) = text(arguments, "subnet_id") else {
        return Ok(None);
    };
    let mut ids = live_gateways(context, account_region, "subnet-id", subnet, states).await?;
    ids.retain(|id| !known.contains(id));
    for id in &ids {
        let gateway = account_region
            .fetch(context.object_reader, GATEWAY, id)
            .await?;
        if text(gateway.value(), "allocation_id") == text(arguments, "allocation_id") {
            return Ok(Some(gateway));
        }
    }
    Ok(None)
}

/// The ids of the gateways in one of these states that pass one more filter of EC2's.
pub async fn live_gateways(
    context: &Context<'_>,
    account_region: &AccountRegion,
    name: &str,
    value: &str,
    states: &[&str],
) -> Result<Vec<String>, Diagnostics> {
    let filter =
        |name: &str, values: Value| object([("name", Value::string(name)), ("values", values)]);
    let filters = Value::tuple(vec![
        filter(name, strings([value])),
        filter("state", strings(states.iter().copied())),
    ]);
    let listed = account_region
        .look_up(
            context.object_reader,
            "aws_nat_gateways",
            [("filter", filters)],
        )
        .await?;
    Ok(texts(&listed, "ids").map(str::to_owned).collect())
}
