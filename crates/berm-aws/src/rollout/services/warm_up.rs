//! Has a load balancer check the targets of a group before requests turn to it.
//!
//! It checks only the groups that something forwards to. So a temporary rule that no request matches forwards to the
//! group meanwhile. The provider cannot read the result of the checks.

use super::catalogue::Object;
use super::survey::{Services, push};
use crate::account_region::{AccountRegion, unchecked};
use crate::fields::{integer, items, mentions, object, strings, text};
use crate::rollout::context::Context;
use crate::rollout::shared_kinds::{TARGET_GROUP, shared_objects_named};
use crate::rollout::temporary::{is_temporary, number_for, owner_of};
use crate::rollout::work::{Milestone, Work, Worklist};
use berm_address::Mode;
use berm_diagnostic::Diagnostics;
use berm_engine::{Handle, Review};
use berm_plan::{Action, Change, Op, Source, Target};
use berm_traffic::StageKind;
use berm_value::Value;
use std::collections::HashSet;
use std::time::Duration;

const RULE: &str = "aws_lb_listener_rule";
/// No connection comes from an address that RFC 5737 keeps for documentation, and no client asks for this host.
const NO_SOURCE: &str = "192.0.2.0/32";
const NO_HOST: &str = "health-checks.berm.invalid";

/// A group that a listener, or one of its rules, is to turn to.
pub struct Destination<'d> {
    /// The group, or the one that it stands in for.
    pub group: &'d Object<'d>,
    pub is_stand_in: bool,
    pub label: &'d str,
    pub arn: &'d str,
}

/// The warm-ups of a plan, by listener and group. Several rules may turn to one group.
#[derive(Default)]
pub struct WarmUps(HashSet<String>);

impl WarmUps {
    /// Has `turn` wait until the group has had time to become healthy. Only an application load balancer has rules.
    pub fn before(
        &mut self,
        context: &Context,
        listener: &str,
        account_region: &AccountRegion,
        to: &Destination,
        turn: &mut Work,
        list: &mut Worklist,
    ) {
        if !matches!(text(to.group.value, "protocol"), Some("HTTP" | "HTTPS")) {
            return;
        }
        let name = format!("{} on {listener}", to.label);
        // Every turn waits for the checks and holds the idle rule, though only the first makes it.
        turn.needs.push(Milestone::Ready(name.clone()));
        turn.provides.push(Milestone::Left(name.clone()));
        if !self.0.insert(name.clone()) {
            return;
        }
        let label = to.label;
        let mut work = Work::new(StageKind::Widen, format!("{label} is checked"));
        let rules = rules_of(context, listener);
        // A run that stopped may have left the rule, which the plan then destroys.
        if !rules
            .iter()
            .any(|rule| is_temporary(&rule.address) && mentions(&rule.before, to.arn))
        {
            let priority = free_priority(&rules, to);
            let arguments = account_region.arguments(
                context.object_reader,
                Mode::Managed,
                RULE,
                rule_arguments(listener, priority, to.arn),
            );
            work.steps
                .push(idle_rule(account_region, arguments, label, &name, list));
        }
        let wait = time_to_health(to.group.value);
        work.steps.push((
            Op::Pause(wait),
            format!(
                "{} seconds for the health checks of {label}",
                wait.as_secs()
            ),
        ));
        work.needs.push(Milestone::Ready(label.to_owned()));
        work.provides.push(Milestone::Ready(name));
        work.is_required = true;
        push(work, list);
    }
}

/// The highest priority at or below the group's own that none of `rules` has, before or after the plan.
fn free_priority(rules: &[&Change], to: &Destination) -> i64 {
    let taken: HashSet<i64> = rules
        .iter()
        .flat_map(|rule| [&rule.before, &rule.after])
        .filter_map(|rule| integer(rule, "priority"))
        .collect();
    (1..=priority(to.group, to.is_stand_in))
        .rev()
        .find(|free| !taken.contains(free))
        .unwrap_or(1)
}

/// Proposes the removal of an idle rule for when all have turned that need `warm_up`, and gives the step that creates it.
fn idle_rule(
    account_region: &AccountRegion,
    arguments: Value,
    label: &str,
    warm_up: &str,
    list: &mut Worklist,
) -> (Op, String) {
    let address = list.addresses.fresh(RULE, &account_region.provider);
    let target = |source| Target {
        address: address.clone(),
        provider: account_region.provider.clone(),
        source,
    };
    let subject = format!("an idle rule that starts the health checks of {label}");
    let create = Op::Create {
        target: target(Source::Described(arguments)),
        is_stored: true,
        withheld: None,
    };
    let mut removal = Work::new(
        StageKind::Narrow,
        format!("the idle rule of {label} is removed"),
    );
    removal.steps.push((
        Op::Destroy(target(Source::Stored)),
        format!("the idle rule of {label}"),
    ));
    removal.needs.push(Milestone::Left(warm_up.to_owned()));
    removal.provides.push(Milestone::Unused(label.to_owned()));
    push(removal, list);
    (create, subject)
}

fn rules_of<'a>(context: &Context<'a>, listener: &str) -> Vec<&'a Change> {
    let mut rules = context.changes(|kind| kind.ends_with("lb_listener_rule"));
    rules.retain(|rule| {
        [&rule.before, &rule.after]
            .iter()
            .any(|rule| text(rule, "listener_arn") == Some(listener))
    });
    rules
}

