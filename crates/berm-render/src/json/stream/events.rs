//! The messages about work in progress.

use super::line::{info, log};
use super::listing;
use crate::json::actions::ActionHook;
use crate::json::address::ResourceAddress;
use crate::text::actions::stage_line;
use crate::text::progress::{Id, id_suffix, words};
use crate::text::refresh::throttled;
use berm_plan::{Event, InvocationStage, Operation, RefreshEvent};
use berm_state::Slot;
use serde::Serialize;
use std::time::Duration;

/// The line for an event. It is empty for one that Terraform's stream does not have.
pub(super) fn event(event: &Event) -> String {
    match event {
        Event::Step(step) => log(step),
        Event::Refresh(RefreshEvent::Throttled { limit, per_second }) => {
            log(&throttled(limit, *per_second))
        }
        Event::Refresh(_) => String::new(),
        Event::ListStarted { address, config } => listing::start(address, config),
        Event::Listed(found) => listing::results(found, |_| None),
        Event::Started {
            slot,
            operation,
            id,
        } => operation_line(slot, *operation, Stage::Start, id),
        Event::Finished {
            slot,
            operation,
            id,
            elapsed,
        } => operation_line(slot, *operation, Stage::Complete(*elapsed), id),
        Event::Failed {
            slot,
            operation,
            elapsed,
        } => operation_line(slot, *operation, Stage::Errored(*elapsed), &None),
        Event::Action {
            action,
            trigger,
            stage,
        } => {
            let kind = match stage {
                InvocationStage::Started => "action_start",
                InvocationStage::Progress(_) => "action_progress",
                InvocationStage::Complete => "action_complete",
                InvocationStage::Failed(_) => "action_errored",
            };
            let message = stage_line(action, trigger.as_ref(), stage);
            let hook = ActionHook::new(action, trigger.as_ref(), stage);
            info(&message, kind, "hook", hook)
        }
        Event::ProvisionerStarted { slot, provisioner } => {
            let words = format!("Provisioning with '{provisioner}'...");
            provisioner_line(slot, provisioner, "start", &words, None)
        }
        Event::ProvisionerLine {
            slot,
            provisioner,
            line,
        } => {
            let words = format!("({provisioner}): {line}");
            provisioner_line(slot, provisioner, "progress", &words, Some(line))
        }
        Event::ProvisionerFinished {
            slot,
            provisioner,
            succeeded,
        } => {
            let stage = if *succeeded { "complete" } else { "errored" };
            let words = format!("({provisioner}) Provisioning {stage}");
            provisioner_line(slot, provisioner, stage, &words, None)
        }
    }
}

fn provisioner_line(
    slot: &Slot,
    provisioner: &str,
    stage: &str,
    words: &str,
    output: Option<&str>,
) -> String {
    #[derive(Serialize)]
    struct Hook<'a> {
        resource: ResourceAddress<'a>,
        provisioner: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        output: Option<&'a str>,
    }
    let hook = Hook {
        resource: ResourceAddress::new(&slot.address),
        provisioner,
        output,
    };
    let message = format!("{}: {words}", slot.address);
    info(&message, &format!("provision_{stage}"), "hook", hook)
}

/// How far an operation has come, with the time that it has taken.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    Start,
    Progress(Duration),
    Complete(Duration),
    Errored(Duration),
}

pub(super) fn operation_line(slot: &Slot, operation: Operation, stage: Stage, id: &Id) -> String {
    #[derive(Serialize)]
    struct Hook<'a> {
        resource: ResourceAddress<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        action: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        id_key: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        id_value: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        elapsed_seconds: Option<u64>,
    }
    let (family, action) = match operation {
        Operation::PrepareImport | Operation::Import => return String::new(),
        Operation::Refresh if matches!(stage, Stage::Errored(_)) => return String::new(),
        Operation::Refresh => ("refresh", None),
        Operation::Read => ("apply", Some("read")),
        Operation::Create => ("apply", Some("create")),
        Operation::Update => ("apply", Some("update")),
        Operation::Delete => ("apply", Some("delete")),
        Operation::Open => ("ephemeral_op", Some("open")),
        Operation::Renew => ("ephemeral_op", Some("renew")),
        Operation::Close => ("ephemeral_op", Some("close")),
    };
    let (stage_word, elapsed) = match stage {
        Stage::Start => ("start", None),
        Stage::Progress(elapsed) => ("progress", Some(elapsed)),
        Stage::Complete(elapsed) => ("complete", Some(elapsed)),
        Stage::Errored(elapsed) => ("errored", Some(elapsed)),
    };
    // The messages of a refresh have neither an action nor a time.
    let seconds = action.and(elapsed).map(|elapsed| elapsed.as_secs());
    let (doing, noun) = match operation {
        Operation::Read => ("Refreshing", "Refresh"),
        _ => words(operation),
    };
    let suffix = id_suffix(id);
    let words = match (stage, seconds) {
        (Stage::Start, _) => format!("{doing}...{suffix}"),
        (Stage::Progress(_), _) => format!(
            "Still {}... [{}s elapsed]",
            doing.to_lowercase(),
            seconds.unwrap_or(0)
        ),
        (_, Some(seconds)) => format!("{noun} {stage_word} after {seconds}s{suffix}"),
        (_, None) => format!("{noun} {stage_word}{suffix}"),
    };
    let hook = Hook {
        resource: ResourceAddress::new(&slot.address),
        action,
        id_key: id.as_ref().map(|(key, _)| &**key),
        id_value: id.as_ref().map(|(_, value)| &**value),
        elapsed_seconds: seconds,
    };
    let message = format!("{}: {words}", slot.address);
    info(&message, &format!("{family}_{stage_word}"), "hook", hook)
}
