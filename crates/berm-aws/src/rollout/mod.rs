//! Plans the steps by which changes to a network keep the promise about traffic.
//!
//! Tactics reason about facts, not resources. Each proposes [`work::Work`], the traffic model finds a safe order for
//! it, and that order becomes the plan's rollout. `docs/concepts/traffic.md` states the promise.

mod adoption;
mod assemble;
mod attachments;
mod builder;
mod carry;
mod confirm;
mod context;
mod fleets;
mod groups;
mod holdings;
mod identity;
mod keeping;
mod leftovers;
mod lists;
mod memberships;
mod mirrors;
mod notes;
mod outsiders;
mod overlaps;
mod parts;
mod paths;
mod permissions;
mod quota;
mod recovery;
mod rereading;
mod retirement;
mod rings;
mod services;
mod temporary;
mod work;
mod write_ahead;

pub use context::Context;
pub use keeping::{moved_blocks, moves};
pub use leftovers::{order_leftovers, revise_leftovers};
pub use mirrors::stale_entries;
pub use paths::{find_noted_associations, find_noted_gateways};
pub use recovery::find_noted_groups;
pub use rings::unlink;
pub use services::{is_named_by_arn, touches_services};
pub use temporary::{is_temporary, unstored};

use crate::network::{Versions, background};
use berm_engine::Review;
use berm_plan::Action;
use berm_traffic::{Claim, Fact, Unchecked};
use foldhash::{HashSet, HashSetExt};
use holdings::Holdings;
use memberships::Members;
use paths::Paths;
use retirement::Retirements;
use services::Services;
use work::Worklist;

/// What the report on traffic must know of the apply.
#[derive(Default)]
pub struct Course {
    /// Bounds on the states that the apply passes through, where those may be unsafe.
    pub during: Vec<Vec<Claim>>,
    pub unchecked: Vec<Unchecked>,
}

/// Puts steps into `review`, or revisions of the draft. `versions` gains what the steps carry over to new groups.
pub async fn plan(context: &Context<'_>, versions: &mut Versions, review: &mut Review) -> Course {
    let mut holdings = Holdings::of(context);
    review.diagnostics.extend(holdings.declared_twice(context));
    let mut course = Course::default();
    rereading::correct(context, &mut holdings, versions, review, &mut course).await;
    holdings.look_up_foreign_groups(context, review).await;
    let members = Members::of(context);
    let mut work = Worklist::new(context);
    let retirements =
        Retirements::of(context, &holdings, &members, &mut work, review, &mut course).await;
    recovery::find_half_made_groups(context, &retirements, &mut work, review).await;
    let paths = Paths::review(context, versions, review).await;
    let services = Services::review(context, &mut work, review, &mut course).await;
    permissions::replace_clashing_updates(context, &holdings, &retirements, review);
    if !review.revisions.is_empty() || review.diagnostics.has_errors() {
        return course;
    }
    let takeovers = adoption::review(context, &holdings, &retirements, review).await;
    if !review.imports.is_empty() || review.diagnostics.has_errors() {
        return course;
    }
    review
        .diagnostics
        .extend(carry::vanishing_rules(context, &retirements, &holdings));
    if context.draft.forbids_steps {
        review
            .diagnostics
            .extend(retirements.refuse_without_steps(context, &members));
        course.during = unordered(context, versions);
        return course;
    }
    carry::over(
        context,
        &retirements,
        &members,
        &mut holdings,
        versions,
        review,
    );
    work.index(versions);
    groups::create(
        context,
        &retirements,
        &recovery::taken_names(context).await,
        &mut work,
    );
    lists::propose(context, &mut work);
    course.unchecked.extend(lists::uncovered(context, &work));
    let switches = memberships::propose(context, &members, &retirements, &mut work, review);
    let held_back = permissions::propose(
        context,
        &holdings,
        &retirements,
        &takeovers,
        &switches,
        &mut work,
    );
    groups::retire(context, &retirements, &mut work);
    versions.keep(held_back);
    paths.propose(context, versions, &mut work);
    if let Some(services) = services {
        services.propose(context, &mut work, review, &mut course);
    }
    assemble::rollout(context, versions, &holdings, work, review, &mut course).await;
    course
}

/// The same for a plan that changes services, and no network.
pub async fn plan_services(context: &Context<'_>, review: &mut Review) -> Course {
    let mut course = Course::default();
    let mut work = Worklist::new(context);
    let services = Services::review(context, &mut work, review, &mut course).await;
    if let Some(services) = services
        && review.revisions.is_empty()
        && review.imports.is_empty()
        && !context.draft.forbids_steps
    {
        services.propose(context, &mut work, review, &mut course);
        assemble::rollout(
            context,
            &Versions::default(),
            &Holdings::default(),
            work,
            review,
            &mut course,
        )
        .await;
    }
    course
}

/// The states of an apply that no rollout orders.
pub fn unordered(context: &Context, versions: &Versions) -> Vec<Vec<Claim>> {
    let is_all_new = context
        .plan()
        .changes
        .iter()
        .all(|change| matches!(change.action, Action::Create | Action::Read));
    if is_all_new && versions.before.is_empty() {
        return Vec::new();
    }
    let (during, is_changing) = background(context.plan(), versions, &HashSet::<Fact>::new());
    if is_changing {
        vec![during]
    } else {
        Vec::new()
    }
}
