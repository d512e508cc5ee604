//! The users that name a shared object in an argument, and turn to another in one call.

use super::catalogue::{Object, uses};
use super::listener_rules;
use super::objects::Departing;
use super::survey::{Services, push};
use super::warm_up::{Destination, WarmUps};
use crate::account_region::AccountRegion;
use crate::fields::text;
use crate::rollout::context::Context;
use crate::rollout::course::Course;
use crate::rollout::shared_kinds::{SHARED, SharedKind, TARGET_GROUP};
use crate::rollout::temporary::is_temporary;
use crate::rollout::work::{Milestone, Work, Worklist};
use berm_address::ResourceInstance;
use berm_diagnostic::Diagnostic;
use berm_engine::Review;
use berm_plan::{Action, Change, Edit, Op, Source, Target};
use berm_traffic::{Claim, Layer, StageKind, Unchecked};
use berm_value::Value;
use std::collections::HashSet;

/// One argument of one user.
struct Pointer<'a> {
    kind: &'static SharedKind,
    address: ResourceInstance,
    account_region: AccountRegion,
    attribute: &'static str,
    /// `None` if the plan leaves the user out.
    change: Option<&'a Change>,
    /// The whole user.
    before: Value,
    after: Value,
}

fn pointers<'a>(context: &Context<'a>) -> Vec<Pointer<'a>> {
    let mut found = Vec::new();
    for kind in SHARED {
        for (user, attribute) in kind.pointers {
            for change in context.changes(|name| name == *user) {
                found.push(Pointer {
                    kind,
                    address: change.address.clone(),
                    account_region: AccountRegion::new(
                        &change.provider,
                        if change.before.is_null() {
                            &change.after
                        } else {
                            &change.before
                        },
                    ),
                    attribute,
                    change: Some(change),
                    before: change.before.clone(),
                    after: context.after(change).clone(),
                });
            }
            for (address, handle) in context.unplanned(|address| **address.kind() == **user) {
                let account_region = AccountRegion::of(&handle);
                let stored = handle.value();
                found.push(Pointer {
                    kind,
                    address,
                    account_region,
                    attribute,
                    change: None,
                    before: stored.clone(),
                    after: stored.clone(),
                });
            }
        }
    }
    found
}

impl Pointer<'_> {
    fn old_objects<'s, 'a>(&self, services: &'s Services<'a>) -> Vec<&'s Object<'a>> {
        let argument = self.before.get(self.attribute);
        argument
            .map(|value| {
                services
                    .catalogue
                    .old
                    .named_in(self.kind, &self.account_region.provider, value)
            })
            .unwrap_or_default()
    }

    fn new_objects<'s, 'a>(&self, services: &'s Services<'a>) -> Vec<&'s Object<'a>> {
        let argument = self.after.get(self.attribute);
        argument
            .map(|value| {
                services
                    .catalogue
                    .new
                    .named_in(self.kind, &self.account_region.provider, value)
            })
            .unwrap_or_default()
    }
}

fn labels(objects: &[&Object]) -> Vec<String> {
    objects.iter().map(|object| object.label.clone()).collect()
}

/// The labels of the old objects that a user names.
pub fn used_objects(context: &Context, services: &Services) -> Vec<String> {
    pointers(context)
        .iter()
        .flat_map(|pointer| labels(&pointer.old_objects(services)))
        .collect()
}

pub fn propose(
    context: &Context,
    services: &Services,
    list: &mut Worklist,
    review: &mut Review,
    course: &mut Course,
) -> Departing {
    let pointers = pointers(context);
    let declared = pointers
        .iter()
        .filter(|pointer| !is_temporary(&pointer.address));
    let serving: HashSet<String> = declared
        .flat_map(|pointer| labels(&pointer.old_objects(services)))
        .collect();
    let losing_rules = listeners_losing_rules(&pointers);
    let mut departing = Departing::new();
    let mut warm_ups = WarmUps::default();
    for pointer in &pointers {
        let old = pointer.old_objects(services);
        let mut user = User {
            context,
            services,
            pointer,
            serving: &serving,
            warm_ups: &mut warm_ups,
            named: labels(&old),
            cold: None,
        };
        match pointer.change {
            // A rule that goes serves its requests until the new rules are there.
            Some(change) if is_deleted_rule(change) => {
                if !is_temporary(&change.address) {
                    list.services_before.extend(user.claim());
                    user.turn_to_stand_ins(&old, list);
                    user.say_what_is_unchecked(false, review, course);
                }
            }
            // A user that is destroyed is not moved, so the old object must outlast it.
            Some(change) if change.action.deletes() => {
                for object in old {
                    departing
                        .entry(object.label.clone())
                        .or_default()
                        .push(change.slot());
                }
            }
            Some(change) if change.action == Action::Forget => {}
            // A new user has no traffic to keep, unless it is a rule that may take the place of another.
            Some(change)
                if change.action == Action::Create
                    && !losing_rules.contains(&text(&pointer.after, "listener_arn")) => {}
            // Its object has no stand-in, so it goes in Terraform's order, and the plan has said
            // so.
            _ if old
                .iter()
                .any(|object| services.left_alone.contains(&object.label)) => {}
            _ => {
                user.turn_to_new_objects(&old, list);
                user.say_what_is_unchecked(user.named != labels(&old), review, course);
            }
        }
    }
    departing
}

