//! Evaluates conditions, and keeps their results for the plan and the state.

use super::condition::{Verdict, judge};
use super::{Frame, InstanceScope, Phase, Pinning};
use crate::Outcome;
use crate::report::Report;
use crate::schedule::each;
use berm_address::ResourceInstance;
use berm_config::{Condition, Graph, Lifecycle, Node, NodeId, NodeKind};
use berm_diagnostic::{Diagnostic, Diagnostics, Severity};
use berm_state::{CheckObject, CheckResult, CheckStatus};
use berm_value::Value;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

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

pub(crate) struct Checks<'a> {
    graph: &'a Graph,
    phase: Phase,
    report: Rc<Report>,
    /// For each block that was reached, the results of each of its objects, by address.
    results: RefCell<HashMap<NodeId, BTreeMap<String, Results>>>,
    /// A warning for each assertion of a `check` block that is unknown.
    undecided: RefCell<Vec<Diagnostic>>,
}

impl<'a> Checks<'a> {
    pub(super) fn new(graph: &'a Graph, phase: Phase, report: Rc<Report>) -> Self {
        Self {
            graph,
            phase,
            report,
            results: RefCell::default(),
            undecided: RefCell::default(),
        }
    }

    /// Notes that a block was reached, so that having no objects counts as a pass.
    pub fn note_reached(&self, node: &Node) {
        if conditions_of(node).is_some() {
            self.results.borrow_mut().entry(node.id).or_default();
        }
    }

    /// Checks the preconditions of a resource instance.
    pub fn check_preconditions(&self, subject: &Subject, scope: &InstanceScope) -> Outcome {
        let conditions = &self.lifecycle(subject)?.preconditions;
        self.check_all(subject, "Resource precondition failed", conditions, scope)
    }

    /// Checks the postconditions of a resource instance whose value is `own`.
    pub fn check_postconditions(
        &self,
        subject: &Subject,
        scope: &InstanceScope,
        own: &Value,
    ) -> Outcome {
        let conditions = &self.lifecycle(subject)?.postconditions;
        let scope = scope.with_self(own);
        self.check_all(subject, "Resource postcondition failed", conditions, &scope)
    }

