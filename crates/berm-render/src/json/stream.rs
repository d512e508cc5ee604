//! The `-json` output of `plan` and `apply`: one object a line.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use berm_address::{InstanceKey, Mode, Resource};
use berm_diagnostic::Diagnostic;
use berm_explain::{Explanation, Statement};
use berm_plan::{
    Action, Change, Deferred, Event, InvocationStage, Operation, Plan, PlanMode, Reason,
    RefreshEvent, Tally,
};
use berm_state::{Output, Slot, TERRAFORM_VERSION};

use super::address::resource;
use super::traffic::traffic_fields;
use super::{Fields, Json, actions, diagnostic, plan};
use crate::text::deferred::deferral_words;
use crate::text::plan::{applied_line, tally_line};
use crate::text::progress::{Id, Running, id_suffix, words};
use crate::text::refresh::{RefreshProgress, throttled};
use crate::traffic::tally_words;

/// Each method returns whole lines, with their line ends.
#[derive(Default)]
pub struct Stream {
    running: Running,
    refresh: RefreshProgress,
}

impl Stream {
    /// The line that opens the stream.
    pub fn version(&self) -> String {
        let message = format!(
            "berm {}, for Terraform {TERRAFORM_VERSION}",
            env!("CARGO_PKG_VERSION")
        );
        let fields = self
            .head("info", &message)
            .set("terraform", TERRAFORM_VERSION)
            .set("ui", "1.3");
        finish(fields, "version")
    }

    pub fn log(&self, message: &str) -> String {
        finish(self.head("info", message), "log")
    }

    /// `code` is Terraform's name for that stage of `init`.
    pub fn init_output(&self, message: &str, code: &str) -> String {
        self.line(message, "init_output", "message_code", code)
    }

    pub fn diagnostics(&self, diagnostics: &[Diagnostic]) -> String {
        let line = |problem: &Diagnostic| {
            let (level, word) = if problem.is_error() {
                ("error", "Error")
            } else {
                ("warn", "Warning")
            };
            let head = self.head(level, &format!("{word}: {}", problem.summary));
            finish(
                head.set("diagnostic", diagnostic::diagnostic(problem)),
                "diagnostic",
            )
        };
        diagnostics.iter().map(line).collect()
    }

    /// The drift, the changes, their summary and the outputs.
    pub fn plan(&self, plan: &Plan) -> String {
        let mut lines = String::new();
        for change in &plan.drift {
            let message = format!("{}: Drift detected ({})", change.address, action(change));
            lines += &self.line(
                &message,
                "resource_drift",
                "change",
                resource_change(change),
            );
        }
        lines += &self.planned_changes(plan);
        if let Some(network) = plan
            .network
            .as_ref()
            .filter(|network| !network.traffic.is_empty())
        {
            let message = format!("Traffic: {}", tally_words(&network.traffic));
            lines += &self.line(
                &message,
                "traffic",
                "traffic",
                traffic_fields(&network.traffic),
            );
        }
        lines.extend(
            plan.step_words()
                .iter()
                .map(|step| self.log(&format!("Step: {step}"))),
        );
        lines.extend(plan.deferred.iter().map(|deferred| self.deferred(deferred)));
        lines += &self.summary(
            &format!("Plan: {}", tally_line(plan.tally())),
            plan.tally(),
            "plan",
        );
        if !plan.outputs.is_empty() {
            let outputs = plan.outputs.iter().map(|(name, change)| {
                (
                    name,
                    Fields::new()
                        .set("sensitive", change.sensitive)
                        .set("action", verb(change.action)),
                )
            });
            lines += &self.line(
                &format!("Outputs: {}", plan.outputs.len()),
                "outputs",
                "outputs",
                Json::object(outputs),
            );
        }
        lines
    }

    /// All that the apply of a saved plan repeats of it.
    pub fn planned_changes(&self, plan: &Plan) -> String {
        let mut lines = String::new();
        for change in plan.changes.iter().filter(|change| change.has_effect()) {
            let message = format!("{}: Plan to {}", change.address, action(change));
            lines += &self.line(
                &message,
                "planned_change",
                "change",
                resource_change(change),
            );
        }
        for invocation in &plan.invocations {
            let message = format!("planned action invocation: {}", invocation.action);
            lines += &self.line(
                &message,
                "planned_action_invocation",
                "invocation",
                actions::planned(invocation),
            );
        }
        lines
    }

