//! Gathers the values of the root module's variables from the environment, files, flags and the user.

use crate::flags::{VariableFlag, VariableFlags};
use crate::ui::Ui;
use berm_config::{InputOrigin, Inputs, Module, Variable};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::Variables;
use berm_plan::Plan;
use berm_value::Value;

pub fn gather(flags: &VariableFlags) -> Result<Inputs, Diagnostics> {
    let mut environment = Vec::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy().into_owned();
        match value.into_string() {
            Ok(value) => environment.push((name, value)),
            // Without it, the variable would take its default.
            Err(_) if name.starts_with("TF_VAR_") => {
                return Err(Diagnostic::error(
                    "Invalid variable value",
                    format!("{name} is not UTF-8."),
                )
                .into());
            }
            Err(_) => {}
        }
    }
    let mut inputs = Inputs::ambient(environment)?;
    for flag in &flags.0 {
        match flag {
            VariableFlag::File(path) => inputs.add_file(path, InputOrigin::NamedFile)?,
            VariableFlag::Value(setting) => {
                let invalid = || {
                    Diagnostic::error(
                        "Invalid -var option",
                        "A variable is set as -var NAME=VALUE.",
                    )
                };
                let (name, value) = setting.split_once('=').ok_or_else(invalid)?;
                inputs.add_text(name, value.to_owned(), InputOrigin::Flag);
            }
        }
    }
    Ok(inputs)
}

pub async fn ask_for_missing(ui: &Ui, module: &Module, inputs: &mut Inputs) {
    for variable in module
        .variables
        .values()
        .filter(|variable| variable.default.is_none())
    {
        if inputs.has(&variable.name) {
            continue;
        }
        let description = variable
            .description
            .as_ref()
            .map(|text| format!("\n  {text}"))
            .unwrap_or_default();
        let question = format!("\x1b[1mvar.{}\x1b[0m{description}", variable.name);
        let Some(answer) = ui.ask(&question, !variable.marks().is_empty()).await else {
            return;
        };
        inputs.add_text(&variable.name, answer, InputOrigin::Prompt);
    }
}

/// The value given for each variable. One that is required and has none is an error, or else unknown.
pub fn values(
    module: &Module,
    inputs: &Inputs,
    require_all: bool,
) -> Result<Variables, Diagnostics> {
    let mut values = Variables::new();
    let mut problems = Diagnostics::new();
    for (name, variable) in &module.variables {
        match problems.take(given(variable, inputs)) {
            Some(Some(value)) => drop(values.insert(name.clone(), value)),
            Some(None) if variable.default.is_none() && require_all => {
                problems.push(missing(variable))
            }
            Some(None) if variable.default.is_none() => {
                drop(values.insert(name.clone(), Value::dynamic()))
            }
            _ => {}
        }
    }
    problems.into_result(values)
}

/// The ephemeral variables that a saved plan needs again. Any other that a flag sets must agree with the plan.
pub fn for_saved_plan(
    module: &Module,
    inputs: &Inputs,
    plan: &Plan,
) -> Result<Variables, Diagnostics> {
    let mut values = Variables::new();
    for (name, variable) in &module.variables {
        if variable.ephemeral {
            match given(variable, inputs)? {
                None if plan.ephemeral_variables.contains(name) => {
                    return Err(missing(variable).into());
                }
                value => values.extend(value.map(|value| (name.clone(), value))),
            }
        } else if matches!(
            inputs.origin(name),
            Some(InputOrigin::Flag | InputOrigin::NamedFile)
        ) && variable.accept(given(variable, inputs)?.as_ref())
            != variable.accept(plan.variables.get(name))
        {
            let detail = format!(
                "The plan was made with another value of var.{name}. Make a new plan to change it."
            );
            return Err(Diagnostic::error(
                "Cannot change a variable when applying a saved plan",
                detail,
            )
            .into());
        }
    }
    Ok(values)
}

fn given(variable: &Variable, inputs: &Inputs) -> Result<Option<Value>, Diagnostics> {
    let Some(value) = inputs.given(variable).transpose()? else {
        return Ok(None);
    };
    variable.accept(Some(&value)).map_err(|cause| {
        let place = inputs.place(&variable.name).unwrap_or_default();
        Diagnostic::error(
            "Invalid value for input variable",
            format!("{cause} It is set by {place}."),
        )
        .at(&variable.span)
    })?;
    Ok(Some(value))
}

fn missing(variable: &Variable) -> Diagnostic {
    let name = &variable.name;
    Diagnostic::error(
        "No value for required variable",
        format!("var.{name} needs a value."),
    )
    .at(&variable.span)
    .hint(format!("Set it with -var, -var-file or TF_VAR_{name}."))
}
