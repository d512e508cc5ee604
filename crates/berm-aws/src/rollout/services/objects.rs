//! Creates shared objects and their stand-ins, and deletes the old ones once nothing uses them.

use super::catalogue::Object;
use super::links;
use super::stand_ins::SharedStandIn;
use super::survey::{Services, push};
use crate::rollout::context::Context;
use crate::rollout::shared_kinds::POLICY;
use crate::rollout::work::{Milestone, Work, Worklist};
use berm_plan::{Action, Apply, Op, Source, Target};
use berm_state::Slot;
use berm_traffic::{Claim, StageKind};
use std::collections::HashMap;

/// For the label of each old object, the users that are destroyed in their usual place.
pub type Departing = HashMap<String, Vec<Slot>>;

pub fn propose(
    context: &Context,
    services: &Services,
    mut departing: Departing,
    list: &mut Worklist,
) {
    let catalogue = &services.catalogue;
    for old in &catalogue.old.objects {
        list.services_before.extend(old.offers(&old.label));
        if services.holds(old) {
            let mut work = Work::deleting(StageKind::Narrow, old.change);
            work.waits_for = departing.remove(&old.label).unwrap_or_default();
            retire(services, old, &old.label, work, list);
        }
        if let Some(stand_in) = services.stand_ins.get(&old.label) {
            make_stand_in(services, old, stand_in, list);
        }
    }
    for new in &catalogue.new.objects {
        list.services_after.extend(new.offers(&new.label));
        if new.change.action == Action::Update && new.kind.is(&POLICY) {
            update_policy(context, new, list);
        }
        if new.change.action.creates() {
            create(context, services, new, list);
        }
    }
}

fn create<'a>(context: &Context, services: &Services<'a>, new: &Object<'a>, list: &mut Worklist) {
    let mut work = Work::applying(
        context,
        StageKind::Widen,
        new.change,
        Apply::new(new.change.address.clone()),
    );
    work.adds = new.offers(&new.label);
    work.provides.push(Milestone::Ready(new.label.clone()));
    work.links.push(new.label.clone());
    let old_side = &services.catalogue.old;
    for namesake in old_side.called(new, new.name()) {
        // AWS frees a name only with the deletion of the object that has it.
        if services.holds(namesake) {
            work.needs.push(Milestone::Freed(namesake.label.clone()));
        } else if namesake.change.action.deletes() && namesake.change.slot() != new.change.slot() {
            // Nothing in the configuration puts the end of one object before the making of another with its name.
            work.waits_for.push(namesake.change.slot());
            work.is_required = true;
        }
    }
    for predecessor in old_side.of_instance(&new.change.address) {
        if services.holds(predecessor) {
            work.links.push(predecessor.label.clone());
        }
    }
    push(work, list);
}

/// The provider makes a new version the default one in a single call.
fn update_policy(context: &Context, policy: &Object, list: &mut Worklist) {
    let change = policy.change;
    if change.before.get("policy") == change.after.get("policy") {
        return;
    }
    let old = Object {
        value: &change.before,
        label: policy.label.clone(),
        ..*policy
    }
    .offers(&policy.label);
    let new = policy.offers(&policy.label);
    let mut work = Work::applying(
        context,
        StageKind::Switch,
        change,
        Apply::new(change.address.clone()),
    );
    exchange_differences(&mut work, &old, &new);
    work.links.push(policy.label.clone());
    work.settles = Some(links::IAM_DELAY);
    push(work, list);
}

/// Has the work remove the facts that only `old` has, and add those that only `new` has.
pub fn exchange_differences(work: &mut Work, old: &[Claim], new: &[Claim]) {
    let lacks =
        |claims: &[Claim], claim: &Claim| claims.iter().all(|other| other.fact != claim.fact);
    work.removes = old
        .iter()
        .filter(|claim| lacks(new, claim))
        .map(|claim| claim.fact.clone())
        .collect();
    work.adds = new
        .iter()
        .filter(|claim| lacks(old, claim))
        .cloned()
        .collect();
    work.is_atomic = true;
}

fn make_stand_in(services: &Services, old: &Object, stand_in: &SharedStandIn, list: &mut Worklist) {
    let Some((address, arguments)) = &stand_in.creation else {
        return;
    };
    let label = &stand_in.label;
    let target = |source| Target {
        address: address.clone(),
        provider: old.change.provider.clone(),
        source,
    };
    let mut creation = Work::new(StageKind::Widen, format!("{label} is created"));
    let create = Op::Create {
        target: target(Source::Described(arguments.clone())),
        is_stored: true,
        withheld: None,
    };
    // Once it has users, a later run must find it in the state.
    creation.steps = vec![(create, label.clone()), (Op::Checkpoint, String::new())];
    creation.adds = old.offers(label);
    creation.provides = vec![
        Milestone::Made(address.clone()),
        Milestone::Ready(label.clone()),
    ];
    creation.links = vec![label.clone(), old.label.clone()];
    creation.is_required = true;
    push(creation, list);
    let mut destruction = Work::new(StageKind::Narrow, format!("{label} is destroyed"));
    destruction
        .steps
        .push((Op::Destroy(target(Source::Stored)), label.clone()));
    retire(services, old, label, destruction, list);
}

/// `label` is that of `old`, or of its stand-in.
fn retire(services: &Services, old: &Object, label: &str, mut work: Work, list: &mut Worklist) {
    work.removes = old
        .offers(label)
        .into_iter()
        .map(|claim| claim.fact)
        .collect();
    work.needs.extend([
        Milestone::Left(label.to_owned()),
        Milestone::Unused(label.to_owned()),
    ]);
    // Until its successor is whole, the stand-in is all that can serve the users.
    if let Some(stand_in) = services.as_stand_in(label) {
        work.needs.extend(stand_in.relief());
    }
    work.provides.push(Milestone::Freed(label.to_owned()));
    work.links.push(label.to_owned());
    // Terraform would try it while the object is still in use.
    work.is_required = old.change.action.is_replace();
    push(work, list);
}
