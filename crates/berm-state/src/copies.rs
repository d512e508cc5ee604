//! The copies beside a state: its backups, and the journals that were kept for their conflicts.

use std::io;
use std::path::PathBuf;

use crate::disk::in_place;
use crate::journal::frame;
use crate::{Disk, StateFile, disk};

pub(crate) enum Kind {
    Backup,
    Journal,
}

/// The copies of a state. It leaves out what is empty, as a device or a pipe is.
pub(crate) fn list(disk: &dyn Disk, file: &StateFile) -> io::Result<Vec<(PathBuf, Kind)>> {
    let own = format!(
        "{}.",
        file.path.file_name().unwrap_or_default().to_string_lossy()
    );
    let is_number = |text: &str, radix| text.chars().all(|c| c.is_digit(radix));
    let mut copies = Vec::new();
    for (path, length) in disk.list(disk::folder_of(&file.path))? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let kind = match name
            .strip_prefix(&own)
            .map(|rest| rest.split_once('.').unwrap_or(("", rest)))
        {
            Some((time, "backup")) if is_number(time, 10) => Kind::Backup,
            Some(("journal", sum)) if is_number(sum, 16) => Kind::Journal,
            _ => continue,
        };
        if length > 0 {
            copies.push((path, kind));
        }
    }
    copies.sort_by(|(left, _), (right, _)| left.cmp(right));
    Ok(copies)
}

/// Brings the copies under the state's present encryption. What cannot be decrypted is left as it is.
pub(crate) fn renew(disk: &(dyn Disk + 'static), file: &StateFile) -> io::Result<()> {
    for (path, kind) in list(disk, file)? {
        in_place::complete_pending(disk, &path)?;
        let Some(stored) = disk::optional(disk.read(&path))? else {
            continue;
        };
        let renewed = match kind {
            Kind::Backup => file.encryption.renewed(&stored),
            Kind::Journal => frame::renewed(&stored, &file.encryption),
        };
        if let Some(bytes) = renewed {
            in_place::write(disk, &path, &bytes)?;
        }
    }
    Ok(())
}
