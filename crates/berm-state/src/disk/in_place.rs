//! Rewrites a file without giving it a new inode, and still survives a crash.
//!
//! A rename will not do for a state. A waiting Terraform keeps the file open, and later locks, reads and writes that
//! inode, whatever has its name by then. The mode, the owner and hard links belong to the inode too.
//!
//! So the old and the new content first become durable in `NAME.pending`. A file that is then found to be a mixture of
//! the two stands for the new content. Anything else is somebody's later work, and stands for itself.

use std::io;
use std::path::{Path, PathBuf};

use super::{Disk, optional, overwrite, with_suffix};

const HEADER: &str = "berm pending 1\n";

pub struct Content {
    pub bytes: Vec<u8>,
    /// The file itself has only a part of them.
    pub is_torn: bool,
}

struct Pending<'a> {
    old: &'a [u8],
    new: &'a [u8],
}

pub fn pending_path(path: &Path) -> PathBuf {
    with_suffix(path, ".pending")
}

/// Reads a file for a caller that keeps writers out. `None` if there is no such file.
pub fn read_locked(disk: &dyn Disk, path: &Path) -> io::Result<Option<Content>> {
    let Some(found) = optional(disk.read(path))? else {
        return Ok(None);
    };
    if let Some(stored) = optional(disk.read(&pending_path(path)))? {
        let pending = Pending::decode(&stored).ok_or_else(|| {
            io::Error::other(format!(
                "{} is damaged, or a later berm wrote it",
                pending_path(path).display()
            ))
        })?;
        if pending.has_torn(&found) {
            return Ok(Some(Content {
                bytes: pending.new.to_vec(),
                is_torn: true,
            }));
        }
    }
    Ok(Some(Content {
        bytes: found,
        is_torn: false,
    }))
}

/// Reads a file for a caller that may meet a writer at work.
pub fn read_unlocked(disk: &dyn Disk, path: &Path) -> io::Result<Option<Content>> {
    loop {
        let Some(content) = read_locked(disk, path)? else {
            return Ok(None);
        };
        // A rewrite may have torn the read and then ended, taking its pending file along. The file then differs.
        if content.is_torn || optional(disk.read(path))?.as_ref() == Some(&content.bytes) {
            return Ok(Some(content));
        }
    }
}

/// Gives a file new content. After a failure the file stands for its old content, or at worst for the new.
pub fn write(disk: &(dyn Disk + 'static), path: &Path, new: &[u8]) -> io::Result<()> {
    // The pending file of an earlier write may be all that makes the file whole.
    complete_pending(disk, path)?;
    let Some(old) = optional(disk.read(path))? else {
        // Nobody can be waiting on a file that does not exist, so a rename will do.
        disk.replace(path, new, false, path)?;
        return disk.sync_folder(path);
    };
    let (file, _) = disk.open(path)?;
    // A mixture is recognised only if the disk really held `old`.
    file.sync()?;
    let pending = pending_path(path);
    disk.replace(&pending, &Pending { old: &old, new }.encode(), false, path)?;
    // The file may be torn only once its pending file would survive a power cut.
    disk.sync_folder(&pending)?;
    if let Err(error) = overwrite(&*file, new) {
        // Other tools know nothing of the pending file. The old content needs no new room, so it usually fits.
        if overwrite(&*file, &old).is_ok() {
            disk.remove(&pending)?;
        }
        return Err(error);
    }
    disk.remove(&pending)
}

/// Completes a rewrite that was cut off, if there is one.
pub fn complete_pending(disk: &dyn Disk, path: &Path) -> io::Result<()> {
    let pending = pending_path(path);
    if optional(disk.read(&pending))?.is_none() {
        return Ok(());
    }
    // Even a file that reads as whole may be so only in the cache.
    if let Some(content) = read_locked(disk, path)? {
        overwrite(&*disk.open(path)?.0, &content.bytes)?;
    }
    disk.remove(&pending)
}

impl<'a> Pending<'a> {
    fn encode(&self) -> Vec<u8> {
        let head = format!("{HEADER}{} {:08x}\n", self.old.len(), self.checksum());
        [head.as_bytes(), self.old, self.new].concat()
    }

    fn decode(stored: &'a [u8]) -> Option<Self> {
        let mut parts = stored
            .strip_prefix(HEADER.as_bytes())?
            .splitn(2, |&byte| byte == b'\n');
        let (length, checksum) = std::str::from_utf8(parts.next()?).ok()?.split_once(' ')?;
        let (old, new) = parts.next()?.split_at_checked(length.parse().ok()?)?;
        let pending = Self { old, new };
        (u32::from_str_radix(checksum, 16) == Ok(pending.checksum())).then_some(pending)
    }

    fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.old);
        hasher.update(self.new);
        hasher.finalize()
    }

    /// Whether `found` is what a part of this rewrite leaves. It may well be valid JSON, so parsing would not tell.
    fn has_torn(&self, found: &[u8]) -> bool {
        let shorter = self.old.len().min(self.new.len());
        let longer = self.old.len().max(self.new.len());
        if found == self.old || found == self.new || !(shorter..=longer).contains(&found.len()) {
            return false;
        }
        found.iter().enumerate().all(|(at, byte)| {
            // Past the shorter content there may also be padding, or room that was never written.
            let is_filler = at >= shorter && matches!(byte, b' ' | 0);
            is_filler || self.old.get(at) == Some(byte) || self.new.get(at) == Some(byte)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::RealDisk;

    const FORMAT_1: &[u8] = include_bytes!("../../fixtures/format-1.pending");
    const OLD: &str = r#"{"serial":1,"id":"aaaa"}"#;
    const NEW: &str = r#"{"serial":2,"id":"bbbb"}   "#;

    #[test]
    fn a_mixture_stands_for_the_new_content_and_anything_else_for_itself() {
        assert_eq!(
            Pending {
                old: OLD.as_bytes(),
                new: NEW.as_bytes()
            }
            .encode(),
            FORMAT_1
        );
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state");
        let later = r#"{"serial":2,"id":"cccc"}"#;
        for (found, meant) in [
            (OLD, OLD),
            (NEW, NEW),
            (r#"{"serial":1,"id":"abba"}"#, NEW),
            (later, later),
            ("", ""),
        ] {
            std::fs::write(&path, found).unwrap();
            std::fs::write(pending_path(&path), FORMAT_1).unwrap();
            assert_eq!(
                read_unlocked(&RealDisk, &path).unwrap().unwrap().bytes,
                meant.as_bytes()
            );
            complete_pending(&RealDisk, &path).unwrap();
            assert_eq!(std::fs::read_to_string(&path).unwrap(), meant);
            assert!(!pending_path(&path).exists());
        }
        std::fs::write(pending_path(&path), &FORMAT_1[..FORMAT_1.len() - 1]).unwrap();
        assert!(read_locked(&RealDisk, &path).is_err());
    }

    #[test]
    fn a_reader_without_the_lock_never_sees_a_mixture() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state");
        let content = |round: u8| vec![b'A' + round; 200_000 + 50_000 * usize::from(round % 3)];
        write(&RealDisk, &path, &content(0)).unwrap();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| {
                (1..40).for_each(|round| write(&RealDisk, &path, &content(round)).unwrap())
            });
            while !writer.is_finished() {
                let bytes = read_unlocked(&RealDisk, &path).unwrap().unwrap().bytes;
                assert!(bytes == content(bytes[0] - b'A'));
            }
        });
    }
}
