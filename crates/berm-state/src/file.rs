//! One state file, with the backup and the journal beside it.

use std::path::{Component, PathBuf};
use std::sync::Arc;

use crate::disk::{RealDisk, in_place};
use crate::journal::{self, Writer};
use crate::location::StateFile;
use crate::lock::{self, Lock};
use crate::remote::RemoteLock;
use crate::session::{Loaded, Session, Stored};
use crate::{
    Disk, Encryption, History, Journal, LockRequest, Queue, Recovery, Result, StateError, disk,
    stream,
};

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
        }
    }

    /// Takes no lock and changes nothing on disk.
    pub fn read(&self) -> Result<Loaded> {
        if let Some(session) = self.load_stream()? {
            return Ok(session.loaded);
        }
        Ok(self.resolved().load(RealDisk::shared(), None)?.loaded)
    }

    /// Takes the lock, unless `lock` is `None`, and reads. The state does not change before `into_journal`.
    pub async fn open(&self, lock: Option<&LockRequest>) -> Result<Session> {
        if let Some(session) = self.load_stream()? {
            return Ok(session);
        }
        self.resolved().open_on(RealDisk::shared(), lock).await
    }

    /// `open`, on another disk than the real one.
    pub async fn open_on(self, disk: Arc<dyn Disk>, lock: Option<&LockRequest>) -> Result<Session> {
        if let Some(remote) = self.remote.clone() {
            let folder = disk::folder_of(&self.path);
            std::fs::create_dir_all(folder).map_err(StateError::io("create", folder))?;
            let unwanted_history = self.unwanted_history()?;
            let mut session = match lock {
                Some(request) => {
                    let remote_lock =
                        Some(RemoteLock::acquire(&disk, &self, &remote, request).await?);
                    Session {
                        remote_lock,
                        ..self.load(disk, None)?.caught_up()?
                    }
                }
                // Without the lock nothing is uploaded, since another run may be at work.
                None => self.load(disk, None)?,
            };
            session.loaded.recovery.unwanted_history = unwanted_history;
            return Ok(session);
        }
        let lock = match lock {
            Some(request) => Some(Lock::acquire(&disk, &self.path, request).await?),
            None => None,
        };
        self.load(disk, lock)
    }

    /// Where the state is, for messages.
    pub fn place(&self) -> String {
        self.remote
            .as_ref()
            .map_or_else(|| self.path.display().to_string(), ToString::to_string)
    }

    /// Tells this state from others. It is the same in every checkout, since a plan may be applied in another.
    fn location(&self) -> String {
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

    fn unwanted_history(&self) -> Result<Option<PathBuf>> {
        let history = self.history();
        if self.keeps_history()?
            || !history
                .has_plain_start()
                .map_err(StateError::io("list", &history.folder))?
        {
            return Ok(None);
        }
        Ok(Some(history.folder))
    }

    pub fn history(&self) -> History {
        History::beside(RealDisk::shared(), &self.resolved())
    }

    /// Clears what a killed run left of its lock, and says whether there was anything. A live lock is an error.
    pub async fn clear_lock(&self) -> Result<bool> {
        let path = self.resolved().path;
        let left = lock::info_path(&path).exists();
        let request = LockRequest {
            operation: "force-unlock".to_owned(),
            timeout: std::time::Duration::ZERO,
        };
        Lock::acquire(&RealDisk::shared(), &path, &request)
            .await
            .map(|_| left)
    }

    pub(crate) fn journal_path(&self) -> PathBuf {
        disk::with_suffix(&self.path, ".journal")
    }

    /// Follows a symbolic link, so that every name of the file leads to the same journal.
    fn resolved(&self) -> Self {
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

    /// The file is read before the journal: if a writer is at work, the journal is then the newer of the two.
    pub(crate) fn load(self, disk: Arc<dyn Disk>, lock: Option<Lock>) -> Result<Session> {
        let content = match (&self.remote, &lock) {
            (Some(remote), _) => Ok(remote.get()?.map(|bytes| in_place::Content {
                bytes,
                is_torn: false,
            })),
            (None, Some(_)) => in_place::read_locked(&*disk, &self.path),
            (None, None) => in_place::read_unlocked(&*disk, &self.path),
        };
        let content = content.map_err(StateError::io("read", &self.path))?;
        let is_torn = content.as_ref().is_some_and(|content| content.is_torn);
        let mut placeholder_lineage = None;
        let stored = match content.map(|content| content.bytes) {
            None => None,
            // Placeholders and blank files come of local locks. From a backend they are not
            // excused.
            Some(bytes) if self.remote.is_some() => Some(self.decode(bytes)?),
            Some(bytes) if lock::is_placeholder(&bytes) => {
                placeholder_lineage = lock::placeholder_lineage(&bytes);
                None
            }
            Some(bytes) => self.decode_unless_blank(&*disk, bytes)?,
        };
        let mut session = self.session(disk, stored);
        let Session {
            disk, file, loaded, ..
        } = &mut session;
        let recovery = journal::recover(
            &**disk,
            &file.journal_path(),
            &file.encryption,
            &mut loaded.state,
        )?;
        // A first run that was killed may have left nothing but its journal.
        loaded.exists |= recovery.replayed > 0 || !recovery.in_doubt.is_empty();
        loaded.recovery = Recovery {
            is_torn,
            ..recovery
        };
        Ok(Session {
            lock,
            placeholder_lineage,
            ..session
        })
    }

    /// A session on what a stream holds. `None` unless the path names a pipe or a device.
    fn load_stream(&self) -> Result<Option<Session>> {
        if self.remote.is_some() {
            return Ok(None);
        }
        let Some(bytes) = stream::read(&self.path).map_err(StateError::io("read", &self.path))?
        else {
            return Ok(None);
        };
        let stored = if bytes.is_empty() {
            None
        } else {
            Some(self.decode(bytes)?)
        };
        Ok(Some(Session {
            is_stream: true,
            ..self.clone().session(RealDisk::shared(), stored)
        }))
    }

    /// A session with no lock, and with nothing from a journal.
    fn session(self, disk: Arc<dyn Disk>, stored: Option<Stored>) -> Session {
        let state = stored
            .as_ref()
            .map(|stored| stored.state.clone())
            .unwrap_or_default();
        Session {
            disk,
            location: self.location(),
            file: self,
            command: "write".to_owned(),
            lock: None,
            remote_lock: None,
            loaded: Loaded {
                state,
                exists: stored.is_some(),
                recovery: Recovery::default(),
            },
            stored,
            placeholder_lineage: None,
            is_stream: false,
        }
    }

    fn decode_unless_blank(&self, disk: &dyn Disk, bytes: Vec<u8>) -> Result<Option<Stored>> {
        if lock::is_blank(&bytes) {
            let backup = disk::with_suffix(&self.path, ".backup");
            let folder = disk::folder_of(&self.path);
            let files = disk.list(folder).map_err(StateError::io("list", folder))?;
            // A backup shows that there was a state. Taken for empty, it would all be created
            // again.
            if files
                .iter()
                .any(|(path, length)| path.file_name() == backup.file_name() && *length > 0)
            {
                return Err(StateError::EmptyBesideBackup {
                    path: self.path.clone(),
                    backup,
                });
            }
            return Ok(None);
        }
        self.decode(bytes).map(Some)
    }

    fn decode(&self, bytes: Vec<u8>) -> Result<Stored> {
        let unreadable = |cause| StateError::Unreadable {
            path: self.place().into(),
            cause,
        };
        let (state, outdated) = self.encryption.decode(&bytes).map_err(unreadable)?;
        Ok(Stored {
            state,
            bytes,
            outdated,
        })
    }
}

impl Session {
    /// Uploads what only the journal holds. Even a plan does, since others may work from the backend once it unlocks.
    ///
    /// That also ends the journal, which has parts of the state in it.
    fn caught_up(mut self) -> Result<Self> {
        let recovery = self.loaded.recovery.clone();
        // A journal with only doubts has nothing to upload, and a live one is its writer's to
        // upload.
        if !recovery.has_values || recovery.live {
            return Ok(self);
        }
        let disk = self.disk.clone();
        let file = self.file.clone();
        // The run that made these results has left them there if it could.
        self.file.errored = None;
        Writer::begin(self)?.finish()?;
        let mut session = file.load(disk, None)?;
        session.loaded.recovery = Recovery {
            uploaded: recovery.replayed > 0,
            ..recovery
        };
        Ok(session)
    }

    /// Begins to write, after folding in a journal that was left behind. Conflicts are not reported again.
    pub fn into_journal(self) -> Result<Journal> {
        Journal::spawn(Writer::begin(self)?)
    }

    /// `into_journal` without a thread: nothing is written until the caller serves the queue.
    pub fn into_journal_and_queue(self) -> Result<(Journal, Queue)> {
        Ok(Journal::new(Writer::begin(self)?))
    }
}
