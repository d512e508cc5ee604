//! Tactics for what others use by an ARN or a name: policies, target groups, certificates, parameter groups and so on.
//!
//! One pattern serves them all: make the successor and fill it, turn the users to it, and delete the old object last.
//! Where the successor needs the old one's name, the users first turn to a stand-in.

mod catalogue;
mod kinds;
mod link_work;
mod links;
mod listener_rules;
mod objects;
mod pointers;
mod priorities;
mod records;
mod stand_ins;
mod statements;
mod twins;
mod warm_up;

pub use listener_rules::priority_key;
pub use records::address_record_key;

use super::Course;
use super::context::Context;
use super::parts::{self, Ledger, PartKind};
use super::work::{Work, Worklist};
use super::{identity, temporary::is_temporary};
use berm_diagnostic::Diagnostic;
use berm_engine::Review;
use berm_plan::{Action, Change};
use berm_traffic::{Layer, Unchecked};
use berm_value::Value;
use catalogue::{Catalogue, Object};
use kinds::{LINKS, Name, SHARED, shared_kind};
use stand_ins::StandIn;
use std::collections::{BTreeMap, HashMap, HashSet};

pub fn is_shared(resource_type: &str) -> bool {
    shared_kind(resource_type).is_some()
}

/// The strings in those arguments of an object that may name a shared one.
pub fn shared_objects_named<'v>(resource_type: &str, object: &'v Value) -> Vec<&'v str> {
    let pointers = SHARED
        .iter()
        .flat_map(|kind| kind.pointers)
        .filter(|(user, _)| *user == resource_type);
    let links = LINKS
        .iter()
        .filter(|link| link.part.is(resource_type))
        .filter_map(|link| link.shared());
    let arguments = pointers
        .map(|(_, argument)| *argument)
        .chain(links.map(|(_, argument)| argument));
    arguments
        .filter_map(|argument| object.get(argument))
        .flat_map(strings_in)
        .collect()
}

fn strings_in(value: &Value) -> Vec<&str> {
    let nested = value.children().flat_map(|(_, child)| strings_in(child));
    value.as_str().into_iter().chain(nested).collect()
}

pub fn has_unique_name(resource_type: &str) -> bool {
    shared_kind(resource_type).is_some_and(|kind| !matches!(kind.name, Name::None))
}

pub fn is_named_by_arn(resource_type: &str) -> bool {
    resource_type.ends_with("lb_listener")
        || shared_kind(resource_type).is_some_and(|kind| kind.handles.contains(&"arn"))
}

/// Whether these tactics have a say in the change.
pub fn touches_services(change: &Change) -> bool {
    let kind = &**change.address.kind();
    let is_pointer = || {
        SHARED
            .iter()
            .flat_map(|shared| shared.pointers)
            .any(|(user, _)| *user == kind)
    };
    let is_link = || LINKS.iter().any(|link| link.part.is(kind));
    let has_effect = !matches!(change.action, Action::NoOp | Action::Forget | Action::Read);
    has_effect && (is_shared(kind) || is_pointer() || is_link() || parts::RECORD.is(kind))
}

pub struct Services<'a> {
    catalogue: Catalogue<'a>,
    ledger: Ledger<'a>,
    /// The labels of the old objects that something uses, and of those that a rollout has left.
    in_use: HashSet<String>,
    /// By the label of the object that each stands in for.
    stand_ins: BTreeMap<String, StandIn>,
    /// For the label of each stand-in, that of its object.
    originals: HashMap<String, String>,
    /// The labels of the objects with which the state registers a target, before the plan or after it.
    with_targets: HashSet<String>,
    /// The labels of the objects that keep Terraform's order, since a successor needs the name and none can stand in.
    left_alone: HashSet<String>,
}

