//! Holds the apply to what functions on files and of providers gave in the plan.
//!
//! Comparing planned values is not enough: a string with one unknown part is unknown as a whole.

use berm_address::Mode;
use berm_config::{Graph, Node, NodeId, NodeKind};
use berm_diagnostic::Diagnostic;
use berm_functions::Reads;
use berm_lang::ImpureCall;
use berm_plan::{FunctionResults, Plan, Salt};
use berm_value::{Str, Value};
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

/// What happens when a call of an expression gives another result than in the plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pinning {
    /// For what is meant to be fresh or secret, such as a provider's token, and for conditions, which only look.
    Nothing,
    /// For what goes only into root outputs that the plan knew. Those then keep their planned values.
    Outputs,
    /// The call fails.
    All,
}

pub(crate) struct Pins {
    salt: Salt,
    results: RwLock<FunctionResults>,
    is_recording: bool,
    /// For each node, whether an object or a root output needs it.
    needed: Vec<bool>,
    /// The same without the outputs in `known_outputs`.
    binding: Vec<bool>,
    /// The root outputs whose whole value the plan has shown.
    known_outputs: BTreeMap<Str, Value>,
    /// Whether a call under `Pinning::Outputs` has had another result.
    has_diverged: AtomicBool,
}

impl Pins {
    pub fn recording(graph: &Graph) -> Self {
        Self {
            is_recording: true,
            ..Self::new(graph, &FunctionResults::salted(), BTreeMap::new())
        }
    }

    pub fn checking(graph: &Graph, plan: &Plan) -> Self {
        let known = plan
            .outputs
            .iter()
            .filter(|(_, change)| change.after.is_wholly_known());
        let known_outputs = known
            .map(|(name, change)| (name.clone(), change.after.clone()))
            .collect();
        Self::new(graph, &plan.function_results, known_outputs)
    }

    fn new(graph: &Graph, results: &FunctionResults, known_outputs: BTreeMap<Str, Value>) -> Self {
        Self {
            salt: results.salt(),
            results: RwLock::new(results.clone()),
            is_recording: false,
            needed: lasting_nodes(graph, |_| true),
            binding: lasting_nodes(graph, |output| !known_outputs.contains_key(output)),
            known_outputs,
            has_diverged: AtomicBool::new(false),
        }
    }

    pub fn results(&self) -> FunctionResults {
        self.results.read().clone()
    }

    /// Which calls are pinned in a variable, a local value or an output.
    pub fn of_node(&self, id: NodeId) -> Pinning {
        if self.binding.get(id.index()) == Some(&true) {
            Pinning::All
        } else if self.needed.get(id.index()) == Some(&true) {
            Pinning::Outputs
        } else {
            Pinning::Nothing
        }
    }

    /// The value to store for a root output that now comes out as `value`.
    pub fn hold_output(&self, name: &str, value: Value) -> Value {
        match self.known_outputs.get(name) {
            Some(planned) if self.has_diverged.load(Ordering::SeqCst) => {
                planned.with_marks(value.deep_marks())
            }
            _ => value,
        }
    }

    /// `function` must mean the same in every module. The error names no argument and no result.
    pub fn check(
        &self,
        function: &str,
        call: &ImpureCall,
        pinning: Pinning,
    ) -> Result<(), Diagnostic> {
        if pinning == Pinning::Nothing {
            return Ok(());
        }
        // What is ephemeral may differ in the apply, and must leave no trace in the plan.
        let mut values = call.arguments.iter().chain(call.result);
        if values.any(|value| !value.is_wholly_known() || value.deep_marks().is_ephemeral()) {
            return Ok(());
        }
        let digest = self
            .salt
            .digest(function, call.arguments, call.result)
            .map_err(|error| {
                Diagnostic::error(
                    "Value too large",
                    format!("The call of {} cannot be checked: {error}.", call.function),
                )
            })?;
        if self.is_recording {
            self.results.write().record(&digest);
        }
        if !self.results.read().contradicts(&digest) {
            return Ok(());
        }
        if pinning == Pinning::Outputs {
            self.has_diverged.store(true, Ordering::SeqCst);
            return Ok(());
        }
        let (cause, hint) = match call.reads {
            Reads::Files => (
                "A file has changed",
                "Make a new plan. Read what a run itself writes with a data source.",
            ),
            Reads::Provider => ("Its provider answers differently", "Make a new plan."),
        };
        let detail = format!(
            "{cause}: with the same arguments, this call had another result when it was planned."
        );
        Err(Diagnostic::error("Function returned an inconsistent result", detail).hint(hint))
    }
}

/// The blocks, the root outputs that `is_included` names, and what those need, short of providers and of all that is
/// ephemeral.
fn lasting_nodes(graph: &Graph, is_included: impl Fn(&str) -> bool) -> Vec<bool> {
    let is_kept = |node: &&Node| match &node.kind {
        NodeKind::Resource(..)
        | NodeKind::Completion(_)
        | NodeKind::Expand(_)
        | NodeKind::Action(..) => true,
        NodeKind::Output(output) => node.module.is_root() && is_included(&output.name),
        _ => false,
    };
    let mut lasting = vec![false; graph.nodes().len()];
    let mut queue: Vec<NodeId> = graph
        .nodes()
        .iter()
        .filter(is_kept)
        .map(|node| node.id)
        .collect();
    while let Some(id) = queue.pop() {
        let node = graph.node(id);
        let is_transient = match &node.kind {
            NodeKind::Provider(_) | NodeKind::Check(_) => true,
            NodeKind::Resource(block, _) => block.name.mode == Mode::Ephemeral,
            NodeKind::Variable(variable) => variable.ephemeral,
            NodeKind::Output(output) => output.ephemeral,
            _ => false,
        };
        if !is_transient && let Some(flag @ false) = lasting.get_mut(id.index()) {
            *flag = true;
            queue.extend(&node.needs);
        }
    }
    lasting
}