    pub fn deferred(&self, deferred: &Deferred) -> String {
        let Deferred { block, reason, .. } = deferred;
        let address = Resource {
            module: block.module.unkeyed(),
            name: block.name.clone(),
        }
        .instance(InstanceKey::None);
        let fields = plan::deferral_fields(deferred).set("resource", resource(&address));
        self.line(
            &format!("{block}: Deferred, because {}", deferral_words(*reason)),
            "deferred_change",
            "deferred",
            fields,
        )
    }

    pub fn explanation(
        &self,
        Explanation {
            subject,
            causes,
            effects,
        }: &Explanation,
    ) -> String {
        let statement = |Statement { text, place }: &Statement| {
            let fields = Fields::new().set("text", text.trim_start());
            let fields =
                fields.optional("filename", place.as_ref().map(|place| &place.source.name));
            fields.optional("line", place.as_ref().map(berm_diagnostic::Span::line))
        };
        let effects = effects
            .iter()
            .map(|effect| statement(&effect.statement).set("depth", effect.depth));
        let fields = statement(subject).set("causes", Json::array(causes.iter().map(statement)));
        self.line(
            &subject.text,
            "explanation",
            "explanation",
            fields.set("effects", Json::array(effects)),
        )
    }

    /// The summary of an apply that succeeded.
    pub fn applied(&self, tally: Tally, mode: PlanMode) -> String {
        self.summary(
            &applied_line(tally, mode),
            tally,
            if mode == PlanMode::Destroy {
                "destroy"
            } else {
                "apply"
            },
        )
    }

    /// The outputs after an apply, without the values of sensitive ones.
    pub fn outputs(&self, outputs: &BTreeMap<String, Output>) -> String {
        let each = outputs.iter().map(
            |(
                name,
                Output {
                    value, sensitive, ..
                },
            )| {
                let fields = Fields::new()
                    .set("sensitive", *sensitive)
                    .set("type", &value.ty());
                (
                    name,
                    fields.optional("value", (!sensitive).then_some(value)),
                )
            },
        );
        self.line(
            &format!("Outputs: {}", outputs.len()),
            "outputs",
            "outputs",
            Json::object(each),
        )
    }

    /// `now` is the time since any fixed moment, the same one as for `tick`.
    pub fn event(&mut self, event: &Event, now: Duration) -> String {
        self.running.note(event, now);
        self.refresh.note(event, now);
        let provision =
            |slot: &Slot, name: &str, kind: &str, message: String, line: Option<&String>| {
                let hook = hook(slot).set("provisioner", name).optional("output", line);
                self.line(&format!("{}: {message}", slot.address), kind, "hook", hook)
            };
        match event {
            Event::Step(step) => self.log(step),
            Event::Refresh(RefreshEvent::Throttled { limit, per_second }) => {
                self.log(&throttled(limit, *per_second))
            }
            Event::Refresh(_) => String::new(),
            Event::Started {
                slot,
                operation,
                id,
            } => self.operation(slot, *operation, "start", id, None),
            Event::Finished {
                slot,
                operation,
                id,
                elapsed,
            } => self.operation(slot, *operation, "complete", id, Some(*elapsed)),
            Event::Failed {
                slot,
                operation,
                elapsed,
            } => self.operation(slot, *operation, "errored", &None, Some(*elapsed)),
            Event::Action {
                action,
                trigger,
                stage,
            } => {
                let hook = actions::hook(action, trigger.as_ref());
                let (kind, hook) = match stage {
                    InvocationStage::Started => ("action_start", hook),
                    InvocationStage::Progress(message) => {
                        ("action_progress", hook.set("message", message))
                    }
                    InvocationStage::Complete => ("action_complete", hook),
                    InvocationStage::Failed(error) => ("action_errored", hook.set("error", error)),
                };
                self.line(
                    &crate::text::actions::stage_line(action, trigger.as_ref(), stage),
                    kind,
                    "hook",
                    hook,
                )
            }
            Event::ProvisionerStarted { slot, provisioner } => provision(
                slot,
                provisioner,
                "provision_start",
                format!("Provisioning with '{provisioner}'..."),
                None,
            ),
            Event::ProvisionerLine {
                slot,
                provisioner,
                line,
            } => provision(
                slot,
                provisioner,
                "provision_progress",
                format!("({provisioner}): {line}"),
                Some(line),
            ),
            Event::ProvisionerFinished {
                slot,
                provisioner,
                succeeded,
            } => {
                let end = if *succeeded { "complete" } else { "errored" };
                provision(
                    slot,
                    provisioner,
                    &format!("provision_{end}"),
                    format!("({provisioner}) Provisioning {end}"),
                    None,
                )
            }
        }
    }

