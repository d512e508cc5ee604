use super::Exit;
use super::reading::read;
use crate::flags::VariableFlags;
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_state::StateError;
use std::process::ExitCode;

/// Writes nothing if there is no state.
pub fn run(variables: &VariableFlags, ui: &Ui, workdir: &Workdir) -> Exit {
    let loaded = read(ui, workdir, None, variables)?;
    if loaded.exists {
        ui.data(&berm_state::encode_state(&loaded.state).map_err(StateError::Unstorable)?);
    }
    Ok(ExitCode::SUCCESS)
}
