use super::Exit;
use crate::ui::Ui;
use berm_diagnostic::Diagnostic;
use berm_lang::{Parameter, Signature};
use berm_value::json::TypeJson;
use serde::Serialize;
use std::collections::BTreeMap;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the signatures of the built-in functions
    Functions {
        /// Write JSON, which is the only form
        #[arg(long)]
        json: bool,
    },
}

#[derive(Serialize)]
struct FunctionJson<'a> {
    return_type: TypeJson,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parameters: Vec<ParameterJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variadic_parameter: Option<ParameterJson<'a>>,
}

#[derive(Serialize)]
struct ParameterJson<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_nullable: bool,
    #[serde(rename = "type")]
    ty: TypeJson,
}

pub fn run(Command::Functions { json }: Command, ui: &Ui) -> Exit {
    if !json {
        return Err(Diagnostic::error("Missing flag", "`metadata functions` needs -json.").into());
    }
    let signatures = berm_lang::signatures();
    let mut by_name = BTreeMap::new();
    for signature in &signatures {
        by_name.insert(signature.name.to_owned(), function_json(signature));
        by_name.insert(
            format!("core::{}", signature.name),
            function_json(signature),
        );
    }
    ui.data(&format!(
        "{}\n",
        serde_json::json!({ "format_version": "1.0", "function_signatures": by_name })
    ));
    Ok(ExitCode::SUCCESS)
}

fn function_json(signature: &Signature) -> FunctionJson<'_> {
    FunctionJson {
        return_type: TypeJson(signature.returns.clone()),
        parameters: signature.parameters.iter().map(parameter_json).collect(),
        variadic_parameter: signature.variadic.as_ref().map(parameter_json),
    }
}

fn parameter_json(parameter: &Parameter) -> ParameterJson<'_> {
    ParameterJson {
        name: parameter.name,
        is_nullable: parameter.is_nullable,
        ty: TypeJson(parameter.ty.clone()),
    }
}
