//! The messages that describe a plan.

use super::line::{info, log};
use crate::json::actions::PlannedInvocation;
use crate::json::address::ResourceAddress;
use crate::json::changes::{DeferralJson, ImportingJson, reason_word};
use crate::json::traffic::TrafficJson;
use crate::json::write::Object;
use crate::text::deferred::deferral_words;
use crate::text::plan::tally_line;
use crate::traffic::tally_words;
use berm_address::{InstanceKey, Mode, Resource};
use berm_plan::{Action, Change, Deferred, Plan, Reason, Tally};
use serde::Serialize;

pub(super) fn plan(plan: &Plan) -> String {
    let mut lines = String::new();
    for change in &plan.drift {
        let message = format!("{}: Drift detected ({})", change.address, action(change));
        lines += &info(
            &message,
            "resource_drift",
            "change",
            PlannedChangeJson::new(change),
        );
    }
    lines += &changes(plan);
    if let Some(network) = &plan.network
        && !network.traffic.is_empty()
    {
        let message = format!("Traffic: {}", tally_words(&network.traffic));
        lines += &info(
            &message,
            "traffic",
            "traffic",
            TrafficJson::new(&network.traffic),
        );
    }
    for step in berm_plan::step_words(plan) {
        lines += &log(&format!("Step: {step}"));
    }
    lines.extend(plan.deferred.iter().map(deferred));
    let tally = plan.tally();
    lines += &summary(&format!("Plan: {}", tally_line(tally)), tally, "plan");
    if !plan.outputs.is_empty() {
        lines += &outputs(plan);
    }
    lines
}

pub(super) fn changes(plan: &Plan) -> String {
    let mut lines = String::new();
    for change in plan.changes.iter().filter(|change| change.has_effect()) {
        let message = format!("{}: Plan to {}", change.address, action(change));
        lines += &info(
            &message,
            "planned_change",
            "change",
            PlannedChangeJson::new(change),
        );
    }
    for invocation in &plan.invocations {
        let message = format!("planned action invocation: {}", invocation.action);
        let content = PlannedInvocation::new(invocation);
        lines += &info(&message, "planned_action_invocation", "invocation", content);
    }
    lines
}

pub(super) fn deferred(deferred: &Deferred) -> String {
    #[derive(Serialize)]
    struct DeferredJson<'a> {
        #[serde(flatten)]
        deferral: DeferralJson,
        resource: ResourceAddress<'a>,
    }
    let block = &deferred.block;
    let resource = Resource {
        module: block.module.unkeyed(),
        name: block.name.clone(),
    };
    let address = resource.instance(InstanceKey::None);
    let content = DeferredJson {
        deferral: DeferralJson::new(deferred),
        resource: ResourceAddress::new(&address),
    };
    let message = format!(
        "{block}: Deferred, because {}",
        deferral_words(deferred.reason)
    );
    info(&message, "deferred_change", "deferred", content)
}

/// The counts of a plan, or of an apply.
pub(super) fn summary(message: &str, tally: Tally, operation: &str) -> String {
    #[derive(Serialize)]
    struct SummaryJson<'a> {
        add: usize,
        change: usize,
        import: usize,
        remove: usize,
        action_invocation: usize,
        operation: &'a str,
    }
    let content = SummaryJson {
        add: tally.added,
        change: tally.changed,
        import: tally.imported,
        remove: tally.destroyed,
        action_invocation: tally.invoked,
        operation,
    };
    info(message, "change_summary", "changes", content)
}

fn outputs(plan: &Plan) -> String {
    #[derive(Serialize)]
    struct OutputJson {
        sensitive: bool,
        action: &'static str,
    }
    let mut outputs = Object::default();
    for (name, change) in &plan.outputs {
        let output = OutputJson {
            sensitive: change.sensitive,
            action: verb(change.action),
        };
        outputs.insert(name, output);
    }
    let message = format!("Outputs: {}", plan.outputs.len());
    info(&message, "outputs", "outputs", outputs)
}

#[derive(Serialize)]
struct PlannedChangeJson<'a> {
    resource: ResourceAddress<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_resource: Option<ResourceAddress<'a>>,
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    importing: Option<ImportingJson<'a>>,
}

impl<'a> PlannedChangeJson<'a> {
    fn new(change: &'a Change) -> Self {
        let reason = change.reason.map(|reason| match reason {
            Reason::ReplaceBecauseTainted => "tainted",
            Reason::ReplaceBecauseCannotUpdate => "cannot_update",
            Reason::ReplaceByRequest => "requested",
            Reason::ReplaceToKeepTraffic => "keep_traffic",
            Reason::ReplaceByTriggers => "replace_triggered_by",
            other => reason_word(other),
        });
        let importing = match &change.importing {
            None => None,
            // The stream is often kept as a log.
            Some(_) if change.import_is_secret => Some(ImportingJson::Hidden {}),
            Some(importing) => Some(ImportingJson::new(importing)),
        };
        Self {
            resource: ResourceAddress::new(&change.address),
            previous_resource: change.moved_from.as_ref().map(ResourceAddress::new),
            action: action(change),
            reason,
            importing,
        }
    }
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::NoOp => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::DeleteThenCreate | Action::CreateThenDelete => "replace",
        Action::Delete => "delete",
        Action::Forget => "remove",
    }
}

fn action(change: &Change) -> &'static str {
    match change.action {
        Action::NoOp if change.importing.is_some() => "import",
        Action::NoOp if change.moved_from.is_some() && change.address.mode() == Mode::Managed => {
            "move"
        }
        Action::Create if change.forgets_prior => "replace",
        action => verb(action),
    }
}
