//! What functions may know of the world.

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::SystemTime;

use berm_value::MAX_STRING_BYTES;

use crate::path_text;

#[derive(Clone, Debug, Default)]
pub struct Context {
    /// What relative paths start from. Empty means the working directory.
    pub base_dir: PathBuf,
    /// Set before apply, when `timestamp`, `uuid` and `bcrypt` give unknown values.
    pub pure_only: bool,
    /// What `plantimestamp` returns. Without it the result is unknown, as it is during validation.
    pub plan_timestamp: Option<SystemTime>,
}

impl Context {
    /// The file that a path in a configuration names. `~` is the home directory.
    pub fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        let joined = self.base_dir.join(path_text::expand_home(path)?);
        Ok(path_text::clean(&joined.to_string_lossy()).into())
    }

    /// The content of a file no larger than a string may be. An error does not name the path, which may be sensitive.
    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        std::fs::File::open(self.resolve(path)?)?
            .take(MAX_STRING_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?;
        if bytes.len() > MAX_STRING_BYTES {
            return Err(io::Error::other(format!(
                "it is larger than the limit of {} MiB",
                MAX_STRING_BYTES >> 20
            )));
        }
        Ok(bytes)
    }

    /// Like [`Context::read`], for a file that must be UTF-8.
    pub fn read_text(&self, path: &str) -> io::Result<String> {
        let not_text = |_| {
            io::Error::other("it is not UTF-8 text; filebase64 and the file hashes take any bytes")
        };
        String::from_utf8(self.read(path)?).map_err(not_text)
    }
}
