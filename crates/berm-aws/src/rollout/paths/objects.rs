//! Tables, ACLs, gateways and links between VPCs, as wholes. A new one is made before the old one goes, unless AWS
//! allows only one of the two.

use super::facts::{Facts, push};
use super::noted_gateways::Noted;
use crate::fields::{items, text, texts};
use crate::network::{Setting, setting_of};
use crate::rollout::context::Context;
use crate::rollout::temporary::is_temporary;
use crate::rollout::work::{Milestone, Work, Worklist};
use crate::rollout::{identity, parts};
use berm_plan::{Action, Apply, Change, Op};
use berm_traffic::{Cidr, Claim, StageKind};
use berm_value::Value;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

/// Before it deletes an ACL, the provider gives the default one to each subnet that it still reads there.
const ACL_RELEASE: Duration = Duration::from_secs(5);

const KINDS: [&str; 14] = [
    "aws_subnet",
    "aws_route_table",
    "aws_default_route_table",
    "aws_main_route_table_association",
    "aws_network_acl",
    "aws_default_network_acl",
    "aws_nat_gateway",
    "aws_internet_gateway",
    "aws_internet_gateway_attachment",
    "aws_egress_only_internet_gateway",
    "aws_vpc_peering_connection",
    "aws_vpc_peering_connection_accepter",
    "aws_vpc_endpoint",
    "aws_vpn_gateway_route_propagation",
];
const TRANSIT: &str = "aws_ec2_transit_gateway";
/// The arguments by which an object names what AWS will not delete before it.
const HOLDERS: [&str; 13] = [
    "vpc_id",
    "peer_vpc_id",
    "subnet_id",
    "subnet_ids",
    "allocation_id",
    "secondary_allocation_ids",
    "route_table_id",
    "network_acl_id",
    "internet_gateway_id",
    "vpc_endpoint_id",
    "transit_gateway_id",
    "transit_gateway_attachment_id",
    "transit_gateway_route_table_id",
];

pub fn is_path_object(kind: &str) -> bool {
    KINDS.contains(&kind) || (kind.starts_with(TRANSIT) && parts::kind_of(kind).is_none())
}

pub struct Objects<'a> {
    changes: Vec<&'a Change>,
    /// The ids of the VPCs that the plan destroys, and of what is in them. Nothing there has traffic to keep.
    doomed: HashSet<&'a str>,
    noted: Noted<'a>,
}

impl<'a> Objects<'a> {
    pub fn of(context: &Context<'a>, noted: Noted<'a>) -> Self {
        let mut changes = context.changes(is_path_object);
        changes.retain(|change| {
            !matches!(change.action, Action::NoOp | Action::Forget)
                && !is_interface_endpoint(change)
        });
        let vpcs = context
            .changes(|kind| kind == "aws_vpc")
            .into_iter()
            .filter(|vpc| vpc.action.deletes());
        let mut objects = Self {
            changes: Vec::new(),
            noted,
            doomed: vpcs.filter_map(|vpc| text(&vpc.before, "id")).collect(),
        };
        for change in changes {
            if objects.is_left_alone(change) {
                objects.doomed.extend(text(&change.before, "id"));
            } else {
                objects.changes.push(change);
            }
        }
        // An address must outlast the gateway that holds it.
        let held: HashSet<&str> = objects
            .changes
            .iter()
            .flat_map(|change| holders(&change.before))
            .collect();
        for address in context.changes(|kind| kind == "aws_eip") {
            if address.action.deletes()
                && text(&address.before, "id").is_some_and(|id| held.contains(id))
            {
                objects.changes.push(address);
            }
        }
        objects
    }

    pub fn is_left_alone(&self, change: &Change) -> bool {
        change.action.deletes() && holders(&change.before).any(|id| self.doomed.contains(id))
    }

