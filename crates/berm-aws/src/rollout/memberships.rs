//! Moves members from group to group, each in one call.

use super::attachments::{self, Attachment};
use super::context::Context;
use super::fleets;
use super::retirement::Retirements;
use super::work::{Milestone, Work, Worklist, old_object};
use crate::fields::{object, text};
use crate::network::{group_ids, is_member_kind};
use berm_address::ProviderConfig;
use berm_diagnostic::Diagnostic;
use berm_engine::Review;
use berm_plan::{Action, Apply, Change, Edit, Op, Source, Target};
use berm_state::Slot;
use berm_traffic::{Claim, EndKind, Fact, Interface, StageKind};
use berm_value::Value;
use foldhash::{HashMap, HashMapExt, HashSet};
use std::collections::BTreeSet;
use std::sync::Arc;

/// Members whose interfaces are their own, and move in the call that changes them.
const DIRECT: [&str; 3] = [
    "aws_instance",
    "aws_network_interface",
    "aws_efs_mount_target",
];
/// Members that are no interface of a service, but say which groups other instances get.
const FLEETS: [&str; 6] = [
    "aws_launch_template",
    "aws_launch_configuration",
    "aws_eks_",
    "aws_batch_",
    "aws_emr_",
    "aws_elastic_beanstalk_",
];

/// A stored object that is in groups.
pub struct Member<'a> {
    pub slot: Slot,
    pub provider: ProviderConfig,
    pub value: Value,
    /// `None` if the plan leaves it out.
    pub change: Option<&'a Change>,
    /// Without those that attachments put it in.
    groups: BTreeSet<String>,
}

pub struct Members<'a> {
    all: Vec<Member<'a>>,
    /// For each group, the positions of its members.
    by_group: HashMap<String, Vec<usize>>,
    /// The ids of interfaces and instances that the stored objects name.
    interfaces: HashSet<String>,
    pub attachments: Vec<Attachment<'a>>,
}

/// Pairs of groups of which a member leaves the first and joins the second.
pub type Switches = BTreeSet<(String, String)>;

impl<'a> Members<'a> {
    pub fn of(context: &Context<'a>) -> Self {
        let attachments = attachments::all(context);
        let mut stored: Vec<(Slot, ProviderConfig, Value, Option<&Change>)> = Vec::new();
        for change in &context.plan().changes {
            if is_member_kind(&change.address.resource.name) && !change.before.is_null() {
                stored.push((
                    change.slot(),
                    change.provider.clone(),
                    change.before.clone(),
                    Some(change),
                ));
            }
        }
        for (address, handle) in context.unplanned(|address| is_member_kind(&address.resource.name))
        {
            stored.push((
                Slot::current(address),
                handle.provider.clone(),
                handle.value().clone(),
                None,
            ));
        }
        let interfaces = stored
            .iter()
            .filter(|(slot, ..)| &**slot.address.kind() == "aws_network_interface");
        let interfaces: HashSet<String> = interfaces
            .filter_map(|(_, _, value, _)| text(value, "id"))
            .map(str::to_owned)
            .collect();
        let attached: HashSet<(&str, &str)> = attachments
            .iter()
            .filter_map(|attachment| {
                Some((attachment.holder.as_str(), attachment.before.as_deref()?))
            })
            .collect();
        let mut all = Vec::new();
        for (slot, provider, value, change) in stored {
            let primary = text(&value, "primary_network_interface_id");
            // These only mirror the groups of another resource.
            if primary.is_some_and(|id| interfaces.contains(id))
                || (text(&value, "replication_group_id").is_some()
                    && &**slot.address.kind() == "aws_elasticache_cluster")
            {
                continue;
            }
            let is_attached = |group: &String| {
                [text(&value, "id"), primary]
                    .into_iter()
                    .flatten()
                    .any(|id| attached.contains(&(id, group)))
            };
            let groups: BTreeSet<String> = group_ids(&value)
                .into_iter()
                .filter(|group| !is_attached(group))
                .collect();
            all.push(Member {
                slot,
                provider,
                value,
                change,
                groups,
            });
        }
        let mut by_group: HashMap<String, Vec<usize>> = HashMap::new();
        let mut interfaces: HashSet<String> = attachments
            .iter()
            .map(|attachment| attachment.holder.clone())
            .collect();
        for (position, member) in all.iter().enumerate() {
            gather_interfaces(&member.value, &mut interfaces);
            for group in &member.groups {
                by_group.entry(group.clone()).or_default().push(position);
            }
        }
        Self {
            all,
            by_group,
            interfaces,
            attachments,
        }
    }

