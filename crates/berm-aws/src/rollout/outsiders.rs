//! Finds what relies on a group that others take the place of, and is not in the state.

use super::context::Context;
use super::course::Course;
use super::holdings::Holdings;
use super::members::Members;
use super::permission::Permission;
use super::retirement::Retirement;
use super::temporary::is_temporary;
use super::work::Worklist;
use crate::account_region::{AccountRegion, unchecked};
use crate::fields::{items, text};
use crate::rules::{Group, is_group};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::Review;
use berm_traffic::{Fact, Id, Unchecked};
use berm_value::Value;
use futures::future::{join_all, try_join_all};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Outsiders {
    interfaces: Vec<String>,
    rules: Vec<String>,
    /// The peerings and transit gateway attachments of its VPC. Groups on their far side may name it unseen.
    links: Vec<String>,
}

pub async fn look_up(
    context: &Context<'_>,
    holdings: &Holdings<'_>,
    members: &Members<'_>,
    group: &Retirement<'_>,
) -> Result<Outsiders, Diagnostics> {
    let (interfaces, rules, links) = futures::try_join!(
        interfaces(context, members, group),
        rules(context, holdings, group),
        links(context, group)
    )?;
    Ok(Outsiders {
        interfaces,
        rules,
        links,
    })
}

/// The groups that the work is about, and that AWS lists in no interface but those of the state.
///
/// A group is left out if that cannot be told.
pub async fn fully_known_groups(
    context: &Context<'_>,
    members: &Members<'_>,
    list: &Worklist<'_>,
) -> BTreeSet<Id> {
    let mut involved: BTreeSet<&str> = BTreeSet::new();
    for work in &list.works {
        let granted = work.grants.iter().map(|(permission, _)| permission);
        involved.extend(granted.chain(&work.revokes).flat_map(Permission::groups));
        for interface in work
            .adds
            .iter()
            .map(|claim| &claim.fact)
            .chain(&work.removes)
            .filter_map(Fact::interface)
        {
            involved.extend(interface.groups.iter().flatten().map(|group| &**group));
        }
    }
    let mut groups = Vec::new();
    for change in context.changes(is_group) {
        if let Some(id) = text(&change.before, "id").filter(|id| involved.contains(id)) {
            groups.push((id, AccountRegion::new(&change.provider, &change.before)));
        }
    }
    let listing = groups.iter().map(|(id, account_region)| {
        account_region.list(
            context.object_reader,
            "aws_network_interfaces",
            "group-id",
            id,
        )
    });
    let mut known = BTreeSet::new();
    for ((id, _), interfaces) in groups.iter().zip(join_all(listing).await) {
        // A failed look-up leaves the group out, so its unknown members go on being judged.
        if interfaces.is_ok_and(|ids| ids.iter().all(|id| members.holds_interface(id))) {
            known.insert(list.model_id(id));
        }
    }
    known
}

async fn interfaces(
    context: &Context<'_>,
    members: &Members<'_>,
    group: &Retirement<'_>,
) -> Result<Vec<String>, Diagnostics> {
    let list = async || {
        group
            .account_region
            .list(
                context.object_reader,
                "aws_network_interfaces",
                "group-id",
                group.id,
            )
            .await
    };
    let mut ids = list().await?;
    ids.retain(|id| !members.holds_interface(id));
    let reading = ids.iter().map(|id| {
        group.account_region.look_up(
            context.object_reader,
            "aws_network_interface",
            [("id", Value::string(id))],
        )
    });
    let mut strangers = Vec::new();
    for (id, found) in ids.iter().zip(join_all(reading).await) {
        let interface = match found {
            Ok(interface) => interface,
            // An interface may end between the list and the read, as is usual while a service is deployed.
            Err(_) if !list().await?.contains(id) => continue,
            Err(problems) => return Err(problems),
        };
        let instance = items(&interface, "attachment")
            .first()
            .and_then(|attachment| text(attachment, "instance_id"));
        // The interfaces of a service, and the instances of a fleet, do not say whose they are. If the state has such a
        // member they are taken to be its own. A stranger's then shows when the group does not drain.
        let is_of_a_service = instance.is_some()
            || text(&interface, "requester_id").is_some()
            || !items(&interface, "attachment").is_empty();
        let is_ours = instance.is_some_and(|instance| members.holds_interface(instance))
            || (is_of_a_service && members.may_own_interface_in(group.id, instance.is_some()));
        if !is_ours {
            let owner = instance
                .or(text(&interface, "description"))
                .unwrap_or("attached to nothing");
            strangers.push(format!("network interface {id} ({owner})"));
        }
    }
    Ok(strangers)
}

