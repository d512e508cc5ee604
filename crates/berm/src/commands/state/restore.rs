use super::{EditFlags, Exit, save};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::Diagnostic;
use berm_state::State;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// A serial that `berm state history` lists
    serial: u64,
    #[command(flatten)]
    edit: EditFlags,
}

pub async fn run(Flags { serial, edit }: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let history = berm_state::History::of(&edit.file(workdir)?);
    let session = edit.open(ui, workdir, "state-restore").await?;
    let former = history.state(serial)?.ok_or_else(|| {
        Diagnostic::error(
            "Unknown serial",
            format!("The history has no whole snapshot with serial {serial}."),
        )
        .hint("`berm state history` lists those that it has.")
    })?;
    let current = session.state();
    let exists = session.loaded().exists;
    if exists && former.same_content(current) {
        ui.line(format!(
            "The state already has the content of serial {serial}."
        ));
        return Ok(ExitCode::SUCCESS);
    }
    // Above the history's too, since the state file may have been lost.
    let used = history
        .list()?
        .into_iter()
        .flatten()
        .map(|snapshot| snapshot.serial);
    let next = used.fold(current.serial, u64::max).saturating_add(1);
    let lineage = if exists {
        &current.lineage
    } else {
        &former.lineage
    }
    .clone();
    let dropped = current
        .instances()
        .filter(|(address, ..)| former.instance(address).is_none());
    let dropped: String = dropped
        .map(|(address, ..)| format!("  {address}\n"))
        .collect();
    save(
        session,
        State {
            lineage,
            serial: next,
            ..former
        },
    )
    .await?;
    ui.line(format!(
        "Restored serial {serial} as serial {next}. No real object was changed."
    ));
    if !dropped.is_empty() {
        ui.text(&format!(
            "\nThe state no longer has these, although they may exist:\n{dropped}"
        ));
    }
    Ok(ExitCode::SUCCESS)
}
