use super::reading::existing;
use super::{EditFlags, Exit, absent, save};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_address::Target;
use berm_diagnostic::{Diagnostic, Diagnostics, Severity};
use std::collections::BTreeSet;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// The modules, resources or instances to forget
    #[arg(required = true)]
    addresses: Vec<Target>,
    /// Only say what would be forgotten
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    edit: EditFlags,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let session = flags.edit.open(ui, workdir, "state-rm").await?;
    let mut state = existing(session.loaded())?.clone();
    let mut found = BTreeSet::new();
    let mut unmatched = Vec::new();
    for target in &flags.addresses {
        match berm_state::edit::select(&state, target) {
            none if none.is_empty() => unmatched.push(absent(target, &state)),
            some => found.extend(some),
        }
    }
    // As in Terraform, a command fails only if it was to remove something and matches nothing at all.
    let severity = if found.is_empty() && !flags.dry_run {
        Severity::Error
    } else {
        Severity::Warning
    };
    ui.check(
        unmatched
            .into_iter()
            .map(|problem| Diagnostic {
                severity,
                ..problem
            })
            .collect::<Diagnostics>(),
    )?;
    if flags.dry_run {
        for address in found.iter() {
            ui.line(format!("Would remove {address}"));
        }
        return Ok(ExitCode::SUCCESS);
    }
    for address in &found {
        state.remove_instance(address);
    }
    save(session, state).await?;
    for address in found.iter() {
        ui.line(format!("Removed {address}"));
    }
    ui.line(format!(
        "Successfully removed {} resource instance(s).",
        found.len()
    ));
    Ok(ExitCode::SUCCESS)
}
