//! Asks AWS for the routes and ACL entries that stay, before any path changes.
//!
//! A saved plan is checked only against the state. It may remove a route that another covers, or turn a subnet to a
//! table, long after someone has deleted what it counts on.

use crate::fields::object;
use crate::rollout::context::Context;
use crate::rollout::parts::{ACL_ENTRY, Part, PartLedger, ROUTE, words};
use crate::rollout::temporary::unstored;
use berm_address::Mode;
use berm_plan::{Await, Condition, Op};
use berm_value::Value;
use std::collections::HashSet;
use std::time::Duration;

/// These parts are older than the apply, so this only allows for a read that lags.
const LIMIT: Duration = Duration::from_secs(20);
const HOLDERS: [&str; 2] = ["route_table_id", "network_acl_id"];

/// A wait for each declared part that stays in a table or an ACL which loses a part or gains a subnet.
pub fn kept_parts(context: &Context, ledger: &PartLedger) -> Vec<Op> {
    let mut relied_on: HashSet<&str> = HashSet::new();
    for holding in ledger.holdings.values() {
        if holding.is_declared_unchanged() {
            continue;
        }

        match (&holding.existing, &holding.wanted) {
            (Some(old), None) if holding.is_given_up() && is_listed_part(old) => {
                relied_on.extend(holder(old))
            }
            // A new route sends its traffic its own way, whatever the others do.
            (None, Some((new, _))) if new.kind.name == ROUTE.name => {}
            (_, Some((new, _))) => relied_on.extend(holder(new)),
            _ => {}
        }
    }
    let mut waits = Vec::new();
    for holding in ledger.holdings.values() {
        if let Some(part) = &holding.existing
            && is_listed_part(part)
            && holding.is_declared_unchanged()
            && holder(part).is_some_and(|id| relied_on.contains(id))
        {
            waits.extend(wait_for(context, part));
        }
    }
    waits
}

fn is_listed_part(part: &Part) -> bool {
    [ROUTE.name, ACL_ENTRY.name].contains(&part.kind.name)
}

fn holder(part: &Part) -> Option<&str> {
    HOLDERS.iter().find_map(|name| part.text(name))
}

fn wait_for(context: &Context, part: &Part) -> Option<Op> {
    // Protocols and ports have several spellings, and an action is read back in lower case.
    let mut content = Vec::new();
    for name in part.kind.content {
        if name.ends_with("_id") || name.ends_with("_arn") {
            content.extend(part.arguments.get(name).map(|value| (*name, value.clone())));
        }
    }
    if let Some(action) = part.text("rule_action") {
        content.push(("rule_action", Value::string(action.to_lowercase())));
    }
    Some(Op::Await(Await {
        target: part.to_object(context, unstored(Mode::Managed, part.kind.name))?,
        until: Condition::Includes(object(content)),
        limit: LIMIT,
        comes_last: false,
        summary: "A route or an entry that the plan relies on is missing".to_owned(),
        detail: format!(
            "AWS does not list {} as the plan saw it, so berm changes no route and no ACL.",
            words(part)
        ),
        hint: "Make a new plan.".to_owned(),
    }))
}
