//! Moves an interface between the groups that attachments put it in.
//!
//! An attachment is about one group for good. To exchange one for another in a single call, a step changes the groups
//! of the interface itself, and the new attachment then takes over what exists.

use super::attachments::Attachment;
use super::context::Context;
use super::retirement::Retirements;
use super::switches::{MovingEnds, Switches, add_pairs, note_switch};
use super::temporary::is_temporary;
use super::work::{Work, Worklist, old_object};
use berm_plan::{Apply, Op};
use berm_state::Slot;
use berm_traffic::StageKind;
use std::collections::{BTreeMap, HashSet};

/// Gives the attachments as they are afterwards.
pub fn move_to_stand_ins<'a>(
    context: &Context,
    attachments: &[Attachment<'a>],
    retirements: &Retirements,
    ends: &mut MovingEnds,
    list: &mut Worklist,
) -> Vec<Attachment<'a>> {
    let mut moved = attachments.to_vec();
    for attachment in &mut moved {
        let Some(old) = attachment
            .before
            .clone()
            .filter(|id| retirements.has_stand_in(id))
        else {
            continue;
        };
        let new = retirements.meanwhile(&old).to_owned();
        let address = list
            .addresses
            .fresh(attachment.kind.name, &attachment.account_region.provider);
        let mut work = Work::new(
            StageKind::Switch,
            format!("{} changes its group", attachment.source),
        );
        // Stored ahead, so that the new membership has an owner wherever the apply stops.
        work.stored_ahead
            .push(attachment.object(context, &new, address.clone()));
        work.steps.push(attachment.exchange(&[&old], &[&new], list));
        if attachment.is_left_out() {
            work.steps.push(attachment.follow(context, &new, address));
        } else {
            let releases = vec![std::mem::replace(
                &mut attachment.slot,
                Slot::current(address),
            )];
            work.steps.push((
                Op::Rebind {
                    stores: Vec::new(),
                    releases,
                },
                String::new(),
            ));
        }
        ends.switch(&attachment.source, Some(retirements), &mut work, list);
        ends.take_turn(&attachment.holder, &mut work);
        note_switch(&mut work, &[&old], &[&new], &[], list);
        list.push(work);
        attachment.before = Some(new);
    }
    moved
}

pub fn move_to_final_groups(
    context: &Context,
    attachments: &[Attachment],
    retirements: &Retirements,
    ends: &mut MovingEnds,
    switches: &mut Switches,
    list: &mut Worklist,
) {
    let mut by_holder: BTreeMap<&str, Vec<&Attachment>> = BTreeMap::new();
    let (staying, changing): (Vec<&Attachment>, Vec<&Attachment>) =
        attachments.iter().partition(|attachment| {
            let last = attachment
                .after
                .as_deref()
                .map(|id| retirements.finally(id));
            attachment.before.as_deref() == last
        });
    for attachment in &staying {
        keep_if_replaced(context, attachment, list);
    }
    let staying: HashSet<_> = staying
        .into_iter()
        .map(|attachment| (&attachment.holder, &attachment.before))
        .collect();
    for attachment in changing {
        // A stop has left the membership with two owners, and the one that goes must not end it.
        if attachment.after.is_none() && staying.contains(&(&attachment.holder, &attachment.before))
        {
            list.releases.push(attachment.slot.clone());
        } else {
            by_holder
                .entry(&attachment.holder)
                .or_default()
                .push(attachment);
        }
    }
    for (holder, changing) in by_holder {
        let Some(first) = changing.first() else {
            continue;
        };
        let left: Vec<&str> = changing
            .iter()
            .filter_map(|attachment| attachment.before.as_deref())
            .collect();
        let joined: Vec<&str> = changing
            .iter()
            .filter_map(|attachment| Some(retirements.finally(attachment.after.as_deref()?)))
            .collect();
        let mut work = Work::new(
            StageKind::Switch,
            format!("{} changes its group", first.source),
        );
        let is_as_planned = changing.iter().all(|attachment| {
            attachment
                .change
                .is_some_and(|change| change.slot() == attachment.slot)
        });
        // A create that was cut off may have been taken, and the provider refuses to attach a group twice.
        let is_in_doubt = changing
            .iter()
            .any(|attachment| context.object_reader.is_in_doubt(&attachment.slot.address));
        if is_as_planned && !is_in_doubt && (left.is_empty() || joined.is_empty()) {
            as_planned(context, &changing, &mut work, list);
        } else {
            in_one_call(
                context,
                &changing,
                retirements,
                &left,
                &joined,
                &mut work,
                list,
            );
        }
        ends.switch(&first.source, None, &mut work, list);
        ends.take_turn(holder, &mut work);
        note_switch(&mut work, &left, &joined, &[], list);
        add_pairs(switches, &left, &joined, retirements);
        list.push(work);
    }
}

