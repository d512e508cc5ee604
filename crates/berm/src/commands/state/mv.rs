use super::editing::with_dated_backup;
use super::reading::existing;
use super::{EditFlags, Exit, open, save};
use crate::flags::StateFlags;
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_address::Target;
use berm_diagnostic::Diagnostic;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// The old address
    from: Target,
    /// The new address
    to: Target,
    /// Only say what would be moved
    #[arg(long)]
    dry_run: bool,
    /// Move into this other state file
    #[arg(long, value_name = "PATH")]
    state_out: Option<PathBuf>,
    /// Keep what that other file held here, or nowhere with "-"
    #[arg(long, value_name = "PATH")]
    backup_out: Option<PathBuf>,
    #[command(flatten)]
    edit: EditFlags,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let Flags {
        from,
        to,
        dry_run,
        state_out,
        backup_out,
        edit,
    } = flags;
    let session = edit.open(ui, workdir, "state-mv").await?;
    let mut state = existing(session.loaded())?.clone();
    let mut other = None;
    if let Some(path) = state_out.filter(|path| !session.is_of(path)) {
        let backup = StateFlags {
            state: None,
            backup: backup_out,
        };
        let file = workdir
            .states
            .with_flags(with_dated_backup(workdir.states.file_at(&path)?), &backup);
        let session = open(ui, &file, &edit.lock, "state-mv").await?;
        other = Some((session.state().clone(), session));
    }
    let moved = match &mut other {
        Some((other, _)) => berm_state::edit::transfer(&mut state, &from, other, &to),
        None => berm_state::edit::relocate(&mut state, &from, &to),
    };
    moved.map_err(|cause| {
        Diagnostic::error(
            "Invalid move",
            format!("Cannot move {from} to {to}: {cause}."),
        )
    })?;
    let addresses = format!("{:?} to {:?}", from.to_string(), to.to_string());
    if dry_run {
        ui.line(format!("Would move {addresses}"));
        return Ok(ExitCode::SUCCESS);
    }
    // A crash between the two writes leaves the objects in both states, never in neither.
    if let Some((state, session)) = other {
        save(session, state).await?;
    }
    save(session, state).await?;
    ui.line(format!("Move {addresses}\nSuccessfully moved 1 object(s)."));
    Ok(ExitCode::SUCCESS)
}
