//! The lock on a state file, which excludes Terraform and OpenTofu as well as berm.
//!
//! It goes with its holder, so there are no stale locks.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::lock_info::{LockInfo, LockRequest};
use crate::{Disk, DiskFile, Result, StateError, disk};

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// A file that is made only to be locked holds this, a lineage and `"}`. It is not empty, so it is never taken for a
/// torn write, and it is a valid state, in case berm is killed and Terraform runs next.
const PLACEHOLDER: &str = r#"{"version":4,"terraform_version":"1.0.0","serial":0,"outputs":{},"resources":[],"lineage":""#;
const PLACEHOLDER_LENGTH: usize = PLACEHOLDER.len() + uuid::fmt::Hyphenated::LENGTH + 2;

pub(crate) fn is_placeholder(bytes: &[u8]) -> bool {
    bytes.len() == PLACEHOLDER_LENGTH && bytes.starts_with(PLACEHOLDER.as_bytes())
}

/// A first run takes it as its own. If the run is killed, its journal then belongs with what Terraform makes of the file.
pub(crate) fn placeholder_lineage(bytes: &[u8]) -> Option<String> {
    crate::Label::read(bytes).map(|label| label.lineage)
}

/// Whether a state file holds nothing yet. After a power cut, a placeholder can have its length and none of its
/// content.
pub(crate) fn is_blank(bytes: &[u8]) -> bool {
    bytes.is_empty() || (bytes.len() == PLACEHOLDER_LENGTH && bytes.iter().all(|&byte| byte == 0))
}

pub(crate) struct Lock {
    disk: Arc<dyn Disk>,
    /// Every file that has been the state during this run. A waiter may have any of them open.
    files: Vec<Box<dyn DiskFile>>,
    path: PathBuf,
    /// Whether the file was made only to be locked, and so goes with the lock unless it is used.
    placeholder: bool,
}

impl Lock {
    pub async fn acquire(disk: &Arc<dyn Disk>, path: &Path, request: &LockRequest) -> Result<Self> {
        let began = Instant::now();
        tracing::info!("locking {}", path.display());
        loop {
            if let Some(lock) = Self::attempt(disk, path, &request.operation)
                .map_err(StateError::io("lock", path))?
            {
                return Ok(lock);
            }
            if began.elapsed() >= request.timeout {
                // Only for the message. The state is locked whether or not its holder can be named.
                let holder = disk
                    .read(&info_path(path))
                    .ok()
                    .and_then(|bytes| serde_json::from_slice(&bytes).ok());
                return Err(StateError::Locked {
                    path: path.to_owned(),
                    holder,
                });
            }
            tracing::trace!("another run holds the lock");
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    pub fn attempt(disk: &Arc<dyn Disk>, path: &Path, operation: &str) -> io::Result<Option<Self>> {
        let Some((file, created)) = disk.open_locked(path)? else {
            return Ok(None);
        };
        // Another run may have made the file and written a state before this one got the lock.
        let placeholder = created && file.length()? == 0;
        let content = format!("{PLACEHOLDER}{}\"}}", uuid::Uuid::new_v4());
        let written = if placeholder {
            file.write_at(0, content.as_bytes())
        } else {
            Ok(())
        };
        let lock = Self {
            disk: disk.clone(),
            files: vec![file],
            path: path.to_owned(),
            placeholder,
        };
        // Only now, so that dropping `lock` removes a placeholder that is half written.
        written?;
        let info = LockInfo::new(operation, path.display().to_string());
        // This run holds the lock, so a file that names a holder is from one that was killed.
        disk::optional(disk.remove(&info_path(path)))?;
        disk.create(&info_path(path))?
            .write_at(0, info.to_json().as_bytes())?;
        disk.share(&info_path(path), path);
        Ok(Some(lock))
    }

    /// Comes before each write. If an editor or a checkout has put another file under the name, locks that too.
    pub fn prepare_write(&mut self) -> io::Result<()> {
        if let Some((file, _)) = self.disk.open_locked(&self.path)? {
            self.files.push(file);
        }
        Ok(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A file that stays locks nothing, and the next holder replaces it.
        self.disk.remove(&info_path(&self.path)).ok();
        // A Terraform that waits for the placeholder would write its results to a file without a name.
        if !self.placeholder || self.files.iter().any(|file| file.is_open_elsewhere()) {
            return;
        }
        // This run, or one with -lock=false, may have put a real state there.
        if self
            .disk
            .read(&self.path)
            .is_ok_and(|bytes| bytes.len() < PLACEHOLDER_LENGTH || is_placeholder(&bytes))
        {
            self.disk.remove(&self.path).ok();
        }
    }
}

pub(crate) fn info_path(state: &Path) -> PathBuf {
    disk::hidden_beside(state, "lock.info")
}
