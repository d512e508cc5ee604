//! Plans the steps by which changes to a network keep the promise about traffic.
//!
//! Tactics reason about facts, not resources. Each proposes [`work::Work`], the traffic model finds a safe order for
//! it, and that order becomes the plan's rollout. `docs/concepts/traffic.md` states the promise.

mod adoption;
mod assemble;
mod attachment_moves;
mod attachments;
mod builder;
mod carry_over;
mod choose_retirements;
mod confirm;
mod context;
mod course;
mod deleted_groups;
mod fleets;
mod groups;
mod holdings;
mod identity;
mod leftovers;
mod member_moves;
mod members;
mod mirrors;
mod notes;
mod outsiders;
mod overlaps;
mod parts;
mod paths;
mod permission;
mod prefix_lists;
mod quota;
mod readdressing;
mod recovery;
mod rereading;
mod retirement;
mod rings;
mod rule_changes;
mod services;
mod shared_kinds;
mod switches;
mod temporary;
mod work;
mod write_ahead;

pub use context::Context;
pub use course::{Course, unordered};
pub use leftovers::{order_leftovers, revise_leftovers};
pub use members::LazyMembers;
pub use mirrors::stale_entries;
pub use paths::{find_noted_associations, find_noted_gateways};
pub use readdressing::{moved_blocks, moves};
pub use recovery::find_noted_groups;
pub use rings::unlink;
pub use services::touches_services;
pub use shared_kinds::is_named_by_arn;
pub use temporary::{is_temporary, unstored};

use crate::network::Versions;
use berm_engine::Review;
use holdings::Holdings;
use paths::Paths;
use retirement::Retirements;
use work::Worklist;

/// Puts steps into `review`, or revisions of the draft. `versions` gains what the steps carry over to new groups.
pub async fn plan(
    context: &Context<'_>,
    lazy_members: &LazyMembers<'_>,
    versions: &mut Versions,
    review: &mut Review,
) -> Course {
    // First all that reads AWS, since what it finds may have the draft made again.
    let mut holdings = Holdings::of(context);
    review.diagnostics.extend(holdings.declared_twice(context));
    let mut course = Course::default();
    rereading::correct(context, &mut holdings, versions, review, &mut course).await;
    // After the groups are read, since their lists tell which rules are in doubt.
    deleted_groups::drop_their_rules(context, &mut holdings, versions, review).await;
    holdings.look_up_foreign_groups(context, review).await;
    let members = lazy_members.get();
    let mut work = Worklist::new(context);
    let retirements =
        choose_retirements::decide(context, &holdings, members, &mut work, review, &mut course)
            .await;
    recovery::find_half_made_groups(context, &retirements, &mut work, review).await;
    let paths = Paths::review(context, versions, review).await;
    let services = services::review(context, &mut work, review, &mut course).await;
    rule_changes::replace_clashing_updates(context, &holdings, &retirements, review);
    // The rest of this review would be void, or the plan fails anyway.
    if !review.revisions.is_empty() || review.diagnostics.has_errors() {
        return course;
    }
    // A rule can be told from one made by hand only once the state has all that a stopped run has left.
    let takeovers = adoption::review(context, &holdings, &retirements, review).await;
    if !review.imports.is_empty() || review.diagnostics.has_errors() {
        return course;
    }
    review.diagnostics.extend(carry_over::vanishing_rules(
        context,
        &retirements,
        &holdings,
    ));
    if context.draft.forbids_steps {
        review
            .diagnostics
            .extend(retirements.refuse_without_steps(context, members));
        course.note_unordered(context, versions);
        // The note of a new group orders no change after another, so it contradicts no reference.
        create_groups(context, &Retirements::default(), versions, &mut work).await;
        write_ahead::add(&work, &mut review.rollout);
        return course;
    }
    // What follows a replaced group belongs to the network after the plan, which the tactics look their facts up in.
    carry_over::to_successors(
        context,
        &retirements,
        members,
        &mut holdings,
        versions,
        review,
    );
    create_groups(context, &retirements, versions, &mut work).await;
    prefix_lists::propose(context, &mut work);
    course
        .unchecked
        .extend(prefix_lists::uncovered(context, &work));
    // Members come before rules, since those on their way need twins of the rules that admit them.
    let switches = member_moves::propose(context, members, &retirements, &mut work, review);
    let held_back = rule_changes::propose(
        context,
        &holdings,
        &retirements,
        &takeovers,
        &switches,
        &mut work,
    );
    // A group is deleted with the rules that no step removes, so those must be known by now.
    groups::retire(context, &retirements, &mut work);
    // Before any order is judged, since those rules are a part of the network after the plan.
    versions.keep(held_back);
    paths.propose(context, versions, &mut work);
    if let Some(services) = services {
        services::propose(&services, context, &mut work, review, &mut course);
    }
    assemble::rollout(
        context,
        versions,
        &holdings,
        lazy_members,
        work,
        review,
        &mut course,
    )
    .await;
    course
}

/// Proposes the first work. `versions` must be complete by now, since the work looks its facts up there.
async fn create_groups(
    context: &Context<'_>,
    retirements: &Retirements<'_>,
    versions: &Versions,
    work: &mut Worklist<'_>,
) {
    work.index(versions);
    let taken = recovery::taken_names(context).await;
    groups::create(context, retirements, &taken, work);
}

/// Like [`plan`], for a draft that changes services and no network.
pub async fn plan_services(
    context: &Context<'_>,
    members: &LazyMembers<'_>,
    review: &mut Review,
) -> Course {
    let mut course = Course::default();
    let mut work = Worklist::new(context);
    let services = services::review(context, &mut work, review, &mut course).await;
    if let Some(services) = services
        && review.revisions.is_empty()
        && review.imports.is_empty()
        && !context.draft.forbids_steps
    {
        services::propose(&services, context, &mut work, review, &mut course);
        assemble::rollout(
            context,
            &Versions::default(),
            &Holdings::default(),
            members,
            work,
            review,
            &mut course,
        )
        .await;
    }
    course
}
