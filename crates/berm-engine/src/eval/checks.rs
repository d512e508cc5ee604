//! Evaluates conditions, and keeps their results for the plan and the state.

use super::condition::{Verdict, judge};
use super::{Each, Frame, InstanceScope, Phase, Pinning, Walk};
use crate::Outcome;
use crate::schedule::each;
use berm_address::ResourceInstance;
use berm_config::{Check, Condition, Node, NodeId, NodeKind};
use berm_diagnostic::{Diagnostic, Diagnostics, Severity};
use berm_state::{CheckObject, CheckResult, CheckStatus};
use berm_value::Value;
use std::collections::{BTreeMap, HashMap};

/// The object that conditions are about.
pub(crate) struct Subject<'a> {
    node: &'a Node,
    frame: &'a Frame,
    instance: Option<&'a ResourceInstance>,
}

impl<'a> Subject<'a> {
    pub fn named(node: &'a Node, frame: &'a Frame) -> Self {
        Self {
            node,
            frame,
            instance: None,
        }
    }

    pub fn instance(node: &'a Node, frame: &'a Frame, instance: &'a ResourceInstance) -> Self {
        Self {
            node,
            frame,
            instance: Some(instance),
        }
    }

    fn address(&self) -> String {
        match self.instance {
            Some(instance) => instance.to_string(),
            None if self.frame.address.is_root() => self.node.local_name(),
            None => format!("{}.{}", self.frame.address, self.node.local_name()),
        }
    }
}

#[derive(Default)]
struct Results {
    passed: usize,
    errored: bool,
    failed: bool,
    messages: Vec<String>,
}

/// For each block that was reached, the results of each of its objects.
#[derive(Default)]
pub(super) struct Checks(HashMap<NodeId, BTreeMap<String, Results>>);

/// The kind of block, as the state names it, and how many conditions it has.
fn conditions_of(node: &Node) -> Option<(&'static str, usize)> {
    let found = match &node.kind {
        NodeKind::Variable(variable) => ("var", variable.validations.len()),
        NodeKind::Output(output) => ("output", output.preconditions.len()),
        NodeKind::Resource(block, _) => ("resource", block.lifecycle.conditions().count()),
        NodeKind::Check(check) => ("check", check.asserts.len()),
        _ => return None,
    };
    (found.1 > 0).then_some(found)
}

