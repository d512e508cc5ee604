//! Who may use the files and folders that berm makes.

use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

/// Options with which a new file can be read and written by its owner alone.
pub fn private_file() -> OpenOptions {
    with_mode(0o600)
}

/// Options with which a new file can be read, written and run by its owner alone.
pub fn private_program() -> OpenOptions {
    with_mode(0o700)
}

fn with_mode(mode: u32) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(mode);
    options
}

/// For a folder that only its owner can enter.
pub fn private_folder() -> Permissions {
    Permissions::from_mode(0o700)
}

/// For a file that anyone can read.
pub fn public_file() -> Permissions {
    Permissions::from_mode(0o644)
}

/// Leaves a file to its owner alone, unless others may write it: such a file is shared on purpose.
pub fn make_private_unless_shared(path: &Path) -> io::Result<()> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.mode() & 0o022 != 0 {
        return Ok(());
    }
    std::fs::set_permissions(path, Permissions::from_mode(0o600))
}

pub fn copy_mode_and_owner(from: &Metadata, to: &File) -> io::Result<()> {
    fchown(to, Some(from.uid()), Some(from.gid()))?;
    to.set_permissions(from.permissions())
}

/// Opens a private file or folder to those who may write `model`, and to nobody who may only read it.
pub fn share_with_writers(path: &Path, model: &Metadata) -> io::Result<()> {
    // Others may write in this folder, and could put a link in the file's place.
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)?;
    let own = file.metadata()?;
    if own.is_file() && own.nlink() != 1 {
        return Err(io::Error::other("it has another name"));
    }
    let rights = if own.is_dir() { 0o7 } else { 0o6 };
    let mut mode = rights << 6;
    // Only a member can hand a file to a group, and no other group is to get the rights.
    if model.mode() & 0o020 != 0 && fchown(&file, None, Some(model.gid())).is_ok() {
        mode |= rights << 3;
    }
    if model.mode() & 0o002 != 0 {
        mode |= rights;
    }
    if mode != own.mode() & 0o777 {
        file.set_permissions(Permissions::from_mode(mode))?;
    }
    // Only root can give a file away.
    if own.uid() == 0 && model.uid() != 0 {
        fchown(&file, Some(model.uid()), None)?;
    }
    Ok(())
}

/// Makes a folder and its missing parents, so that only their owner can enter them.
pub fn create_private_folders(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
