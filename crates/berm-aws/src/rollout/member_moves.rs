//! Moves members from group to group, each in one call.

use super::context::Context;
use super::members::{Member, Members, goes_first};
use super::retirement::Retirements;
use super::switches::{MovingEnds, Switches, add_pairs, note_switch};
use super::work::{Work, Worklist, old_object};
use super::{attachment_moves, fleets};
use crate::fields::object;
use crate::network::group_ids;
use berm_diagnostic::Diagnostic;
use berm_engine::Review;
use berm_plan::{Action, Apply, Change, Edit, Op, Source, Target};
use berm_traffic::StageKind;
use std::collections::BTreeSet;

pub fn propose(
    context: &Context,
    members: &Members,
    retirements: &Retirements,
    list: &mut Worklist,
    review: &mut Review,
) -> Switches {
    let mut ends = MovingEnds::default();
    let mut switches = Switches::new();
    // All moves to stand-ins come first, since each end's turns follow the order of proposal.
    for member in &members.all {
        move_to_stand_ins(context, member, retirements, &mut ends, list);
    }
    fleets::follow_templates(context, members, retirements, &ends, list);
    let attachments = attachment_moves::move_to_stand_ins(
        context,
        &members.attachments,
        retirements,
        &mut ends,
        list,
    );
    for member in &members.all {
        move_to_final_groups(
            context,
            member,
            retirements,
            &mut ends,
            &mut switches,
            list,
            review,
        );
    }
    attachment_moves::move_to_final_groups(
        context,
        &attachments,
        retirements,
        &mut ends,
        &mut switches,
        list,
    );
    // Rules for members on their way would be added again by each apply that follows a stop, and never serve.
    for retirement in retirements
        .ordered
        .values()
        .filter(|group| group.successor.is_some() && !group.is_vacated)
    {
        switches.insert((
            retirements.meanwhile(retirement.id).to_owned(),
            retirements.finally(retirement.id).to_owned(),
        ));
    }
    switches
}

/// A member that cannot be changed in place, or is about to go anyway, is waited for instead.
fn is_only_awaited(context: &Context, member: &Member) -> bool {
    goes_first(context, member.change) || member.slot.deposed.is_some()
}

fn move_to_stand_ins(
    context: &Context,
    member: &Member,
    retirements: &Retirements,
    ends: &mut MovingEnds,
    list: &mut Worklist,
) {
    let left: Vec<&str> = member
        .groups
        .iter()
        .map(String::as_str)
        .filter(|id| retirements.has_stand_in(id))
        .collect();
    if is_only_awaited(context, member) {
        for id in member.groups.iter().filter(|id| retirements.is_going(id)) {
            list.departing
                .entry(id.clone())
                .or_default()
                .push(member.slot.clone());
        }
        return;
    }
    if left.is_empty() {
        return;
    }
    let joined: Vec<&str> = left.iter().map(|id| retirements.meanwhile(id)).collect();
    let pairs: Vec<(&str, &str, &str)> = left
        .iter()
        .zip(&joined)
        .map(|(old, new)| (*old, *old, *new))
        .collect();
    let mut work = Work::new(
        StageKind::Switch,
        format!("{} changes its groups", member.slot),
    );
    work.steps.push(patch(member, &pairs, list));
    ends.switch(&member.slot.to_string(), Some(retirements), &mut work, list);
    let kept: Vec<&str> = member.groups.iter().map(String::as_str).collect();
    note_switch(&mut work, &left, &joined, &kept, list);
    list.push(work);
}

/// The step that moves a member. Each triple has a group that it is stored in, the one that it is in by now, and the
/// next.
fn patch(member: &Member, moves: &[(&str, &str, &str)], list: &Worklist) -> (Op, String) {
    let mut edits = Vec::new();
    for (attribute, value) in member.value.as_fields().into_iter().flatten() {
        // That argument is for names, and a change of it replaces the instance.
        if (&**member.slot.address.kind(), &**attribute) == ("aws_instance", "security_groups") {
            continue;
        }
        let held = group_ids(&object([(&**attribute, value.clone())]));
        for (_, old, new) in moves
            .iter()
            .filter(|(stored, ..)| held.iter().any(|id| id == stored))
        {
            edits.push(Edit::Replace {
                attribute: attribute.clone(),
                old: (*old).to_owned(),
                new: (*new).to_owned(),
            });
        }
    }
    let target = Target {
        address: member.slot.address.clone(),
        provider: member.provider.clone(),
        source: Source::Stored,
    };
    let groups: Vec<&str> = moves.iter().map(|(.., new)| list.name(new)).collect();
    (
        Op::Patch { target, edits },
        format!("{} over to {}", member.slot, groups.join(" and ")),
    )
}

