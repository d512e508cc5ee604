//! Creates groups and their stand-ins, and retires the old ones.

use super::context::Context;
use super::fleets;
use super::holdings::listed;
use super::permission::{Details, Permission};
use super::recovery::{Taken, note_pending};
use super::retirement::{Retirement, Retirements, collide};
use super::temporary::{owner_of, unstored};
use super::work::{Milestone, Work, Worklist};
use crate::account_region::AccountRegion;
use crate::fields::{object, strings, text};
use crate::rules::{DEFAULT_PREFIX, GROUP};
use berm_address::Mode;
use berm_plan::{Apply, Await, Change, Condition, Op, Source, Target};
use berm_state::Slot;
use berm_traffic::{Claim, EndKind, Fact, StageKind};
use berm_value::{Type, Value};
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// Long enough for a rolling deployment of an ECS service, and for Lambda to give its interfaces back.
const SLOW_DRAIN: Duration = Duration::from_secs(45 * 60);
/// Enough for EC2's reads to show that interfaces have moved.
const QUICK_DRAIN: Duration = Duration::from_secs(60);

/// `taken` has the new groups whose name may be somebody else's.
pub fn create(context: &Context, retirements: &Retirements, taken: &Taken, list: &mut Worklist) {
    for retirement in retirements.ordered.values() {
        create_stand_in(context, retirement, list);
    }
    let mut works: Vec<(&str, Work)> = Vec::new();
    for change in context.changes(|kind| kind == GROUP) {
        if change.action.creates()
            && let Some(id) = context.id_after(change)
        {
            works.push((
                id,
                create_group(context, retirements, taken, change, id, list),
            ));
        }
    }
    wait_with_listed_groups(&mut works);
    for (_, work) in works {
        list.push(work);
    }
}

/// A new group is complete only once the groups that it lists exist, so it waits for the names that they wait for.
///
/// References see to that, except where groups list each other.
fn wait_with_listed_groups(works: &mut [(&str, Work)]) {
    let mut listers: HashMap<String, Vec<usize>> = HashMap::new();
    let mut pending: Vec<(&str, Milestone)> = Vec::new();
    for (position, (id, work)) in works.iter().enumerate() {
        for peer in work.grants.iter().filter_map(|(rule, _)| rule.peer_group()) {
            listers.entry(peer.to_owned()).or_default().push(position);
        }
        for need in &work.needs {
            if matches!(need, Milestone::Deleted(_)) {
                pending.push((id, need.clone()));
            }
        }
    }
    while let Some((listed, need)) = pending.pop() {
        for position in listers.get(listed).into_iter().flatten() {
            if let Some((id, work)) = works.get_mut(*position)
                && !work.needs.contains(&need)
            {
                work.needs.push(need.clone());
                pending.push((id, need.clone()));
            }
        }
    }
}

fn create_stand_in(context: &Context, retirement: &Retirement, list: &mut Worklist) {
    let Some(stand_in) = &retirement.stand_in else {
        return;
    };
    let Some((address, arguments)) = &stand_in.creation else {
        return;
    };
    let name = list.name(&stand_in.id).to_owned();
    let mut work = Work::new(StageKind::Widen, format!("{name} is created"));
    let target = Target {
        address: address.clone(),
        provider: retirement.account_region.provider.clone(),
        source: Source::Described(arguments.clone()),
    };
    work.steps.push((
        Op::Create {
            target,
            is_stored: true,
            withheld: None,
        },
        format!("the stand-in group {name}"),
    ));
    if let Some(note) = note_pending(
        context,
        address,
        &retirement.account_region,
        arguments,
        list,
    ) {
        // The note goes only after the create has stored the group, so that one of them is always
        // there.
        let releases = vec![Slot::current(note.address.clone())];
        work.steps.push((
            Op::Rebind {
                stores: Vec::new(),
                releases,
            },
            String::new(),
        ));
        work.stored_ahead.push(note);
    }
    let id = list.model_id(&stand_in.id);
    work.adds.push(Claim::new(
        name.as_str(),
        Fact::Object {
            id: id.clone(),
            name: name.as_str().into(),
        },
    ));
    if let Some(vpc) = text(arguments, "vpc_id") {
        work.adds.push(Claim::new(
            name.as_str(),
            Fact::GroupVpc {
                group: id,
                vpc: list.model_id(vpc),
            },
        ));
    }
    work.provides.push(Milestone::Made(address.clone()));
    work.links = vec![stand_in.id.clone(), retirement.id.to_owned()];
    work.is_required = true;
    list.push(work);
}

