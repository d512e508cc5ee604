//! Puts a local state aside once it lives in a backend.

use std::io;
use std::path::PathBuf;

use crate::disk::{self, in_place};
use crate::{History, Result, Session, StateError, StateFile, copies};

/// Makes the file its own backup, so that nothing takes it for the present state. `session` keeps it locked meanwhile.
///
/// Gives the copies that stay in the clear. None is deleted: they are the way back from a move to the wrong place,
/// and hold earlier states that the backend has never had.
pub fn retire(file: &StateFile, session: &Session) -> Result<Vec<PathBuf>> {
    // Others may use what a link leads to, and would take a missing file for an empty state.
    if file.path.is_symlink() {
        session
            .disk
            .remove(&file.path)
            .map_err(StateError::io("remove", &file.path))?;
        return Ok(vec![session.file.path.clone()]);
    }
    put_aside(session).map_err(StateError::io("put aside", &file.path))
}

fn put_aside(session: &Session) -> io::Result<Vec<PathBuf>> {
    let disk = &*session.disk;
    let file = &session.file;
    let history = History::beside(session.disk.clone(), file);
    // The backup is a copy of the file's bytes, so a write that was cut off is completed first.
    in_place::complete_pending(disk, &file.path)?;
    // The journal goes first, since it could not be used without its state.
    match &session.loaded.recovery.kept_at {
        Some(kept_at) => disk::optional(disk.rename(&file.journal_path(), kept_at))?,
        None => disk::optional(disk.remove(&file.journal_path()))?,
    };
    if let Some(bytes) = disk::optional(disk.read(&file.path))? {
        disk.write_backup(
            &disk::with_suffix(&file.path, ".backup"),
            &bytes,
            &file.path,
        )?;
    }
    // Only once the backup has its bytes, so that a crash leaves one of the two.
    disk::optional(disk.remove(&file.path))?;
    if file.encryption.encrypts() {
        copies::renew(disk, file)?;
        history.renew()?;
        return Ok(Vec::new());
    }
    let mut left: Vec<_> = copies::list(disk, file)?
        .into_iter()
        .map(|(path, _)| path)
        .collect();
    if history.has_plain_start()? {
        left.push(history.folder);
    }
    Ok(left)
}
