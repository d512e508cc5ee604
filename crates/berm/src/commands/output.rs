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
    let view = ViewFlags {
        show_sensitive: flags.show_sensitive,
        ..ViewFlags::default()
    };
    ui.configure(false, &view);
    let state_flags = StateFlags {
        state: flags.state,
        backup: None,
    };
    let state = workdir.states.read(ui, &state_flags)?.state;
    let outputs = &state.outputs;
    let Some(name) = &flags.name else {
        if flags.json {
            ui.data(&(berm_render::outputs_json(outputs) + "\n"));
        } else if outputs.is_empty() {
            ui.diagnostics(&[no_outputs()]);
        } else {
            ui.text(&ui.outputs_text(&state));
        }
        return Ok(ExitCode::SUCCESS);
    };
    // As in Terraform, scripts may ask before the first apply. The warning stays out of what they read.
    if outputs.is_empty() && !flags.json {
        ui.aside(&berm_render::diagnostics_text(&[no_outputs()]));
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
    let text = if flags.raw {
        raw(name, value)?
    } else if flags.json {
        let unreadable = |error| Diagnostic::error("Unreadable output", format!("{error}"));
        json::encode_plain(value).map_err(unreadable)? + "\n"
    } else {
        berm_render::value_text(value) + "\n"
    };
    ui.data(&text);
    Ok(ExitCode::SUCCESS)
}

fn no_outputs() -> Diagnostic {
    let detail = "The state has no outputs. An apply stores them.";
    Diagnostic::warning("No outputs found", detail)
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