    fn lifecycle<'s>(&self, subject: &Subject<'s>) -> Outcome<&'s Lifecycle> {
        let block = subject.node.block();
        let block = self
            .report
            .require(block, "only a resource has such conditions")?;
        Ok(&block.lifecycle)
    }

    /// Checks every condition. One that is unknown passes for now.
    pub(super) fn check_all(
        &self,
        subject: &Subject,
        summary: &str,
        conditions: &[Condition],
        scope: &InstanceScope,
    ) -> Outcome {
        let scope = scope.pinning(Pinning::Nothing);
        each(conditions, |condition| {
            let verdict = judge(condition, &scope);
            self.record(subject, |results| results.add(&verdict));
            let message = match self.report.ok(verdict)? {
                Verdict::Pass => return Ok(()),
                Verdict::Unknown => {
                    self.note_undecided(subject, condition, &scope);
                    return Ok(());
                }
                Verdict::Fail(message) => message,
            };
            let Some(severity) = self.severity_of_failure(subject) else {
                return Ok(());
            };
            let diagnostic = Diagnostic::error(summary, message)
                .at(&condition.condition.span)
                .failed_condition_of(subject.address());
            let values = berm_lang::quote_values(&condition.condition.traversals(), &scope);
            self.report.add([Diagnostic {
                severity,
                values,
                ..diagnostic
            }])
        })
    }

    fn note_undecided(&self, subject: &Subject, condition: &Condition, scope: &InstanceScope) {
        // Any other condition stops the apply if it fails then, so nobody needs to look out for it.
        if !matches!(subject.node.kind, NodeKind::Check(_)) {
            return;
        }
        let summary = "Check block assertion known after apply";
        let warning = Diagnostic::warning(summary, "This plan cannot tell whether it holds.")
            .at(&condition.condition.span)
            .address(subject.address());
        let values = berm_lang::quote_values(&condition.condition.traversals(), scope);
        self.undecided
            .borrow_mut()
            .push(Diagnostic { values, ..warning });
    }

    /// Warns of each assertion of a `check` block that was unknown.
    pub fn warn_of_undecided(&self) {
        for warning in self.undecided.take() {
            self.report.note(warning);
        }
    }

    /// How a failed condition is reported, if at all.
    fn severity_of_failure(&self, subject: &Subject) -> Option<Severity> {
        let is_fatal = match subject.node.kind {
            // Nothing may be evaluated from a value that its module refuses.
            NodeKind::Variable(_) => true,
            // A `check` block never stops a run.
            NodeKind::Check(_) => false,
            _ => self.phase.is_strict(),
        };
        if is_fatal {
            Some(Severity::Error)
        } else if matches!(self.phase, Phase::Validate | Phase::Inspect) {
            None
        } else {
            Some(Severity::Warning)
        }
    }

    /// Fails the check block `name`, and nothing else, because a data source that is nested in it could not be read.
    pub fn fail_check_block(&self, name: &str, frame: &Frame, problems: Diagnostics) {
        let module = frame.address.path();
        let is_the_block = |node: &&Node| {
            matches!(&node.kind, NodeKind::Check(check) if *check.name == *name)
                && node.module == module
        };
        let Some(node) = self.graph.nodes().iter().find(is_the_block) else {
            return;
        };
        let subject = Subject::named(node, frame);
        self.record(&subject, |results| {
            results.failed = true;
            for problem in problems.iter() {
                let message = format!("{}: {}", problem.summary, problem.detail);
                results.messages.push(message);
            }
        });
        for problem in problems {
            self.report.note(Diagnostic {
                severity: Severity::Warning,
                ..problem.failed_condition_of(subject.address())
            });
        }
    }

    fn record(&self, subject: &Subject, change: impl FnOnce(&mut Results)) {
        let mut blocks = self.results.borrow_mut();
        let objects = blocks.entry(subject.node.id).or_default();
        change(objects.entry(subject.address()).or_default());
    }

    /// The results of every block that has conditions, as a plan and a state hold them.
    pub fn results(&self) -> Vec<CheckResult> {
        let blocks = self.results.borrow();
        let mut all = Vec::new();
        for node in self.graph.nodes() {
            let Some((kind, count)) = conditions_of(node) else {
                continue;
            };
            let reached = blocks.get(&node.id);
            let mut objects = Vec::new();
            for (address, results) in reached.into_iter().flatten() {
                objects.push(CheckObject {
                    object_addr: address.clone(),
                    status: results.status(count),
                    failure_messages: results.messages.clone(),
                });
            }
            let status = match reached {
                Some(_) => worst_status(&objects),
                None => CheckStatus::Unknown,
            };
            all.push(CheckResult {
                object_kind: kind.to_owned(),
                config_addr: node.to_string(),
                status,
                objects: (!objects.is_empty()).then_some(objects),
            });
        }
        all
    }
}

/// The kind of block, as the state names it, and how many conditions it has. `None` if it has none.
fn conditions_of(node: &Node) -> Option<(&'static str, usize)> {
    let (kind, count) = match &node.kind {
        NodeKind::Variable(variable) => ("var", variable.validations.len()),
        NodeKind::Output(output) => ("output", output.preconditions.len()),
        NodeKind::Resource(block, _) => ("resource", block.lifecycle.conditions().count()),
        NodeKind::Check(check) => ("check", check.asserts.len()),
        _ => return None,
    };
    (count > 0).then_some((kind, count))
}

fn worst_status(objects: &[CheckObject]) -> CheckStatus {
    for status in [CheckStatus::Error, CheckStatus::Fail, CheckStatus::Unknown] {
        if objects.iter().any(|object| object.status == status) {
            return status;
        }
    }
    CheckStatus::Pass
}

/// What the conditions of one object have come to.
#[derive(Default)]
struct Results {
    passed: usize,
    errored: bool,
    failed: bool,
    messages: Vec<String>,
}

impl Results {
    fn add(&mut self, verdict: &Result<Verdict, Diagnostics>) {
        match verdict {
            Ok(Verdict::Pass) => self.passed += 1,
            Ok(Verdict::Unknown) => {}
            Ok(Verdict::Fail(message)) => {
                self.failed = true;
                self.messages.push(message.clone());
            }
            Err(_) => self.errored = true,
        }
    }

    fn status(&self, conditions: usize) -> CheckStatus {
        if self.errored {
            CheckStatus::Error
        } else if self.failed {
            CheckStatus::Fail
        } else if self.passed < conditions {
            CheckStatus::Unknown
        } else {
            CheckStatus::Pass
        }
    }
}
