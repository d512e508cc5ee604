//! `state` and its subcommands, and the steps shared by every command that edits the state.

mod history;
mod identities;
mod list;
mod mv;
mod pull;
mod push;
mod replace_provider;
mod restore;
mod rm;
mod show;

pub use push::read_file;

use super::Exit;
use crate::flags::{LockFlags, StateFlags, VariableFlags};
use crate::state_out::StateOutFlag;
use crate::ui::Ui;
use crate::workdir::{Workdir, recovery_warnings, state_error};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_state::{Entry, Loaded, Session, State, StateFile};
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the resource instances
    List(list::Flags),
    /// List the identities of the resource instances that have one
    Identities(identities::Flags),
    /// Show one resource instance
    Show(show::Flags),
    /// Give a module, a resource or an instance another address
    Mv(mv::Flags),
    /// Forget objects without destroying them
    Rm(rm::Flags),
    /// Write the state to standard output
    Pull(VariableFlags),
    /// Replace the state with a file
    Push(push::Flags),
    /// Hand every resource of one provider to another
    ReplaceProvider(replace_provider::Flags),
    /// List the states that the last runs left
    History(history::Flags),
    /// Bring back a state from the history, as a new serial
    Restore(restore::Flags),
}

pub async fn run(command: Command, ui: &Ui, workdir: &Workdir) -> Exit {
    match command {
        Command::List(flags) => list::run(flags, ui, workdir),
        Command::Identities(flags) => identities::run(flags, ui, workdir),
        Command::Show(flags) => show::run(flags, ui, workdir).await,
        Command::Mv(flags) => mv::run(flags, ui, workdir).await,
        Command::Rm(flags) => rm::run(flags, ui, workdir).await,
        Command::History(flags) => history::run(flags, ui, workdir),
        Command::Restore(flags) => restore::run(flags, ui, workdir).await,
        Command::Pull(variables) => pull::run(&variables, ui, workdir),
        Command::Push(flags) => push::run(flags, ui, workdir).await,
        Command::ReplaceProvider(flags) => replace_provider::run(flags, ui, workdir).await,
    }
}

/// For commands that edit the state.
#[derive(clap::Args)]
pub struct EditFlags {
    #[command(flatten)]
    pub lock: LockFlags,
    #[command(flatten)]
    pub state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

/// For those that can leave their result in another file.
#[derive(clap::Args)]
pub struct RewriteFlags {
    #[command(flatten)]
    pub edit: EditFlags,
    #[command(flatten)]
    state_out: StateOutFlag,
}

impl RewriteFlags {
    pub async fn save(
        &self,
        session: Session,
        state: State,
        workdir: &Workdir,
    ) -> Result<(), Diagnostics> {
        let destination =
            self.state_out
                .destination(&session, &self.edit.state, &self.edit.lock, workdir)?;
        Ok(save(destination.open(session).await?, state).await?)
    }
}

impl EditFlags {
    pub fn file(&self, workdir: &Workdir) -> Result<StateFile, Diagnostics> {
        workdir.use_variables(&self.variables)?;
        Ok(workdir.state_file(&workdir.backend()?, &self.state)?)
    }

    /// `operation` is shown to whoever finds the state locked.
    pub async fn open(
        &self,
        ui: &Ui,
        workdir: &Workdir,
        operation: &str,
    ) -> Result<Session, Diagnostics> {
        let file = self.file(workdir)?;
        let file = if self.state.backup.is_some() || file.remote.is_some() {
            file
        } else {
            with_dated_backup(file)
        };
        open(ui, &file, &self.lock, operation).await
    }
}

/// Edits come in series and an apply cannot redo them, so each keeps a backup of its own.
fn with_dated_backup(file: StateFile) -> StateFile {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs();
    let mut names =
        (now..).map(|second| file.path.with_added_extension(format!("{second}.backup")));
    StateFile {
        backup: names.find(|name| !name.exists()),
        ..file.clone()
    }
}

pub async fn open(
    ui: &Ui,
    file: &StateFile,
    lock: &LockFlags,
    operation: &str,
) -> Result<Session, Diagnostics> {
    let session = file
        .open(lock.request(operation).as_ref())
        .await
        .map_err(state_error)?;
    ui.diagnostics(&recovery_warnings(&session.loaded().recovery));
    Ok(session.by(&operation.replacen('-', " ", 1)))
}

pub async fn save(session: Session, state: State) -> Result<(), Diagnostic> {
    let journal = session.into_journal().map_err(state_error)?;
    let recorded = journal.record(vec![Entry::Replace(state)]).await;
    journal.finish().await.and(recorded).map_err(state_error)
}

fn read(
    ui: &Ui,
    workdir: &Workdir,
    state: Option<PathBuf>,
    variables: &VariableFlags,
) -> Result<Loaded, Diagnostics> {
    workdir.use_variables(variables)?;
    workdir.read_state(
        ui,
        &StateFlags {
            state,
            backup: None,
        },
    )
}

fn existing(loaded: &Loaded) -> Result<&State, Diagnostic> {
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
    let (address, known): (_, Vec<_>) = (
        address.to_string(),
        state
            .instances()
            .map(|(stored, ..)| stored.to_string())
            .collect(),
    );
    let detail =
        format!("The state has nothing at {address}. `berm state list` shows what it has.");
    Diagnostic::error("Unknown address", detail)
        .suggesting(&address, known.iter().map(String::as_str))
}
