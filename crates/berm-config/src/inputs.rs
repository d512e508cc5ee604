//! The values given for the root module's variables.

use crate::{Module, Variable, files};
use berm_diagnostic::{Diagnostic, Diagnostics, Source, read_source};
use berm_syntax::Expr;
use berm_value::{Str, Type, Value};
use std::collections::BTreeMap;
use std::path::Path;

/// The values given for variables, each with its origin. Each later value replaces an earlier one for the same name.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    raw: BTreeMap<Str, (Raw, InputOrigin)>,
}

#[derive(Clone, Debug)]
enum Raw {
    /// What it means depends on the type of the variable.
    Text(String),
    Expr(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputOrigin {
    Environment,
    /// `terraform.tfvars` or an `.auto.tfvars` file.
    AutomaticFile,
    NamedFile,
    Flag,
    Prompt,
}

impl Inputs {
    /// What applies without any flag: `TF_VAR_*`, then the variable files that the working directory holds.
    pub fn ambient(
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, Diagnostics> {
        let mut inputs = Self::default();
        for (name, text) in environment {
            if let Some(name) = name.strip_prefix("TF_VAR_") {
                inputs.add_text(name, text, InputOrigin::Environment);
            }
        }
        inputs.add_folder(Path::new("."))?;
        Ok(inputs)
    }

    /// Adds `terraform.tfvars` and the `.auto.tfvars` files of a folder.
    pub fn add_folder(&mut self, folder: &Path) -> Result<(), Diagnostics> {
        let list = |wanted: fn(&str) -> bool| {
            files::list(folder, |name| {
                wanted(name.strip_suffix(".json").unwrap_or(name))
            })
            .map_err(|error| {
                Diagnostic::error(
                    "Unreadable directory",
                    format!("Cannot list {}: {error}.", folder.display()),
                )
            })
        };
        let paths = [
            list(|name| name == "terraform.tfvars")?,
            list(|name| name.ends_with(".auto.tfvars"))?,
        ];
        paths
            .iter()
            .flatten()
            .try_for_each(|path| self.add_file(path, InputOrigin::AutomaticFile))
    }

    pub fn add_text(&mut self, name: &str, text: String, origin: InputOrigin) {
        self.raw.insert(name.into(), (Raw::Text(text), origin));
    }

    pub fn add_file(&mut self, path: &Path, origin: InputOrigin) -> Result<(), Diagnostics> {
        let (body, mut problems) = files::parse(&read_source(path)?);
        if !problems.has_errors() {
            let (attributes, more) = body.attributes();
            problems.extend(more);
            self.raw.extend(
                attributes
                    .into_iter()
                    .map(|attribute| (attribute.name, (Raw::Expr(attribute.expr), origin))),
            );
        }
        if problems.has_errors() {
            Err(without_source(problems))
        } else {
            Ok(())
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.raw.contains_key(name)
    }

    pub fn origin(&self, name: &str) -> Option<InputOrigin> {
        self.raw.get(name).map(|(_, origin)| *origin)
    }

    /// The value, not yet converted to the variable's type.
    pub fn given(&self, variable: &Variable) -> Option<Result<Value, Diagnostics>> {
        let (raw, _) = self.raw.get(&variable.name)?;
        let is_literal = variable.constraint.is_none()
            || matches!(variable.ty(), Type::String | Type::Number | Type::Bool);
        let value = match raw {
            Raw::Text(text) if is_literal => Ok(Value::string(text)),
            Raw::Text(text) => parse_value(&variable.name, text),
            Raw::Expr(expr) => berm_lang::constant(expr),
        };
        let value = value.map_err(|problems| {
            if variable.marks().is_empty() {
                problems
            } else {
                without_source(problems)
            }
        });
        Some(value)
    }

    /// The value given for a variable, if there is one. It is an error if that does not fit the variable's type.
    pub fn checked(&self, variable: &Variable) -> Result<Option<Value>, Diagnostics> {
        let Some(value) = self.given(variable).transpose()? else {
            return Ok(None);
        };
        if let Err(cause) = variable.accept(Some(&value)) {
            let place = self.place(&variable.name).unwrap_or_default();
            let detail = format!("{cause} It is set by {place}.");
            let error = Diagnostic::error("Invalid value for input variable", detail);
            return Err(error.at(&variable.span).into());
        }
        Ok(Some(value))
    }

    /// The value given for each variable of `module`. One that is required and has none is an error with `require_all`, and
    /// otherwise unknown.
    pub fn values(
        &self,
        module: &Module,
        require_all: bool,
    ) -> Result<BTreeMap<Str, Value>, Diagnostics> {
        let mut values = BTreeMap::new();
        let mut problems = Diagnostics::new();
        for (name, variable) in &module.variables {
            match self.checked(variable) {
                Ok(Some(value)) => {
                    values.insert(name.clone(), value);
                }
                Ok(None) if variable.default.is_some() => {}
                Ok(None) if require_all => problems.push(variable.missing_value()),
                Ok(None) => {
                    values.insert(name.clone(), Value::dynamic());
                }
                Err(errors) => problems.extend(errors),
            }
        }
        problems.into_result(values)
    }

    /// The value for a name that nothing declares. Text that is no constant expression is a string.
    pub fn untyped(&self, name: &str) -> Option<Result<Value, Diagnostics>> {
        Some(match &self.raw.get(name)?.0 {
            Raw::Text(text) => Ok(parse_value(name, text).unwrap_or_else(|_| Value::string(text))),
            Raw::Expr(expr) => berm_lang::constant(expr).map_err(without_source),
        })
    }

    /// Checks for names that `module` does not declare. One is an error in a flag, a warning in a file, and nothing in the environment.
    pub fn undeclared(&self, module: &Module) -> Diagnostics {
        let mut diagnostics = Diagnostics::default();
        for (name, (raw, origin)) in self
            .raw
            .iter()
            .filter(|(name, _)| !module.variables.contains_key(*name))
        {
            let summary = "Value for undeclared variable";
            let problem = format!("The root module declares no variable named {:?}", &**name);
            let diagnostic = match (raw, origin) {
                (Raw::Expr(expr), _) => Diagnostic::warning(
                    summary,
                    format!("{problem}, but {} sets it.", expr.span.source.name),
                ),
                (_, InputOrigin::Flag) => {
                    Diagnostic::error(summary, format!("{problem}, but -var sets it."))
                }
                _ => continue,
            };
            diagnostics
                .push(diagnostic.suggesting(name, module.variables.keys().map(|name| &**name)));
        }
        diagnostics
    }

    /// Where the value of `name` was written, for messages.
    pub fn place(&self, name: &str) -> Option<String> {
        Some(match self.raw.get(name)? {
            (Raw::Expr(expr), _) => format!("{} line {}", expr.span.source.name, expr.span.line()),
            (_, InputOrigin::Environment) => format!("TF_VAR_{name}"),
            (_, InputOrigin::Prompt) => "the prompt".to_owned(),
            _ => format!("-var {name}"),
        })
    }
}

fn parse_value(name: &str, text: &str) -> Result<Value, Diagnostics> {
    berm_lang::constant(&berm_syntax::parse_expression(&Source::new(
        format!("<value for var.{name}>"),
        text,
    ))?)
}

/// Names the line in words instead of quoting it, since a line of values may hold a secret.
fn without_source(problems: Diagnostics) -> Diagnostics {
    let mut result = Diagnostics::default();
    for mut problem in problems {
        if let Some(span) = problem.span.take() {
            problem.detail = format!(
                "In {} line {}: {}",
                span.source.name,
                span.line(),
                problem.detail
            );
        }
        result.push(problem);
    }
    result
}
