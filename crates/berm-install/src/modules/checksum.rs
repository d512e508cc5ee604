//! The `checksum` option of a module's source.

use crate::cannot;
use crate::remote::{Network, failed};
use berm_diagnostic::Diagnostic;
use berm_http::{Answer, Login, Url};
use sha2::Digest;
use std::fs::File;
use std::io;
use std::path::Path;

/// Each kind, and the number of its hex digits.
const KINDS: [(&str, usize); 4] = [("md5", 32), ("sha1", 40), ("sha256", 64), ("sha512", 128)];

/// The source's `checksum` option. An empty one asks for nothing, as when it comes from an unset variable.
fn option_of(source: &Url) -> Option<String> {
    let (_, option) = source.query_pairs().find(|(name, _)| name == "checksum")?;
    (!option.is_empty()).then(|| option.into_owned())
}

/// Fails if a source that is no archive asks for a checksum, which nothing could then check.
pub fn refuse_for_folder(source: &Url) -> Result<(), Diagnostic> {
    if option_of(source).is_some() {
        return Err(invalid(
            "Only an archive can have a checksum, and it names none.",
        ));
    }
    Ok(())
}

/// The option is `KIND:DIGITS`, digits alone, or `file:` and the URL of a list of checksums.
pub fn check(network: &Network, source: &Url, archive: &Path) -> Result<(), Diagnostic> {
    let Some(option) = option_of(source) else {
        return Ok(());
    };
    let wanted = match option.strip_prefix("file:") {
        Some(address) => look_up(network, address, source)?,
        None => option,
    };
    let wanted = wanted.to_lowercase();
    let by_length = || {
        KINDS
            .iter()
            .find(|(_, length)| *length == wanted.len())
            .map(|(kind, _)| (*kind, &*wanted))
    };
    let (kind, digits) = wanted
        .split_once(':')
        .or_else(by_length)
        .unwrap_or_default();
    let actual = match kind {
        "md5" => digest::<md5::Md5>(archive),
        "sha1" => digest::<sha1::Sha1>(archive),
        "sha256" => digest::<sha2::Sha256>(archive),
        "sha512" => digest::<sha2::Sha512>(archive),
        _ => {
            return Err(invalid(
                "Its checksum must be of the kind md5, sha1, sha256, sha512 or file.",
            ));
        }
    };
    let actual = actual.map_err(cannot("read", archive))?;
    if digits == actual {
        return Ok(());
    }
    let shown = berm_http::shown(source);
    let detail =
        format!("{shown} has the checksum {kind}:{actual}, and the source asks for {wanted}.");
    Err(Diagnostic::error(
        "Module does not match its checksum",
        detail,
    ))
}

fn digest<D: Digest + io::Write>(path: &Path) -> io::Result<String> {
    let mut digest = D::new();
    io::copy(&mut File::open(path)?, &mut digest)?;
    Ok(digest
        .finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}

fn look_up(network: &Network, address: &str, source: &Url) -> Result<String, Diagnostic> {
    let url =
        Url::parse(address).map_err(|_| invalid("Its checksum file must be named by a URL."))?;
    let list = match url.to_file_path() {
        // A registry names sources too, and may not point at this machine's files.
        Ok(path) if url.scheme() == "file" && source.scheme() == "file" => {
            std::fs::read(&path).map_err(cannot("read", &path))?
        }
        _ => network
            .client
            .get(&url, Login::Netrc, Answer::bytes)
            .map_err(failed)?,
    };
    let name = source.path().rsplit('/').next().unwrap_or_default();
    find(&String::from_utf8_lossy(&list), name).ok_or_else(|| {
        invalid(&format!(
            "{} has no checksum for {name}.",
            berm_http::shown(&url)
        ))
    })
}

/// Reads what GNU's and BSD's tools write, and a checksum that stands alone.
fn find(list: &str, name: &str) -> Option<String> {
    let is_it = |path: &str| path.trim_matches(['*', '(', ')']).rsplit('/').next() == Some(name);
    list.lines().find_map(
        |line| match line.split_whitespace().collect::<Vec<_>>().as_slice() {
            [digits] => Some((*digits).to_owned()),
            [digits, path] if is_it(path) => Some((*digits).to_owned()),
            [kind, path, "=", digits] if is_it(path) => Some(format!("{kind}:{digits}")),
            _ => None,
        },
    )
}

fn invalid(detail: &str) -> Diagnostic {
    Diagnostic::error("Invalid module source", detail)
}
