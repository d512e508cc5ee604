//! Reading a source file, within the limit on its size.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::{Diagnostic, Source};

/// The largest file that is parsed. Offsets into one therefore fit in a `u32`.
pub const MAX_SOURCE_BYTES: usize = 256 << 20;

/// Reads a UTF-8 file. Its name is the path, less a leading `./`.
pub fn read_source(path: impl AsRef<Path>) -> Result<Arc<Source>, Diagnostic> {
    let path = path.as_ref();
    let name = path.strip_prefix(".").unwrap_or(path).display().to_string();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| {
            file.take(MAX_SOURCE_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .map_err(|error| {
            Diagnostic::error(
                "Failed to read file",
                format!("Cannot read {name}: {error}."),
            )
        })?;
    decode_source(name, bytes)
}

/// Refuses bytes that are not UTF-8, or too many.
pub fn decode_source(name: impl Into<String>, bytes: Vec<u8>) -> Result<Arc<Source>, Diagnostic> {
    let name = name.into();
    check_size(&name, bytes.len())?;
    match String::from_utf8(bytes) {
        Ok(text) => Ok(Source::new(name, text)),
        Err(error) => {
            let valid = error
                .as_bytes()
                .iter()
                .take(error.utf8_error().valid_up_to());
            let line = valid.filter(|&&byte| byte == b'\n').count() + 1;
            let detail = format!("Line {line} of {name} is not valid UTF-8.");
            Err(Diagnostic::error("Invalid character encoding", detail)
                .hint("save the file as UTF-8"))
        }
    }
}

/// Refuses a file of more than [`MAX_SOURCE_BYTES`].
pub fn check_size(name: &str, bytes: usize) -> Result<(), Diagnostic> {
    if bytes <= MAX_SOURCE_BYTES {
        return Ok(());
    }
    let detail = format!("{name} is larger than {} MiB.", MAX_SOURCE_BYTES >> 20);
    Err(Diagnostic::error("File too large", detail).hint("split it into several files"))
}
