//! Has the traffic model order the proposed work, and says where no order keeps the promise.

use super::builder::Builder;
use super::context::Context;
use super::course::{Course, unordered};
use super::holdings::Holdings;
use super::members::LazyMembers;
use super::outsiders::fully_known_groups;
use super::overlaps::Overlaps;
use super::quota::{POLICY_QUOTA, Quota, Quotas, RULE_QUOTA};
use super::rule_changes::ask_for_replacement;
use super::work::{Milestone, Work, Worklist};
use super::write_ahead;
use crate::network::{Versions, background, claims, setting_of};
use berm_diagnostic::Diagnostic;
use berm_engine::Review;
use berm_plan::list_subjects;
use berm_traffic::{Action, Fact, Layer, Schedule, Stage, StageKind, Unchecked, schedule};
use foldhash::{HashMap, HashMapExt, HashSet};
use std::collections::{BTreeMap, BTreeSet};

/// Puts the steps for the work into `review`, and into `course` what the network goes through meanwhile.
pub async fn rollout(
    context: &Context<'_>,
    versions: &Versions,
    holdings: &Holdings<'_>,
    members: &LazyMembers<'_>,
    list: Worklist<'_>,
    review: &mut Review,
    course: &mut Course,
) {
    if !needs_order(&list) {
        // No stage is judged, so the report must judge every change at once.
        course.during = unordered(context, versions);
        write_ahead::add(&list, &mut review.rollout);
        return;
    }
    let ordered = ordered_facts(&list);
    let (mut start, has_background) = background(context.plan(), versions, &ordered);
    start.extend(list.services_before.iter().cloned());
    let mut quotas = Quotas::new(context);
    let actions = actions(&list.works, &mut quotas);
    let mut before = claims(&versions.before);
    before.extend_from_slice(&list.services_before);
    let mut after = claims(&versions.after);
    after.extend_from_slice(&list.services_after);
    let capacities = quotas.capacities(holdings, &list.role_policies);
    let order = |fully_known| {
        schedule(
            &before,
            &after,
            start.clone(),
            &actions,
            &capacities,
            &fully_known,
        )
    };
    let mut found = order(BTreeSet::new());
    // Only what unknown members might lose or gain may stand in the way. So it is worth asking whether there are any.
    if found
        .as_ref()
        .is_ok_and(|schedule| fails_groups(schedule, &list))
    {
        let fully_known = fully_known_groups(context, members.get(), &list).await;
        if !fully_known.is_empty() {
            found = order(fully_known);
        }
    }
    let schedule = match found {
        Ok(schedule) => schedule,
        Err(cycle) => {
            review.cycle = Some(describe_cycle(&cycle, &list));
            return;
        }
    };
    // A rule that cannot change safely in place may still be replaced safely, which takes another draft.
    if fails_groups(&schedule, &list) {
        for address in list.works.iter().filter_map(|work| work.in_place.as_ref()) {
            ask_for_replacement(context, address, review);
        }
        // If no replacement can be asked for, the unsafe order stands and the plan reports it.
        if !review.revisions.is_empty() {
            return;
        }
    }
    review
        .diagnostics
        .extend(check_end(&schedule, &after, &ordered));
    review
        .diagnostics
        .extend(quota_warnings(&schedule, &quotas, &list));
    review.rollout = Builder::new(context, holdings, &list)
        .build(&schedule, &Overlaps::of(versions, &list.ties));
    write_ahead::add(&list, &mut review.rollout);
    // A stage of one atomic call stands only for the state after it.
    let starts_exactly = schedule
        .stages
        .first()
        .is_none_or(|stage| works_of(stage, &list).all(|work| work.is_atomic));
    if starts_exactly && has_background {
        course.during.push(start);
    }
    review.diagnostics.extend(remedies(&schedule, &list));
    note_stages(schedule, &list, has_background, course);
}

