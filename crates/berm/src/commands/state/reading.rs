//! Reads the state for a command, and says what is missing from it.

use crate::flags::{StateFlags, VariableFlags};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_state::{Loaded, State};
use std::path::PathBuf;

pub(super) fn read(
    ui: &Ui,
    workdir: &Workdir,
    state: Option<PathBuf>,
    variables: &VariableFlags,
) -> Result<Loaded, Diagnostics> {
    workdir.early.use_variables(variables)?;
    workdir.states.read(
        ui,
        &StateFlags {
            state,
            backup: None,
        },
    )
}

pub(super) fn existing(loaded: &Loaded) -> Result<&State, Diagnostic> {
    let error = || {
        Diagnostic::error(
            "No state file was found",
            "Nothing has been applied in this folder and workspace.",
        )
    };
    loaded
        .exists
        .then_some(&loaded.state)
        .ok_or_else(|| error().hint("Use -state to name a state file elsewhere."))
}

/// The error for an address that names nothing.
pub fn absent(address: &dyn std::fmt::Display, state: &State) -> Diagnostic {
    let address = address.to_string();
    let known: Vec<String> = state
        .instances()
        .map(|(stored, ..)| stored.to_string())
        .collect();
    let detail =
        format!("The state has nothing at {address}. `berm state list` shows what it has.");
    Diagnostic::error("Unknown address", detail)
        .suggesting(&address, known.iter().map(String::as_str))
}
