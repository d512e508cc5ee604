//! Gathers the values of the root module's variables from the environment, files, flags and the user.

use crate::flags::{VariableFlag, VariableFlags};
use crate::ui::Ui;
use berm_config::{InputOrigin, Inputs, Module};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_render::style::{BOLD, paint};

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

/// Fails if a `-var` names no variable of `module`. A mistyped name would leave the default in place, which may pick
/// another module or provider. The warnings about files are left to the plan.
pub fn refuse_undeclared(inputs: &Inputs, module: &Module) -> Result<(), Diagnostics> {
    let problems = inputs.undeclared(module);
    if problems.has_errors() {
        return Err(problems);
    }
    Ok(())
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
        let question = paint(BOLD, format!("var.{}", variable.name)) + &description;
        let Some(answer) = ui.ask(&question, !variable.marks().is_empty()).await else {
            return;
        };
        inputs.add_text(&variable.name, answer, InputOrigin::Prompt);
    }
}
