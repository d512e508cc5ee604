use super::Exit;
use crate::flags::{StateFlags, VariableFlags};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::Diagnostic;
use berm_render::style::{BOLD, paint};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// The lock's id. A local state has only one lock, so any id names it
    id: String,
    /// Do not ask first
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

/// A local lock ends with its holder, so all that can be left of one is the note of who held it.
pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    workdir.early.use_variables(&flags.variables)?;
    let file = workdir
        .states
        .file(&workdir.states.backend()?, &StateFlags::default())?;
    if let Some(remote) = &file.remote {
        let question = format!(
            "{}\n  Its holder may still be writing. Only 'yes' will be accepted.",
            paint(
                BOLD,
                format!("Do you really want to force-unlock {remote}?")
            )
        );
        if !flags.force
            && ui
                .ask(&question, false)
                .await
                .is_none_or(|answer| answer.trim() != "yes")
        {
            ui.line("force-unlock cancelled.");
            return Ok(ExitCode::FAILURE);
        }
        remote.unlock(&flags.id)?;
    } else if !berm_state::clear_lock(&file).await? {
        return Err(Diagnostic::error(
            "The state is not locked",
            format!("Nobody holds {}.", file.place()),
        )
        .into());
    }
    ui.line("The state has been unlocked.");
    Ok(ExitCode::SUCCESS)
}
