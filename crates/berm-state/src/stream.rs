//! A state that comes from a pipe or a device. It can be read once, and has no lock, no journal and no history.

use std::io::{self, Read};
use std::path::Path;

use berm_unix::file::{is_device, is_nameless, is_stream};

/// The content of `path` if it is a stream, and `None` if it is a file or absent. Only a device may be empty.
pub(crate) fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let Some(metadata) = crate::disk::optional(path.metadata())? else {
        return Ok(None);
    };
    if is_device(&metadata) {
        // To name the null device is to ask for an empty state. Another device may never end.
        return match std::fs::File::open(path)?.read(&mut [0])? {
            0 => Ok(Some(Vec::new())),
            _ => Err(io::Error::other("it is a device")),
        };
    }
    if !is_stream(&metadata) && !is_nameless(path) {
        return Ok(None);
    }
    let bytes = std::fs::read(path)?;
    if bytes.is_empty() {
        return Err(io::Error::other(
            "nothing came through it, so the program that feeds it may have failed",
        ));
    }
    Ok(Some(bytes))
}