    /// Whether one object needs another at another address gone, which no reference orders.
    pub fn collide(&self, context: &Context) -> bool {
        let obstacles = Obstacles::among(&self.changes);
        let mut new = self.changes.iter().filter(|change| change.action.creates());
        new.any(|change| {
            let comes_first = |old: &&Change| {
                old.slot() == change.slot() && change.action == Action::DeleteThenCreate
            };
            !obstacles
                .of(change, context.after(change))
                .iter()
                .all(comes_first)
        })
    }

    /// Whether an update, or the end of a temporary object, turns away from an object that goes. After a stop, the
    /// state may not know that it uses that.
    pub fn lose_users(&self, changes: &[&Change]) -> bool {
        let going = self.changes.iter().filter(|change| change.action.deletes());
        let ids: HashSet<&str> = going
            .filter_map(|change| text(&change.before, "id"))
            .collect();
        changes.iter().any(|change| {
            let turns_away = change.action == Action::Update || is_temporary(&change.address);
            turns_away && names_any(&change.before, &ids)
        })
    }

    /// Where no order is needed, the creates that can be found again still get their notes.
    pub fn note_unordered(&self, context: &Context, list: &mut Worklist) {
        for change in self.changes.iter().filter(|change| change.action.creates()) {
            let apply = Apply::new(change.address.clone());
            let mut work = Work::applying(context, StageKind::Widen, change, apply);
            self.noted.attach(context, change, &mut work, list);
            list.unordered.push(work);
        }
    }

    pub fn propose(&self, context: &Context, facts: &mut Facts, list: &mut Worklist) {
        let obstacles = Obstacles::among(&self.changes);
        let mut in_the_way = HashSet::new();
        // An accepter comes first, to take the facts that hold only once it has accepted.
        let (accepters, others): (Vec<&Change>, _) = self
            .changes
            .iter()
            .partition(|change| change.address.kind().ends_with("_accepter"));
        for change in accepters
            .into_iter()
            .chain(others)
            .filter(|change| change.action.creates())
        {
            let mut work = create(context, change, facts, list);
            self.noted.attach(context, change, &mut work, list);
            for old in obstacles.of(change, context.after(change)) {
                work.needs.push(Milestone::Freed(old.slot().to_string()));
                in_the_way.insert(old.slot());
            }
            push(work, list);
        }
        for change in &self.changes {
            if change.action == Action::Update {
                update(context, change, facts, list);
            } else if change.action.deletes() {
                let mut work = delete(change, facts, list);
                if in_the_way.contains(&change.slot()) {
                    let (cause, remedy) = why_only_one(change.address.kind());
                    work.activity = format!("{} is replaced, since {cause}", change.slot());
                    work.remedy = Some(remedy);
                }
                push(work, list);
            }
        }
    }
}

fn is_interface_endpoint(change: &Change) -> bool {
    let mut types = [&change.before, &change.after]
        .into_iter()
        .filter_map(|value| text(value, "vpc_endpoint_type"));
    &**change.address.kind() == "aws_vpc_endpoint" && types.any(|kind| kind != "Gateway")
}

fn holders(value: &Value) -> impl Iterator<Item = &str> {
    HOLDERS
        .into_iter()
        .flat_map(|name| text(value, name).into_iter().chain(texts(value, name)))
}

