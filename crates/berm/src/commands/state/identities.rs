use super::{Exit, list};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::Diagnostic;
use serde_json::{Map, Value};
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Write JSON, which is the only form
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: list::Flags,
}

pub fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    if !flags.json {
        return Err(Diagnostic::error("Missing flag", "`state identities` needs -json.").into());
    }
    let (state, found) = flags.selection.select(ui, workdir)?;
    let mut identities = Map::new();
    for address in found {
        let Some(text) = state
            .current(&address)
            .and_then(|object| object.identity.as_ref())
        else {
            continue;
        };
        let identity = serde_json::from_str(text).map_err(|error| {
            Diagnostic::error(
                "Unreadable state",
                format!("The identity of {address}: {error}."),
            )
        })?;
        identities.insert(address.to_string(), identity);
    }
    ui.data(&format!("{:#}\n", Value::Object(identities)));
    Ok(ExitCode::SUCCESS)
}