impl<'a> Services<'a> {
    /// `None` if nothing changes that is a service. It may ask for another draft, with what a stopped run has made.
    pub async fn review(
        context: &Context<'a>,
        list: &mut Worklist<'_>,
        review: &mut Review,
        course: &mut Course,
    ) -> Option<Self> {
        if !context.plan().changes.iter().any(touches_services) {
            return None;
        }
        let doomed = identity::doomed_names(context);
        let going = context.changes(|kind| kind == "aws_instance" || kind.ends_with("_listener"));
        let going = going
            .iter()
            .filter(|change| change.action == Action::DeleteThenCreate);
        let going: HashSet<&str> = going
            .filter_map(|change| crate::fields::text(&change.before, "id"))
            .collect();
        // What belongs to a role or a server that is destroyed first cannot wait for its successor.
        let is_left_alone = |change: &Change| {
            let holders =
                ["target_id", "listener_arn"].map(|name| crate::fields::text(&change.before, name));
            let is_doomed = identity::has_doomed_holder(&change.before, &doomed)
                || holders.into_iter().flatten().any(|id| going.contains(id));
            is_doomed && change.action.deletes()
        };
        let kinds: Vec<&'static PartKind> = LINKS.iter().map(|link| link.part).collect();
        let mut services = Self {
            catalogue: Catalogue::of(context),
            ledger: Ledger::of(context, &kinds, &is_left_alone),
            in_use: HashSet::new(),
            stand_ins: BTreeMap::new(),
            originals: HashMap::new(),
            with_targets: HashSet::new(),
            left_alone: HashSet::new(),
        };
        services.in_use = links::used_objects(&services)
            .chain(pointers::used_objects(context, &services))
            .collect();
        services.with_targets = links::objects_with_targets(&services);
        services.find_stand_ins(context, list, review, course);
        let parked = services
            .catalogue
            .leaving()
            .filter_map(|old| Some((old, services.stand_ins.get(&old.label)?)));
        stand_ins::find_half_made(context, &services.catalogue, parked, list, review).await;
        warm_up::find_half_made(context, &services, list, review).await;
        records::find_half_made(context, review).await;
        if context.draft.forbids_steps {
            let reason =
                "no order could be found for them, so they change in Terraform's".to_owned();
            course.unchecked.push(Unchecked::Resource {
                address: "policies, listeners and records".into(),
                reason,
            });
        }
        review.diagnostics.extend(records::cached_answers(context));
        Some(services)
    }

    fn find_stand_ins(
        &mut self,
        context: &Context,
        list: &mut Worklist,
        review: &mut Review,
        course: &mut Course,
    ) {
        for old in self.catalogue.leaving() {
            if is_temporary(&old.change.address) {
                self.in_use.insert(old.label.clone());
            }
            let Some(new) = self.catalogue.namesake(old) else {
                continue;
            };
            if !self.in_use.contains(&old.label) {
                continue;
            }
            if let Some(stand_in) = StandIn::of(context, &self.catalogue, old, new, list) {
                self.originals
                    .insert(stand_in.label.clone(), old.label.clone());
                self.stand_ins.insert(old.label.clone(), stand_in);
                continue;
            }
            self.left_alone
                .extend([old.label.clone(), new.label.clone()]);
            let noun = old.kind.noun;
            let reason = format!(
                "it is in use, and must be deleted before another {noun} can have its name"
            );
            course.unchecked.push(Unchecked::Resource {
                address: old.change.slot().to_string().into(),
                reason,
            });
            let detail = format!(
                "{} is in use, and its successor has the same name. AWS may refuse to delete it, or its users are \
                 without a {noun} meanwhile.",
                old.change.slot()
            );
            let warning = Diagnostic::warning(format!("A {noun} is replaced while in use"), detail);
            review.diagnostics.push(context.located(
                &new.change.address,
                warning.hint("Give the successor another name."),
            ));
        }
    }

    /// Whether the steps decide when this old object is destroyed.
    fn holds(&self, old: &Object) -> bool {
        old.change.action.deletes()
            && self.in_use.contains(&old.label)
            && !self.left_alone.contains(&old.label)
    }

    /// The stand-in with this label, if it is one.
    fn as_stand_in(&self, label: &str) -> Option<&StandIn> {
        self.stand_ins.get(self.originals.get(label)?)
    }

    pub fn propose(
        &self,
        context: &Context,
        list: &mut Worklist,
        review: &mut Review,
        course: &mut Course,
    ) {
        let departing = pointers::propose(context, self, list, review, course);
        listener_rules::propose(context, self, list, course);
        link_work::propose(context, self, list, course);
        objects::propose(context, self, departing, list);
        self.ledger.withhold_lists(context, Layer::Services, list);
        records::propose(context, list);
    }
}

fn push(mut work: Work, list: &mut Worklist) {
    work.layer = Layer::Services;
    list.push(work);
}
