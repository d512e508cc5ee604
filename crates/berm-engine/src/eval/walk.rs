//! One pass over the graph, with the values that it has found so far.

use super::checks::Checks;
use super::expansion::Expander;
use super::modules::Modules;
use super::providers::Providers;
use super::{Each, Frame, InstanceScope, Phase, Pins, Surroundings};
use crate::report::Report;
use crate::schedule::Schedule;
use crate::{EngineContext, Failed, Outcome, Variables};
use berm_address::{ModuleInstance, ModulePath};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_value::Value;
use std::rc::Rc;
use std::sync::Arc;

/// What everything in one pass shares. Each of its parts owns its state, and uses only the fields above it.
pub(crate) struct Walk<'a> {
    pub engine: &'a EngineContext<'a>,
    pub phase: Phase,
    pub root: Arc<Frame>,
    /// The values that were given for the root module's variables.
    pub variables: &'a Variables,
    pub diagnostics: Rc<Report>,
    pub around: Rc<Surroundings<'a>>,
    pub(super) modules: Rc<Modules>,
    pub expander: Rc<Expander<'a>>,
    pub checks: Checks<'a>,
    pub providers: Providers<'a>,
}

impl<'a> Walk<'a> {
    pub fn new(
        engine: &'a EngineContext<'a>,
        phase: Phase,
        variables: &'a Variables,
        timestamp: Option<&str>,
    ) -> Self {
        Self::with_pins(engine, phase, variables, timestamp, None)
    }

    /// A walk that records the results of impure functions in `pins`, or checks them against those.
    pub fn with_pins(
        engine: &'a EngineContext<'a>,
        phase: Phase,
        variables: &'a Variables,
        timestamp: Option<&str>,
        pins: Option<Pins>,
    ) -> Self {
        let root = Frame::detached(engine.config, ModuleInstance::root());
        // A refresh or a destruction may get an error before the walk reaches a variable, if it ever does.
        for (name, variable) in &root.module.variables {
            if let Some(value) = variables.get(name).or(variable.default.as_ref()) {
                engine.secrets.note(&value.with_marks(variable.marks()));
            }
        }
        let functions = berm_functions::Context {
            pure_only: matches!(phase, Phase::Validate | Phase::Plan(_)),
            plan_timestamp: timestamp.and_then(|text| humantime::parse_rfc3339(text).ok()),
            ..Default::default()
        };
        let report = Rc::new(Report::new(engine.options.interrupt.clone()));
        let around = Rc::new(Surroundings {
            phase,
            functions,
            root_folder: root.folder.clone(),
            original_folder: Value::string(engine.options.original_folder.to_string_lossy()),
            workspace: Value::string(&engine.options.workspace),
            connections: &engine.connections,
            interrupt: &engine.options.interrupt,
            secrets: &engine.secrets,
            pins,
        });
        let modules = Rc::new(Modules::new(root.clone()));
        let expander = Rc::new(Expander::new(report.clone(), around.clone()));
        let checks = Checks::new(&engine.graph, phase, report.clone());
        let providers = Providers::new(
            engine,
            report.clone(),
            around.clone(),
            modules.clone(),
            expander.clone(),
        );
        Self {
            engine,
            phase,
            root,
            variables,
            diagnostics: report,
            around,
            modules,
            expander,
            checks,
            providers,
        }
    }

    /// The instances of a module, once its call has been expanded.
    pub fn frames(&self, module: &ModulePath) -> Vec<Arc<Frame>> {
        self.modules.frames(module)
    }

    pub fn scope<'s>(&'s self, frame: &'s Frame, each: &'s Each) -> InstanceScope<'s> {
        self.around.scope(frame, each)
    }

    /// A schedule with a task for each node, numbered as the nodes are, and `extra` more.
    pub fn schedule(&self, extra: usize) -> Schedule {
        let nodes = self.engine.graph.nodes();
        let mut schedule = Schedule::new(nodes.len() + extra);
        for node in nodes {
            for need in &node.needs {
                schedule.order(need.index(), node.id.index());
            }
        }
        schedule
    }

    /// Fails once the user has interrupted the run.
    pub fn proceed(&self) -> Outcome {
        self.diagnostics.proceed()
    }

    /// Records diagnostics, and fails if any is an error.
    pub fn report(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Outcome {
        self.diagnostics.add(diagnostics)
    }

    /// Records a diagnostic, and goes on even if it is an error.
    pub fn note(&self, diagnostic: Diagnostic) {
        self.diagnostics.note(diagnostic);
    }

    pub fn fail(&self, diagnostic: Diagnostic) -> Failed {
        self.diagnostics.fail(diagnostic)
    }

    /// The value of a result, whose diagnostics are recorded if it has none.
    pub fn ok<T>(&self, result: Result<T, impl Into<Diagnostics>>) -> Outcome<T> {
        self.diagnostics.ok(result)
    }

    /// A value that an invariant promises. `otherwise` says what has gone wrong if it is missing.
    pub fn require<T>(&self, value: Option<T>, otherwise: &str) -> Outcome<T> {
        self.diagnostics.require(value, otherwise)
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.outcome().is_err()
    }

    /// All diagnostics that were recorded, once each, in the order of the source.
    pub fn take_diagnostics(&self) -> Diagnostics {
        self.diagnostics.take()
    }
}
