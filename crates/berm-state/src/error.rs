//! What can go wrong with a stored state.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use berm_diagnostic::{Diagnostic, Diagnostics};

use crate::{FormatError, LockInfo};

pub type Result<T> = std::result::Result<T, StateError>;

/// Prints as the detail of a diagnostic: the place, the cause and the way out.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StateError {
    #[error("Could not {action} {path}: {cause}.")]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: Arc<io::Error>,
    },

    #[error("{path} cannot be used: {cause}. The file was left as it is.")]
    Unreadable { path: PathBuf, cause: FormatError },

    #[error(
        "{path} is empty, but {backup} is not, so a write was probably cut off. Copy the backup over the state file to \
         go on from it, or delete the empty file to start afresh."
    )]
    EmptyBesideBackup { path: PathBuf, backup: PathBuf },

    #[error(
        "The journal {path} cannot be used: {cause}. It may hold results that the state file lacks, so both were left \
         as they are. To go on without those results, move the journal elsewhere."
    )]
    DamagedJournal { path: PathBuf, cause: String },

    #[error(
        "Another process holds the state lock on {path}.\n{}\nWait for it to end, or pass -lock-timeout=5m to wait \
         here. The lock goes when its holder does.",
        .holder.as_ref().map(ToString::to_string).unwrap_or_default()
    )]
    Locked {
        path: PathBuf,
        holder: Option<Box<LockInfo>>,
    },

    #[error(
        "Another run holds the state lock on {place}.\n{}\nWait for it to end, or pass -lock-timeout=5m to wait here.{}",
        .holder.as_ref().map(ToString::to_string).unwrap_or_default(),
        .holder.as_ref().map(|holder| format!(" If it has died, run `berm force-unlock {}`.", holder.id)).unwrap_or_default()
    )]
    LockedRemotely {
        place: String,
        holder: Option<Box<LockInfo>>,
    },

    #[error("{0}")]
    Backend(String),

    /// The backend did not answer, or said that it cannot serve now. The same request may succeed later.
    #[error("{0}")]
    Unavailable(String),

    #[error("{0}")]
    BackendSettings(String),

    #[error(
        "Another berm is writing {path}. Wait for it to end: -lock=false does not allow two writers."
    )]
    Busy { path: PathBuf },

    #[error(
        "The journal {path} is of a run on a state of another lineage than the one that is there now, so both were left \
         as they are. Put that state back to recover the run's results, or move the journal elsewhere to go on without \
         them."
    )]
    ForeignJournal { path: PathBuf },

    #[error(
        "{path} is a pipe or a device, so berm can read a state from it, and cannot write one to it."
    )]
    NotAFile { path: PathBuf },

    #[error("{0}")]
    Workspace(String),

    #[error("The state cannot hold this value: {0}.")]
    Unstorable(FormatError),

    #[error("The state cannot be encrypted: {0}.")]
    Encryption(String),

    #[error("{cause} {rescue}")]
    NotSaved {
        cause: Box<StateError>,
        rescue: String,
    },

    #[error("The journal has been closed. What it had acknowledged is on disk.")]
    Closed,
}

impl From<StateError> for Diagnostic {
    fn from(error: StateError) -> Self {
        Diagnostic::error(error.summary(), error.to_string())
    }
}

impl From<StateError> for Diagnostics {
    fn from(error: StateError) -> Self {
        Diagnostic::from(error).into()
    }
}

impl StateError {
    /// The headline of a diagnostic.
    pub fn summary(&self) -> &'static str {
        match self {
            Self::BackendSettings(_) => "Invalid backend configuration",
            Self::Io { .. } | Self::Backend(_) | Self::Unavailable(_) => "Cannot access the state",
            Self::Unreadable { .. }
            | Self::EmptyBesideBackup { .. }
            | Self::DamagedJournal { .. } => "Unreadable state",
            Self::ForeignJournal { .. } => "Journal of another state",
            Self::NotAFile { .. } => "The state is read-only",
            Self::Locked { .. } | Self::LockedRemotely { .. } | Self::Busy { .. } => {
                "Error acquiring the state lock"
            }
            Self::Workspace(_) => "Invalid workspace",
            Self::Unstorable(_) | Self::Encryption(_) | Self::NotSaved { .. } | Self::Closed => {
                "Cannot save the state"
            }
        }
    }

    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.to_owned(),
            cause: Arc::new(cause),
        }
    }
}
