//! Evaluates what is needed before there is a state: module sources, which may use `const` variables, and the
//! backend and encryption blocks, which may use any. All may use the locals made of those.

use crate::{Inputs, Module, ModuleCall, Reference};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_lang::{Scope, evaluate};
use berm_syntax::Expr;
use berm_value::{Step, Str, Value};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) struct Constants<'a> {
    module: Arc<Module>,
    /// `path.module`.
    folder: PathBuf,
    arguments: Arguments<'a>,
    only_const: bool,
    /// `None` while a local is being evaluated.
    locals: RefCell<HashMap<Str, Option<Value>>>,
    functions: berm_functions::Context,
}

enum Arguments<'a> {
    /// With the values that a saved plan has, which outrank the inputs.
    Root(&'a Inputs, Option<&'a BTreeMap<Str, Value>>),
    Call(&'a ModuleCall, &'a Constants<'a>),
}

impl<'a> Constants<'a> {
    /// The constants for the backend and encryption blocks, which may use any variable of the root module.
    pub fn early(root: Arc<Module>, inputs: &'a Inputs, saved: &'a BTreeMap<Str, Value>) -> Self {
        Self {
            only_const: false,
            ..Self::new(root, Path::new("."), Arguments::Root(inputs, Some(saved)))
        }
    }

    pub fn root(module: Arc<Module>, folder: &Path, inputs: &'a Inputs) -> Self {
        Self::new(module, folder, Arguments::Root(inputs, None))
    }

    pub fn child(&'a self, module: Arc<Module>, folder: &Path, call: &'a ModuleCall) -> Self {
        Self::new(module, folder, Arguments::Call(call, self))
    }

    fn new(module: Arc<Module>, folder: &Path, arguments: Arguments<'a>) -> Self {
        let functions = berm_functions::Context {
            pure_only: true,
            ..Default::default()
        };
        Self {
            module,
            folder: folder.to_owned(),
            arguments,
            only_const: true,
            locals: RefCell::default(),
            functions,
        }
    }

    fn root_folder(&self) -> &Path {
        match self.arguments {
            Arguments::Root(..) => &self.folder,
            Arguments::Call(_, caller) => caller.root_folder(),
        }
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn string(&self, expr: &Expr) -> Result<String, Diagnostics> {
        let value = evaluate(expr, self)?;
        let text = if value.marks().is_empty() {
            value.as_str().map(str::to_owned)
        } else {
            None
        };
        Ok(text.ok_or_else(|| not_constant(&expr.span))?)
    }

    fn variable(&self, name: &str, span: &Span) -> Result<Value, Diagnostics> {
        let variable = self
            .module
            .variables
            .get(name)
            .filter(|variable| variable.constant || !self.only_const);
        let variable = variable.ok_or_else(|| not_constant(span))?;
        let given = match self.arguments {
            Arguments::Root(inputs, saved) => match saved.and_then(|saved| saved.get(name)) {
                Some(value) => Some(value.clone()),
                None => inputs.given(variable).transpose()?,
            },
            Arguments::Call(call, caller) => call
                .arguments
                .get(name)
                .map(|argument| evaluate(&argument.expr, caller))
                .transpose()?,
        };
        if given.is_none() && variable.default.is_none() && !self.only_const {
            let error = Diagnostic::error(
                "No value for required variable",
                format!("var.{name} needs a value."),
            );
            return Err(error
                .at(&variable.span)
                .hint(format!("Set it with -var, -var-file or TF_VAR_{name}."))
                .into());
        }
        let invalid = |detail| {
            Diagnostic::error("Invalid value for input variable", detail).at(&variable.span)
        };
        Ok(variable.accept(given.as_ref()).map_err(invalid)?)
    }

    fn local(&self, name: Str, span: &Span) -> Result<Value, Diagnostics> {
        let local = self
            .module
            .locals
            .get(&name)
            .ok_or_else(|| not_constant(span))?;
        if let Some(seen) = self.locals.borrow().get(&name) {
            let cycle =
                || Diagnostic::error("Cycle", format!("local.{name} depends on itself.")).at(span);
            return Ok(seen.clone().ok_or_else(cycle)?);
        }
        self.locals.borrow_mut().insert(name.clone(), None);
        let value = evaluate(&local.value, self)?;
        self.locals.borrow_mut().insert(name, Some(value.clone()));
        Ok(value)
    }
}

impl Scope for Constants<'_> {
    fn resolve(
        &self,
        root: &str,
        steps: &[Step],
        span: &Span,
    ) -> Result<(Value, usize), Diagnostic> {
        let (reference, used) = Reference::parse(root, steps, span)?;
        let value = match reference {
            Reference::Variable(name) => self.variable(&name, span),
            Reference::Local(name) => self.local(name, span),
            Reference::PathModule => Ok(Value::string(self.folder.to_string_lossy())),
            Reference::PathRoot => Ok(Value::string(self.root_folder().to_string_lossy())),
            // In a module's source, Terraform gives the folder after any `-chdir`.
            Reference::PathCwd if self.only_const => Ok(working_directory(span)?),
            _ => return Err(not_constant(span)),
        };
        value
            .map(|value| (value, used))
            .map_err(|all| all.into_iter().next().unwrap_or_else(|| not_constant(span)))
    }

    fn functions(&self) -> &berm_functions::Context {
        &self.functions
    }
}

fn working_directory(span: &Span) -> Result<Value, Diagnostic> {
    match std::env::current_dir() {
        Ok(folder) => Ok(Value::string(folder.to_string_lossy())),
        Err(error) => Err(Diagnostic::error(
            "Cannot find the working directory",
            format!("{error}."),
        )
        .at(span)),
    }
}

fn not_constant(span: &Span) -> Diagnostic {
    let detail = "This is needed before there is a state, so it can use only constants, variables and locals made of those. \
                  For a module's source or version, the variables need `const = true`.";
    Diagnostic::error("Value is not known early enough", detail).at(span)
}