fn is_deleted_rule(change: &Change) -> bool {
    listener_rules::is_rule(change) && change.action == Action::Delete
}

/// The ARNs of the listeners from which the plan deletes a declared rule.
fn listeners_losing_rules<'p>(pointers: &'p [Pointer]) -> HashSet<Option<&'p str>> {
    let mut listeners = HashSet::new();
    for pointer in pointers {
        if pointer.change.is_some_and(is_deleted_rule) && !is_temporary(&pointer.address) {
            listeners.insert(text(&pointer.before, "listener_arn"));
        }
    }
    listeners
}

/// A user that stays, on its way from the old objects to the new.
struct User<'u> {
    context: &'u Context<'u>,
    services: &'u Services<'u>,
    pointer: &'u Pointer<'u>,
    /// The labels of the objects that have users before the plan.
    serving: &'u HashSet<String>,
    warm_ups: &'u mut WarmUps,
    /// The labels of the objects that it names by now.
    named: Vec<String>,
    /// The last target group that it turns to and that has had no requests, and whether that has known targets.
    cold: Option<(String, bool)>,
}

impl User<'_> {
    /// The model follows only listeners. Other users need no more than the order of their milestones.
    fn claim(&self) -> Option<Claim> {
        let name = self.pointer.address.to_string();
        let named: Vec<&str> = self.named.iter().map(String::as_str).collect();
        self.pointer
            .kind
            .is(&TARGET_GROUP)
            .then(|| uses(&name, &name, &named))
    }

    /// Takes the user from the `old` objects, by way of their stand-ins, to those that the plan gives it.
    fn turn_to_new_objects(&mut self, old: &[&Object], list: &mut Worklist) {
        let pointer = self.pointer;
        list.services_before.extend(self.claim());
        // First, since the successor cannot be made until the old object is free of users.
        self.turn_to_stand_ins(old, list);
        match pointer.change {
            Some(change) if change.action != Action::NoOp => self.turn_by_update(change, list),
            // A successor has the name that the user has always named, so the plan has no change for it.
            _ => self.turn_back(old, list),
        }
        list.services_after.extend(self.claim());
        list.ties.extend(
            self.named
                .iter()
                .map(|label| (label.clone(), pointer.address.to_string())),
        );
    }

    fn turn_to_stand_ins(&mut self, old: &[&Object], list: &mut Worklist) {
        for group in old {
            let Some(stand_in) = self.services.stand_ins.get(&group.label) else {
                continue;
            };
            let Some(arn) = stand_in.handles.first() else {
                continue;
            };
            let handles = group
                .handles()
                .zip(stand_in.handles.iter().map(String::as_str));
            self.patch(
                &group.label,
                handles,
                &Destination {
                    group,
                    is_stand_in: true,
                    label: &stand_in.label,
                    arn,
                },
                list,
            );
        }
    }

    fn turn_back(&mut self, old: &[&Object], list: &mut Worklist) {
        for object in old {
            let Some(stand_in) = self.services.stand_ins.get(&object.label) else {
                continue;
            };
            let Some(group) = self.services.catalogue.namesake(object) else {
                continue;
            };
            let Some(arn) = group.handles().next() else {
                continue;
            };
            let handles = stand_in
                .handles
                .iter()
                .map(String::as_str)
                .zip(group.handles());
            self.patch(
                &stand_in.label,
                handles,
                &Destination {
                    group,
                    is_stand_in: false,
                    label: &group.label,
                    arn,
                },
                list,
            );
        }
    }

    /// Proposes a step that puts the second of each pair of handles in the place of the first.
    fn patch<'h>(
        &mut self,
        from: &str,
        handles: impl Iterator<Item = (&'h str, &'h str)>,
        to: &Destination,
        list: &mut Worklist,
    ) {
        let Pointer {
            address,
            account_region,
            attribute,
            ..
        } = self.pointer;
        let replace = |(old, new): (&str, &str)| Edit::Replace {
            attribute: (*attribute).into(),
            old: old.into(),
            new: new.into(),
        };
        let target = Target {
            address: address.clone(),
            provider: account_region.provider.clone(),
            source: Source::Stored,
        };
        let mut work = Work::new(
            StageKind::Switch,
            format!("{address} turns to {}", to.label),
        );
        work.steps.push((
            Op::Patch {
                target,
                edits: handles.map(replace).collect(),
            },
            format!("{address} over to {}", to.label),
        ));
        work.is_required = true;
        work.provides
            .push(Milestone::Freed(format!("{from} of {address}")));
        self.warm_up(to, &mut work, list);
        let mut named: Vec<String> = self
            .named
            .iter()
            .filter(|label| *label != from)
            .cloned()
            .collect();
        named.push(to.label.to_owned());
        named.sort();
        self.note_turn(named, &mut work);
        push(work, list);
    }

    fn turn_by_update(&mut self, change: &Change, list: &mut Worklist) {
        let pointer = self.pointer;
        let new = pointer.new_objects(self.services);
        if self.named == labels(&new)
            && change.before.get(pointer.attribute) == change.after.get(pointer.attribute)
        {
            return;
        }
        let mut turn = Work::new(StageKind::Switch, String::new());
        for group in &new {
            if let Some(arn) = group.handles().next() {
                self.warm_up(
                    &Destination {
                        group,
                        is_stand_in: false,
                        label: &group.label,
                        arn,
                    },
                    &mut turn,
                    list,
                );
            }
        }
        let Some(work) = list.applying(change, Layer::Services, StageKind::Switch) else {
            return;
        };
        work.needs.extend(turn.needs);
        work.provides.extend(turn.provides);
        self.note_turn(labels(&new), work);
    }

    /// Says that after `work` it names these objects.
    fn note_turn(&mut self, named: Vec<String>, work: &mut Work) {
        let earlier_claim = self.claim();
        let earlier = std::mem::replace(&mut self.named, named);
        if let Some((before, after)) = earlier_claim.zip(self.claim())
            && before != after
        {
            work.exchange(vec![before], vec![after]);
        }
        // A user may turn only to what exists and has its targets.
        let joined = self
            .named
            .iter()
            .filter(|label| !self.services.stand_ins.contains_key(*label));
        work.needs.extend(joined.cloned().map(Milestone::Ready));
        work.provides.extend(
            earlier
                .iter()
                .filter(|label| !self.named.contains(label))
                .cloned()
                .map(Milestone::Left),
        );
        work.links
            .extend(earlier.iter().chain(&self.named).cloned());
        work.links.push(self.pointer.address.to_string());
    }

    fn warm_up(&mut self, to: &Destination, turn: &mut Work, list: &mut Worklist) {
        // A group that has requests already is being checked already.
        if !self.pointer.kind.is(&TARGET_GROUP) || self.serving.contains(to.label) {
            return;
        }
        let has_targets = self.services.with_targets.contains(&to.group.label);
        self.cold = Some((to.label.to_owned(), has_targets));
        let Pointer { before, after, .. } = self.pointer;
        if let Some(listener) = text(before, "listener_arn")
            .or(text(after, "listener_arn"))
            .or(text(before, "arn"))
            && has_targets
        {
            self.warm_ups.before(
                self.context,
                listener,
                &self.pointer.account_region,
                to,
                turn,
                list,
            );
        }
    }

    fn say_what_is_unchecked(&self, has_turned: bool, review: &mut Review, course: &mut Course) {
        let address = &self.pointer.address;
        if let Some(caveat) = self.pointer.kind.caveat
            && has_turned
        {
            let warning = Diagnostic::warning(
                format!("{address} gets another {}", self.pointer.kind.noun),
                caveat,
            );
            review
                .diagnostics
                .push(self.context.located(address, warning));
        }
        let Some((group, has_targets)) = &self.cold else {
            return;
        };
        let reason = if *has_targets {
            format!(
                "berm cannot read whether the targets of {group} are healthy when it turns to them"
            )
        } else {
            let detail = format!(
                "{address} turns to {group}, and nothing in this state registers a target with that. Requests fail \
                 until ECS, or whatever registers them, has done so."
            );
            let warning =
                Diagnostic::warning("A listener turns to a group that may be empty", detail);
            let hint = "Add the new group beside the old in one apply, and turn to it in the next, once it has targets.";
            review
                .diagnostics
                .push(self.context.located(address, warning.hint(hint)));
            format!("{group} may have no targets when it turns to that")
        };
        course.unchecked.push(Unchecked::Resource {
            address: address.to_string().into(),
            reason,
        });
    }
}
