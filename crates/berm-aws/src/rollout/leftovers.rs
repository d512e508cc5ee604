//! What a stopped rollout has left in the state.
//!
//! No block declares a temporary object, so no target brings it in, and the state has no dependencies to or from it.

use super::context::Context;
use super::holdings::permissions;
use super::members::LazyMembers;
use super::shared_kinds::{is_shared, shared_objects_named};
use super::temporary::{is_temporary, owner_of};
use crate::account_region::unchecked;
use crate::fields::text;
use crate::network::group_ids;
use crate::rules::{is_group, is_rule};
use berm_address::{Mode, ResourceInstance};
use berm_engine::Review;
use berm_plan::{Change, Op, Rollout};
use berm_state::Slot;
use std::collections::{HashMap, HashSet};

/// The arguments by which a temporary object names what it cannot outlast.
const HOLDERS: [&str; 13] = [
    "allocation_id",
    "subnet_id",
    "security_group_id",
    "source_security_group_id",
    "network_interface_id",
    "vpc_endpoint_id",
    "vpc_id",
    "route_table_id",
    "network_acl_id",
    "listener_arn",
    "role",
    "user",
    "group",
];
/// The types that those name, besides groups and shared objects. Other types may have the id of what they belong to.
const HOLDER_TYPES: [&str; 12] = [
    "aws_eip",
    "aws_subnet",
    "aws_vpc",
    "aws_network_interface",
    "aws_vpc_endpoint",
    "aws_route_table",
    "aws_network_acl",
    "aws_lb_listener",
    "aws_alb_listener",
    "aws_iam_role",
    "aws_iam_user",
    "aws_iam_group",
];

/// Has the draft made again where `-target` or `-refresh=false` would have it go wrong about such objects.
pub async fn revise_leftovers(
    context: &Context<'_>,
    members: &LazyMembers<'_>,
    review: &mut Review,
) {
    let plan = context.plan();
    // A whole, refreshed plan has read and planned every such object.
    if context.draft.is_refreshed && !plan.is_narrowed() {
        return;
    }
    let planned: HashSet<Slot> = plan.changes.iter().map(Change::slot).collect();
    let mut unread = Vec::new();
    for (slot, ..) in plan
        .prior_state
        .objects()
        .filter(|(slot, ..)| slot.address.mode() == Mode::Managed)
    {
        let is_planned = planned.contains(&slot);
        if is_group(slot.address.kind()) || is_shared(slot.address.kind()) {
            // A swap goes on only with all the objects that take part in it.
            let has_planned_owner = context.change_of(&owner_of(&slot.address)).is_some();
            if !is_planned && has_planned_owner && !context.draft.revisions.included.contains(&slot)
            {
                review.revisions.included.insert(slot);
            }
        } else if is_temporary(&slot.address)
            && !(is_planned && context.draft.is_refreshed)
            && !context.draft.revisions.has_found(&slot.address)
        {
            unread.extend(
                context
                    .object_reader
                    .at(&slot.address)
                    .map(|handle| (slot, handle)),
            );
        }
    }
    review
        .revisions
        .included
        .extend(unused_default_rules(context, members));
    // These were stored before they were created, which may never have happened.
    let reading = unread
        .iter()
        .map(|(_, handle)| context.object_reader.read(handle));
    for ((slot, _), found) in unread.iter().zip(futures::future::join_all(reading).await) {
        match found {
            Ok(Some(_)) => {}
            Ok(None) => review.revisions.vanished.push(slot.clone()),
            // A failed read does not show that the object is gone.
            Err(problems) => review
                .diagnostics
                .push(unchecked(&format!("whether {slot} exists"), &problems)),
        }
    }
}