/// `id` is the placeholder for the group's id.
fn create_group(
    context: &Context,
    retirements: &Retirements,
    taken: &Taken,
    change: &Change,
    id: &str,
    list: &mut Worklist,
) -> Work {
    let mut apply = Apply::new(change.address.clone());
    let mut arguments = context.after(change).clone();
    let account_region = AccountRegion::new(&change.provider, &arguments);
    if let Some(name) = generated_name(context, change) {
        let fields = arguments
            .as_fields()
            .into_iter()
            .flatten()
            .map(|(name, value)| (&**name, value.clone()));
        arguments = object(fields.chain([("name", name.clone())]));
        apply.overrides = [
            ("name".into(), name),
            ("name_prefix".into(), Value::null(Type::String)),
        ]
        .into();
    }
    let mut notes = Vec::new();
    // A later plan would take someone else's group of that name for the noted one.
    if !taken.contains(&change.address) {
        notes.extend(note_pending(
            context,
            &change.address,
            &account_region,
            &arguments,
            list,
        ));
    }
    apply.releases = notes.iter().map(|note| note.address.clone()).collect();
    let mut work = Work::applying(context, StageKind::Widen, change, apply);
    work.stored_ahead = notes;
    let listed = listed(id, context.after(change), &account_region);
    work.adds = initial_claims(change, id, &listed, list);
    work.grants = listed;
    work.provides.push(Milestone::Filled(id.to_owned()));
    work.links.push(id.to_owned());
    wait_for_name(context, retirements, change, id, &mut work);
    work
}

/// What holds as soon as the new group `id` is created. `listed` has its inline rules.
fn initial_claims(
    change: &Change,
    id: &str,
    listed: &[(Permission, Details)],
    list: &Worklist,
) -> Vec<Claim> {
    let source = change.address.to_string();
    let inline: HashSet<Fact> = listed
        .iter()
        .map(|(permission, _)| list.fact(permission))
        .collect();
    let comes_with_group = |claim: &&Claim| match &claim.fact {
        Fact::Rule(rule) => {
            let is_own = *rule.group == *id && *claim.source == *source;
            // A rule that is carried over has the group as its source too, but comes in a step of its own.
            is_own && (claim.doubt.is_some() || inline.contains(&claim.fact))
        }
        Fact::Interface(_) => false,
        _ => true,
    };
    list.stated_after(&source)
        .iter()
        .filter(comes_with_group)
        .cloned()
        .collect()
}

/// Links the creation of the group `id` to its predecessors, and has it wait for each old group that holds its name.
fn wait_for_name(
    context: &Context,
    retirements: &Retirements,
    change: &Change,
    id: &str,
    work: &mut Work,
) {
    for old in retirements.ordered.values() {
        let is_predecessor = old.successor.is_some_and(|(_, successor)| successor == id);
        if is_predecessor {
            work.links.push(old.id.to_owned());
        }
        // A group has a stand-in only if its name is wanted, and AWS frees that with its deletion.
        if old.stand_in.is_some()
            && (is_predecessor || collide(context.after(change), &old.change.before))
        {
            work.needs.push(Milestone::Deleted(old.id.to_owned()));
        }
    }
    // Nothing in the configuration puts the end of one group before the making of another with its name.
    let in_the_way = retirements
        .loose
        .values()
        .filter(|old| old.slot() != change.slot() && old.provider == change.provider);
    work.waits_for = in_the_way
        .filter(|old| collide(context.after(change), &old.before))
        .map(|old| old.slot())
        .collect();
    work.is_required = !work.waits_for.is_empty();
}

