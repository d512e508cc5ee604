//! Where the results go when the state cannot take them at the end of a run.

use std::io;
use std::path::{Path, PathBuf};

use crate::{Disk, State, StateFile, disk};

/// Keeps a copy of `state` if it can, and says where the results are.
pub fn rescue(
    disk: &(dyn Disk + 'static),
    file: &StateFile,
    state: &State,
    is_in_journal: bool,
) -> String {
    let journal = file.journal_path();
    let journal = journal.display();
    match (keep_copy(disk, file, state, is_in_journal), is_in_journal) {
        (Some(copy), true) => format!(
            "Nothing is lost: {journal} holds the results, and the next run of berm in this folder reads it. If the \
             folder will not last, keep {0} and run `berm state push {0}` before any other apply. Delete that file \
             afterwards, since it is a whole state.",
            copy.display()
        ),
        (None, true) => format!(
            "Nothing is lost: {journal} holds the results, and the next run of berm reads it."
        ),
        (Some(copy), false) => format!(
            "The whole state is in {0} instead. Mend the fault, then run `berm state push -force {0}`.",
            copy.display()
        ),
        (None, false) => format!(
            "{journal} holds every result that was reported. Mend the fault and run berm again, which names what is \
             in doubt."
        ),
    }
}

/// Writes a copy of a state that could not be saved, and says where. `None` if that fails too: the run fails anyway,
/// with the cause that matters.
fn keep_copy(
    disk: &(dyn Disk + 'static),
    file: &StateFile,
    state: &State,
    is_in_journal: bool,
) -> Option<PathBuf> {
    let bytes = file.encryption.encode(state).ok()?;
    if let Some(path) = &file.errored
        && write_keeping_former(disk, path, &bytes).is_ok()
    {
        return Some(path.clone());
    }
    // Secrets go to the temporary directory only if nothing else holds the results.
    if is_in_journal {
        return None;
    }
    let path = std::env::temp_dir().join(format!("berm-{}.tfstate", uuid::Uuid::new_v4().simple()));
    disk.create(&path)
        .ok()?
        .append(0, &bytes)
        // A part of a state is of no use, and still holds secrets.
        .inspect_err(|_| drop(disk.remove(&path)))
        .ok()?;
    Some(path)
}

/// What an earlier failure left at `path` may never have been pushed.
fn write_keeping_former(disk: &(dyn Disk + 'static), path: &Path, bytes: &[u8]) -> io::Result<()> {
    if disk.write_if_stream(path, bytes)? {
        return Ok(());
    }
    match disk::optional(disk.read(path))? {
        Some(former) => {
            let aside =
                disk::with_suffix(path, &format!(".{:08x}.backup", crc32fast::hash(&former)));
            disk.replace(&aside, &former, false, path)?;
            disk::in_place::write(disk, path, bytes)
        }
        None => disk
            .replace(path, bytes, false, path)
            .and_then(|_| disk.sync_folder(path)),
    }
}
