//! The stored objects that are in security groups.

use super::attachments::{self, Attachment};
use super::context::Context;
use crate::fields::text;
use crate::network::{group_ids, is_member_kind};
use berm_address::ProviderConfig;
use berm_plan::Change;
use berm_state::Slot;
use berm_value::Value;
use foldhash::{HashMap, HashMapExt, HashSet};
use std::cell::OnceCell;
use std::collections::BTreeSet;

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

const PRIMARY_INTERFACE: &str = "primary_network_interface_id";

/// A stored object that is in groups.
pub struct Member<'a> {
    pub slot: Slot,
    pub provider: ProviderConfig,
    pub value: Value,
    /// `None` if the plan leaves it out.
    pub change: Option<&'a Change>,
    /// Without those that attachments put it in.
    pub groups: BTreeSet<String>,
}

pub struct Members<'a> {
    pub all: Vec<Member<'a>>,
    /// For each group, the positions of its members.
    by_group: HashMap<String, Vec<usize>>,
    /// The ids of interfaces and instances that the stored objects name.
    interfaces: HashSet<String>,
    pub attachments: Vec<Attachment<'a>>,
}

/// The members, gathered on first use, since most drafts need none and some need them in several places.
pub struct LazyMembers<'a> {
    context: &'a Context<'a>,
    members: OnceCell<Members<'a>>,
}

impl<'a> LazyMembers<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self {
            context,
            members: OnceCell::new(),
        }
    }

    pub fn get(&self) -> &Members<'a> {
        self.members.get_or_init(|| Members::of(self.context))
    }
}

impl<'a> Members<'a> {
    fn of(context: &Context<'a>) -> Self {
        let attachments = attachments::all(context);
        let all = stored_members(context, &attachments);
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

/// Each stored object that is in groups by its own arguments, whether or not the plan has it.
fn stored_members<'a>(context: &Context<'a>, attachments: &[Attachment]) -> Vec<Member<'a>> {
    let mut members = Vec::new();
    for change in &context.plan().changes {
        if is_member_kind(&change.address.resource.name) && !change.before.is_null() {
            members.push(Member {
                slot: change.slot(),
                provider: change.provider.clone(),
                value: change.before.clone(),
                change: Some(change),
                groups: BTreeSet::new(),
            });
        }
    }
    for (address, handle) in context.unplanned(|address| is_member_kind(&address.resource.name)) {
        members.push(Member {
            slot: Slot::current(address),
            provider: handle.provider.clone(),
            value: handle.value().clone(),
            change: None,
            groups: BTreeSet::new(),
        });
    }
    drop_mirroring_members(&mut members);
    let attached: HashSet<(&str, &str)> = attachments
        .iter()
        .filter_map(|attachment| Some((attachment.holder.as_str(), attachment.before.as_deref()?)))
        .collect();
    for member in &mut members {
        let ids = ["id", PRIMARY_INTERFACE].map(|name| text(&member.value, name));
        for group in group_ids(&member.value) {
            if !ids
                .iter()
                .flatten()
                .any(|id| attached.contains(&(*id, group.as_str())))
            {
                member.groups.insert(group);
            }
        }
    }
    members
}

/// Leaves out the objects that only show the groups of another resource, which is the one to change.
fn drop_mirroring_members(members: &mut Vec<Member>) {
    let mut interfaces: HashSet<String> = HashSet::default();
    for member in members.iter() {
        if &**member.slot.address.kind() == "aws_network_interface" {
            interfaces.extend(text(&member.value, "id").map(str::to_owned));
        }
    }
    members.retain(|member| {
        let has_declared_interface =
            text(&member.value, PRIMARY_INTERFACE).is_some_and(|id| interfaces.contains(id));
        let is_in_replication_group = &**member.slot.address.kind() == "aws_elasticache_cluster"
            && text(&member.value, "replication_group_id").is_some();
        !has_declared_interface && !is_in_replication_group
    });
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

pub fn goes_first(context: &Context, change: Option<&Change>) -> bool {
    change.is_some_and(|change| change.action.deletes() && !context.destroys_late(change))
}
