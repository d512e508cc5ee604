//! Every step that makes the state or the journal durable, built on the few operations of a [`Disk`].

pub(crate) mod in_place;
mod real;

use std::io;
use std::path::{Path, PathBuf};

#[cfg(test)]
pub(crate) use real::STEPS_LEFT;
pub(crate) use real::{RealDisk, create_durable_folders};

/// The file system, as far as a state needs it. A simulation supplies one that fails, and forgets what was not synced.
pub trait Disk: Send + Sync {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// The files of a folder, with their lengths.
    fn list(&self, folder: &Path) -> io::Result<Vec<(PathBuf, u64)>>;

    /// Makes a file that only its owner can open. Fails if there is one.
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Makes a folder that only its owner can enter, unless there is one.
    fn create_folder(&self, path: &Path) -> io::Result<()>;

    /// Opens or creates the file, and says whether it is new. Only its owner can open a new one.
    fn open(&self, path: &Path) -> io::Result<(Box<dyn DiskFile>, bool)>;

    /// Writes to `path` if it is a device or a pipe, and says whether it is.
    fn write_if_stream(&self, _path: &Path, _bytes: &[u8]) -> io::Result<bool> {
        Ok(false)
    }

    /// Opens a new file or folder to those who may write `state`, as far as that can be done, since they need it too.
    fn share(&self, _path: &Path, _state: &Path) {}

    /// Opens or creates the file, locks it, and says whether it is new. `None` if someone else holds it.
    fn open_locked(&self, path: &Path) -> io::Result<Option<(Box<dyn DiskFile>, bool)>>;

    fn is_locked(&self, path: &Path) -> bool;

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Makes the names durable in the folder that holds `path`.
    fn sync_folder(&self, path: &Path) -> io::Result<()>;
}

/// An open file. Dropping it releases its lock.
pub trait DiskFile: Send + Sync {
    fn length(&self) -> io::Result<u64>;

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    fn set_length(&self, length: u64) -> io::Result<()>;

    fn sync(&self) -> io::Result<()>;

    fn lock(&self) -> io::Result<()>;

    fn is_open_elsewhere(&self) -> bool {
        false
    }
}

impl dyn DiskFile {
    /// Makes `bytes` the end of the file, from `offset` on. A failure leaves the file whole up to `offset`.
    pub(crate) fn append(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_at(offset, bytes)
            .and_then(|()| self.sync())
            // The write's error is the one to give, even if the truncation fails too.
            .inspect_err(|_| drop(self.truncate(offset)))
    }

    pub(crate) fn truncate(&self, length: u64) -> io::Result<()> {
        self.set_length(length)?;
        self.sync()
    }
}

impl dyn Disk {
    /// Puts a synced file in the place of `path` in one step, which `sync_folder` then makes durable.
    /// A lock belongs to a file and not to its name, so with `locked` the new file is locked before it takes the name.
    /// It is shared with those who may write `state`.
    pub(crate) fn replace(
        &self,
        path: &Path,
        bytes: &[u8],
        locked: bool,
        state: &Path,
    ) -> io::Result<Box<dyn DiskFile>> {
        let draft = with_suffix(path, ".draft");
        let attempt = || {
            // A run that was killed may have left one, and `create` opens no file that exists.
            optional(self.remove(&draft))?;
            let file = self.create(&draft)?;
            self.share(&draft, state);
            if locked {
                file.lock()?;
            }
            // This syncs, or a power cut could leave the name on a file without its content.
            file.append(0, bytes)?;
            self.rename(&draft, path)?;
            Ok(file)
        };
        attempt().inspect_err(|_| drop(self.remove(&draft)))
    }

    /// Writes through whatever is at `path`. That needs no guard against a crash, while `state` still has the content.
    pub(crate) fn write_backup(&self, path: &Path, bytes: &[u8], state: &Path) -> io::Result<()> {
        if self.write_if_stream(path, bytes)? {
            return Ok(());
        }
        let (file, created) = match self.open(path) {
            // A teammate's private backup must not stop the state from being saved.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return self.replace(path, bytes, false, state).map(drop);
            }
            opened => opened?,
        };
        if created {
            self.share(path, state);
        }
        overwrite(&*file, bytes)
    }
}

/// Turns "not found" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// `.NAME.SUFFIX`, beside `path`.
pub fn hidden_beside(path: &Path, suffix: &str) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!(
        ".{}.{suffix}",
        name.strip_prefix('.').unwrap_or(&name)
    ))
}

/// Makes `bytes` the file's whole and durable content, with no guard against a crash.
pub fn overwrite(file: &dyn DiskFile, bytes: &[u8]) -> io::Result<()> {
    let length = usize::try_from(file.length()?).map_err(io::Error::other)?;
    if length <= bytes.len() {
        file.write_at(0, bytes)?;
        return file.sync();
    }
    // Spaces cover the old end in the same write, so a kill before the truncation leaves valid JSON.
    let mut padded = bytes.to_vec();
    padded.resize(length, b' ');
    file.write_at(0, &padded)?;
    file.set_length(bytes.len() as u64)?;
    file.sync()
}
