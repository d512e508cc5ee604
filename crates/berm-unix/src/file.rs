//! A file's kind and identity, its time of change, links to it, writes at an offset, and syncs.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::Duration;

/// What tells a file from all others that exist at the same time, whatever their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    pub device: u64,
    pub inode: u64,
}

pub fn identity(metadata: &Metadata) -> Identity {
    Identity {
        device: metadata.dev(),
        inode: metadata.ino(),
    }
}

pub fn is_device(metadata: &Metadata) -> bool {
    metadata.file_type().is_char_device() || metadata.file_type().is_block_device()
}

/// A device, a pipe or a socket, which can be neither replaced nor read twice.
pub fn is_stream(metadata: &Metadata) -> bool {
    !metadata.is_file() && !metadata.is_dir()
}

/// Whether an existing file can be reached only through a descriptor, as a shell's here-document can.
pub fn is_nameless(path: &Path) -> bool {
    match path.canonicalize() {
        // On macOS these are no links, so the file's name is never learned.
        Ok(real) => real.starts_with("/dev/fd"),
        // On Linux they are links, which lead nowhere once the file is deleted.
        Err(_) => path.is_symlink(),
    }
}

/// The time from 1970 to the last change. Unlike the time of modification, no program can set it.
pub fn changed_at(metadata: &Metadata) -> Duration {
    Duration::new(
        metadata.ctime().unsigned_abs(),
        u32::try_from(metadata.ctime_nsec()).unwrap_or(0),
    )
}

pub fn symlink(original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}

/// Leaves the file's position alone, so threads may share the file.
pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data()
        .or_else(|error| sync_without_drive(file, error))
}

pub fn sync_all(file: &File) -> io::Result<()> {
    file.sync_all()
        .or_else(|error| sync_without_drive(file, error))
}

/// On macOS the standard library syncs with `F_FULLFSYNC`, which also empties the drive's cache. Network file systems
/// do not have that. Any other error stands, since a second sync could succeed although the data is lost.
fn sync_without_drive(file: &File, error: io::Error) -> io::Result<()> {
    let is_lacking =
        matches!(error.raw_os_error(), Some(libc::ENOTTY | libc::EINVAL)) || is_unsupported(&error);
    if !cfg!(target_os = "macos") || !is_lacking {
        return Err(error);
    }
    // SAFETY: the descriptor is open, and the call takes no pointers.
    if unsafe { libc::fsync(file.as_raw_fd()) } == 0 {
        return Ok(());
    }
    let error = io::Error::last_os_error();
    // Callers go by the kind, which the standard library gives to only one of the two numbers.
    if is_unsupported(&error) {
        return Err(io::Error::new(io::ErrorKind::Unsupported, error));
    }
    Err(error)
}

/// These are one number on Linux, and two on macOS.
fn is_unsupported(error: &io::Error) -> bool {
    [Some(libc::ENOTSUP), Some(libc::EOPNOTSUPP)].contains(&error.raw_os_error())
}
