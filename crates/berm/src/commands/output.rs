use super::Exit;
use crate::flags::ViewFlags;
use crate::flags::{StateFlags, VariableFlags};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::Diagnostic;
use berm_value::{Type, Value, convert, json};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// Show this output alone, even if it is sensitive
    name: Option<String>,
    /// Write JSON, sensitive values included
    #[arg(long)]
    json: bool,
    /// Write one string, number or bool as bare text
    #[arg(long)]
    raw: bool,
    /// Show sensitive values in the list
    #[arg(long)]
    show_sensitive: bool,
    /// Use this state file in place of the workspace's
    #[arg(long, value_name = "PATH")]
    state: Option<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    if flags.raw && (flags.json || flags.name.is_none()) {
        return Err(Diagnostic::error(
            "Invalid output format",
            "-raw needs the name of an output, and excludes -json.",
        )
        .into());
    }
    workdir.early.use_variables(&flags.variables)?;
    ui.configure(
        false,
        &ViewFlags {
            show_sensitive: flags.show_sensitive,
            ..ViewFlags::default()
        },
    );
    let state = workdir
        .states
        .read(
            ui,
            &StateFlags {
                state: flags.state,
                backup: None,
            },
        )?
        .state;
    let outputs = &state.outputs;
    let Some(name) = &flags.name else {
        match (flags.json, outputs.is_empty()) {
            (true, _) => ui.data(&(berm_render::outputs_json(outputs) + "\n")),
            (_, true) => ui.diagnostics(&[Diagnostic::warning(
                "No outputs found",
                "The state has no outputs. An apply stores them.",
            )]),
            _ => ui.text(&ui.outputs_text(&state)),
        }
        return Ok(ExitCode::SUCCESS);
    };
    // As in Terraform, scripts may ask before the first apply. The warning stays out of what they read.
    if outputs.is_empty() && !flags.json {
        let warning = Diagnostic::warning(
            "No outputs found",
            "The state has no outputs. An apply stores them.",
        );
        ui.aside(&berm_render::diagnostics_text(&[warning]));
        return Ok(ExitCode::SUCCESS);
    }
    let missing = || {
        let error = Diagnostic::error(
            format!("Output {name:?} not found"),
            "The state has no such output. An apply stores new ones.",
        );
        error.suggesting(name, outputs.keys().map(String::as_str))
    };
    let value = &outputs.get(name).ok_or_else(missing)?.value;
    ui.data(&match (flags.raw, flags.json) {
        (true, _) => raw(name, value)?,
        (_, true) => {
            json::encode_plain(value)
                .map_err(|error| Diagnostic::error("Unreadable output", error.to_string()))?
                + "\n"
        }
        _ => berm_render::value_text(value) + "\n",
    });
    Ok(ExitCode::SUCCESS)
}

fn raw(name: &str, value: &Value) -> Result<String, Diagnostic> {
    convert(value, &Type::String)
        .ok()
        .and_then(|text| text.as_str().map(str::to_owned))
        .ok_or_else(|| {
            let detail = format!(
                "Output {name:?} is of type {}, and -raw takes only strings, numbers and bools.",
                value.ty().friendly_name()
            );
            Diagnostic::error("Unsupported value for raw output", detail).hint("Use -json.")
        })
}