/// The temporary rules that allow all outbound traffic from a group which has yet to get its members.
///
/// AWS gives a new group such a rule, and a kill may have come before the provider revoked it. Left out of the plan, it
/// would count as a rule that stays. Once planned, it stays only if it is the copy of one in the group before.
fn unused_default_rules(context: &Context, members: &LazyMembers) -> Vec<Slot> {
    let rules = context.unplanned(|address| is_rule(address.kind()) && is_temporary(address));
    if rules.is_empty() {
        return Vec::new();
    }
    let members = members.get();
    let groups = context.changes(is_group);
    let mut going: HashMap<ResourceInstance, Vec<Slot>> = HashMap::new();
    for group in groups.iter().filter(|group| group.action.deletes()) {
        going
            .entry(owner_of(&group.address))
            .or_default()
            .push(group.slot());
    }
    // Without a predecessor, nothing else shows that the rule is needed. Members in other states may rely on it.
    let mut awaiting_members = HashSet::new();
    for group in &groups {
        let mut relatives = going.get(&owner_of(&group.address)).into_iter().flatten();
        if let Some(id) = text(&group.before, "id")
            && relatives.any(|other| *other != group.slot())
            && !members.has_staying_member_in(context, id)
        {
            awaiting_members.insert(id);
        }
    }
    let mut slots = Vec::new();
    for (address, handle) in rules {
        // A group is found only if AWS lists no interface in it.
        let is_found = context.draft.revisions.has_found(&address);
        let held = permissions(address.kind(), handle.value()).unwrap_or_default();
        let is_default = held.iter().any(|permission| {
            permission.rule.is_default_egress()
                && (is_found || awaiting_members.contains(permission.group.as_str()))
        });
        let slot = Slot::current(address);
        if is_default && !context.draft.revisions.included.contains(&slot) {
            slots.push(slot);
        }
    }
    slots
}

/// Orders their destruction, where no other step does.
pub fn order_leftovers(context: &Context, rollout: &mut Rollout) {
    let mut destroyed = context.changes(|kind| kind.starts_with("aws_"));
    destroyed.retain(|change| change.action.deletes());
    if !destroyed.iter().any(|change| is_temporary(&change.address)) {
        return;
    }
    let seen_to = seen_to(rollout);
    destroyed.retain(|change| !seen_to.contains(&change.slot()));
    let mut by_id: HashMap<&str, &Change> = HashMap::new();
    for change in &destroyed {
        let kind = &**change.address.kind();
        if HOLDER_TYPES.contains(&kind) || is_group(kind) || is_shared(kind) {
            by_id.extend(text(&change.before, "id").map(|id| (id, *change)));
        }
    }
    for user in &destroyed {
        let mut ids: Vec<String> = Vec::new();
        ids.extend(
            HOLDERS
                .iter()
                .filter_map(|name| text(&user.before, name))
                .map(str::to_owned),
        );
        // Groups may name each other in a ring, which has steps of its own.
        if !is_group(user.address.kind()) {
            ids.extend(group_ids(&user.before));
        }
        ids.extend(
            shared_objects_named(user.address.kind(), &user.before)
                .into_iter()
                .map(str::to_owned),
        );
        for used in ids.iter().filter_map(|id| by_id.get(id.as_str())) {
            // Between two declared objects, the state's dependencies give the order.
            if is_temporary(&user.address) || is_temporary(&used.address) {
                let first = rollout.add(
                    0,
                    Op::Delete {
                        slot: user.slot(),
                        is_held: false,
                    },
                    "",
                );
                let then = rollout.add(
                    0,
                    Op::Delete {
                        slot: used.slot(),
                        is_held: false,
                    },
                    "",
                );
                rollout.order(first, then);
            }
        }
    }
}

/// The planned destructions that steps time, or do away with.
fn seen_to(rollout: &Rollout) -> HashSet<Slot> {
    let mut slots = HashSet::new();
    for step in &rollout.steps {
        match &step.op {
            Op::Delete {
                slot,
                is_held: true,
            } => _ = slots.insert(slot.clone()),
            Op::Rebind { releases, .. } => slots.extend(releases.iter().cloned()),
            Op::Apply(apply) => slots.extend(apply.releases.iter().cloned().map(Slot::current)),
            _ => {}
        }
    }
    slots
}
