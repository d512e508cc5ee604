//! Proposes the work on attachments, targets and inline policies. New ones come before the old ones go.

use super::catalogue::Object;
use super::links::holdings;
use super::objects::exchange_differences;
use super::survey::Services;
use super::twins::{Effect, Lasting, Likeness, effects};
use crate::rollout::context::Context;
use crate::rollout::course::Course;
use crate::rollout::identity::canonical;
use crate::rollout::parts::{Part, PartHolding, Verdict};
use crate::rollout::shared_kinds::{Link, Tie};
use crate::rollout::work::{Milestone, Work, Worklist};
use berm_traffic::{Claim, Fact, Unchecked};
use berm_value::Value;

pub fn propose(context: &Context, services: &Services, list: &mut Worklist, course: &mut Course) {
    for change in &services.ledger.skipped {
        if change.action.is_replace() {
            let reason = "it is removed before its successor is made, which is known only after apply or has a new holder";
            course.unchecked.push(Unchecked::Resource {
                address: change.slot().to_string().into(),
                reason: reason.to_owned(),
            });
        }
    }
    let lasting = Lasting::of(services);
    for (link, holding) in holdings(services) {
        let change = LinkChange::of(services, link, holding);
        change.state_facts(list);
        let undone = change.undone_effects();
        let likenesses: Vec<Likeness> = undone
            .iter()
            .map(|effect| lasting.likeness(effect, holding))
            .collect();
        let has_twin = likenesses
            .iter()
            .any(|likeness| *likeness != Likeness::Different);
        let is_duplicate = has_twin
            && likenesses
                .iter()
                .all(|likeness| *likeness == Likeness::Same);
        // Deleting it would undo its twin, which is the same thing in AWS. So it only leaves the state.
        if is_duplicate && change.verdict == Verdict::Removed {
            list.releases
                .extend(holding.leaving.iter().map(|owner| owner.slot()));
            continue;
        }
        match change.work(context, services, list) {
            Some(mut work) => {
                if has_twin {
                    course
                        .unchecked
                        .push(put_before_twin(holding, &undone, &mut work));
                }
                change.push(work, services, list);
            }
            // What stays still ties the work on its user to that on its object.
            None => list
                .ties
                .extend(change.old.claims.iter().filter_map(object_and_user)),
        }
        if let Some(old) = change.old.object
            && change.verdict == Verdict::Removed
        {
            copy_to_stand_in(context, services, link, holding, old, list);
        }
    }
}

/// What a plan does to one link.
struct LinkChange<'s, 'a> {
    link: &'static Link,
    holding: &'s PartHolding<'a>,
    verdict: Verdict,
    old: Version<'s, 'a>,
    new: Version<'s, 'a>,
}

/// A link before the plan, or after it. It is empty where there is none.
#[derive(Default)]
struct Version<'s, 'a> {
    /// The shared object that it names, if the plan has that.
    object: Option<&'s Object<'a>>,
    claims: Vec<Claim>,
    effects: Vec<Effect>,
}

impl<'s, 'a> LinkChange<'s, 'a> {
    fn of(services: &'s Services<'a>, link: &'static Link, holding: &'s PartHolding<'a>) -> Self {
        let version = |part: Option<&Part>, side| {
            let Some(part) = part else {
                return Version::default();
            };
            let object = link.object(part, side);
            Version {
                object,
                claims: link.claims(part, object.map(|object| &*object.label)),
                effects: effects(services, link, part),
            }
        };
        let existing = holding.existing.as_ref();
        let wanted = holding.wanted.as_ref().map(|(part, _)| part);
        let is_same = existing
            .zip(wanted)
            .is_some_and(|(old, new)| have_same_content(old, new));
        Self {
            link,
            holding,
            verdict: holding.verdict(is_same),
            old: version(existing, &services.catalogue.old),
            new: version(wanted, &services.catalogue.new),
        }
    }

    /// Tells the model what holds before the plan and after it, and how full that makes a role.
    fn state_facts(&self, list: &mut Worklist) {
        let is_left_as_it_is = self.holding.wanted.is_none() && self.verdict == Verdict::Stays;
        let last = if is_left_as_it_is {
            &self.old
        } else {
            &self.new
        };
        list.services_before.extend(self.old.claims.iter().cloned());
        list.services_after.extend(last.claims.iter().cloned());
        if self.link.counts_against_role
            && let Some((_, role)) = self.claims().find_map(object_and_user)
        {
            let [before, after] = list.role_policies.entry(role).or_default();
            *before += i64::from(self.holding.existing.is_some());
            *after += i64::from(self.verdict != Verdict::Removed);
        }
    }

    fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.old.claims.iter().chain(&self.new.claims)
    }

    fn undone_effects(&self) -> Vec<&Effect> {
        if self.verdict == Verdict::Stays {
            return Vec::new();
        }
        let old = self.old.effects.iter();
        old.filter(|effect| !self.new.effects.contains(effect))
            .collect()
    }

    /// The work on this link. `None` if it needs no step.
    fn work(&self, context: &Context, services: &Services, list: &mut Worklist) -> Option<Work> {
        let holding = self.holding;
        let goes_unordered = |old: &Object| old.change.action.deletes() && !services.holds(old);
        match self.verdict {
            Verdict::Stays if holding.changes_owner() => holding.hand_on(context, true, list),
            Verdict::Stays => None,
            Verdict::Added => holding.add(context, list),
            Verdict::Rewritten | Verdict::Remade => holding.hand_on(context, false, list),
            // The object itself goes in Terraform's order, and its links must go before it.
            Verdict::Removed if self.old.object.is_some_and(goes_unordered) => None,
            Verdict::Removed => holding.remove(context, list),
        }
    }

    /// Proposes the work, with its facts and its place among the work on its object.
    fn push(&self, mut work: Work, services: &Services, list: &mut Worklist) {
        exchange_differences(&mut work, &self.old.claims, &self.new.claims);
        work.is_required |= self.holding.changes_owner();
        // An old link that is the same in AWS goes first, or its removal would undo this one.
        for effect in &self.new.effects {
            work.needs.push(Milestone::Freed(effect.name.clone()));
        }
        if self.verdict == Verdict::Removed {
            let label = self.old.object.map(|object| &*object.label);
            self.link.lets_go(services, label, &mut work);
        } else if let Some(object) = self.new.object {
            self.link.takes_up(&object.label, &mut work);
            work.provides
                .push(Milestone::Supplied(object.change.address.clone()));
        }
        self.link.push(work, self.claims(), list);
    }
}

/// The work may undo what its twin brings about, so it comes first. Gives the note that says so.
fn put_before_twin(holding: &PartHolding, undone: &[&Effect], work: &mut Work) -> Unchecked {
    work.is_required = true;
    for effect in undone {
        work.provides.push(Milestone::Freed(effect.name.clone()));
    }
    let owner = holding
        .leaving
        .first()
        .copied()
        .or(holding.wanted_by())
        .or(holding.listed_by);
    let address = owner.map(|owner| owner.slot().to_string());
    let reason = "it may be the same in AWS as another, which its removal would undo, so it goes before any that the plan makes";
    Unchecked::Resource {
        address: address.unwrap_or_default().into(),
        reason: reason.to_owned(),
    }
}

fn have_same_content(old: &Part, new: &Part) -> bool {
    old.kind.content.iter().all(|name| {
        let [old, new] = [old, new].map(|part| {
            part.arguments
                .get(name)
                .map_or(Some(String::new()), canonical)
        });
        old == new
    })
}

fn object_and_user(claim: &Claim) -> Option<(String, String)> {
    let Fact::Uses { user, objects, .. } = &claim.fact else {
        return None;
    };
    Some((objects.first()?.to_string(), user.to_string()))
}

fn copy_to_stand_in(
    context: &Context,
    services: &Services,
    link: &Link,
    holding: &PartHolding,
    old: &Object,
    list: &mut Worklist,
) {
    let (Some(part), Some((_, argument))) = (&holding.existing, link.shared()) else {
        return;
    };
    let Some(stand_in) = services.stand_ins.get(&old.label) else {
        return;
    };
    let holding_with = |handle: &str| {
        services
            .ledger
            .holdings
            .get(&part.with(argument, Value::string(handle)).key()?)
    };
    let mut successors = services
        .catalogue
        .namesake(old)
        .into_iter()
        .flat_map(Object::handles);
    // A user that is to lose the object needs no stand-in.
    if matches!(link.tie, Tie::Uses { .. })
        && !successors.any(|handle| holding_with(handle).is_some())
    {
        return;
    }
    let Some(handle) = stand_in.handles.first() else {
        return;
    };
    // A stopped run has made the copy.
    if holding_with(handle).is_some_and(|made| made.existing.is_some()) {
        return;
    }
    let copy = part.with(argument, Value::string(handle));
    let owner = holding
        .leaving
        .first()
        .copied()
        .or(holding.listed_by)
        .map(|owner| owner.address.to_string());
    let subject = format!("a copy of {} for the stand-in", owner.unwrap_or_default());
    let Some([mut addition, mut removal]) = copy.temporary(context, &subject, list) else {
        return;
    };
    let claims = link.claims(&copy, Some(&stand_in.label));
    exchange_differences(&mut addition, &[], &claims);
    link.takes_up(&stand_in.label, &mut addition);
    // The old link stays until its copy is there, whatever the model knows of the two.
    addition.provides.push(Milestone::Ready(old.label.clone()));
    exchange_differences(&mut removal, &claims, &[]);
    link.lets_go(services, Some(&stand_in.label), &mut removal);
    link.push(addition, claims.iter(), list);
    link.push(removal, claims.iter(), list);
}
