//! What the expressions of a test file can see: its variables, those from outside, and the outputs of its runs.

use crate::file::{Run, TestFile};
use berm_config::{Inputs, Module};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_engine::Variables;
use berm_functions::Context;
use berm_lang::Scope;
use berm_syntax::{Expr, Traversal};
use berm_value::{Step, Str, Value};
use std::cell::RefCell;
use std::collections::HashMap;

const MAX_CHAIN: usize = 100;

/// A variable of the file is evaluated once, when it is first needed, since it may use the outputs of a run.
pub(crate) struct Values<'a> {
    file: &'a TestFile,
    inputs: &'a Inputs,
    /// `None` for a variable that has failed.
    known: RefCell<HashMap<Str, Option<Value>>>,
    evaluating: RefCell<Vec<Str>>,
    outputs: RefCell<HashMap<Str, Value>>,
    /// Those of the file's variables and providers, which are the fault of no run.
    problems: RefCell<Diagnostics>,
    functions: Context,
}

impl<'a> Values<'a> {
    pub fn new(file: &'a TestFile, inputs: &'a Inputs) -> Self {
        Self {
            file,
            inputs,
            known: RefCell::default(),
            evaluating: RefCell::default(),
            outputs: RefCell::default(),
            problems: RefCell::default(),
            functions: Context::default(),
        }
    }

    pub fn set_outputs(&self, run: &Run, outputs: Value) {
        self.outputs.borrow_mut().insert(run.name.clone(), outputs);
    }

    /// Takes over problems that lie in a block of the file itself, so that the run which met them is skipped.
    pub fn blame_file(&self, problems: Diagnostics) -> Diagnostics {
        self.problems.borrow_mut().extend(problems);
        Diagnostics::new()
    }

    pub fn is_broken(&self) -> bool {
        self.problems.borrow().has_errors()
    }

    /// With `thorough`, includes the problems of variables that no run has used.
    pub fn take_problems(&self, thorough: bool) -> Diagnostics {
        let names = self.file.variables.keys().chain(self.file.declared.keys());
        if thorough {
            for name in names {
                drop(self.own(name));
            }
        }
        self.problems.take()
    }

    /// The run's own variables, and the values from the file or from outside for the others that `module` declares.
    pub fn for_run(&self, run: &Run, module: &Module) -> Result<Variables, Diagnostics> {
        let mut values = Variables::new();
        let mut problems = Diagnostics::new();
        for (name, expr) in &run.variables {
            values.extend(
                problems
                    .take(self.evaluate(expr))
                    .map(|value| (name.clone(), value)),
            );
        }
        for (name, variable) in module
            .variables
            .iter()
            .filter(|(name, _)| !run.variables.contains_key(*name))
        {
            let own = self
                .has(name)
                .then(|| Ok(self.variable(name, &variable.span)?));
            match own.or_else(|| self.inputs.given(variable)) {
                Some(given) => {
                    values.extend(problems.take(given).map(|value| (name.clone(), value)))
                }
                None if variable.default.is_some() => {}
                None => problems.push(missing(name, &variable.span)),
            }
        }
        problems.into_result(values)
    }

    /// A value that is wholly known.
    pub fn evaluate(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        let value = berm_lang::evaluate(expr, self)?;
        if value.is_wholly_known() {
            return Ok(value);
        }
        let detail =
            "This uses an output of a run with `command = plan` that is known only after an apply.";
        Err(Diagnostic::error("Reference to unknown value", detail)
            .at(&expr.span)
            .into())
    }

    fn has(&self, name: &str) -> bool {
        self.file.variables.contains_key(name) || self.file.declared.contains_key(name)
    }

    fn variable(&self, name: &Str, span: &Span) -> Result<Value, Diagnostic> {
        let unavailable = |cause: &str| {
            Diagnostic::error(
                "Reference to unavailable variable",
                format!("var.{name} {cause}."),
            )
            .at(span)
        };
        if !self.has(name) {
            let given = self
                .inputs
                .untyped(name)
                .ok_or_else(|| unavailable("is set neither in this file nor outside it"))?;
            return given.map_err(|cause| unavailable(&format!("has no valid value. {cause}")));
        }
        let chain = self.evaluating.borrow().clone();
        if chain.contains(name) || chain.len() > MAX_CHAIN {
            let detail = format!(
                "var.{name} depends on itself, or on a chain of more than {MAX_CHAIN} variables."
            );
            return Err(Diagnostic::error("Cycle", detail).at(span));
        }
        self.own(name)
            .ok_or_else(|| unavailable("could not be evaluated"))
    }

    fn own(&self, name: &Str) -> Option<Value> {
        if let Some(known) = self.known.borrow().get(name) {
            return known.clone();
        }
        self.evaluating.borrow_mut().push(name.clone());
        let result = self
            .file
            .variables
            .get(name)
            .map(|expr| self.evaluate(expr))
            .or_else(|| self.declared(name));
        self.evaluating.borrow_mut().pop();
        let value = self.problems.borrow_mut().take(result?);
        self.known.borrow_mut().insert(name.clone(), value.clone());
        value
    }

    fn declared(&self, name: &str) -> Option<Result<Value, Diagnostics>> {
        let variable = self.file.declared.get(name)?;
        let invalid = |detail| {
            Diagnostic::error("Invalid value for input variable", detail)
                .at(&variable.span)
                .into()
        };
        Some(
            self.inputs
                .given(variable)
                .transpose()
                .and_then(|given| match given {
                    None if variable.default.is_none() => Err(missing(name, &variable.span).into()),
                    given => variable.accept(given.as_ref()).map_err(invalid),
                }),
        )
    }

    fn run(&self, name: &str, span: &Span) -> Result<Value, Diagnostic> {
        self.outputs.borrow().get(name).cloned().ok_or_else(|| {
            let detail = format!("No run named {name:?} has finished before this is needed.");
            Diagnostic::error("Reference to unavailable run block", detail)
                .at(span)
                .suggesting(name, self.file.run_names())
        })
    }
}

impl Scope for Values<'_> {
    fn resolve(
        &self,
        root: &str,
        steps: &[Step],
        span: &Span,
    ) -> Result<(Value, usize), Diagnostic> {
        let value = match (root, steps.first()) {
            ("var", Some(Step::Attr(name))) => self.variable(name, span),
            ("run", Some(Step::Attr(name))) => self.run(name, span),
            _ => Err(Diagnostic::error(
                "Invalid reference",
                "Only var.NAME and run.NAME can be used here.",
            )
            .at(span)),
        };
        Ok((value?, 1))
    }

    fn functions(&self) -> &Context {
        &self.functions
    }
}

/// NAME, if the reference starts with `root`.NAME.
pub(crate) fn named<'t>(reference: &'t Traversal, root: &str) -> Option<&'t str> {
    if *reference.root == *root {
        reference.steps.first()?.as_name()
    } else {
        None
    }
}

fn missing(name: &str, span: &Span) -> Diagnostic {
    Diagnostic::error(
        "No value for required variable",
        format!("var.{name} needs a value."),
    )
    .at(span)
    .hint(format!(
        "Set it in a variables block, or with -var, -var-file or TF_VAR_{name}."
    ))
}