/// Whether the work needs steps. Changes that only add, or only remove, are safe in any order.
fn needs_order(list: &Worklist) -> bool {
    let mut kinds = BTreeSet::new();
    for work in &list.works {
        // Without its facts, nothing shows that work only adds or only removes.
        if work.is_required || work.has_unknown_effect() {
            return true;
        }
        if work.changes_facts() {
            kinds.insert(work.kind);
        }
    }
    // Only a step can change an owner in the state, and a switch both adds and removes.
    let has_bookkeeping = !list.releases.is_empty() || !list.stores.is_empty();
    has_bookkeeping || kinds.len() > 1 || kinds.contains(&StageKind::Switch)
}

/// The facts that the work adds, removes or hands on.
fn ordered_facts(list: &Worklist) -> HashSet<Fact> {
    let mut facts = HashSet::default();
    for work in &list.works {
        facts.extend(work.adds.iter().map(|claim| claim.fact.clone()));
        facts.extend(work.removes.iter().cloned());
    }
    facts.extend(list.handed_on.iter().cloned());
    facts
}

fn describe_cycle(cycle: &[usize], list: &Worklist) -> String {
    let works = cycle
        .iter()
        .rev()
        .filter_map(|number| list.works.get(*number));
    let activities: Vec<&str> = works.map(|work| work.activity.as_str()).collect();
    activities.join("; ")
}

/// A warning for each group or role that the schedule takes past its default quota.
fn quota_warnings(schedule: &Schedule, quotas: &Quotas, list: &Worklist) -> Vec<Diagnostic> {
    let mut exceeded = BTreeSet::new();
    for number in &schedule.overfull {
        match quotas.all.get(*number) {
            Some(Quota::Rules { group, .. }) => {
                let quota = format!("{RULE_QUOTA} rules in one direction");
                exceeded.insert((list.name(group), quota));
            }
            Some(Quota::Policies { role }) => {
                exceeded.insert((role.as_str(), format!("{POLICY_QUOTA} managed policies")));
            }
            Some(Quota::Entries { .. }) | None => {}
        }
    }
    exceeded
        .into_iter()
        .map(|(holder, quota)| no_room(holder, &quota))
        .collect()
}

/// Notes the states that the report must still judge, and what the schedule could not vouch for.
fn note_stages(schedule: Schedule, list: &Worklist, has_background: bool, course: &mut Course) {
    if schedule.forgets_residents {
        let reason = "routes or ACLs change with them, and what both allow meanwhile is checked only for the members in this state";
        course.unchecked.push(Unchecked::Resource {
            address: "security groups".into(),
            reason: reason.to_owned(),
        });
    }
    course.unchecked.extend(unsafe_layers(&schedule, list));
    for stage in schedule.stages {
        for user in &stage.breached_users {
            let activity = works_of(&stage, list)
                .next()
                .map(|work| work.activity.as_str())
                .unwrap_or_default();
            let reason = format!(
                "it may lose what should stay, or have what it never should, while {activity}"
            );
            course.unchecked.push(Unchecked::Resource {
                address: user.clone(),
                reason,
            });
        }
        // The schedule has judged a safe stage already, unless something else changes beside it.
        if has_background || !stage.is_safe {
            course.during.push(stage.during);
        }
    }
}

/// The flows of the report do not stand for every member that the check has made up. So each layer whose promise a stage
/// may break is named too, with the first such work.
fn unsafe_layers(schedule: &Schedule, list: &Worklist) -> Vec<Unchecked> {
    let layers = [
        (
            Layer::Groups,
            "security groups",
            "every member that they may have",
        ),
        (
            Layer::Paths,
            "routes and ACLs",
            "all that may be in their subnets",
        ),
    ];
    let mut entries = Vec::new();
    for (layer, name, members) in layers {
        let unsafe_stages = schedule.stages.iter().filter(|stage| !stage.is_safe);
        // A stage with work on groups also counts as unsafe once their unknown members are given up.
        let mut works = unsafe_stages
            .filter(|stage| has_groups(stage, list) == (layer == Layer::Groups))
            .flat_map(|stage| works_of(stage, list));
        if let Some(work) = works.find(|work| work.layer == layer) {
            entries.push(Unchecked::Resource {
                address: name.into(),
                reason: format!("no order is safe for {members}, as when {}", work.activity),
            });
        }
    }
    entries
}

