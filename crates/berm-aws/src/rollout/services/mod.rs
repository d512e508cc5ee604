//! Tactics for what others use by an ARN or a name: policies, target groups, certificates, parameter groups and so on.
//!
//! One pattern serves them all: make the successor and fill it, turn the users to it, and delete the old object last.
//! Where the successor needs the old one's name, the users first turn to a stand-in.

mod catalogue;
mod link_work;
mod links;
mod listener_rules;
mod objects;
mod pointers;
mod priorities;
mod records;
mod stand_ins;
mod statements;
mod survey;
mod twins;
mod warm_up;

pub use listener_rules::priority_key;
pub use records::address_record_key;
pub use survey::Services;

use super::context::Context;
use super::course::Course;
use super::identity;
use super::parts::{self, PartKind, PartLedger};
use super::shared_kinds::{LINKS, SHARED, is_shared};
use super::temporary::is_temporary;
use super::work::Worklist;
use berm_diagnostic::Diagnostic;
use berm_engine::Review;
use berm_plan::{Action, Change};
use berm_traffic::{Layer, Unchecked};
use catalogue::Catalogue;
use stand_ins::SharedStandIn;
use std::collections::{BTreeMap, HashMap, HashSet};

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

/// Surveys the services. `None` if none changes. It may ask for another draft, with what a stopped run has made.
pub async fn review<'a>(
    context: &Context<'a>,
    list: &mut Worklist<'_>,
    review: &mut Review,
    course: &mut Course,
) -> Option<Services<'a>> {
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
    let mut services = Services {
        catalogue: Catalogue::of(context),
        ledger: PartLedger::of(context, &kinds, &is_left_alone),
        in_use: HashSet::new(),
        stand_ins: BTreeMap::new(),
        originals: HashMap::new(),
        with_targets: HashSet::new(),
        left_alone: HashSet::new(),
        accounts: HashMap::new(),
    };
    services.accounts = twins::look_up_accounts(context, &services).await;
    services.in_use = links::used_objects(&services)
        .chain(pointers::used_objects(context, &services))
        .collect();
    services.with_targets = links::objects_with_targets(&services);
    find_stand_ins(&mut services, context, list, review, course);
    let parked = services
        .catalogue
        .leaving()
        .filter_map(|old| Some((old, services.stand_ins.get(&old.label)?)));
    stand_ins::find_half_made(context, &services.catalogue, parked, list, review).await;
    warm_up::find_half_made(context, &services, list, review).await;
    records::find_half_made(context, review).await;
    records::find_retyped(context, list, review).await;
    if context.draft.forbids_steps {
        let reason = "no order could be found for them, so they change in Terraform's".to_owned();
        course.unchecked.push(Unchecked::Resource {
            address: "policies, listeners and records".into(),
            reason,
        });
    }
    review.diagnostics.extend(records::cached_answers(context));
    Some(services)
}

fn find_stand_ins(
    services: &mut Services,
    context: &Context,
    list: &mut Worklist,
    review: &mut Review,
    course: &mut Course,
) {
    for old in services.catalogue.leaving() {
        if is_temporary(&old.change.address) {
            services.in_use.insert(old.label.clone());
        }
        let Some(new) = services.catalogue.namesake(old) else {
            continue;
        };
        // Its users may all have left it by now. It must still go first, even with `create_before_destroy`.
        if stand_ins::is_in_mid_swap(&services.catalogue, old) {
            services.in_use.insert(old.label.clone());
        }
        if !services.in_use.contains(&old.label) {
            continue;
        }
        if let Some(stand_in) = SharedStandIn::of(context, &services.catalogue, old, new, list) {
            services
                .originals
                .insert(stand_in.label.clone(), old.label.clone());
            services.stand_ins.insert(old.label.clone(), stand_in);
            continue;
        }
        services
            .left_alone
            .extend([old.label.clone(), new.label.clone()]);
        let noun = old.kind.noun;
        let reason =
            format!("it is in use, and must be deleted before another {noun} can have its name");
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

pub fn propose(
    services: &Services,
    context: &Context,
    list: &mut Worklist,
    review: &mut Review,
    course: &mut Course,
) {
    let departing = pointers::propose(context, services, list, review, course);
    listener_rules::propose(context, services, list, course);
    link_work::propose(context, services, list, course);
    objects::propose(context, services, departing, list);
    services
        .ledger
        .withhold_lists(context, Layer::Services, list);
    records::propose(context, list);
}
