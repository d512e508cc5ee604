use super::Exit;
use crate::flags::{StateFlags, VariableFlags};
use crate::state_messages::report_recovery;
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::Diagnostic;
use berm_state::Snapshot;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// Use this state file in place of the workspace's
    #[arg(long, value_name = "PATH")]
    state: Option<PathBuf>,
    /// Write a JSON list
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

/// Works with a damaged state too, which is when the history is needed most.
pub fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    workdir.early.use_variables(&flags.variables)?;
    let file = workdir.states.file(
        &workdir.states.backend()?,
        &StateFlags {
            state: flags.state,
            backup: None,
        },
    )?;
    let mut snapshots = Vec::new();
    let mut problems = Vec::new();
    match berm_state::read(&file) {
        Ok(loaded) => report_recovery(ui, &loaded.recovery),
        Err(error) => problems.push(Diagnostic::warning(error.summary(), error.to_string())),
    }
    for snapshot in berm_state::History::of(&file).list()? {
        match snapshot {
            Ok(snapshot) => snapshots.push(snapshot),
            Err(error) => problems.push(Diagnostic::warning(
                "Unreadable snapshot",
                error.to_string(),
            )),
        }
    }
    ui.aside(&berm_render::diagnostics_text(&problems));
    match (flags.json, snapshots.is_empty()) {
        (true, _) => ui.data(&format!("{}\n", serde_json::json!(snapshots))),
        (false, true) if !file.keeps_history()? => {
            ui.line("No history is kept of this state. Set BERM_STATE_HISTORY=1 to keep one on this machine.");
        }
        (false, true) => {
            ui.line("There is no history yet. It begins when berm first writes this state.")
        }
        (false, false) => ui.data(&table(&snapshots)),
    }
    Ok(ExitCode::SUCCESS)
}

fn table(snapshots: &[Snapshot]) -> String {
    let row = |snapshot: &Snapshot| {
        let command = snapshot.command.as_deref().unwrap_or("(found)");
        [
            snapshot.serial.to_string(),
            snapshot.time.clone(),
            command.to_owned(),
            snapshot.summary.clone(),
        ]
    };
    let header = ["SERIAL", "TIME", "COMMAND", "SUMMARY"].map(str::to_owned);
    let rows: Vec<_> = [header]
        .into_iter()
        .chain(snapshots.iter().map(row))
        .collect();
    let width = rows
        .iter()
        .map(|[_, _, command, _]| command.len())
        .max()
        .unwrap_or_default();
    let line = |[serial, time, command, summary]: &[String; 4]| {
        format!("{serial:>6}  {time:<20}  {command:<width$}  {summary}\n")
    };
    rows.iter().map(line).collect()
}
