//! The journal file: a version line, then one line for each commit, as `LENGTH CRC32 JSON`.
//!
//! A commit is synced before the next is written, so only the last line can be torn. With encryption, the JSON
//! is an envelope.

use super::change::Change;
use crate::Encryption;

const MAGIC: &str = "berm journal ";
pub const HEADER: &str = "berm journal 1\n";

pub fn encode(changes: &[Change], encryption: &Encryption) -> std::io::Result<Vec<u8>> {
    let json = encryption
        .seal(serde_json::to_vec(changes)?, None)
        .map_err(std::io::Error::other)?;
    Ok([
        format!("{} {:08x} ", json.len(), crc32fast::hash(&json)).as_bytes(),
        &json,
        b"\n",
    ]
    .concat())
}

/// A whole journal of one commit.
pub fn whole(changes: &[Change], encryption: &Encryption) -> std::io::Result<Vec<u8>> {
    Ok([HEADER.as_bytes(), &encode(changes, encryption)?].concat())
}

/// The same journal under the present method, if it can be read.
pub fn renewed(bytes: &[u8], encryption: &Encryption) -> Option<Vec<u8>> {
    whole(
        &decode(bytes, encryption)
            // A journal from before encryption was turned on is in the clear.
            .or_else(|_| decode(bytes, &Encryption::default()))
            .ok()?,
        encryption,
    )
    .ok()
}

/// Every change but those of a torn last line. Damage anywhere else is an error.
pub fn decode(bytes: &[u8], encryption: &Encryption) -> Result<Vec<Change>, String> {
    let Some(body) = bytes.strip_prefix(HEADER.as_bytes()) else {
        return match bytes.strip_prefix(MAGIC.as_bytes()) {
            // The writer died within the header, so before any commit.
            _ if HEADER.as_bytes().starts_with(bytes) || is_unwritten(bytes) => Ok(Vec::new()),
            Some(_) => Err("a later version of berm wrote it".to_owned()),
            None => Err("its first line is damaged".to_owned()),
        };
    };
    let mut changes = Vec::new();
    let mut lines = body
        .split_inclusive(|&byte| byte == b'\n')
        .zip(2u64..)
        .peekable();
    while let Some((line, number)) = lines.next() {
        match checked(line) {
            Some((json, b"\n")) => changes.extend(
                serde_json::from_slice::<Vec<Change>>(&encryption.open(json)?.content)
                    .map_err(|_| format!("line {number} is not understood"))?,
            ),
            // A whole commit with more behind it has lost its newline, and is not the last.
            Some((_, [_, _, ..])) => return Err(format!("line {number} is damaged")),
            // Later commits were reported, so dropping this line and those would lose results.
            _ if lines.peek().is_some() => return Err(format!("line {number} is damaged")),
            // A torn last line was never synced, so nobody has heard of its results.
            _ => {}
        }
    }
    Ok(changes)
}

/// Whether a journal holds nothing yet. After a power cut, a file can have its length and none of its content.
fn is_unwritten(bytes: &[u8]) -> bool {
    bytes.len() <= HEADER.len() && bytes.iter().all(|&byte| byte == 0)
}

/// The JSON of a line whose length and checksum agree with it, and what follows the JSON.
fn checked(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut parts = line.splitn(3, |&byte| byte == b' ');
    let length = std::str::from_utf8(parts.next()?).ok()?.parse().ok()?;
    let checksum = u32::from_str_radix(std::str::from_utf8(parts.next()?).ok()?, 16).ok()?;
    parts
        .next()?
        .split_at_checked(length)
        .filter(|(json, _)| crc32fast::hash(json) == checksum)
}