    /// A line for each operation that has run for another ten seconds.
    pub fn tick(&mut self, now: Duration) -> String {
        let due = self.running.due(now);
        let refresh = self.refresh.due(now).map(|message| self.log(&message));
        let lines = due.iter().map(|due| {
            self.operation(
                &due.slot,
                due.operation,
                "progress",
                &None,
                Some(due.elapsed),
            )
        });
        lines.chain(refresh).collect()
    }

    fn operation(
        &self,
        slot: &Slot,
        operation: Operation,
        stage: &str,
        id: &Id,
        elapsed: Option<Duration>,
    ) -> String {
        let (family, action) = match operation {
            Operation::PrepareImport | Operation::Import => return String::new(),
            Operation::Refresh if stage == "errored" => return String::new(),
            Operation::Refresh => ("refresh", None),
            Operation::Read => ("apply", Some("read")),
            Operation::Create => ("apply", Some("create")),
            Operation::Update => ("apply", Some("update")),
            Operation::Delete => ("apply", Some("delete")),
            Operation::Open => ("ephemeral_op", Some("open")),
            Operation::Renew => ("ephemeral_op", Some("renew")),
            Operation::Close => ("ephemeral_op", Some("close")),
        };
        let (doing, noun) = if operation == Operation::Read {
            ("Refreshing", "Refresh")
        } else {
            words(operation)
        };
        let seconds = action.and(elapsed).map(|elapsed| elapsed.as_secs());
        let after = seconds
            .map(|seconds| format!(" after {seconds}s"))
            .unwrap_or_default();
        let message = match stage {
            "start" => format!("{doing}...{}", id_suffix(id)),
            "progress" => format!(
                "Still {}... [{}s elapsed]",
                doing.to_lowercase(),
                seconds.unwrap_or_default()
            ),
            _ => format!("{noun} {stage}{after}{}", id_suffix(id)),
        };
        let hook = hook(slot)
            .optional("action", action)
            .optional("id_key", id.as_ref().map(|(key, _)| key))
            .optional("id_value", id.as_ref().map(|(_, value)| value))
            .optional("elapsed_seconds", seconds);
        self.line(
            &format!("{}: {message}", slot.address),
            &format!("{family}_{stage}"),
            "hook",
            hook,
        )
    }

    fn summary(&self, message: &str, tally: Tally, operation: &str) -> String {
        let counts = [
            ("add", tally.added),
            ("change", tally.changed),
            ("import", tally.imported),
            ("remove", tally.destroyed),
        ];
        let changes = counts
            .into_iter()
            .fold(Fields::new(), |fields, (name, count)| {
                fields.set(name, count)
            });
        self.line(
            message,
            "change_summary",
            "changes",
            changes
                .set("action_invocation", tally.invoked)
                .set("operation", operation),
        )
    }

    pub(crate) fn line(
        &self,
        message: &str,
        kind: &str,
        name: &str,
        payload: impl Into<Json>,
    ) -> String {
        finish(self.head("info", message).set(name, payload), kind)
    }

    fn head(&self, level: &str, message: &str) -> Fields {
        Fields::new()
            .set("@level", level)
            .set("@message", message)
            .set("@module", "terraform.ui")
            .set(
                "@timestamp",
                Json::of(humantime::format_rfc3339_micros(
                    SystemTime::now().max(SystemTime::UNIX_EPOCH),
                )),
            )
    }
}

fn finish(fields: Fields, kind: &str) -> String {
    Json::from(fields.set("type", kind)).0 + "\n"
}

fn hook(slot: &Slot) -> Fields {
    Fields::new().set("resource", resource(&slot.address))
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

fn resource_change(change: &Change) -> Fields {
    let reason = change.reason.map(|reason| match reason {
        Reason::ReplaceBecauseTainted => "tainted",
        Reason::ReplaceBecauseCannotUpdate => "cannot_update",
        Reason::ReplaceByRequest => "requested",
        Reason::ReplaceToKeepTraffic => "keep_traffic",
        Reason::ReplaceByTriggers => "replace_triggered_by",
        other => plan::reason(other),
    });
    Fields::new()
        .set("resource", resource(&change.address))
        .optional(
            "previous_resource",
            change.moved_from.as_ref().map(resource),
        )
        .set("action", action(change))
        .optional("reason", reason)
        .optional(
            "importing",
            change.importing.as_ref().map(|importing| {
                if change.import_is_secret {
                    Fields::new()
                } else {
                    plan::importing(importing)
                }
            }),
        )
}
