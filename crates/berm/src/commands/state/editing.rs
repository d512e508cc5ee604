//! The flags and steps of every command that edits the state.

use crate::flags::{LockFlags, StateFlags, VariableFlags};
use crate::state_messages::recovery_warnings;
use crate::state_out::StateOutFlag;
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_state::{Entry, Session, State, StateFile};
use std::time::{SystemTime, UNIX_EPOCH};

/// The flags of commands that edit the state.
#[derive(clap::Args)]
pub struct EditFlags {
    #[command(flatten)]
    pub lock: LockFlags,
    #[command(flatten)]
    pub state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

/// The flags of commands that can leave their result in another file.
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
        workdir.early.use_variables(&self.variables)?;
        Ok(workdir
            .states
            .file(&workdir.states.backend()?, &self.state)?)
    }

    /// Locks and reads the state. `operation` is shown to whoever finds the state locked.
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
pub(super) fn with_dated_backup(file: StateFile) -> StateFile {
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
    let session = berm_state::open(file, lock.request(operation).as_ref()).await?;
    ui.diagnostics(&recovery_warnings(&session.loaded().recovery));
    Ok(session.by(&operation.replacen('-', " ", 1)))
}

pub async fn save(session: Session, state: State) -> Result<(), Diagnostic> {
    let journal = berm_state::Journal::begin(session)?;
    let recorded = journal.record(vec![Entry::Replace(state)]).await;
    journal
        .finish()
        .await
        .and(recorded)
        .map_err(Diagnostic::from)
}
