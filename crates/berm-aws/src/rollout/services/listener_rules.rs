//! The rules of listeners. New ones come from the top, and only then do the old ones go, from the bottom.

use super::priorities::{Priorities, Renumbering, renumber};
use super::survey::{Services, push};
use crate::fields::{integer, text};
use crate::rollout::context::Context;
use crate::rollout::course::Course;
use crate::rollout::shared_kinds::TARGET_GROUP;
use crate::rollout::temporary::is_temporary;
use crate::rollout::work::{Milestone, Work, Worklist};
use berm_plan::{Action, Change, Edit, Op, Source, Target};
use berm_traffic::{Layer, StageKind, Unchecked};
use berm_value::Value;
use std::collections::BTreeMap;

const KINDS: [&str; 2] = ["aws_lb_listener_rule", "aws_alb_listener_rule"];

pub fn is_rule(change: &Change) -> bool {
    KINDS.contains(&&**change.address.kind())
}

/// What a rule has in common with one that takes its place, and that one call can turn it into.
pub fn priority_key(resource_type: &str, rule: &Value) -> Option<Vec<String>> {
    if !KINDS.contains(&resource_type) {
        return None;
    }
    Some(vec![
        text(rule, "listener_arn")?.to_owned(),
        integer(rule, "priority")?.to_string(),
    ])
}

pub fn propose(context: &Context, services: &Services, list: &mut Worklist, course: &mut Course) {
    let mut by_listener: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
    for change in context.changes(|kind| KINDS.contains(&kind)) {
        let listener =
            text(&change.before, "listener_arn").or(text(context.after(change), "listener_arn"));
        // A new listener has no requests to keep.
        if let Some(listener) = listener
            && !change.action.is_replace()
            && list.placeholders.in_text(listener).next().is_none()
        {
            by_listener.entry(listener).or_default().push(change);
        }
    }
    for (listener, rules) in by_listener {
        let priorities = rules.iter().map(|rule| Priorities {
            old: integer(&rule.before, "priority"),
            new: integer(context.after(rule), "priority"),
        });
        let renumbering = renumber(&priorities.collect::<Vec<_>>());
        let leaving = rules
            .iter()
            .find(|rule| rule.action == Action::Delete && !is_temporary(&rule.address));
        if let Some(rule) = leaving
            && renumbering.is_unsafe
        {
            let reason =
                "it changes places with another rule before it goes, so a request may meet the wrong one".to_owned();
            course.unchecked.push(Unchecked::Resource {
                address: rule.address.to_string().into(),
                reason,
            });
        }
        if renumbering.lacks_room
            && let Some((position, _)) = renumbering.moves.first()
            && let Some(rule) = rules.get(*position)
        {
            let reason =
                "no priorities are free beside the rules that trade places, so a request may meet the wrong one".to_owned();
            course.unchecked.push(Unchecked::Resource {
                address: rule.address.to_string().into(),
                reason,
            });
        }
        move_rules(listener, &rules, &renumbering, list);
        let last_made = make_rules(
            context,
            services,
            listener,
            &rules,
            !renumbering.moves.is_empty(),
            list,
        );
        delete_rules(services, listener, &rules, last_made, list);
    }
}

fn renumbered(listener: &str) -> Milestone {
    Milestone::Freed(format!("the priorities of {listener}"))
}

fn move_rules(listener: &str, rules: &[&Change], renumbering: &Renumbering, list: &mut Worklist) {
    if renumbering.moves.is_empty() {
        return;
    }
    let mut work = Work::new(
        StageKind::Switch,
        "the rules of a listener get other priorities".to_owned(),
    );
    for (position, priority) in &renumbering.moves {
        let Some(rule) = rules.get(*position) else {
            continue;
        };
        let target = Target {
            address: rule.address.clone(),
            provider: rule.provider.clone(),
            source: Source::Stored,
        };
        let edit = Edit::Set {
            attribute: "priority".into(),
            value: Value::number(*priority),
        };
        let mut own = [&rule.before, &rule.after]
            .into_iter()
            .filter_map(|rule| rule.get("priority"));
        let subject = if own.any(|priority| priority.marks().is_secret()) {
            format!("the priority of {}", rule.address)
        } else {
            format!("{} to priority {priority}", rule.address)
        };
        work.steps.push((
            Op::Patch {
                target,
                edits: vec![edit],
            },
            subject,
        ));
    }
    work.provides.push(renumbered(listener));
    work.links.push(listener.to_owned());
    work.is_required = true;
    push(work, list);
}

/// Gives the milestone of the last new rule. A new rule takes requests from others, so it is a switch like an update.
fn make_rules(
    context: &Context,
    services: &Services,
    listener: &str,
    rules: &[&Change],
    is_renumbered: bool,
    list: &mut Worklist,
) -> Option<Milestone> {
    let mut rules = rules.to_vec();
    rules.retain(|rule| {
        rule.action == Action::Create || (rule.action == Action::Update && is_renumbered)
    });
    // The first rule that matches wins, so a later one made first could take another's requests.
    rules.sort_by_key(|rule| integer(context.after(rule), "priority").unwrap_or(i64::MAX));
    let mut last_made = None;
    for rule in rules {
        let groups =
            services
                .catalogue
                .new
                .named_in(&TARGET_GROUP, &rule.provider, context.after(rule));
        let Some(work) = list.applying(rule, Layer::Services, StageKind::Switch) else {
            continue;
        };
        work.needs.extend(
            groups
                .iter()
                .map(|group| Milestone::Ready(group.label.clone())),
        );
        // Its priority may be held by another rule until then.
        work.needs.push(renumbered(listener));
        work.links.push(listener.to_owned());
        if rule.action == Action::Create {
            work.needs
                .extend(last_made.replace(Milestone::Made(rule.address.clone())));
        }
    }
    last_made
}

fn delete_rules(
    services: &Services,
    listener: &str,
    rules: &[&Change],
    last_made: Option<Milestone>,
    list: &mut Worklist,
) {
    let mut rules = rules.to_vec();
    rules.retain(|rule| rule.action == Action::Delete);
    // From the bottom, so that no request falls through to an old rule that it never met.
    rules.sort_by_key(|rule| std::cmp::Reverse(integer(&rule.before, "priority")));
    let mut previous = last_made;
    for rule in rules {
        let mut work = Work::deleting(StageKind::Narrow, rule);
        // An idle rule has no requests, and may be what holds a name up.
        let is_idle = is_temporary(&rule.address);
        for group in services
            .catalogue
            .old
            .named_in(&TARGET_GROUP, &rule.provider, &rule.before)
        {
            let label = match services.stand_ins.get(&group.label) {
                Some(stand_in) if !is_idle => &stand_in.label,
                _ => &group.label,
            };
            work.provides.push(Milestone::Left(label.clone()));
            if !is_idle {
                work.needs.push(Milestone::Freed(format!(
                    "{} of {}",
                    group.label, rule.address
                )));
            }
        }
        work.needs.push(renumbered(listener));
        if !is_idle {
            let gone = Milestone::Freed(rule.slot().to_string());
            work.provides.push(gone.clone());
            work.needs.extend(previous.replace(gone));
        }
        work.links.push(listener.to_owned());
        // No fact says which requests a rule serves, so the model cannot see that it needs an
        // order.
        work.is_blind = true;
        push(work, list);
    }
}
