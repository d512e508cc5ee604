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

pub fn goes_first(context: &Context, change: Option<&Change>) -> bool {
    change.is_some_and(|change| change.action.deletes() && !context.destroys_late(change))
}
