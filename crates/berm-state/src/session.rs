//! An open state, and what was read from it.

use crate::file::StateFile;
use crate::lock::Lock;
use crate::remote::RemoteLock;
use crate::{Disk, Recovery, State};
use berm_unix::file::identity;
use std::path::Path;
use std::sync::Arc;

/// The state as of the last acknowledged result: the file, plus whatever a journal adds.
#[derive(Clone, Debug, Default)]
pub struct Loaded {
    pub state: State,
    /// Whether anything has ever been stored, if only that a create began.
    pub exists: bool,
    pub recovery: Recovery,
}

/// The content of the file alone.
pub(crate) struct Stored {
    pub state: State,
    pub bytes: Vec<u8>,
    /// A fallback read it, so the next write stores it again even if nothing changes.
    pub outdated: bool,
}

/// An open state. It holds the lock until it is dropped, or the journal made from it is finished.
pub struct Session {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) file: StateFile,
    pub(crate) command: String,
    pub(crate) lock: Option<Lock>,
    pub(crate) remote_lock: Option<RemoteLock>,
    pub(crate) stored: Option<Stored>,
    pub(crate) loaded: Loaded,
    /// The lineage of the file that was made only to be locked, if that is all there is.
    pub(crate) placeholder_lineage: Option<String>,
    pub(crate) is_stream: bool,
    pub(crate) location: String,
}

/// A session that will not write. It holds the lock, but not the copy of the file that a backup needs.
pub struct Reading(Session);

impl Reading {
    pub fn state(&self) -> &State {
        self.0.state()
    }

    pub fn location(&self) -> &str {
        self.0.location()
    }
}

impl Session {
    pub fn file(&self) -> &StateFile {
        &self.file
    }

    pub fn loaded(&self) -> &Loaded {
        &self.loaded
    }

    pub fn state(&self) -> &State {
        &self.loaded.state
    }

    /// The backend and the place in it, without secrets. A saved plan is applied only where it was made.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// Whether `path` is a name of this session's state file.
    pub fn is_of(&self, path: &Path) -> bool {
        self.file.path.metadata().is_ok_and(|own| {
            path.metadata()
                .is_ok_and(|other| identity(&own) == identity(&other))
        })
    }

    pub fn into_reading(self) -> Reading {
        Reading(Self {
            stored: None,
            ..self
        })
    }

    /// Names the command for the history.
    pub fn by(self, command: &str) -> Self {
        Self {
            command: command.to_owned(),
            ..self
        }
    }
}
