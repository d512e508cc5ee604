//! The per-user store, which holds each provider once under its checksum. Any number of runs may use it at once.

use crate::package;
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_cache::Cache;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// Maps the SHA-256 of an archive to the `h1:` checksum of its content.
const ARCHIVES: &str = "archives";

pub struct Store<'a> {
    pub root: PathBuf,
    cache: &'a Cache,
}

impl<'a> Store<'a> {
    /// Without a cache folder, the store is the data directory's own.
    pub fn new(cache: &'a Cache, data_dir: &Path) -> Self {
        let root = cache
            .folder("providers")
            .unwrap_or_else(|| data_dir.join("store"));
        Self {
            root: root.join(package::platform()),
            cache,
        }
    }

    pub fn folder(&self, h1: &str) -> Option<PathBuf> {
        let digest = BASE64_STANDARD.decode(h1.strip_prefix("h1:")?).ok()?;
        Some(
            self.root.join(
                digest
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect::<String>(),
            ),
        )
    }

    /// An intact package that has one of `hashes`, with its `h1:` checksum.
    pub fn find<'h>(
        &self,
        hashes: impl IntoIterator<Item = &'h String>,
    ) -> Option<(PathBuf, String)> {
        hashes.into_iter().find_map(|hash| {
            let h1 = match hash
                .strip_prefix("zh:")
                .filter(|sum| sum.bytes().all(|byte| byte.is_ascii_hexdigit()))
            {
                Some(sum) => String::from_utf8(self.cache.read(ARCHIVES, sum)?).ok()?,
                None => hash.clone(),
            };
            let folder = self.folder(&h1)?;
            // The folder's name proves nothing, since its files may have changed after they were stored.
            package::checksum(&folder, self.cache)
                .is_ok_and(|found| found == h1)
                .then_some((folder, h1))
        })
    }

    pub fn remember(&self, sha256: &str, h1: &str) {
        self.cache.write(ARCHIVES, sha256, h1.as_bytes());
    }

    /// Waits until no other run works on the package `name`, so that it is downloaded once. The lock goes with the file.
    pub fn lock(&self, name: &str) -> io::Result<File> {
        std::fs::create_dir_all(&self.root)?;
        let file = File::create(
            self.root
                .join(format!("{}.lock", name.replace(['/', ':', ' '], "_"))),
        )?;
        file.lock().map(|()| file)
    }
}