    pub fn of_group(&self, group: &str) -> impl Iterator<Item = &Member<'a>> {
        self.by_group
            .get(group)
            .into_iter()
            .flatten()
            .filter_map(|position| self.all.get(*position))
    }

    /// Whether something is in the group that is not destroyed before the group would be.
    pub fn has_staying_member_in(&self, context: &Context, group: &str) -> bool {
        let is_attached = |attachment: &Attachment| attachment.before.as_deref() == Some(group);
        self.of_group(group)
            .any(|member| !goes_first(context, member.change))
            || self.attachments.iter().any(is_attached)
    }

    pub fn has_service_in(&self, group: &str) -> bool {
        self.of_group(group)
            .any(|member| !DIRECT.contains(&&**member.slot.address.kind()))
    }

    /// Whether the state names an interface or an instance as its own.
    pub fn holds_interface(&self, id: &str) -> bool {
        self.interfaces.contains(id)
    }

    /// Whether a member may be behind an interface that does not say whose it is.
    pub fn may_own_interface_in(&self, group: &str, is_of_an_instance: bool) -> bool {
        self.of_group(group).any(|member| {
            let kind = &**member.slot.address.kind();
            !DIRECT.contains(&kind)
                && (!is_of_an_instance || FLEETS.iter().any(|start| kind.starts_with(start)))
        })
    }
}

fn gather_interfaces(value: &Value, ids: &mut HashSet<String>) {
    ids.extend(
        value
            .as_str()
            .filter(|id| id.starts_with("eni-") || id.starts_with("i-"))
            .map(str::to_owned),
    );
    for (_, child) in value.children() {
        gather_interfaces(child, ids);
    }
}

fn goes_first(context: &Context, change: Option<&Change>) -> bool {
    change.is_some_and(|change| change.action.deletes() && !context.destroys_late(change))
}

/// Follows the interfaces of the ends through the switches that are proposed.
#[derive(Default)]
pub struct Ends {
    current: HashMap<Arc<str>, Vec<Claim>>,
    turns: HashMap<Arc<str>, usize>,
}

impl Ends {
    /// Has `work` switch the ends that `writer` decides about: to their stand-ins, or else to their final groups.
    pub fn switch(
        &mut self,
        writer: &str,
        to_stand_ins: Option<&Retirements>,
        work: &mut Work,
        list: &Worklist,
    ) {
        let mut names: BTreeSet<Arc<str>> = BTreeSet::new();
        for claim in list
            .stated_before(writer)
            .iter()
            .chain(list.stated_after(writer))
        {
            names.extend(known_end(claim).cloned());
        }
        for name in &names {
            let of_end = |claims: &[Claim]| -> Vec<Claim> {
                claims
                    .iter()
                    .filter(|claim| known_end(claim) == Some(name))
                    .cloned()
                    .collect()
            };
            let before = of_end(list.stated_before(name));
            let after = of_end(list.stated_after(name));
            if before.is_empty() || after.is_empty() {
                continue;
            }
            let next = match to_stand_ins {
                Some(retirements) => before
                    .iter()
                    .map(|claim| in_stand_ins(claim, retirements))
                    .collect(),
                None => after,
            };
            // Each writer of one end answers for the whole of its switch, so that they stay in one stage.
            let current = if to_stand_ins.is_some() {
                &before
            } else {
                self.current.get(name).unwrap_or(&before)
            };
            work.removes
                .extend(current.iter().map(|claim| claim.fact.clone()));
            work.adds.extend(next.iter().cloned());
            if to_stand_ins.is_some() {
                self.current.insert(name.clone(), next);
            }
        }
        names.insert(writer.into());
        for name in names {
            self.take_turn(&name, work);
        }
    }

    /// What says that the writers of an end so far are done.
    pub fn last_turn(&self, name: &str) -> Milestone {
        Milestone::Turn(
            name.into(),
            self.turns.get(name).copied().unwrap_or_default(),
        )
    }

    /// A change of groups reads the list and writes it back, so two at once would lose one.
    pub fn take_turn(&mut self, name: &str, work: &mut Work) {
        let turn = self.turns.entry(name.into()).or_default();
        work.needs.push(Milestone::Turn(name.into(), *turn));
        *turn += 1;
        work.provides.push(Milestone::Turn(name.into(), *turn));
    }
}

/// The unknown members of a group are moved by the wait for its end, and by no writer.
fn known_end(claim: &Claim) -> Option<&Arc<str>> {
    claim
        .fact
        .interface()
        .filter(|interface| interface.kind != EndKind::GroupMembers)
        .map(|interface| &interface.end)
}

