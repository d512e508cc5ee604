//! Waits until AWS lists the rules that the next stage relies on.
//!
//! A read may lag behind a write, and a saved plan is checked only against the state. So the live group is asked before
//! a member moves or a rule goes.

use super::context::Context;
use super::holdings::direction;
use super::permission::{Details, Permission};
use super::temporary::unstored;
use crate::fields::{object, strings};
use crate::rules::{DIRECTIONS, GROUP, Peer};
use berm_address::Mode;
use berm_plan::{Await, Condition, Op, Source, Target};
use berm_value::Value;
use std::time::Duration;

/// AWS advises to allow a change up to five minutes to show.
const LIMIT: Duration = Duration::from_secs(300);

/// The step that waits until a group lists the rules. `None` if none has a form in those lists that can be told for
/// sure.
pub fn rules_listed(
    context: &Context,
    group: &str,
    name: &str,
    rules: &[(&Permission, &Details)],
) -> Option<Op> {
    let (_, details) = rules.first()?;
    let lists = DIRECTIONS.map(|list| {
        let of_list = rules
            .iter()
            .filter(|(permission, _)| direction(&permission.rule) == list);
        (
            list,
            of_list
                .filter_map(|(permission, details)| block(context, permission, details))
                .collect::<Vec<_>>(),
        )
    });
    if lists.iter().all(|(_, blocks)| blocks.is_empty()) {
        return None;
    }
    let attributes = details.account_region.arguments(
        context.object_reader,
        Mode::Managed,
        GROUP,
        [("id", Value::string(group))],
    );
    Some(Op::Await(Await {
        target: Target {
            address: unstored(Mode::Managed, GROUP),
            provider: details.account_region.provider.clone(),
            source: Source::Described(attributes),
        },
        until: Condition::Includes(object(
            lists.map(|(list, blocks)| (list, Value::tuple(blocks))),
        )),
        limit: LIMIT,
        comes_last: false,
        summary: "A rule that the plan relies on is missing".to_owned(),
        detail: format!(
            "AWS does not list all rules that {name} should have by now, so berm takes nothing more away."
        ),
        hint: "Make a new plan.".to_owned(),
    }))
}

/// A part of the block that lists the rule.
fn block(context: &Context, permission: &Permission, details: &Details) -> Option<Value> {
    let rule = &permission.rule;
    let peer = match &rule.peer {
        Peer::Ipv4(range) => ("cidr_blocks", strings([range.as_str()])),
        Peer::Ipv6(range) => ("ipv6_cidr_blocks", strings([range.as_str()])),
        Peer::PrefixList(list) => ("prefix_list_ids", strings([list.as_str()])),
        Peer::Group(peer) if *peer == permission.group => ("self", Value::bool(true)),
        // Whether the provider puts the account before the id depends on whose the group is.
        Peer::Group(peer) if context.spelling(peer) != peer => return None,
        Peer::Group(peer) => ("security_groups", strings([peer.as_str()])),
    };
    let mut fields = vec![peer];
    match rule.protocol.as_str() {
        "tcp" | "udp" => fields.extend([
            ("from_port", Value::number(rule.ports.0)),
            ("to_port", Value::number(rule.ports.1)),
        ]),
        "-1" | "icmp" => {}
        // Other protocols are listed by a name or by a number.
        _ => return Some(object(fields).with_marks(details.marks)),
    }
    fields.push(("protocol", Value::string(&rule.protocol)));
    Some(object(fields).with_marks(details.marks))
}