fn create(context: &Context, change: &Change, facts: &mut Facts, list: &Worklist) -> Work {
    let mut work = Work::applying(
        context,
        StageKind::Widen,
        change,
        Apply::new(change.address.clone()),
    );
    let mut added = facts.take_added(list.stated_after(&change.address.to_string()));
    if change.address.kind().ends_with("_accepter") {
        let names = ["vpc_peering_connection_id", "transit_gateway_attachment_id"];
        let ids = names
            .into_iter()
            .filter_map(|name| text(context.after(change), name));
        for requester in ids.flat_map(|id| list.placeholders.in_text(id)) {
            added.extend(facts.take_added(list.stated_after(&requester.address.to_string())));
        }
        work.adds = added;
    } else if let Some(setting) = main_table_setting(change, &added) {
        // A VPC always has a main table, so a new association displaces the old in one call.
        let [before, _] = facts.at(&setting);
        work.kind = StageKind::Switch;
        work.exchange(facts.take_removed(before), added);
    } else {
        // Nothing can name a new table or gateway before it exists with all that it is made with. The routes of an
        // endpoint and the tables of an attachment are a change to something else.
        if matches!(
            &**change.address.kind(),
            "aws_subnet" | "aws_route_table" | "aws_network_acl" | "aws_nat_gateway"
        ) {
            work.meanwhile = added
                .iter()
                .filter(|claim| !is_association(claim))
                .cloned()
                .collect();
        }
        work.adds = added;
    }
    work
}

fn is_association(claim: &Claim) -> bool {
    matches!(
        setting_of(&claim.fact),
        Some(Setting::Acl(_) | Setting::Table(_))
    )
}

fn main_table_setting(change: &Change, claims: &[Claim]) -> Option<Setting> {
    let is_main = &**change.address.kind() == "aws_main_route_table_association";
    if is_main {
        claims.iter().find_map(|claim| setting_of(&claim.fact))
    } else {
        None
    }
}

fn update(context: &Context, change: &Change, facts: &mut Facts, list: &mut Worklist) {
    let source = change.address.to_string();
    let removed = facts.take_removed(list.stated_before(&source));
    let added = facts.take_added(list.stated_after(&source));
    let kind = match (added.is_empty(), removed.is_empty()) {
        (true, true) => return,
        (false, true) => StageKind::Widen,
        (true, false) => StageKind::Narrow,
        (false, false) => StageKind::Switch,
    };
    let mut work = Work::applying(context, kind, change, Apply::new(change.address.clone()));
    let is_one_call = [
        "aws_main_route_table_association",
        "aws_ec2_transit_gateway_vpc_attachment",
    ];
    // Any other update is judged as several calls, between which it may stop.
    if is_one_call.contains(&&**change.address.kind()) {
        work.exchange(removed, added);
    } else {
        work.removes = removed.into_iter().map(|claim| claim.fact).collect();
        work.adds = added;
    }
    if let Some(table) = text(&change.before, "route_table_id") {
        work.provides.push(Milestone::Unused(table.to_owned()));
    }
    push(work, list);
}

fn delete(change: &Change, facts: &mut Facts, list: &Worklist) -> Work {
    let mut work = Work::deleting(StageKind::Narrow, change);
    if &**change.address.kind() == "aws_network_acl"
        && !items(&change.before, "subnet_ids").is_empty()
    {
        let subject = format!(
            "{} seconds until {} lists no subnet",
            ACL_RELEASE.as_secs(),
            change.slot()
        );
        work.steps.insert(0, (Op::Pause(ACL_RELEASE), subject));
    }
    let removed = facts.take_removed(list.stated_before(&change.slot().to_string()));
    if let Some(setting) = main_table_setting(change, &removed) {
        // The table that was the main one before becomes that again.
        let [_, after] = facts.at(&setting);
        work.exchange(removed, facts.take_added(after));
    } else {
        work.removes = removed.into_iter().map(|claim| claim.fact).collect();
    }
    let id = text(&change.before, "id");
    // An ACL's subnets, and those of a table's routes, do not wait for it.
    let is_list = |holder: &str| {
        parts::ACLS.contains(&&**change.address.kind()) && holder.starts_with("subnet-")
    };
    for holder in holders(&change.before).filter(|holder| Some(*holder) != id && !is_list(holder)) {
        work.provides.push(Milestone::Unused(holder.to_owned()));
    }
    // AWS deletes no object that a route, an association or a gateway still names.
    work.needs
        .extend(id.map(|id| Milestone::Unused(id.to_owned())));
    work.provides
        .push(Milestone::Freed(change.slot().to_string()));
    work
}

