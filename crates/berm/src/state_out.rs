//! `-state-out`: a command reads one state, and leaves its result in another file.

use crate::flags::{LockFlags, StateFlags};
use crate::workdir::Workdir;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_state::{Entry, Intent, LockRequest, Session, StateError, StateFile};
use std::path::PathBuf;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct StateOutFlag {
    /// Write the new state to this file, and leave the one that was read as it is
    #[arg(long, value_name = "PATH")]
    pub state_out: Option<PathBuf>,
}

/// Where a command's result goes. The default is the state that it has read.
#[derive(Default)]
pub struct Destination(Option<(StateFile, Option<LockRequest>)>);

impl StateOutFlag {
    /// Where `-state-out` sends the result. `source` is the state that the command reads.
    pub fn destination(
        &self,
        source: &Session,
        state: &StateFlags,
        lock: &LockFlags,
        workdir: &Workdir,
    ) -> Result<Destination, Diagnostics> {
        let Some(path) = &self.state_out else {
            return Ok(Destination::default());
        };
        if source.file().remote.is_some() {
            let detail = "-state-out names a local file, and this folder has a remote backend.";
            return Err(Diagnostic::error("Incompatible options", detail).into());
        }
        // The source may have another name, and must not be opened a second time while this run has it locked.
        if source.is_of(path) || *path == source.file().path {
            return Ok(Destination::default());
        }
        let file = StateFile {
            encryption: source.file().encryption.clone(),
            ..StateFile::new(path)
        };
        Ok(Destination(Some((
            workdir.states.with_flags(file, state),
            lock.request("state-out"),
        ))))
    }
}

impl Destination {
    /// The session to write to. Call it only when there is something to write, since it replaces what the file held.
    pub async fn open(&self, source: Session) -> Result<Session, Diagnostic> {
        let Some((file, lock)) = &self.0 else {
            return Ok(source);
        };
        copy(&source, file, lock.as_ref())
            .await
            .map_err(Diagnostic::from)
    }
}

/// The journal records changes to what its file holds, so that file must first hold the state that was read.
async fn copy(
    source: &Session,
    file: &StateFile,
    lock: Option<&LockRequest>,
) -> Result<Session, StateError> {
    let former = berm_state::open(file, lock).await?;
    let mut entries = vec![Entry::Replace(source.state().clone())];
    // Doubts are in the journal and not in the state, so the copy alone would lose them.
    for address in &source.loaded().recovery.in_doubt {
        entries.push(Entry::Intend {
            address: address.clone(),
            deposed: None,
            intent: Intent::Create,
        });
    }
    let journal = berm_state::Journal::begin(former.by("copy"))?;
    let recorded = journal.record(entries).await;
    journal.finish().await.and(recorded)?;
    // The backup has what the file held before this command, and must keep that.
    let without_backup = StateFile {
        backup: None,
        ..file.clone()
    };
    let session = berm_state::open(&without_backup, lock).await?;
    // Finishing the copy has released the lock, so another run may have written since.
    if !session.state().same_content(source.state()) {
        return Err(StateError::Backend(format!(
            "Something else has just written {}.",
            file.place()
        )));
    }
    Ok(session)
}
