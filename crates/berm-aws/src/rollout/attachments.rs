//! Memberships that are resources of their own.
//!
//! An attachment is about one group for good. To exchange one for another in a single call, a step changes the groups
//! of the interface itself, and the new attachment then takes over what exists.

use super::context::Context;
use super::memberships::{Ends, Switches, add_pairs, note_switch};
use super::retirement::Retirements;
use super::temporary::{is_temporary, unstored};
use super::work::{Work, Worklist, old_object};
use crate::account_region::AccountRegion;
use crate::fields::text;
use berm_address::{Mode, ResourceInstance};
use berm_plan::{Action, Apply, Change, Edit, Op, Source, Target};
use berm_state::Slot;
use berm_traffic::StageKind;
use berm_value::Value;
use std::collections::{BTreeMap, HashSet};

pub struct Kind {
    pub name: &'static str,
    holder_argument: &'static str,
    holder_kind: &'static str,
    /// The holder's list of groups.
    list: &'static str,
}

static KINDS: [Kind; 2] = [
    Kind {
        name: "aws_network_interface_sg_attachment",
        holder_argument: "network_interface_id",
        holder_kind: "aws_network_interface",
        list: "security_groups",
    },
    Kind {
        name: "aws_vpc_endpoint_security_group_association",
        holder_argument: "vpc_endpoint_id",
        holder_kind: "aws_vpc_endpoint",
        list: "security_group_ids",
    },
];
const GROUP_ARGUMENT: &str = "security_group_id";

/// An attachment on an interface or an endpoint that the plan keeps.
#[derive(Clone)]
pub struct Attachment<'a> {
    kind: &'static Kind,
    /// Where the state has it by now.
    slot: Slot,
    /// The resource that the model knows it by.
    source: String,
    place: AccountRegion,
    pub holder: String,
    /// Its group by now, and after the plan.
    pub before: Option<String>,
    after: Option<String>,
    change: Option<&'a Change>,
}

pub fn all<'a>(context: &Context<'a>) -> Vec<Attachment<'a>> {
    let mut found = Vec::new();
    for kind in &KINDS {
        let holders = context.changes(|name| name == kind.holder_kind || name == "aws_instance");
        let going: Vec<&Value> = holders
            .iter()
            .filter(|change| change.action.deletes())
            .map(|change| &change.before)
            .collect();
        let mut add = |slot: Slot,
                       place: AccountRegion,
                       before: &Value,
                       after: &Value,
                       change: Option<&'a Change>| {
            let sides = [before, after]
                .map(|value| text(value, kind.holder_argument).zip(text(value, GROUP_ARGUMENT)));
            let [old, new] = sides;
            let Some((holder, _)) = old.or(new) else {
                return;
            };
            let is_kept = context
                .foresight
                .placeholders
                .in_text(holder)
                .next()
                .is_none()
                && !going
                    .iter()
                    .any(|value| crate::fields::mentions(value, holder));
            // One that goes to another holder, or to a group that is not known yet, is left in its usual order.
            let is_clear = after.is_null() || new.is_some_and(|(next, _)| next == holder);
            if is_kept && is_clear {
                let group = |side: Option<(&str, &str)>| side.map(|(_, group)| group.to_owned());
                let source = slot.to_string();
                found.push(Attachment {
                    kind,
                    slot,
                    source,
                    place,
                    holder: holder.to_owned(),
                    before: group(old),
                    after: group(new),
                    change,
                });
            }
        };
        for change in context.changes(|name| name == kind.name) {
            let after = if change.action == Action::Forget {
                &change.before
            } else {
                context.after(change)
            };
            let place = AccountRegion::new(
                &change.provider,
                if change.before.is_null() {
                    after
                } else {
                    &change.before
                },
            );
            add(change.slot(), place, &change.before, after, Some(change));
        }
        for (address, handle) in context.unplanned(|address| &**address.kind() == kind.name) {
            add(
                Slot::current(address),
                AccountRegion::of(&handle),
                handle.value(),
                handle.value(),
                None,
            );
        }
    }
    found
}

impl Attachment<'_> {
    /// The attachment of its holder to `group`, as an object at `address`.
    fn object(&self, context: &Context, group: &str, address: ResourceInstance) -> Target {
        let attributes = [
            ("id", Value::string(format!("{group}_{}", self.holder))),
            (self.kind.holder_argument, Value::string(&self.holder)),
            (GROUP_ARGUMENT, Value::string(group)),
        ];
        let value = self.place.arguments(
            context.object_reader,
            Mode::Managed,
            self.kind.name,
            attributes,
        );
        Target {
            address,
            provider: self.place.provider.clone(),
            source: Source::Described(value),
        }
    }

    /// Whether it is a resource that the targets leave out.
    fn is_left_out(&self) -> bool {
        self.change.is_none() && !is_temporary(&self.slot.address)
    }

    /// Stores it with the group that its holder is in by now, in the place of the `temporary` object for that.
    fn follow(&self, context: &Context, group: &str, temporary: ResourceInstance) -> (Op, String) {
        let stores = vec![self.object(context, group, self.slot.address.clone())];
        (
            Op::Rebind {
                stores,
                releases: vec![Slot::current(temporary)],
            },
            String::new(),
        )
    }

    fn exchange(&self, removed: &[&str], added: &[&str], list: &Worklist) -> (Op, String) {
        let target = Target {
            address: unstored(Mode::Managed, self.kind.holder_kind),
            provider: self.place.provider.clone(),
            source: Source::Imported(self.place.import_id(&self.holder)),
        };
        let owned = |ids: &[&str]| ids.iter().map(|id| (*id).to_owned()).collect();
        let edit = Edit::Exchange {
            attribute: self.kind.list.into(),
            removed: owned(removed),
            added: owned(added),
        };
        let groups: Vec<&str> = added.iter().map(|id| list.name(id)).collect();
        let words = if groups.is_empty() {
            "its other groups alone".to_owned()
        } else {
            groups.join(" and ")
        };
        (
            Op::Patch {
                target,
                edits: vec![edit],
            },
            format!("the holder of {} over to {words}", self.source),
        )
    }
}

/// Gives the attachments as they are afterwards.
pub fn move_to_stand_ins<'a>(
    context: &Context,
    attachments: &[Attachment<'a>],
    retirements: &Retirements,
    ends: &mut Ends,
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
            .fresh(attachment.kind.name, &attachment.place.provider);
        let mut work = Work::new(
            StageKind::Switch,
            format!("{} changes its group", attachment.source),
        );
        work.foreseen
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
    ends: &mut Ends,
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

/// Groups that only come, or only go, need no more than their planned changes.
fn as_planned(context: &Context, changing: &[&Attachment], work: &mut Work, list: &mut Worklist) {
    for attachment in changing {
        let Some(change) = attachment.change else {
            continue;
        };
        if let Some(group) = &attachment.after {
            let address = list
                .addresses
                .fresh(attachment.kind.name, &attachment.place.provider);
            work.foreseen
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
            .fresh(attachment.kind.name, &attachment.place.provider);
        work.foreseen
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
