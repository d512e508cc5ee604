//! Where one state is kept, with its backup, its journal and its key.

use crate::remote::Remote;
use crate::{Encryption, Result, StateError, disk};
use std::path::{Component, PathBuf};
use std::sync::Arc;

const HISTORY_VARIABLE: &str = "BERM_STATE_HISTORY";

#[derive(Clone, Debug)]
pub struct StateFile {
    pub path: PathBuf,
    /// Gets the former content before a session first changes the file.
    pub backup: Option<PathBuf>,
    /// Gets the whole state if the last write of a run fails.
    pub errored: Option<PathBuf>,
    /// Holds the state in place of the file. `path` then only places the journal and the history.
    pub remote: Option<Arc<dyn Remote>>,
    pub encryption: Encryption,
    /// Takes an empty file beside a backup for no state. Otherwise that is an error, since a write may have been cut off.
    pub may_be_blank: bool,
}

impl StateFile {
    /// A local state file, with the backup at `PATH.backup`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self {
            backup: Some(disk::with_suffix(&path, ".backup")),
            path,
            errored: None,
            remote: None,
            encryption: Encryption::default(),
            may_be_blank: false,
        }
    }

    /// Where the state is, for messages.
    pub fn place(&self) -> String {
        self.remote
            .as_ref()
            .map_or_else(|| self.path.display().to_string(), ToString::to_string)
    }

    /// Tells this state from others. It is the same in every checkout, since a plan may be applied in another.
    pub(crate) fn location(&self) -> String {
        if self.remote.is_some() {
            return self.place();
        }
        let inside = std::env::current_dir()
            .ok()
            .and_then(|folder| self.path.strip_prefix(folder).ok());
        let parts = inside
            .unwrap_or(&self.path)
            .components()
            .filter(|part| *part != Component::CurDir);
        parts.collect::<PathBuf>().display().to_string()
    }

    pub(crate) fn journal_path(&self) -> PathBuf {
        disk::with_suffix(&self.path, ".journal")
    }

    /// Follows a symbolic link, so that every name of the file leads to the same journal.
    pub(crate) fn resolved(&self) -> Self {
        let target = || {
            let link = std::fs::read_link(&self.path).ok()?;
            Some(
                self.path
                    .canonicalize()
                    .unwrap_or_else(|_| disk::folder_of(&self.path).join(link)),
            )
        };
        Self {
            path: target().unwrap_or_else(|| self.path.clone()),
            ..self.clone()
        }
    }

    /// Whether runs add to the history. A remote state is not copied to this machine in the clear unless the user asks.
    pub fn keeps_history(&self) -> Result<bool> {
        match std::env::var_os(HISTORY_VARIABLE)
            .unwrap_or_default()
            .to_str()
        {
            Some("") => Ok(self.remote.is_none() || self.encryption.encrypts()),
            Some("1" | "true") => Ok(true),
            Some("0" | "false") => Ok(false),
            _ => Err(StateError::BackendSettings(format!(
                "{HISTORY_VARIABLE} must be 1 or 0."
            ))),
        }
    }
}