impl Walk<'_> {
    /// Notes that a block was reached, so that having no objects counts as a pass.
    pub fn expect_checks(&self, node: &Node) {
        if conditions_of(node).is_some() {
            self.checks.borrow_mut().0.entry(node.id).or_default();
        }
    }

    /// Checks every condition. One that is unknown passes for now.
    pub fn check_all(
        &self,
        subject: &Subject,
        summary: &str,
        conditions: &[Condition],
        scope: &InstanceScope,
    ) -> Outcome {
        let is_fatal = match subject.node.kind {
            NodeKind::Variable(_) => true,
            NodeKind::Check(_) => false,
            _ => self.phase.is_strict(),
        };
        let scope = scope.pinning(Pinning::Nothing);
        each(conditions, |condition| {
            let verdict = judge(condition, &scope);
            self.record(subject, |results| match &verdict {
                Ok(Verdict::Pass) => results.passed += 1,
                Ok(Verdict::Unknown) => {}
                Ok(Verdict::Fail(message)) => {
                    results.failed = true;
                    results.messages.push(message.clone());
                }
                Err(_) => results.errored = true,
            });
            let Verdict::Fail(message) = self.ok(verdict)? else {
                return Ok(());
            };
            if !is_fatal && matches!(self.phase, Phase::Validate | Phase::Inspect) {
                return Ok(());
            }
            let severity = if is_fatal {
                Severity::Error
            } else {
                Severity::Warning
            };
            let diagnostic = Diagnostic::error(summary, message)
                .at(&condition.condition.span)
                .failed_condition_of(subject.address());
            let values = berm_lang::quote_values(&condition.condition.traversals(), &scope);
            self.report([Diagnostic {
                severity,
                values,
                ..diagnostic
            }])
        })
    }

    pub(super) fn run_check(&self, node: &Node, check: &Check, frame: &Frame) -> Outcome {
        let scope = self.scope(frame, Each::NONE);
        self.check_all(
            &Subject::named(node, frame),
            "Check block assertion failed",
            &check.asserts,
            &scope,
        )
    }

    /// A data source that is nested in a check could not be read, which fails that check and nothing else.
    pub fn fail_check(&self, name: &str, frame: &Frame, problems: Diagnostics) {
        let module = frame.address.path();
        let is_it = |node: &&Node| {
            matches!(&node.kind, NodeKind::Check(check) if *check.name == *name)
                && node.module == module
        };
        let Some(node) = self.engine.graph.nodes().iter().find(is_it) else {
            return;
        };
        let subject = Subject::named(node, frame);
        self.record(&subject, |results| {
            results.failed = true;
            results.messages.extend(
                problems
                    .iter()
                    .map(|problem| format!("{}: {}", problem.summary, problem.detail)),
            );
        });
        for problem in problems {
            self.note(Diagnostic {
                severity: Severity::Warning,
                ..problem.failed_condition_of(subject.address())
            });
        }
    }

    fn record(&self, subject: &Subject, change: impl FnOnce(&mut Results)) {
        change(
            self.checks
                .borrow_mut()
                .0
                .entry(subject.node.id)
                .or_default()
                .entry(subject.address())
                .or_default(),
        );
    }

    pub fn check_results(&self) -> Vec<CheckResult> {
        let checks = self.checks.borrow();
        let result = |node: &Node| {
            let (kind, count) = conditions_of(node)?;
            let object = |(address, results): (&String, &Results)| CheckObject {
                object_addr: address.clone(),
                status: results.status(count),
                failure_messages: results.messages.clone(),
            };
            let objects: Option<Vec<_>> = checks
                .0
                .get(&node.id)
                .map(|objects| objects.iter().map(object).collect());
            let has = |status: &CheckStatus| {
                objects
                    .iter()
                    .flatten()
                    .any(|object| object.status == *status)
            };
            let worst = [CheckStatus::Error, CheckStatus::Fail, CheckStatus::Unknown]
                .into_iter()
                .find(has);
            let status = worst.unwrap_or(if objects.is_some() {
                CheckStatus::Pass
            } else {
                CheckStatus::Unknown
            });
            let objects = objects.filter(|objects| !objects.is_empty());
            Some(CheckResult {
                object_kind: kind.to_owned(),
                config_addr: node.to_string(),
                status,
                objects,
            })
        };
        self.engine
            .graph
            .nodes()
            .iter()
            .filter_map(result)
            .collect()
    }

    /// Checks the preconditions of a resource instance.
    pub fn check_before(&self, subject: &Subject, scope: &InstanceScope) -> Outcome {
        let block = self.require(subject.node.block(), "only a resource has such conditions")?;
        self.check_all(
            subject,
            "Resource precondition failed",
            &block.lifecycle.preconditions,
            scope,
        )
    }

    /// Checks the postconditions of a resource instance whose value is `own`.
    pub fn check_after(&self, subject: &Subject, scope: &InstanceScope, own: &Value) -> Outcome {
        let block = self.require(subject.node.block(), "only a resource has such conditions")?;
        self.check_all(
            subject,
            "Resource postcondition failed",
            &block.lifecycle.postconditions,
            &scope.with_self(own),
        )
    }
}

impl Results {
    fn status(&self, conditions: usize) -> CheckStatus {
        match self {
            Self { errored: true, .. } => CheckStatus::Error,
            Self { failed: true, .. } => CheckStatus::Fail,
            Self { passed, .. } if *passed < conditions => CheckStatus::Unknown,
            _ => CheckStatus::Pass,
        }
    }
}
