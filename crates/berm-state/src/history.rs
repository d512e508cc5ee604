//! The states that the last runs left, in a hidden folder beside the state file.
//!
//! A file is named `NUMBER-CRC32`, by its place in the order and the checksum of its state. It holds a version line, a
//! line of JSON that describes it, and the state file's text.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use berm_address::Mode;
use serde::{Deserialize, Serialize};

use crate::disk::{self, Disk, RealDisk};
use crate::{Encryption, Result, State, StateError, StateFile, is_encrypted};

const HEADER: &str = "berm history 1\n";

const MAX_SNAPSHOTS: usize = 20;
const MAX_BYTES: u64 = 256 << 20;
/// However large they are, so that the last run can be undone.
const MIN_SNAPSHOTS: usize = 2;

/// What is known of a former state without reading it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub serial: u64,
    pub lineage: String,
    /// When berm kept it, in RFC 3339 form.
    pub time: String,
    /// `None` if berm only found it: another tool wrote it, or a run that was cut off.
    pub command: Option<String>,
    pub summary: String,
}

pub struct History {
    disk: Arc<dyn Disk>,
    pub(crate) folder: PathBuf,
    state_path: PathBuf,
    encryption: Encryption,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kept {
    number: u64,
    checksum: u32,
    length: u64,
    path: PathBuf,
}

impl History {
    pub fn of(file: &StateFile) -> Self {
        Self::beside(RealDisk::shared(), &file.resolved())
    }

    pub(crate) fn beside(disk: Arc<dyn Disk>, file: &StateFile) -> Self {
        let folder = disk::hidden_beside(&file.path, "history");
        Self {
            disk,
            folder,
            state_path: file.path.clone(),
            encryption: file.encryption.clone(),
        }
    }

    /// Newest first. A damaged snapshot is an error in its place, and hides no other.
    pub fn list(&self) -> Result<Vec<Result<Snapshot>>> {
        let kept = self.kept().map_err(StateError::io("list", &self.folder))?;
        Ok(kept
            .iter()
            .rev()
            .map(|kept| Ok(self.open(kept)?.0))
            .collect())
    }

    /// The newest whole snapshot of that serial.
    pub fn state(&self, serial: u64) -> Result<Option<State>> {
        for kept in self
            .kept()
            .map_err(StateError::io("list", &self.folder))?
            .iter()
            .rev()
        {
            if let Some((_, bytes)) = self
                .open(kept)
                .ok()
                .filter(|(snapshot, _)| snapshot.serial == serial)
            {
                let unreadable = |cause| StateError::Unreadable {
                    path: kept.path.clone(),
                    cause,
                };
                return self
                    .encryption
                    .decode(&bytes)
                    .map(|(state, _)| Some(state))
                    .map_err(unreadable);
            }
        }
        Ok(None)
    }

    /// Adds the state whose file holds `bytes`, unless it is the newest already, and drops the oldest.
    pub(crate) fn keep(
        &self,
        state: &State,
        bytes: &[u8],
        run: Option<(&str, &State)>,
    ) -> io::Result<()> {
        let kept = self.kept()?;
        let checksum = crc32fast::hash(bytes);
        if kept
            .last()
            .is_some_and(|newest| newest.checksum == checksum)
        {
            return Ok(());
        }
        let snapshot = Snapshot {
            serial: state.serial,
            lineage: state.lineage.clone(),
            time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            command: run.map(|(command, _)| command.to_owned()),
            summary: summary(run.map(|(_, before)| before), state),
        };
        let mut total = self.write(
            kept.last()
                .map_or(1, |newest| newest.number.saturating_add(1)),
            &snapshot,
            bytes,
        )?;
        // Old snapshots go only once the new one is written.
        for (old, count) in kept.iter().rev().zip(2..) {
            total = total.saturating_add(old.length);
            if count > MAX_SNAPSHOTS || (count > MIN_SNAPSHOTS && total > MAX_BYTES) {
                self.disk.remove(&old.path)?;
            }
        }
        Ok(())
    }