fn move_to_final_groups(
    context: &Context,
    member: &Member,
    retirements: &Retirements,
    ends: &mut MovingEnds,
    switches: &mut Switches,
    list: &mut Worklist,
    review: &mut Review,
) {
    if is_only_awaited(context, member) {
        return;
    }
    let change = member
        .change
        .filter(|change| !matches!(change.action, Action::NoOp | Action::Forget));
    let old: BTreeSet<&str> = member
        .groups
        .iter()
        .map(|id| retirements.meanwhile(id))
        .collect();
    // It is not moved, so the wait for an empty group must come after its destruction.
    if let Some(change) = change.filter(|change| change.action == Action::Delete) {
        for id in old.into_iter().filter(|id| retirements.is_going(id)) {
            list.departing
                .entry(id.to_owned())
                .or_default()
                .push(change.slot());
        }
        return;
    }
    let planned = planned_groups(context, member, change);
    // These name the old group by its name or its id, or ignore changes, or are not in the plan.
    let stuck: Vec<&str> = planned
        .iter()
        .map(String::as_str)
        .filter(|id| retirements.ordered.contains_key(id))
        .collect();
    let carried: Vec<(&str, &str, &str)> = stuck
        .iter()
        .map(|id| (*id, retirements.meanwhile(id), retirements.finally(id)))
        .filter(|(id, _, new)| id != new)
        .collect();
    for id in stuck.iter().filter(|id| retirements.finally(id) == **id) {
        review
            .diagnostics
            .push(kept_member_warning(context, member, list.name(id)));
    }
    let new: BTreeSet<&str> = planned.iter().map(|id| retirements.finally(id)).collect();
    if old == new {
        return;
    }
    let mut work = Work::new(
        StageKind::Switch,
        format!("{} changes its groups", member.slot),
    );
    if let Some(change) = change {
        add_planned_change(context, change, &mut work);
    }
    if !carried.is_empty() {
        work.steps.insert(0, patch(member, &carried, list));
    }
    ends.switch(&member.slot.to_string(), None, &mut work, list);
    let left: Vec<&str> = old.difference(&new).copied().collect();
    let joined: Vec<&str> = new.difference(&old).copied().collect();
    let kept: Vec<&str> = old.intersection(&new).copied().collect();
    note_switch(&mut work, &left, &joined, &kept, list);
    add_pairs(switches, &left, &joined, retirements);
    list.push(work);
}

/// The groups that a member's own arguments name after the plan, which leaves out those of its attachments.
fn planned_groups(context: &Context, member: &Member, change: Option<&Change>) -> Vec<String> {
    let mut by_attachment = group_ids(&member.value);
    by_attachment.retain(|id| !member.groups.contains(id));
    let mut planned = match change {
        Some(change) => group_ids(context.after(change)),
        None => group_ids(&member.value),
    };
    planned.retain(|id| !by_attachment.contains(id));
    planned
}

/// Makes a member's planned change a part of the work that moves it, where the two must not be apart.
fn add_planned_change(context: &Context, change: &Change, work: &mut Work) {
    let changes_groups = group_ids(context.after(change)) != group_ids(&change.before);
    // An update of other arguments must not run beside the one of its groups.
    if changes_groups || change.action == Action::Update {
        work.add_apply(context, change, Apply::new(change.address.clone()));
    }
    // The old object is in the old groups until it is destroyed.
    if changes_groups && change.action.is_replace() {
        let delete = Op::Delete {
            slot: change.slot(),
            is_held: false,
        };
        work.steps.push((delete, old_object(change)));
    }
}

fn kept_member_warning(context: &Context, member: &Member, group: &str) -> Diagnostic {
    let detail = format!(
        "{} stays in {group}, which AWS will not delete while it is in use.",
        member.slot
    );
    let warning = Diagnostic::warning("A group that is destroyed keeps a member", detail);
    context.located(
        &member.slot.address,
        warning.hint("Take it out of the group."),
    )
}
