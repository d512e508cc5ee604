//! Reads a state with its journal, and opens it under its lock.

use std::path::PathBuf;
use std::sync::Arc;

use crate::disk::{RealDisk, in_place};
use crate::file::StateFile;
use crate::journal::{self, Writer};
use crate::lock::{self, Lock};
use crate::remote::RemoteLock;
use crate::session::{Loaded, Session, Stored};
use crate::{Disk, History, LockRequest, Recovery, Result, StateError, disk, stream};

/// Takes no lock and changes nothing on disk.
pub fn read(file: &StateFile) -> Result<Loaded> {
    if let Some(session) = load_stream(file)? {
        return Ok(session.loaded);
    }
    Ok(load(file.resolved(), RealDisk::shared(), None)?.loaded)
}

/// Takes the lock, unless `lock` is `None`, and reads. The state does not change before [`Journal::begin`](crate::Journal::begin).
pub async fn open(file: &StateFile, lock: Option<&LockRequest>) -> Result<Session> {
    if let Some(session) = load_stream(file)? {
        return Ok(session);
    }
    open_on(file.resolved(), RealDisk::shared(), lock).await
}

/// `open`, on another disk than the real one.
pub async fn open_on(
    file: StateFile,
    disk: Arc<dyn Disk>,
    lock: Option<&LockRequest>,
) -> Result<Session> {
    if let Some(remote) = file.remote.clone() {
        let folder = disk::folder_of(&file.path);
        std::fs::create_dir_all(folder).map_err(StateError::io("create", folder))?;
        let unwanted_history = unwanted_history(&file)?;
        let mut session = match lock {
            Some(request) => {
                // As with a file, the lock comes before the read.
                let remote_lock = Some(RemoteLock::acquire(&disk, &file, &remote, request).await?);
                Session {
                    remote_lock,
                    ..caught_up(load(file, disk, None)?)?
                }
            }
            // Without the lock nothing is uploaded, since another run may be at work.
            None => load(file, disk, None)?,
        };
        session.loaded.recovery.unwanted_history = unwanted_history;
        return Ok(session);
    }
    // The lock comes before the read, or another run could write between the two.
    let lock = match lock {
        Some(request) => Some(Lock::acquire(&disk, &file.path, request).await?),
        None => None,
    };
    load(file, disk, lock)
}

fn unwanted_history(file: &StateFile) -> Result<Option<PathBuf>> {
    let history = History::of(file);
    if file.keeps_history()?
        || !history
            .has_plain_start()
            .map_err(StateError::io("list", &history.folder))?
    {
        return Ok(None);
    }
    Ok(Some(history.folder))
}

/// Clears what a killed run left of its lock, and says whether there was anything. A live lock is an error.
pub async fn clear_lock(file: &StateFile) -> Result<bool> {
    let path = file.resolved().path;
    let left = lock::info_path(&path).exists();
    let request = LockRequest {
        operation: "force-unlock".to_owned(),
        timeout: std::time::Duration::ZERO,
    };
    Lock::acquire(&RealDisk::shared(), &path, &request)
        .await
        .map(|_| left)
}

/// The file is read before the journal: if a writer is at work, the journal is then the newer of the two.
pub(crate) fn load(file: StateFile, disk: Arc<dyn Disk>, lock: Option<Lock>) -> Result<Session> {
    let content = match (&file.remote, &lock) {
        (Some(remote), _) => Ok(remote.get()?.map(|bytes| in_place::Content {
            bytes,
            is_torn: false,
        })),
        (None, Some(_)) => in_place::read_locked(&*disk, &file.path),
        (None, None) => in_place::read_unlocked(&*disk, &file.path),
    };
    let content = content.map_err(StateError::io("read", &file.path))?;
    let is_torn = content.as_ref().is_some_and(|content| content.is_torn);
    let mut placeholder_lineage = None;
    let stored = match content.map(|content| content.bytes) {
        None => None,
        // Placeholders and blank files come of local locks. From a backend they are not
        // excused.
        Some(bytes) if file.remote.is_some() => Some(decode(&file, bytes)?),
        Some(bytes) if lock::is_placeholder(&bytes) => {
            placeholder_lineage = lock::placeholder_lineage(&bytes);
            None
        }
        Some(bytes) => decode_unless_blank(&file, &*disk, bytes)?,
    };
    let mut session = new_session(file, disk, stored);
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
fn load_stream(file: &StateFile) -> Result<Option<Session>> {
    if file.remote.is_some() {
        return Ok(None);
    }
    let Some(bytes) = stream::read(&file.path).map_err(StateError::io("read", &file.path))? else {
        return Ok(None);
    };
    let stored = if bytes.is_empty() {
        None
    } else {
        Some(decode(file, bytes)?)
    };
    Ok(Some(Session {
        is_stream: true,
        ..new_session(file.clone(), RealDisk::shared(), stored)
    }))
}

/// A session with no lock, and with nothing from a journal.
fn new_session(file: StateFile, disk: Arc<dyn Disk>, stored: Option<Stored>) -> Session {
    let state = stored
        .as_ref()
        .map(|stored| stored.state.clone())
        .unwrap_or_default();
    Session {
        disk,
        location: file.location(),
        file,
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

fn decode_unless_blank(
    file: &StateFile,
    disk: &dyn Disk,
    bytes: Vec<u8>,
) -> Result<Option<Stored>> {
    if !lock::is_blank(&bytes) {
        return decode(file, bytes).map(Some);
    }
    if file.may_be_blank {
        return Ok(None);
    }
    let backup = disk::with_suffix(&file.path, ".backup");
    let folder = disk::folder_of(&file.path);
    let files = disk.list(folder).map_err(StateError::io("list", folder))?;
    // A backup shows that there was a state. Taken for empty, it would all be created again.
    if files
        .iter()
        .any(|(path, length)| path.file_name() == backup.file_name() && *length > 0)
    {
        return Err(StateError::EmptyBesideBackup {
            path: file.path.clone(),
            backup,
        });
    }
    Ok(None)
}

fn decode(file: &StateFile, bytes: Vec<u8>) -> Result<Stored> {
    let unreadable = |cause| StateError::Unreadable {
        path: file.place().into(),
        cause,
    };
    let (state, outdated) = file.encryption.decode(&bytes).map_err(unreadable)?;
    Ok(Stored {
        state,
        bytes,
        outdated,
    })
}

/// Uploads what only the journal holds. Even a plan does, since others may work from the backend once it unlocks.
///
/// That also ends the journal, which has parts of the state in it.
fn caught_up(mut session: Session) -> Result<Session> {
    let recovery = session.loaded.recovery.clone();
    // A journal with only doubts has nothing to upload, and a live one is its writer's to
    // upload.
    if !recovery.has_values || recovery.live {
        return Ok(session);
    }
    let disk = session.disk.clone();
    let file = session.file.clone();
    // The run that made these results has left them there if it could.
    session.file.errored = None;
    Writer::begin(session)?.finish()?;
    let mut session = load(file, disk, None)?;
    session.loaded.recovery = Recovery {
        uploaded: recovery.replayed > 0,
        ..recovery
    };
    Ok(session)
}