fn in_stand_ins(claim: &Claim, retirements: &Retirements) -> Claim {
    let mut claim = claim.clone();
    if let Fact::Interface(Interface {
        groups: Some(groups),
        ..
    }) = &mut claim.fact
    {
        *groups = groups
            .iter()
            .map(|id| retirements.meanwhile(id).into())
            .collect();
        groups.sort();
        groups.dedup();
    }
    claim
}

/// Notes on `work` that a member leaves some groups and joins others.
pub fn note_switch(
    work: &mut Work,
    left: &[&str],
    joined: &[&str],
    kept: &[&str],
    list: &Worklist,
) {
    work.provides
        .extend(left.iter().map(|id| Milestone::Left((*id).to_owned())));
    // With no interface to judge, the model cannot tell when a group is ready, so the member waits for all its rules.
    if work.adds.is_empty() {
        work.needs
            .extend(joined.iter().map(|id| Milestone::Filled((*id).to_owned())));
    }
    work.needs.extend(
        joined
            .iter()
            .flat_map(|id| list.placeholders.in_text(id))
            .map(|new| Milestone::Made(new.address.clone())),
    );
    work.links
        .extend([left, joined, kept].concat().into_iter().map(str::to_owned));
    work.links
        .extend([left, joined].concat().into_iter().map(members_of));
}

/// Links the switches into and out of a group with the rules that name it.
pub fn members_of(group: &str) -> String {
    format!("members of {group}")
}

pub fn propose(
    context: &Context,
    members: &Members,
    retirements: &Retirements,
    list: &mut Worklist,
    review: &mut Review,
) -> Switches {
    let mut ends = Ends::default();
    let mut switches = Switches::new();
    for member in &members.all {
        move_to_stand_ins(context, member, retirements, &mut ends, list);
    }
    fleets::follow_templates(context, members, retirements, &ends, list);
    let attachments =
        attachments::move_to_stand_ins(context, &members.attachments, retirements, &mut ends, list);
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
    attachments::move_to_final_groups(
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
    ends: &mut Ends,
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

/// Each triple has a group that the stored member is in, the one that it is in by now, and the one to move it to.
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
    ends: &mut Ends,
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
    if let Some(change) = change.filter(|change| change.action == Action::Delete) {
        for id in old.into_iter().filter(|id| retirements.is_going(id)) {
            list.departing
                .entry(id.to_owned())
                .or_default()
                .push(change.slot());
        }
        return;
    }
    let by_attachment: Vec<String> = group_ids(&member.value)
        .into_iter()
        .filter(|id| !member.groups.contains(id))
        .collect();
    let mut planned = change.map_or_else(
        || group_ids(&member.value),
        |change| group_ids(context.after(change)),
    );
    planned.retain(|id| !by_attachment.contains(id));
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
        let detail = format!(
            "{} stays in {}, which AWS will not delete while it is in use.",
            member.slot,
            list.name(id)
        );
        let warning = Diagnostic::warning("A group that is destroyed keeps a member", detail);
        review.diagnostics.push(context.located(
            &member.slot.address,
            warning.hint("Take it out of the group."),
        ));
    }
    let new: BTreeSet<&str> = planned.iter().map(|id| retirements.finally(id)).collect();
    if old == new {
        return;
    }
    let mut work = Work::new(
        StageKind::Switch,
        format!("{} changes its groups", member.slot),
    );
    if let Some(change) =
        change.filter(|change| group_ids(context.after(change)) != group_ids(&change.before))
    {
        work.add_apply(context, change, Apply::new(change.address.clone()));
        if change.action.is_replace() {
            work.steps.push((
                Op::Delete {
                    slot: change.slot(),
                    is_held: false,
                },
                old_object(change),
            ));
        }
    } else if let Some(change) = change.filter(|change| change.action == Action::Update) {
        // Its own change must not run beside the one of its groups.
        work.add_apply(context, change, Apply::new(change.address.clone()));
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

/// A group that the member leaves for its successor is paired with that alone.
pub fn add_pairs(
    switches: &mut Switches,
    left: &[&str],
    joined: &[&str],
    retirements: &Retirements,
) {
    for old in left
        .iter()
        .filter(|old| !joined.iter().any(|new| retirements.leads_to(old, new)))
    {
        switches.extend(
            joined
                .iter()
                .map(|new| ((*old).to_owned(), (*new).to_owned())),
        );
    }
}
