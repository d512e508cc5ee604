//! One pass over the graph, with the values that it has found so far.

use super::checks::Checks;
use super::ephemeral::OpenEphemeral;
use super::phase::Phase;
use super::provider_instances::ProviderInstances;
use super::{Each, Frame, InstanceScope, Surroundings};
use crate::report::Report;
use crate::schedule::{Schedule, each};
use crate::{Engine, Failed, Outcome, Variables};
use berm_address::{ModuleInstance, ModulePath, ProviderConfig};
use berm_config::{Node, NodeId, NodeKind};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_value::Value;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

pub(crate) struct Walk<'a> {
    pub engine: &'a Engine<'a>,
    pub phase: Phase,
    pub root: Arc<Frame>,
    pub(super) variables: &'a Variables,
    pub around: Surroundings<'a>,
    pub(super) checks: RefCell<Checks>,
    pub(super) ephemerals: RefCell<Vec<Rc<OpenEphemeral>>>,
    /// How many instances each `count` or `for_each` has made so far.
    pub(super) expanded: RefCell<HashMap<*const berm_syntax::Expr, usize>>,
    /// The module instances in which a node's instances are unknown, each with the error that this may become.
    pub unknown_expansions: RefCell<HashMap<NodeId, Vec<(ModuleInstance, Diagnostic)>>>,
    /// The providers whose configuration a plan must be applied to know.
    pub unsure: RefCell<HashSet<ProviderConfig>>,
    pub(super) provider_instances: RefCell<HashMap<ProviderConfig, Rc<ProviderInstances>>>,
    frames: RefCell<HashMap<ModulePath, Vec<Arc<Frame>>>>,
    pub diagnostics: Report,
}

impl<'a> Walk<'a> {
    pub fn new(
        engine: &'a Engine<'a>,
        phase: Phase,
        variables: &'a Variables,
        timestamp: Option<&str>,
    ) -> Self {
        let root = Frame::detached(engine.config, ModuleInstance::root());
        let functions = berm_functions::Context {
            pure_only: matches!(phase, Phase::Validate | Phase::Plan(_)),
            plan_timestamp: timestamp.and_then(|text| humantime::parse_rfc3339(text).ok()),
            ..Default::default()
        };
        let frames = RefCell::new(HashMap::from([(ModulePath::root(), vec![root.clone()])]));
        let around = Surroundings {
            phase,
            functions,
            root_folder: root.folder.clone(),
            original_folder: Value::string(engine.options.original_folder.to_string_lossy()),
            workspace: Value::string(&engine.options.workspace),
            connections: &engine.connections,
            interrupt: &engine.options.interrupt,
            pins: None,
        };
        Self {
            engine,
            phase,
            root,
            variables,
            around,
            checks: RefCell::default(),
            ephemerals: RefCell::default(),
            expanded: RefCell::default(),
            unknown_expansions: RefCell::default(),
            unsure: RefCell::default(),
            provider_instances: RefCell::default(),
            frames,
            diagnostics: Report::new(engine.options.interrupt.clone()),
        }
    }

    /// The instances of a module, once its call has been expanded.
    pub fn frames(&self, module: &ModulePath) -> Vec<Arc<Frame>> {
        self.frames
            .borrow()
            .get(module)
            .cloned()
            .unwrap_or_default()
    }

    pub(super) fn add_frames(
        &self,
        module: &ModulePath,
        frames: impl IntoIterator<Item = Arc<Frame>>,
    ) {
        self.frames
            .borrow_mut()
            .entry(module.clone())
            .or_default()
            .extend(frames);
    }

    pub fn scope<'s>(&'s self, frame: &'s Frame, each: &'s Each) -> InstanceScope<'s> {
        self.around.scope(frame, each)
    }

    /// A task for each node, numbered as the nodes are, and `extra` more.
    pub fn schedule(&self, extra: usize) -> Schedule {
        let nodes = self.engine.graph.nodes();
        let mut schedule = Schedule::new(nodes.len() + extra);
        for node in nodes {
            node.needs
                .iter()
                .for_each(|need| schedule.order(need.index(), node.id.index()));
        }
        schedule
    }

    /// Evaluates a node that needs no provider, in every instance of its module. Does nothing for any other node.
    pub fn evaluate(&self, node: &Node) -> Outcome {
        self.proceed()?;
        if let NodeKind::Expand(call) = &node.kind {
            let callers = node
                .module
                .parent()
                .map(|(caller, _)| self.frames(&caller))
                .unwrap_or_default();
            return each(&callers, |caller| self.expand_call(node, call, caller));
        }
        self.expect_checks(node);
        let frames = self.frames(&node.module);
        match &node.kind {
            NodeKind::Variable(variable) => self.set_variables(node, variable, &frames),
            NodeKind::Local(local) => self.set_locals(node, local, &frames),
            NodeKind::Output(output) => self.set_outputs(node, output, &frames),
            NodeKind::Action(action, _) => each(&frames, |frame| {
                let expansion = self.expand(node, &action.repetition, None, frame)?;
                frame.declare_resource(&action.scoped_name(), expansion, berm_value::Type::Dynamic);
                Ok(())
            }),
            NodeKind::Check(check) => each(&frames, |frame| self.run_check(node, check, frame)),
            _ => Ok(()),
        }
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
        self.report([diagnostic]).ok();
    }

    pub fn fail(&self, diagnostic: Diagnostic) -> Failed {
        self.diagnostics.fail(diagnostic)
    }

    /// The value of a result, whose diagnostics are recorded if it has none.
    pub fn ok<T>(&self, result: Result<T, impl Into<Diagnostics>>) -> Outcome<T> {
        result.map_err(|problems| self.diagnostics.fail(problems))
    }

    /// A value that an invariant promises. `otherwise` says what has gone wrong if it is missing.
    pub fn require<T>(&self, value: Option<T>, otherwise: &str) -> Outcome<T> {
        value.ok_or_else(|| self.diagnostics.broken(otherwise))
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.outcome().is_err()
    }

    /// All that was recorded, once each, in the order of the source.
    pub fn take_diagnostics(&self) -> Diagnostics {
        self.diagnostics.take()
    }
}