/// The priority of a warm-up rule. It follows from the group's address, so that a run after an interrupted one finds it.
fn priority(group: &Object, is_stand_in: bool) -> i64 {
    let name = format!("{} {is_stand_in}", owner_of(&group.change.address));
    49_000 + i64::from(number_for(&name) % 900)
}

fn rule_arguments(listener: &str, priority: i64, group: &str) -> [(&'static str, Value); 4] {
    let condition = |kind: &str, value: &str| {
        object([(
            kind,
            Value::tuple(vec![object([("values", strings([value]))])]),
        )])
    };
    let action = object([
        ("type", Value::string("forward")),
        ("target_group_arn", Value::string(group)),
    ]);
    [
        ("listener_arn", Value::string(listener)),
        ("priority", Value::number(priority)),
        ("action", Value::tuple(vec![action])),
        (
            "condition",
            Value::tuple(vec![
                condition("source_ip", NO_SOURCE),
                condition("host_header", NO_HOST),
            ]),
        ),
    ]
}

/// How long the checks take that make a target healthy. The defaults are the provider's.
fn time_to_health(group: &Value) -> Duration {
    let setting = |name: &str| {
        items(group, "health_check")
            .first()
            .and_then(|check| integer(check, name))
    };
    let seconds = setting("interval")
        .unwrap_or(30)
        .saturating_mul(setting("healthy_threshold").unwrap_or(3));
    Duration::from_secs(u64::try_from(seconds).unwrap_or_default())
}

/// Has the draft made again with each idle rule whose create was cut off. It would keep its group from being deleted.
pub async fn find_half_made(
    context: &Context<'_>,
    services: &Services<'_>,
    list: &mut Worklist<'_>,
    review: &mut Review,
) {
    let users =
        context.changes(|kind| kind.ends_with("lb_listener") || kind.ends_with("lb_listener_rule"));
    let candidates = possible_idle_rules(services, &users);
    let stored: HashSet<&str> = users
        .iter()
        .filter_map(|user| text(&user.before, "arn"))
        .collect();
    let looking = candidates
        .iter()
        .map(|(listener, priority)| look_up(context, listener, *priority));
    for found in futures::future::join_all(looking).await {
        match found {
            Ok(Some(rule))
                if text(rule.value(), "arn").is_some_and(|arn| !stored.contains(arn)) =>
            {
                match context
                    .object_reader
                    .to_stored(&rule.provider, RULE, rule.value())
                {
                    Ok((provider, object)) => {
                        review.revisions.found.push((
                            list.addresses.fresh(RULE, &rule.provider),
                            provider,
                            object,
                        ));
                    }
                    Err(error) => review.diagnostics.push(error),
                }
            }
            Ok(_) => {}
            Err(problems) => review.diagnostics.push(unchecked(
                "for a rule that an earlier apply has made",
                &problems,
            )),
        }
    }
}

/// Each listener and priority at which an earlier apply may have made an idle rule. `users` are listeners and rules.
fn possible_idle_rules<'a>(services: &Services, users: &[&'a Change]) -> Vec<(&'a Change, i64)> {
    let mut named = HashSet::new();
    let mut wanted = HashSet::new();
    for user in users {
        named.extend(shared_objects_named(user.address.kind(), &user.before));
        wanted.extend(shared_objects_named(user.address.kind(), &user.after));
    }
    let mut candidates = Vec::new();
    for group in services
        .catalogue
        .old
        .objects
        .iter()
        .filter(|group| group.kind.is(&TARGET_GROUP))
    {
        let Some(arn) = group.handles().next() else {
            continue;
        };
        // Such a rule comes first, so no user in the state names its group yet.
        if named.contains(arn) || !(wanted.contains(arn) || group.change.action.deletes()) {
            continue;
        }
        for listener in users
            .iter()
            .filter(|user| user.address.kind().ends_with("_listener"))
        {
            let stays = matches!(listener.action, Action::NoOp | Action::Update);
            if stays
                && listener.provider == group.change.provider
                && matches!(text(&listener.before, "protocol"), Some("HTTP" | "HTTPS"))
            {
                candidates.push((
                    *listener,
                    priority(group, is_temporary(&group.change.address)),
                ));
            }
        }
    }
    candidates
}

/// The idle rule with this priority, if there is one.
async fn look_up(
    context: &Context<'_>,
    listener: &Change,
    priority: i64,
) -> Result<Option<Handle>, Diagnostics> {
    let account_region = AccountRegion::new(&listener.provider, &listener.before);
    let arn = listener
        .before
        .get("arn")
        .cloned()
        .unwrap_or_else(|| Value::string(""));
    let arguments = [("listener_arn", arn), ("priority", Value::number(priority))];
    let Some(found) = account_region
        .look_up_if_any(context.object_reader, RULE, arguments)
        .await?
    else {
        return Ok(None);
    };
    match text(&found, "arn") {
        // Only the host shows that a rule with this priority is berm's, and may be destroyed.
        Some(arn) if mentions(&found, NO_HOST) => account_region
            .fetch(context.object_reader, RULE, arn)
            .await
            .map(Some),
        _ => Ok(None),
    }
}
