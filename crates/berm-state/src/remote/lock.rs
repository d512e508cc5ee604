//! The lock on a remote state.
//!
//! Most services keep a lock whose holder has died. So its id is noted in a file beside the journal, which the holder
//! keeps locked. A run that can lock the note knows that every id in it is dead, and releases such a lock itself.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{OutageLimit, Remote};
use crate::{
    Disk, DiskFile, LockInfo, LockRequest, Result, State, StateError, StateFile, disk, late,
};

const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// Dropping it releases the lock if that can be done.
pub struct RemoteLock {
    remote: Arc<dyn Remote>,
    id: Option<String>,
    note: Option<Note>,
    outage_limit: OutageLimit,
}

impl RemoteLock {
    pub async fn acquire(
        disk: &Arc<dyn Disk>,
        file: &StateFile,
        remote: &Arc<dyn Remote>,
        request: &LockRequest,
    ) -> Result<Self> {
        let began = Instant::now();
        tracing::info!("locking {remote}");
        loop {
            match Self::attempt(disk, file, remote, &request.operation) {
                Err(StateError::LockedRemotely { .. }) if began.elapsed() < request.timeout => {
                    tracing::debug!("another run holds the lock");
                    tokio::time::sleep(RETRY_PAUSE).await
                }
                result => return result,
            }
        }
    }

    fn attempt(
        disk: &Arc<dyn Disk>,
        file: &StateFile,
        remote: &Arc<dyn Remote>,
        operation: &str,
    ) -> Result<Self> {
        let outage_limit = OutageLimit::from_env()?;
        let info = LockInfo::new(operation, remote.to_string());
        let path = disk::with_suffix(&file.path, ".lock");
        // Noted before the service is asked, or a kill in between would leave a lock that nobody
        // knows.
        let note = Note::add(disk, &path, &info.id).map_err(StateError::io("write", &path))?;
        let blank = || {
            file.encryption.encode(&State {
                lineage: uuid::Uuid::new_v4().to_string(),
                ..State::default()
            })
        };
        let mut outcome = remote.lock(&info, &blank);
        if let (
            Err(StateError::LockedRemotely {
                holder: Some(holder),
                ..
            }),
            Some(note),
        ) = (&outcome, &note)
            && note.dead.contains(&holder.id)
        {
            outcome = remote
                .unlock(&holder.id)
                .and_then(|()| remote.lock(&info, &blank));
        }
        // Only a refusal shows that no noted id holds the lock. After any other error, one may.
        if let (Err(StateError::LockedRemotely { .. }), Some(note)) = (&outcome, &note) {
            note.remove();
        }
        outcome.map(|()| Self {
            remote: remote.clone(),
            id: Some(info.id),
            note,
            outage_limit,
        })
    }

    /// The backend has been waited for in vain, so the release gets one attempt.
    pub fn stop_waiting(&mut self) {
        self.outage_limit = OutageLimit::default();
    }

    pub fn release(&mut self) -> Result<()> {
        let Some(id) = self.id.take() else {
            return Ok(());
        };
        tracing::info!("unlocking {}", self.remote);
        self.outage_limit.retry(|| self.remote.unlock(&id)).map_err(|error| {
            let way_out =
                format!("The next run in this folder releases the lock, and so does `berm force-unlock {id}`.");
            StateError::Backend(format!("{error} {way_out}"))
        })?;
        // Only after the release, since the next run needs the note to release the lock itself.
        self.note.take().inspect(Note::remove);
        Ok(())
    }
}

impl Drop for RemoteLock {
    fn drop(&mut self) {
        if let Err(error) = self.release() {
            late::warn("The state lock was not released", error.to_string());
        }
    }
}

/// A line for each id. It begins with the file's inode and time of birth, so that it says nothing in a copy of the
/// folder, where its holder's lock on the file does not show.
struct Note {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    dead: Vec<String>,
    _locked: Box<dyn DiskFile>,
}

impl Note {
    /// Adds `id` to the note at `path`. `None` while another run in this folder holds it.
    fn add(disk: &Arc<dyn Disk>, path: &Path, id: &str) -> io::Result<Option<Self>> {
        let Some((file, _)) = disk.open_locked(path)? else {
            return Ok(None);
        };
        let about = path.metadata()?;
        let text = disk.read(path)?;
        let birth = about
            .created()
            .ok()
            .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let own = format!(
            "{}-{} ",
            berm_unix::file::identity(&about).inode,
            birth.unwrap_or_default().as_nanos()
        );
        file.append(text.len() as u64, format!("{own}{id}\n").as_bytes())?;
        let dead = String::from_utf8_lossy(&text)
            .lines()
            .filter_map(|line| Some(line.strip_prefix(&own)?.into()))
            .collect();
        Ok(Some(Self {
            disk: disk.clone(),
            path: path.to_owned(),
            dead,
            _locked: file,
        }))
    }

    fn remove(&self) {
        // A note that stays does no harm: its ids hold no lock.
        self.disk.remove(&self.path).ok();
    }
}