fn names_any(value: &Value, ids: &HashSet<&str>) -> bool {
    value.as_str().is_some_and(|id| ids.contains(id))
        || value.children().any(|(_, child)| names_any(child, ids))
}

/// The objects that the plan destroys, by what a new one cannot share with them.
struct Obstacles<'a> {
    by_key: HashMap<(&'a str, Vec<String>), Vec<&'a Change>>,
    subnets: Vec<&'a Change>,
}

impl<'a> Obstacles<'a> {
    fn among(changes: &[&'a Change]) -> Self {
        let mut obstacles = Self {
            by_key: HashMap::new(),
            subnets: Vec::new(),
        };
        for change in changes.iter().filter(|change| change.action.deletes()) {
            let kind = &**change.address.kind();
            if kind == "aws_subnet" {
                obstacles.subnets.push(change);
            } else if let Some(key) = exclusive_key(kind, &change.before) {
                obstacles
                    .by_key
                    .entry((kind, key))
                    .or_default()
                    .push(change);
            }
        }
        obstacles
    }

    /// The changes whose objects must be gone before `change` can create the object `new`.
    fn of(&self, change: &'a Change, new: &Value) -> Vec<&'a Change> {
        let kind = &**change.address.kind();
        if kind != "aws_subnet" {
            let found = exclusive_key(kind, new).and_then(|key| self.by_key.get(&(kind, key)));
            return found.cloned().unwrap_or_default();
        }
        let range = |subnet: &Value, name: &str| text(subnet, name)?.parse::<Cidr>().ok();
        let overlaps = |old: &Value| {
            let share = |name| {
                range(old, name)
                    .zip(range(new, name))
                    .is_some_and(|(a, b)| a.intersection(b).is_some())
            };
            // A range that is not known yet may overlap.
            let is_unknown = new.get("cidr_block").is_some_and(|range| !range.is_known());
            text(old, "vpc_id") == text(new, "vpc_id")
                && (is_unknown || share("cidr_block") || share("ipv6_cidr_block"))
        };
        self.subnets
            .iter()
            .copied()
            .filter(|old| overlaps(&old.before))
            .collect()
    }
}

fn exclusive_key(kind: &str, object: &Value) -> Option<Vec<String>> {
    let named = |names: &[&str]| {
        names
            .iter()
            .map(|name| text(object, name).map(str::to_owned))
            .collect()
    };
    let mut key: Vec<String> = match kind {
        // A table has one route for the service.
        "aws_vpc_endpoint" => named(&["vpc_id", "service_name"]),
        "aws_nat_gateway" => {
            identity::key(kind, object).or_else(|| named(&["subnet_id", "private_ip"]))
        }
        "aws_ec2_transit_gateway_peering_attachment" => {
            named(&["transit_gateway_id", "peer_transit_gateway_id"])
        }
        "aws_ec2_transit_gateway_prefix_list_reference" => {
            named(&["transit_gateway_route_table_id", "prefix_list_id"])
        }
        // These take charge of an object that exists, so the old one must let go of it first.
        "aws_default_route_table" => named(&["default_route_table_id"]),
        "aws_default_network_acl" => named(&["default_network_acl_id"]),
        _ => identity::key(kind, object),
    }?;
    // It does not matter which side has asked for a peering.
    key.sort();
    Some(key)
}

fn why_only_one(kind: &str) -> (&'static str, &'static str) {
    match kind {
        "aws_nat_gateway" => (
            "only one gateway can hold its address",
            "Give the new gateway an address of its own. If the old address must stay, move it back in a second apply.",
        ),
        "aws_subnet" => (
            "two subnets cannot share a range",
            "Give the new subnet another range.",
        ),
        _ => (
            "AWS allows no second one beside it",
            "Give the traffic another way in one apply, and make the replacement in the next.",
        ),
    }
}
