//! Evaluates expressions against a state or a plan.

use crate::eval::{Each, Frame, Phase, Verdict, Walk, evaluate_node, judge};
use crate::object::decode_current;
use crate::resource_context::{load_instances, load_with};
use crate::schedule::Work;
use crate::{EngineContext, Outcome, Variables};
use berm_address::{Mode, ModuleInstance};
use berm_config::{Condition, Node};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_lang::Scope;
use berm_plan::{Plan, PlanMode};
use berm_state::{CheckStatus, State};
use berm_syntax::Expr;
use berm_value::Value;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Console<'a> {
    walk: Walk<'a>,
    /// The module instance whose names expressions use.
    frame: Arc<Frame>,
}

impl<'a> Console<'a> {
    pub(crate) async fn stored(
        engine: &'a EngineContext<'a>,
        state: &State,
        variables: &'a Variables,
        hide: &dyn Fn(&Value) -> Value,
    ) -> (Self, Diagnostics) {
        let load = |walk: &Walk, node: &Node| {
            load_with(walk, node, |resource, address| {
                decode_current(&resource.schema, state, address)
                    .as_ref()
                    .map(hide)
            })
        };
        let walk = Walk::new(engine, Phase::Inspect, variables, None);
        Self::fill(walk, None, load).await
    }

    pub(crate) async fn applied(
        engine: &'a EngineContext<'a>,
        plan: &Plan,
        state: &State,
        variables: &'a Variables,
    ) -> Self {
        let walk = Walk::new(engine, Phase::Inspect, variables, Some(&plan.timestamp));
        let applied = engine.applied.borrow().clone();
        Self::fill(walk, applied, |walk, node| {
            load_instances(walk, node, state)
        })
        .await
        .0
    }

    pub(crate) async fn planned(
        engine: &'a EngineContext<'a>,
        plan: &Plan,
        variables: &'a Variables,
        hide: &dyn Fn(&Value) -> Value,
    ) -> Self {
        let current = plan
            .changes
            .iter()
            .filter(|change| change.deposed.is_none());
        let planned: HashMap<_, _> = current
            .map(|change| (&change.address, &change.after))
            .collect();
        // This phase has a plan's unknown `timestamp()`, and tolerates missing objects.
        let walk = Walk::new(
            engine,
            Phase::Plan(PlanMode::RefreshOnly),
            variables,
            Some(&plan.timestamp),
        );
        let load = |walk: &Walk, node: &Node| {
            load_with(walk, node, |resource, address| {
                if let Some(object) = planned.get(address) {
                    return Some(hide(object));
                }
                let is_settled = plan.mode != PlanMode::Normal || address.mode() == Mode::Data;
                if !is_settled {
                    return None;
                }
                decode_current(&resource.schema, &plan.prior_state, address)
                    .as_ref()
                    .map(hide)
            })
        };
        Self::fill(walk, None, load).await.0
    }

    /// The values of `applied` come first, since `uuid()` and its like would not give them again.
    async fn fill(
        walk: Walk<'a>,
        applied: Option<Arc<Frame>>,
        load: impl Fn(&Walk, &Node) -> Outcome,
    ) -> (Self, Diagnostics) {
        let evaluate = |node: &Node| {
            if node.block().is_some() {
                return load(&walk, node);
            }
            evaluate_node(&walk, node)?;
            for frame in walk.frames(&node.module) {
                if let Some(applied) = applied
                    .as_ref()
                    .and_then(|root| root.descend(&frame.address))
                {
                    frame.adopt(&applied, &node.kind);
                }
            }
            Ok(())
        };
        let start =
            |task: usize| Work::Done(walk.engine.graph.nodes().get(task).map_or(Ok(()), evaluate));
        walk.schedule(0).run(&walk.diagnostics, start).await;
        let diagnostics = walk.take_diagnostics();
        (
            Self {
                frame: walk.root.clone(),
                walk,
            },
            diagnostics,
        )
    }

    /// Moves from the root module to another.
    pub fn within(self, module: &ModuleInstance) -> Result<Self, Diagnostic> {
        match self.walk.root.descend(module) {
            Some(frame) => Ok(Self { frame, ..self }),
            None => Err(Diagnostic::error(
                "Invalid scope",
                format!("There is no module instance {module}."),
            )),
        }
    }

    pub fn scope(&self) -> impl berm_lang::Scope {
        self.walk.scope(&self.frame, Each::NONE)
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        berm_lang::evaluate(expr, &self.scope())
    }

    /// An output of the root module, unless it could not be evaluated.
    pub fn output(&self, name: &str) -> Option<Value> {
        self.walk.root.output(name)
    }

    /// Whether a condition passes, fails or is unknown, and its message if it fails.
    pub fn check(
        condition: &Condition,
        scope: &dyn Scope,
    ) -> Result<(CheckStatus, String), Diagnostics> {
        Ok(match judge(condition, scope)? {
            Verdict::Pass => (CheckStatus::Pass, String::new()),
            Verdict::Unknown => (CheckStatus::Unknown, String::new()),
            Verdict::Fail(message) => (CheckStatus::Fail, message),
        })
    }
}