async fn rules(
    context: &Context<'_>,
    holdings: &Holdings<'_>,
    group: &Retirement<'_>,
) -> Result<Vec<String>, Diagnostics> {
    let object_reader = context.object_reader;
    let filters = ["ip-permission.group-id", "egress.ip-permission.group-id"];
    let listing = filters.map(|filter| {
        group
            .account_region
            .list(object_reader, "aws_security_groups", filter, group.id)
    });
    let mut others: BTreeSet<String> = try_join_all(listing).await?.into_iter().flatten().collect();
    let planned = context
        .changes(is_group)
        .into_iter()
        .map(|change| change.before.clone());
    let unplanned = context
        .unplanned(|address| is_group(address.kind()))
        .into_iter()
        .map(|(_, handle)| handle.value().clone());
    for stored in planned.chain(unplanned) {
        others.remove(text(&stored, "id").unwrap_or_default());
    }
    let mut found = Vec::new();
    for other in try_join_all(
        others
            .iter()
            .map(|other| Group::fetch(object_reader, &group.account_region, other)),
    )
    .await?
    {
        let name = text(other.handle.value(), "name").unwrap_or_default();
        for rule in other
            .rules()
            .into_keys()
            .filter(|rule| rule.names_group(group.id))
        {
            let permission = Permission {
                group: other.id.clone(),
                rule,
            };
            // A rule that this state declares in someone else's group follows the successor by
            // itself.
            if holdings
                .existing
                .get(&permission)
                .is_none_or(|holding| holding.owners.is_empty())
            {
                found.push(format!(
                    "security group {} ({name}), for {}",
                    other.id, permission.rule
                ));
            }
        }
    }
    Ok(found)
}

async fn links(context: &Context<'_>, group: &Retirement<'_>) -> Result<Vec<String>, Diagnostics> {
    let Some(vpc) = text(&group.change.before, "vpc_id") else {
        return Ok(Vec::new());
    };
    let look_ups = [
        ("aws_vpc_peering_connections", "requester-vpc-info.vpc-id"),
        ("aws_vpc_peering_connections", "accepter-vpc-info.vpc-id"),
        ("aws_ec2_transit_gateway_vpc_attachments", "vpc-id"),
    ];
    let listing = look_ups.map(|(kind, filter)| {
        group
            .account_region
            .list(context.object_reader, kind, filter, vpc)
    });
    let ids: BTreeSet<String> = try_join_all(listing).await?.into_iter().flatten().collect();
    Ok(ids.into_iter().collect())
}

impl Outsiders {
    pub fn is_empty(&self) -> bool {
        self.interfaces.is_empty() && self.rules.is_empty()
    }

    /// Refuses a replacement that could not finish or would cut traffic, and says what could not be seen.
    ///
    /// `is_in_the_way` says that a new group wants its name, and `has_members` that something in the state relies on it.
    pub fn judge(
        found: Result<Self, Diagnostics>,
        context: &Context,
        group: &Retirement,
        is_in_the_way: bool,
        has_members: bool,
        review: &mut Review,
        course: &mut Course,
    ) {
        let address = &group.change.address;
        let mut note = |reason: String| {
            course.unchecked.push(Unchecked::Resource {
                address: group.change.slot().to_string().into(),
                reason,
            });
        };
        let found = match found {
            Ok(found) => found,
            Err(problems) => {
                note("what else uses the group could not be looked up".to_owned());
                let warning = unchecked(&format!("who else uses {address}"), &problems);
                return review.diagnostics.push(context.located(address, warning));
            }
        };
        if !found.links.is_empty() {
            note(format!(
                "groups in other accounts may name it through {}, and would not admit its successor",
                found.links.join(", ")
            ));
        }
        if found.is_empty() {
            return;
        }
        let summary = "The group has users outside this state";
        let users = [found.interfaces.as_slice(), &found.rules]
            .concat()
            .join("\n  ");
        let fate = if group.successor.is_some() {
            "replaced"
        } else {
            "destroyed"
        };
        let detail = format!("{address} is to be {fate}, and these rely on it:\n\n  {users}");
        // With `create_before_destroy` the user may have arranged for the others to move, which needs the new group first.
        // The same goes for a group that is removed while another is added.
        let is_arranged = context.destroys_late(group.change)
            || is_temporary(address)
            || group.successor.is_none();
        let may_move = is_arranged && !is_in_the_way;
        // A member that moves would lose what a rule in another state lets the old group do.
        let would_cut = !found.rules.is_empty() && has_members;
        let diagnostic = if may_move && !would_cut {
            note(
                "it has users outside this state, which must move to its successor by themselves"
                    .to_owned(),
            );
            Diagnostic::warning(summary, detail)
                .hint("The old group keeps its rules until they have left it.")
        } else {
            Diagnostic::error(summary, detail).hint(
                "Take them off the group or import them. -advise=false goes on as Terraform would.",
            )
        };
        review
            .diagnostics
            .push(context.located(address, diagnostic));
    }
}