fn works_of<'l>(stage: &Stage, list: &'l Worklist) -> impl Iterator<Item = &'l Work> {
    stage
        .actions
        .iter()
        .filter_map(|number| list.works.get(*number))
}

/// Whether a stage that changes groups may break the promise.
fn fails_groups(schedule: &Schedule, list: &Worklist) -> bool {
    let mut stages = schedule.stages.iter();
    stages.any(|stage| !stage.is_safe && has_groups(stage, list))
}

fn has_groups(stage: &Stage, list: &Worklist) -> bool {
    works_of(stage, list).any(|work| work.layer == Layer::Groups)
}

/// For each way to avoid a gap, one warning that names the work which makes such a gap.
fn remedies(schedule: &Schedule, list: &Worklist) -> Vec<Diagnostic> {
    let mut by_remedy: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for stage in schedule
        .stages
        .iter()
        .filter(|stage| !stage.is_safe && !has_groups(stage, list))
    {
        for work in works_of(stage, list).filter(|work| work.layer == Layer::Paths) {
            let remedy = work
                .remedy
                .unwrap_or("Make the change in two applies, of which the first only takes away.");
            by_remedy.entry(remedy).or_default().push(&work.activity);
        }
    }
    let warning = |(remedy, activities): (&str, Vec<&str>)| {
        let detail = format!(
            "berm keeps the gap as short as it can. It begins when {}.",
            list_subjects(&activities)
        );
        Diagnostic::warning("No order keeps all traffic", detail).hint(remedy)
    };
    by_remedy.into_iter().map(warning).collect()
}

fn actions(works: &[Work], quotas: &mut Quotas) -> Vec<Action> {
    let mut numbers: HashMap<&Milestone, usize> = HashMap::new();
    for milestone in works.iter().flat_map(|work| &work.provides) {
        let next = numbers.len();
        numbers.entry(milestone).or_insert(next);
    }
    // What no work provides is there already, or is left to the engine's own order.
    let numbered = |milestones: &[Milestone]| {
        milestones
            .iter()
            .filter_map(|milestone| numbers.get(milestone))
            .copied()
            .collect()
    };
    let action = |work: &Work| Action {
        layer: work.layer,
        kind: work.kind,
        is_atomic: work.is_atomic,
        adds: work.adds.clone(),
        removes: work.removes.clone(),
        meanwhile: work.meanwhile.clone(),
        provides: numbered(&work.provides),
        needs: numbered(&work.needs),
        loads: quotas.loads(work),
        is_optional: work.is_optional,
        activity: work.activity.as_str().into(),
    };
    works.iter().map(action).collect()
}

/// The steps must end in the rules that the plan shows. A tactic that is wrong fails the plan, and not the network.
fn check_end(
    schedule: &Schedule,
    after: &[berm_traffic::Claim],
    ordered: &HashSet<Fact>,
) -> Option<Diagnostic> {
    let reached: HashSet<&Fact> = schedule.end.iter().map(|claim| &claim.fact).collect();
    let wanted: HashSet<&Fact> = after.iter().map(|claim| &claim.fact).collect();
    let is_part = |fact: &&Fact| {
        matches!(fact, Fact::Rule(_) | Fact::PrefixListEntry { .. }) || setting_of(fact).is_some()
    };
    let wrong = ordered
        .iter()
        .filter(is_part)
        .filter(|fact| reached.contains(fact) != wanted.contains(fact))
        .count();
    let detail = format!(
        "This is a fault in berm: its steps would leave {wrong} rules, routes or entries other than the plan shows."
    );
    let error = Diagnostic::error("The steps do not lead to the planned network", detail);
    (wrong > 0).then(|| error.hint("-advise=false applies the changes as Terraform would."))
}

fn no_room(holder: &str, quota: &str) -> Diagnostic {
    let detail = format!(
        "Meanwhile {holder} needs room for more than {quota}. Unless its quota is raised, AWS refuses one, and the \
         apply stops with nothing cut."
    );
    Diagnostic::warning(
        "There may be no room for the old and the new side by side",
        detail,
    )
}