/// The name of a new group, if the configuration leaves that to the provider. berm must know it to find the group again.
///
/// The provider reads what comes before the last 26 digits as the `name_prefix`. Like its own, they start with the time.
fn generated_name(context: &Context, change: &Change) -> Option<Value> {
    if context.written(&change.address, "name").is_some() {
        return None;
    }
    let (prefix, marks) = match context.written(&change.address, "name_prefix") {
        Some(prefix) => (prefix.as_str()?, prefix.marks()),
        None => (DEFAULT_PREFIX, Default::default()),
    };
    let time: String = context
        .plan()
        .timestamp
        .chars()
        .filter(char::is_ascii_digit)
        .take(14)
        .collect();
    let random = RandomState::new().hash_one(&change.address) % 1_000_000_000_000;
    Some(Value::string(format!("{prefix}{time:0>14}{random:012}")).with_marks(marks))
}

/// Waits until each old group is empty, and destroys it once no rule needs it.
pub fn retire(context: &Context, retirements: &Retirements, list: &mut Worklist) {
    for retirement in retirements.ordered.values() {
        let change = retirement.change;
        let destroy = Work::deleting(StageKind::Narrow, change);
        let Some(stand_in) = &retirement.stand_in else {
            drain_and_destroy(
                context,
                retirement,
                retirement.id,
                retirements.finally(retirement.id),
                destroy,
                list,
            );
            continue;
        };
        drain_and_destroy(
            context,
            retirement,
            retirement.id,
            &stand_in.id,
            destroy,
            list,
        );
        // A stand-in that an earlier apply has made is in the state, and is retired by itself.
        if let Some((address, _)) = &stand_in.creation {
            let name = list.name(&stand_in.id).to_owned();
            let mut destroy = Work::new(StageKind::Narrow, format!("{name} is destroyed"));
            let target = Target {
                address: address.clone(),
                provider: retirement.account_region.provider.clone(),
                source: Source::Stored,
            };
            destroy
                .steps
                .push((Op::Destroy(target), format!("the stand-in group {name}")));
            drain_and_destroy(
                context,
                retirement,
                &stand_in.id,
                retirements.finally(retirement.id),
                destroy,
                list,
            );
        }
    }
}

/// The members of the group `id` move to `next`. It is the retired group itself, or its stand-in.
fn drain_and_destroy(
    context: &Context,
    retirement: &Retirement,
    id: &str,
    next: &str,
    destroy: Work,
    list: &mut Worklist,
) {
    let is_first_leg = retirement.stand_in.is_some() && id == retirement.id;
    let name = list.name(id).to_owned();
    let mut drain = Work::new(StageKind::Switch, format!("the members of {name} move"));
    let wait = wait_until_empty(context, retirement, id, &name, is_first_leg);
    drain
        .steps
        .push((Op::Await(wait), format!("no interface is in {name}")));
    if is_first_leg {
        // A later plan does not read a member that its targets leave out. Once the old group is gone, only the state
        // can say that such a member is in the stand-in.
        drain.steps.push((Op::Checkpoint, String::new()));
    }
    drain.needs.push(Milestone::Left(id.to_owned()));
    drain.provides.push(Milestone::Drained(id.to_owned()));
    // A member that is destroyed leaves the group only with its destruction.
    drain.waits_for = list.departing.remove(id).unwrap_or_default();
    drain.links = vec![id.to_owned(), next.to_owned()];
    drain.is_required = true;
    // A stand-in is empty at first, which shows nothing until the old group's members have come.
    if id != retirement.id {
        drain
            .needs
            .push(Milestone::Drained(retirement.id.to_owned()));
    }
    // No member may be sent to a group that lacks its rules.
    if next != id {
        drain.needs.push(Milestone::Filled(next.to_owned()));
        drain.needs.extend(
            list.placeholders
                .in_text(next)
                .map(|new| Milestone::Made(new.address.clone())),
        );
        move_unknown_members(retirement, id, next, &mut drain, list);
    }
    list.push(drain);
    destroy_when_unused(id, destroy, list);
}

