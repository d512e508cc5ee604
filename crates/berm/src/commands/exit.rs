//! The result of a command.

use crate::ui::Ui;
use berm_diagnostic::Diagnostics;
use std::process::ExitCode;

/// Errors are shown by the caller, and give exit code 1.
pub type Exit = Result<ExitCode, Diagnostics>;

/// For a command whose JSON document has a list of diagnostics: a program that reads it looks for the failure there.
pub fn with_failure_as_json(exit: Exit, ui: &Ui) -> Exit {
    let Err(problems) = exit else {
        return exit;
    };
    ui.data(&(berm_render::failure_json(&problems) + "\n"));
    Ok(ExitCode::FAILURE)
}