/// An attachment that is replaced by its like, as when it is tainted, takes over the membership that exists. Its planned
/// destruction would take the holder out of the group for a while.
fn keep_if_replaced(context: &Context, attachment: &Attachment, list: &mut Worklist) {
    let (Some(change), Some(group)) = (attachment.change, &attachment.before) else {
        return;
    };
    if !change.action.is_replace() || change.slot() != attachment.slot {
        return;
    }
    // A temporary object owns the membership meanwhile, so that it has an owner wherever the apply stops.
    let address = list
        .addresses
        .fresh(attachment.kind.name, &attachment.account_region.provider);
    list.stores
        .push(attachment.object(context, group, address.clone()));
    list.releases.push(attachment.slot.clone());
    let apply = Apply {
        takes_over: Some(attachment.object(context, group, change.address.clone())),
        releases: vec![address],
        ..Apply::new(change.address.clone())
    };
    let mut work = Work::applying(context, StageKind::Widen, change, apply);
    work.links.push(group.clone());
    work.is_required = true;
    list.push(work);
}

/// Groups that only come, or only go, need no more than their planned changes.
fn as_planned(context: &Context, changing: &[&Attachment], work: &mut Work, list: &mut Worklist) {
    for attachment in changing {
        let Some(change) = attachment.change else {
            continue;
        };
        if let Some(group) = &attachment.after {
            let address = list
                .addresses
                .fresh(attachment.kind.name, &attachment.account_region.provider);
            work.stored_ahead
                .push(attachment.object(context, group, address.clone()));
            work.add_apply(
                context,
                change,
                Apply {
                    releases: vec![address],
                    ..Apply::new(change.address.clone())
                },
            );
        } else {
            work.steps.push((
                Op::Delete {
                    slot: change.slot(),
                    is_held: true,
                },
                old_object(change),
            ));
        }
    }
}

fn in_one_call(
    context: &Context,
    changing: &[&Attachment],
    retirements: &Retirements,
    left: &[&str],
    joined: &[&str],
    work: &mut Work,
    list: &mut Worklist,
) {
    let Some(first) = changing.first() else {
        return;
    };
    work.is_required = true;
    work.steps.push(first.exchange(left, joined, list));
    // The exchange has ended these memberships, so their planned destruction must not run.
    let releases = changing
        .iter()
        .filter(|attachment| attachment.before.is_some() && !attachment.is_left_out());
    let releases = releases.map(|attachment| attachment.slot.clone());
    work.steps.push((
        Op::Rebind {
            stores: Vec::new(),
            releases: releases.collect(),
        },
        String::new(),
    ));
    for attachment in changing {
        let Some(group) = attachment
            .after
            .as_deref()
            .map(|id| retirements.finally(id))
        else {
            continue;
        };
        let address = list
            .addresses
            .fresh(attachment.kind.name, &attachment.account_region.provider);
        work.stored_ahead
            .push(attachment.object(context, group, address.clone()));
        if attachment.is_left_out() {
            work.steps.push(attachment.follow(context, group, address));
            continue;
        }
        // A temporary one that the plan leaves out stays so, until the plan that takes its resource in.
        let Some(change) = attachment
            .change
            .filter(|change| change.action.creates() && !is_temporary(&change.address))
        else {
            continue;
        };
        let takes_over = Some(attachment.object(context, group, change.address.clone()));
        work.add_apply(
            context,
            change,
            Apply {
                takes_over,
                releases: vec![address],
                ..Apply::new(change.address.clone())
            },
        );
    }
}
