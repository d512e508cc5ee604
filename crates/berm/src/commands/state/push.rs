use super::{Exit, open, save};
use crate::flags::{LockFlags, StateFlags, VariableFlags};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::Diagnostic;
use berm_state::{Encryption, State, is_encrypted};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// The new state, or "-" for standard input
    path: PathBuf,
    /// Take it even if it is older, or of another lineage
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    lock: LockFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    workdir.early.use_variables(&flags.variables)?;
    let file = workdir
        .states
        .file(&workdir.states.backend()?, &StateFlags::default())?;
    let new = read_file(&flags.path, &file.encryption)?;
    let session = open(ui, &file, &flags.lock, "state-push").await?;
    if !flags.force {
        berm_state::edit::check_successor(session.state(), &new).map_err(|cause| {
            let detail = format!(
                "{} does not follow from the stored state: {cause}.",
                flags.path.display()
            );
            Diagnostic::error("Refusing to overwrite the state", detail)
                .hint("Pass -force to overwrite it all the same.")
        })?;
    }
    save(session, new).await?;
    Ok(ExitCode::SUCCESS)
}

/// Reads the state to push. It need not be encrypted, since `state pull` gives it in the clear.
pub fn read_file(path: &Path, encryption: &Encryption) -> Result<State, Diagnostic> {
    let unreadable = |cause: String| {
        Diagnostic::error("Unreadable state", format!("{}: {cause}.", path.display()))
    };
    let bytes = if path == "-" {
        std::io::read_to_string(std::io::stdin()).map(String::into_bytes)
    } else {
        std::fs::read(path)
    };
    let bytes = bytes.map_err(|error| unreadable(error.to_string()))?;
    let state = if is_encrypted(&bytes) {
        encryption.decode(&bytes).map(|(state, _)| state)
    } else {
        berm_state::decode_state(&bytes)
    };
    state.map_err(|error| unreadable(error.to_string()))
}
