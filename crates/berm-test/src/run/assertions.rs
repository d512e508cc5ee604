//! Evaluates a run's `assert` blocks against its plan or its state.

use crate::file::Run;
use crate::report::{RunReport, Status, Subject};
use crate::values::Values;
use berm_config::{Condition, Module};
use berm_diagnostic::{Diagnostic, Span};
use berm_engine::{Console, Engine, Variables};
use berm_functions::{CallError, Context};
use berm_lang::Scope;
use berm_state::CheckStatus;
use berm_syntax::{Expr, ExprKind};
use berm_value::{Marks, Step, Str, Value};

/// The scope of the root module, with its outputs and all that the test file has.
struct AssertScope<'a> {
    inner: &'a dyn Scope,
    module: &'a Module,
    outputs: &'a Value,
    variables: &'a Variables,
    values: &'a Values<'a>,
}

/// Records the verdicts in `report`, and gives the run's outputs.
pub(super) async fn assert(
    run: &Run,
    engine: &Engine<'_>,
    subject: &Subject<'_>,
    variables: &Variables,
    values: &Values<'_>,
    report: &mut RunReport,
) -> Value {
    let console = match &subject.state {
        Some(state) => {
            engine
                .applied_console(&subject.plan, state, variables)
                .await
        }
        None => {
            engine
                .planned_console(&subject.plan, variables, &Value::clone)
                .await
        }
    };
    let module = subject.config.root();
    let outputs = Value::object(
        module
            .outputs
            .keys()
            .map(|name| (name.clone(), output(name, subject, &console))),
    );
    let scope = AssertScope {
        inner: &console.scope(),
        module,
        outputs: &outputs,
        variables,
        values,
    };
    run.asserts
        .iter()
        .for_each(|assertion| judge(assertion, &scope, report));
    if copies_a_secret(subject) {
        report
            .observed
            .values_mut()
            .for_each(|values| values.retain(|(name, _)| name.starts_with("var.")));
    }
    outputs
}

/// `terraform_data` gives its input back without its marks, so any value of such a run may hold a secret.
fn copies_a_secret(Subject { plan, state, .. }: &Subject) -> bool {
    let mut planned = plan
        .changes
        .iter()
        .filter(|change| change.provider.source.is_builtin());
    let mut stored = state.as_ref().unwrap_or(&plan.prior_state).objects();
    planned.any(|change| change.after.deep_marks().is_sensitive())
        || stored.any(|(_, provider, object)| {
            provider.source.is_builtin() && !object.sensitive_paths.is_empty()
        })
}

/// What was applied is taken from the state, since `uuid()` and its like would not give it again.
fn output(name: &Str, subject: &Subject, console: &Console) -> Value {
    let stored = subject
        .state
        .as_ref()
        .and_then(|state| state.outputs.get(&**name));
    let stored = stored.map(|output| {
        let sensitive = if output.sensitive {
            Marks::SENSITIVE
        } else {
            Marks::NONE
        };
        let hidden = if output.hidden {
            Marks::HIDDEN
        } else {
            Marks::NONE
        };
        output.value.with_marks(sensitive | hidden)
    });
    let was_reached = subject.plan.outputs.contains_key(name);
    stored
        .or_else(|| {
            if was_reached {
                console.output(name)
            } else {
                None
            }
        })
        .unwrap_or_else(Value::dynamic)
}

fn judge(assertion: &Condition, scope: &AssertScope, report: &mut RunReport) {
    let span = &assertion.condition.span;
    let (status, problems) = match Console::check(assertion, scope) {
        Ok((CheckStatus::Pass, _)) => return,
        Ok((CheckStatus::Fail, message)) => {
            let values = berm_lang::quote_values(&assertion.condition.traversals(), scope);
            (
                Status::Fail,
                Diagnostic {
                    values,
                    ..Diagnostic::error("Test assertion failed", message).at(span)
                }
                .into(),
            )
        }
        Ok(_) => {
            let detail = "The condition uses a value that is known only after an apply, or that this run did not reach.";
            let hint = "Use `command = apply`, or give the value in a mock or an override with `override_during = plan`.";
            (
                Status::Error,
                Diagnostic::error("Unknown condition value", detail)
                    .at(span)
                    .hint(hint)
                    .into(),
            )
        }
        Err(problems) => (Status::Error, problems),
    };
    report.add(status, problems);
    let mut observed: Vec<(String, Value)> = Vec::new();
    for reference in assertion.condition.traversals() {
        let name = reference.to_string();
        let expr = Expr::new(ExprKind::Traversal(reference), span.clone());
        if observed.iter().all(|(seen, _)| *seen != name) {
            observed.extend(
                berm_lang::evaluate(&expr, scope)
                    .ok()
                    .map(|value| (name, value)),
            );
        }
    }
    report.observed.insert(span.clone(), observed);
}

impl Scope for AssertScope<'_> {
    fn resolve(
        &self,
        root: &str,
        steps: &[Step],
        span: &Span,
    ) -> Result<(Value, usize), Diagnostic> {
        match (root, steps.first()) {
            ("output", Some(Step::Attr(name))) => self
                .outputs
                .get(name)
                .map(|value| (value.clone(), 1))
                .ok_or_else(|| {
                    let error = Diagnostic::error(
                        "Reference to undeclared output value",
                        format!("The module has no output {:?}.", &**name),
                    );
                    error
                        .at(span)
                        .suggesting(name, self.module.outputs.keys().map(|name| &**name))
                }),
            ("run", _) => self.values.resolve(root, steps, span),
            ("var", Some(Step::Attr(name))) if !self.module.variables.contains_key(name) => {
                match self.variables.get(name) {
                    Some(value) => Ok((value.clone(), 1)),
                    None => self.values.resolve(root, steps, span),
                }
            }
            _ => self.inner.resolve(root, steps, span),
        }
    }

    fn functions(&self) -> &Context {
        self.inner.functions()
    }

    fn call_provider(
        &self,
        provider: &str,
        function: &str,
        args: Vec<Value>,
    ) -> Result<Value, CallError> {
        self.inner.call_provider(provider, function, args)
    }
}
