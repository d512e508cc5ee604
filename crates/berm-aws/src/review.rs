//! The order in which the parts of the advisor see a draft.

use crate::network::{self, Versions};
use crate::rollout::{self, Context, Course, LazyMembers};
use crate::{drift, generate, interface_quota, peering, secrecy, warnings};
use berm_address::ResourceName;
use berm_engine::{Draft, ObjectReader, Review};
use berm_plan::{Change, NetworkChange, PlanMode};
use berm_traffic::Traffic;

pub async fn review(draft: &Draft<'_>, object_reader: &ObjectReader<'_>, adopt: bool) -> Review {
    let plan = draft.plan;
    let is_normal = plan.mode == PlanMode::Normal;
    let is_ordered =
        |change: &Change| network::touches_network(change) || rollout::touches_services(change);
    let foresight = object_reader.foresee(plan, &is_ordered, &id_prefix);
    let context = Context::new(draft, object_reader, &foresight, adopt);
    let members = LazyMembers::new(&context);
    let mut review = Review::default();
    if !plan.errored {
        rollout::find_noted_groups(&context, &mut review).await;
        rollout::find_noted_associations(&context, &mut review).await;
        rollout::find_noted_gateways(&context, &mut review).await;
        rollout::revise_leftovers(&context, &members, &mut review).await;
    }
    if !review.revisions.is_empty() {
        return review;
    }
    let moves = if is_normal {
        rollout::moves(&context)
    } else {
        Vec::new()
    };
    if !moves.is_empty() {
        // What is kept needs no steps, so the next draft is the one to judge.
        review.revisions.moves.push(moves);
        return review;
    }
    if plan.errored {
        return review;
    }
    if plan.changes.iter().any(network::touches_network) {
        roll_out(&context, &members, &mut review).await;
    } else {
        let mut traffic = Traffic {
            unchecked: network::unjudged(plan),
            ..Traffic::default()
        };
        if is_normal {
            traffic.unchecked.extend(
                rollout::plan_services(&context, &members, &mut review)
                    .await
                    .unchecked,
            );
        }
        review.network = Some(NetworkChange {
            traffic,
            ..NetworkChange::default()
        });
    }
    if is_normal && review.revisions.is_empty() && review.imports.is_empty() {
        peering::plan(&context, &mut review).await;
        interface_quota::review(draft, object_reader, &mut review).await;
        warnings::review(&context, &mut review);
        review.diagnostics.extend(rollout::moved_blocks(&context));
        review
            .diagnostics
            .extend(drift::near_misses(draft, object_reader));
        review
            .diagnostics
            .extend(generate::mixed_imports(plan, object_reader.config().root()));
    }
    if review.rollout.has_steps() && review.rollout.placeholders == Default::default() {
        review.rollout.placeholders = foresight.placeholders.clone();
    }
    secrecy::hide_secrets(plan, &mut review);
    review
}

/// The attributes of a new object that steps or facts may name it by, each with the prefix that its value will have.
fn id_prefix(name: &ResourceName, attribute: &str) -> Option<&'static str> {
    if attribute == "arn" && rollout::is_named_by_arn(&name.kind) {
        Some("")
    } else {
        network::id_prefix(name, attribute)
    }
}

/// Orders the changes to the network, and says what they do to traffic in that order.
async fn roll_out(context: &Context<'_>, members: &LazyMembers<'_>, review: &mut Review) {
    let plan = context.plan();
    let versions = Versions::of(
        context.draft,
        context.object_reader.config(),
        context.foresight,
    );
    let Some(mut versions) = review.diagnostics.take(versions) else {
        return;
    };
    let course = if plan.mode == PlanMode::Normal {
        let _phase = berm_profile::time(berm_profile::Kind::Phase, "order the network's changes");
        rollout::plan(context, members, &mut versions, review).await
    } else {
        Course {
            during: rollout::unordered(context, &versions),
            unchecked: Vec::new(),
        }
    };
    if !review.revisions.is_empty() || !review.imports.is_empty() || review.diagnostics.has_errors()
    {
        return;
    }
    if !context.draft.forbids_steps {
        rollout::unlink(context, &mut review.rollout);
        rollout::order_leftovers(context, &mut review.rollout);
    }
    review.rollout.stale_entries = rollout::stale_entries(context);
    let mut network = network::report(
        plan,
        &versions,
        &course.during,
        &context.foresight.placeholders,
    );
    network.traffic.unchecked.extend(course.unchecked);
    review.network = Some(network);
}