    /// Returns the file's length.
    fn write(&self, number: u64, snapshot: &Snapshot, bytes: &[u8]) -> io::Result<u64> {
        let content = [
            HEADER.as_bytes(),
            &serde_json::to_vec(snapshot)?,
            b"\n",
            bytes,
        ]
        .concat();
        self.disk.create_folder(&self.folder)?;
        self.disk.share(&self.folder, &self.state_path);
        // One name for every draft, so that runs which are cut off leave no pile of them.
        let draft = self.folder.join("next");
        self.disk
            .replace(&draft, &content, false, &self.state_path)?;
        self.disk.rename(
            &draft,
            &self
                .folder
                .join(format!("{number:06}-{:08x}", crc32fast::hash(bytes))),
        )?;
        Ok(content.len() as u64)
    }

    /// Whether the oldest whole snapshot is not encrypted.
    pub(crate) fn has_plain_start(&self) -> io::Result<bool> {
        let oldest = self.kept()?.iter().find_map(|kept| self.open(kept).ok());
        Ok(oldest.is_some_and(|(_, bytes)| !is_encrypted(&bytes)))
    }

    /// Brings every snapshot that can be read under the present encryption. The oldest goes last, so that work which
    /// is cut off is taken up again.
    pub(crate) fn renew(&self) -> io::Result<()> {
        for kept in self.kept()?.iter().rev() {
            let Ok((snapshot, bytes)) = self.open(kept) else {
                continue;
            };
            if let Some(bytes) = self.encryption.renewed(&bytes) {
                // The new copy comes first, so that a crash loses no snapshot. Its checksum gives it another name.
                self.write(kept.number, &snapshot, &bytes)?;
                self.disk.remove(&kept.path)?;
            }
        }
        Ok(())
    }

    /// Oldest first.
    fn kept(&self) -> io::Result<Vec<Kept>> {
        let parse = |(path, length): (PathBuf, u64)| {
            let (number, checksum) = path.file_name()?.to_str()?.split_once('-')?;
            Some(Kept {
                number: number.parse().ok()?,
                checksum: u32::from_str_radix(checksum, 16).ok()?,
                length,
                path,
            })
        };
        let files = disk::optional(self.disk.list(&self.folder))?;
        let mut kept: Vec<_> = files.into_iter().flatten().filter_map(parse).collect();
        kept.sort();
        Ok(kept)
    }

    fn open(&self, kept: &Kept) -> Result<(Snapshot, Vec<u8>)> {
        let bytes = self
            .disk
            .read(&kept.path)
            .map_err(StateError::io("read", &kept.path))?;
        let parse = || {
            let mut parts = bytes
                .strip_prefix(HEADER.as_bytes())?
                .splitn(2, |&byte| byte == b'\n');
            let snapshot = serde_json::from_slice(parts.next()?).ok()?;
            Some((
                snapshot,
                parts
                    .next()
                    .filter(|state| crc32fast::hash(state) == kept.checksum)?
                    .to_vec(),
            ))
        };
        let cause =
            crate::FormatError("it is damaged, or a later version of berm wrote it".to_owned());
        parse().ok_or_else(|| StateError::Unreadable {
            path: kept.path.clone(),
            cause,
        })
    }
}

/// Counts managed objects by their addresses, so a replacement is a change and a move is one added and one removed.
fn summary(before: Option<&State>, after: &State) -> String {
    fn managed(state: &State) -> impl Iterator<Item = crate::Slot> {
        state
            .objects()
            .map(|(slot, ..)| slot)
            .filter(|slot| slot.address.mode() == Mode::Managed)
    }
    let count = managed(after).count();
    let total = format!("{count} {}", if count == 1 { "object" } else { "objects" });
    let Some(before) = before else { return total };
    let mut added = 0;
    let mut changed = 0;
    let mut removed = 0;
    for slot in managed(before)
        .chain(managed(after))
        .collect::<BTreeSet<_>>()
    {
        let [old, new] =
            [before, after].map(|state| state.object(&slot.address, slot.deposed.as_ref()));
        match (old, new) {
            (None, _) => added += 1,
            (_, None) => removed += 1,
            _ => changed += usize::from(old != new),
        }
    }
    format!("{total}: {added} added, {changed} changed, {removed} removed")
}
