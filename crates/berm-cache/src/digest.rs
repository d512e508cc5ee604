//! The SHA-256 of a file, remembered for as long as the file is the same.

use std::fs::{File, Metadata};
use std::io::{self, BufReader};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use berm_unix::file::{changed_at, identity};
use sha2::{Digest, Sha256};

use crate::Cache;

const KIND: &str = "digests";

/// Hashing a smaller file is as quick as looking it up.
const WORTH_KEEPING: u64 = 64 * 1024;

/// File times advance in ticks, so a file changed this recently could change again and keep its ctime.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// HFS+ keeps only whole seconds, and FAT only even ones.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

impl Cache {
    /// The file's SHA-256 in lower-case hex, cached by device, inode, size and ctime.
    pub fn file_digest(&self, path: &Path) -> io::Result<String> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.len() < WORTH_KEEPING {
            return hash(&file);
        }
        let key = key(&metadata);
        let stamp = stamp(&metadata);
        if let Some(digest) = self
            .read(KIND, &key)
            .and_then(|entry| parse(&entry, &stamp))
        {
            return Ok(digest);
        }
        let settled = is_settled(changed_at(&metadata), SystemTime::now());
        let digest = hash(&file)?;
        if settled && self::stamp(&file.metadata()?) == stamp {
            self.write(KIND, &key, entry(&stamp, &digest).as_bytes());
        }
        Ok(digest)
    }
}

fn hash(file: &File) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut BufReader::with_capacity(256 * 1024, file), &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

fn key(metadata: &Metadata) -> String {
    let file = identity(metadata);
    format!("{}-{}", file.device, file.inode)
}

fn stamp(metadata: &Metadata) -> String {
    let changed = changed_at(metadata);
    format!(
        "{} {}.{}",
        metadata.len(),
        changed.as_secs(),
        changed.subsec_nanos()
    )
}

fn is_settled(changed: Duration, now: SystemTime) -> bool {
    let tick = if changed.subsec_nanos() == 0 {
        COARSE_CLOCK_TICK
    } else {
        CLOCK_TICK
    };
    now.duration_since(UNIX_EPOCH)
        .is_ok_and(|now| now.saturating_sub(changed) > tick)
}

/// The digest is there twice, so that a damaged entry is a miss and never a false alarm about the file.
fn entry(stamp: &str, digest: &str) -> String {
    format!("{stamp}\n{digest}\n{digest}\n")
}

fn parse(content: &[u8], stamp: &str) -> Option<String> {
    let text = std::str::from_utf8(content).ok()?;
    let digest = text.lines().nth(1)?;
    (digest.len() == 64 && text == entry(stamp, digest)).then(|| digest.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_in_whole_seconds_takes_longer_to_settle() {
        let milliseconds = Duration::from_millis;
        let now = UNIX_EPOCH + milliseconds(10_900);
        assert!(is_settled(milliseconds(10_001), now));
        assert!(!is_settled(milliseconds(10_000), now));
        assert!(is_settled(milliseconds(8_000), now));
    }

    #[test]
    fn a_digest_is_remembered_until_the_file_changes() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().join("cache"));
        let path = folder.path().join("plugin");
        std::fs::write(&path, vec![b'a'; 1_000_000]).unwrap();
        std::thread::sleep(CLOCK_TICK * 2);
        let million_a = "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0";
        assert_eq!(cache.file_digest(&path).unwrap(), million_a);

        let metadata = path.metadata().unwrap();
        let key = key(&metadata);
        assert_eq!(
            cache.read(KIND, &key).unwrap(),
            entry(&stamp(&metadata), million_a).as_bytes()
        );
        cache.write(KIND, &key, b"damaged");
        assert_eq!(cache.file_digest(&path).unwrap(), million_a);

        let planted = "0".repeat(64);
        cache.write(KIND, &key, entry(&stamp(&metadata), &planted).as_bytes());
        assert_eq!(cache.file_digest(&path).unwrap(), planted);
        std::fs::write(&path, vec![b'a'; 1_000_000]).unwrap();
        assert_eq!(cache.file_digest(&path).unwrap(), million_a);
    }
}