/// The wait until AWS lists no interface in the group `id`. `is_first_leg` if its members go to a stand-in.
fn wait_until_empty(
    context: &Context,
    retirement: &Retirement,
    id: &str,
    name: &str,
    is_first_leg: bool,
) -> Await {
    let filter = object([
        ("name", Value::string("group-id")),
        ("values", strings([id])),
    ]);
    let kind = "aws_network_interfaces";
    let arguments = retirement.account_region.arguments(
        context.object_reader,
        Mode::Data,
        kind,
        [("filter", Value::tuple(vec![filter]))],
    );
    Await {
        target: Target {
            address: unstored(Mode::Data, kind),
            provider: retirement.account_region.provider.clone(),
            source: Source::Described(arguments),
        },
        until: Condition::IsEmpty("ids".into()),
        limit: drain_timeout(retirement),
        // An alias or a deployment may be what finally lets go of the group. Nothing can come before a name is free.
        comes_last: !is_first_leg,
        summary: "The old group is still in use".to_owned(),
        detail: format!(
            "Interfaces may still be in {name}. It keeps its rules, so the traffic of both groups goes on."
        ),
        hint: match retirement.idle_fleets.as_slice() {
            [] => "Move or end those interfaces, and apply again.".to_owned(),
            fleets => fleets::advice(fleets),
        },
    }
}

/// Proposes `destroy` for when the group `id` has no member, and no rule names it. Its own rules go with it.
fn destroy_when_unused(id: &str, mut destroy: Work, list: &mut Worklist) {
    destroy.needs.extend([
        Milestone::Drained(id.to_owned()),
        Milestone::Unused(id.to_owned()),
    ]);
    destroy.provides.push(Milestone::Deleted(id.to_owned()));
    destroy.links.push(id.to_owned());
    let mut releases = Vec::new();
    for (permission, temporary) in list.going_with.remove(id).unwrap_or_default() {
        destroy.removes.push(list.fact(&permission));
        releases.extend(temporary.map(Slot::current));
        // A temporary rule that names a group which comes late must still find its own.
        destroy.needs.push(Milestone::Added(permission));
    }
    // After the group's deletion, since until then the rules exist and need an owner.
    if !releases.is_empty() {
        destroy.steps.push((
            Op::Rebind {
                stores: Vec::new(),
                releases,
            },
            String::new(),
        ));
    }
    list.push(destroy);
}

/// The members that the state does not know leave in their own time, and must keep their traffic too.
fn move_unknown_members(
    retirement: &Retirement,
    id: &str,
    next: &str,
    drain: &mut Work,
    list: &Worklist,
) {
    let owner = owner_of(&retirement.change.address).to_string();
    for claim in list.stated_before(&owner) {
        let Fact::Interface(interface) = &claim.fact else {
            continue;
        };
        let in_group = |id: &str| {
            let groups = Some(vec![list.model_id(id)]);
            Fact::Interface(berm_traffic::Interface {
                groups,
                ..interface.clone()
            })
        };
        if interface.kind == EndKind::GroupMembers && *interface.end == *owner {
            drain.removes.push(in_group(id));
            drain.adds.push(Claim {
                fact: in_group(next),
                ..claim.clone()
            });
        }
    }
}

/// The group's own `timeouts` say how long the user will wait for its end.
fn drain_timeout(retirement: &Retirement) -> Duration {
    let change = retirement.change;
    let mut timeouts = [&change.after, &change.before]
        .into_iter()
        .filter_map(|value| value.get("timeouts"));
    let written = timeouts.find_map(|block| humantime::parse_duration(text(block, "delete")?).ok());
    // No wait helps while instances stay that nothing replaces.
    let is_worth_waiting = retirement.drains_slowly && retirement.idle_fleets.is_empty();
    written
        .unwrap_or(if is_worth_waiting {
            SLOW_DRAIN
        } else {
            QUICK_DRAIN
        })
        // A shorter wait could fail only because EC2's reads are late.
        .max(QUICK_DRAIN)
}
