//! The resources that give a group, a subnet or an Elastic IP to an end that another resource manages.

use super::kinds::{holder_ids, is_end};
use crate::network::resource::Resource;
use crate::network::scene::Scene;
use berm_traffic::{Id, UNKNOWN, Unchecked};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attached {
    Group,
    Subnet,
    ElasticIp,
}

/// The type of each resource, what it attaches, and its arguments for the holder and for that.
const KINDS: [(&str, Attached, &str, &str); 3] = [
    (
        "aws_network_interface_sg_attachment",
        Attached::Group,
        "network_interface_id",
        "security_group_id",
    ),
    (
        "aws_vpc_endpoint_security_group_association",
        Attached::Group,
        "vpc_endpoint_id",
        "security_group_id",
    ),
    (
        "aws_vpc_endpoint_subnet_association",
        Attached::Subnet,
        "vpc_endpoint_id",
        "subnet_id",
    ),
];
const ADDRESS_HOLDERS: [&str; 4] = [
    "instance",
    "network_interface",
    "instance_id",
    "network_interface_id",
];

pub struct EndAttachment {
    pub what: Attached,
    pub id: Id,
    /// The address of the resource that attaches it.
    pub source: Arc<str>,
    /// Whether it takes the holder out of its VPC's default group.
    pub replaces_default: bool,
    /// Whether it only repeats what AWS says, as the address of a NAT gateway does of that gateway's interface.
    is_mirror: bool,
}

#[derive(Default)]
pub struct Attachments {
    /// By the id of the instance, interface or endpoint that holds them.
    by_holder: HashMap<Id, Vec<EndAttachment>>,
    /// Whether an Elastic IP has a holder that is known only after apply.
    pub has_unplaced_elastic_ip: bool,
}

/// Why an attachment is unchecked, if it may turn out to be on any end.
pub const UNKNOWN_HOLDER: &str = "what it attaches to is known only after apply";

/// The attachments that change, and whose holder is no end of the state. No flow shows what they do.
pub fn unplaced_attachments(before: &Scene, after: &Scene) -> Vec<Unchecked> {
    let before = unplaced(before);
    let after = unplaced(after);
    let mut reasons = BTreeSet::new();
    for (source, holder, _) in before.symmetric_difference(&after) {
        let reason = if &**holder == UNKNOWN {
            UNKNOWN_HOLDER
        } else {
            "what it attaches to is not in this state"
        };
        reasons.insert((source, reason));
    }
    let entry = |(source, reason): (&Arc<str>, &str)| Unchecked::Resource {
        address: source.clone(),
        reason: reason.to_owned(),
    };
    reasons.into_iter().map(entry).collect()
}

/// The resource, the holder and what is attached, for each attachment that names no end.
fn unplaced(scene: &Scene) -> BTreeSet<(Arc<str>, Id, Id)> {
    let attachments = Attachments::of(scene);
    let mut unplaced = BTreeSet::new();
    if attachments.by_holder.is_empty() {
        return unplaced;
    }
    // An association may name both an instance and its interface, and one of them is enough.
    let mut placed = HashSet::new();
    for end in scene.resources().iter().filter(|resource| is_end(resource)) {
        for attachment in attachments.to(&holder_ids(scene, end)) {
            placed.insert(&attachment.source);
        }
    }
    for (holder, held) in &attachments.by_holder {
        for attachment in held {
            if !attachment.is_mirror && !placed.contains(&attachment.source) {
                let source = attachment.source.clone();
                unplaced.insert((source, holder.clone(), attachment.id.clone()));
            }
        }
    }
    unplaced
}

impl Attachments {
    pub fn of(scene: &Scene) -> Self {
        let mut attachments = Self::default();
        for (kind, what, holder, attached) in KINDS {
            for resource in scene.managed(&[kind]) {
                if let Some((holder, id)) = scene
                    .id(&resource.value, holder)
                    .zip(scene.id(&resource.value, attached))
                {
                    attachments.add(holder, what, id, resource, false);
                }
            }
        }
        attachments.add_elastic_ips(scene);
        attachments
    }

    pub fn to(&self, holders: &[Id]) -> Vec<&EndAttachment> {
        holders
            .iter()
            .filter_map(|id| self.by_holder.get(id))
            .flatten()
            .collect()
    }

    fn add_elastic_ips(&mut self, scene: &Scene) {
        let mut associated = HashSet::new();
        for version in [Some(scene), scene.former].into_iter().flatten() {
            for association in version.managed(&["aws_eip_association"]) {
                associated.extend(version.id(&association.value, "allocation_id"));
            }
        }
        for resource in scene.managed(&["aws_eip", "aws_eip_association"]) {
            let Some(id) = scene.id(&resource.value, "id") else {
                continue;
            };
            let holder = |argument: &str| scene.id(&resource.value, argument);
            // When the address moves, the argument that the configuration does not set still names the old holder.
            let declared = ADDRESS_HOLDERS
                .into_iter()
                .filter(|argument| resource.declares(argument));
            let mut holders: Vec<Id> = declared.filter_map(holder).collect();
            self.has_unplaced_elastic_ip |= holders.iter().any(|holder| &**holder == UNKNOWN);
            let is_mirror = holders.is_empty() && resource.kind() == "aws_eip";
            // What an address says of its holder may only mirror an association.
            if holders.is_empty() && !associated.contains(&id) {
                holders = ADDRESS_HOLDERS.into_iter().filter_map(holder).collect();
            }
            for holder in holders {
                self.add(holder, Attached::ElasticIp, id.clone(), resource, is_mirror);
            }
        }
    }

    fn add(&mut self, holder: Id, what: Attached, id: Id, resource: &Resource, is_mirror: bool) {
        let replaces_default = resource.flag("replace_default_association");
        self.by_holder
            .entry(holder)
            .or_default()
            .push(EndAttachment {
                what,
                id,
                source: resource.name.clone(),
                replaces_default,
                is_mirror,
            });
    }
}
