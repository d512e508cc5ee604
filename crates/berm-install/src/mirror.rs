//! A folder of provider packages, packed or unpacked.

use std::io;
use std::path::{Path, PathBuf};

use berm_address::ProviderSource;
use berm_diagnostic::Diagnostic;

use crate::{Version, cannot, package, parse_version};

#[derive(Clone, Debug)]
pub struct Offer {
    pub version: Version,
    pub path: PathBuf,
    pub packed: bool,
}

/// What the mirror has of one provider for one platform, with unpacked packages first.
pub fn offers(
    mirror: &Path,
    source: &ProviderSource,
    platform: &str,
) -> Result<Vec<Offer>, Diagnostic> {
    let entries = entries(mirror, source)?;
    let prefix = format!("terraform-provider-{}_", source.name);
    let suffix = format!("_{platform}.zip");
    let offer = |entry: &std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        match name
            .strip_prefix(&prefix)
            .and_then(|rest| rest.strip_suffix(&suffix))
        {
            Some(version) => Some(Offer {
                version: parse_version(version)?,
                path: entry.path(),
                packed: true,
            }),
            None => Some(Offer {
                version: parse_version(&name)?,
                path: entry.path().join(platform),
                packed: false,
            }),
        }
    };
    let mut offers: Vec<_> = entries
        .iter()
        .filter_map(offer)
        .filter(|offer| offer.path.exists())
        .collect();
    offers.sort_by_key(|offer| offer.packed);
    Ok(offers)
}

/// The versions that the mirror has for any platform.
pub fn versions(mirror: &Path, source: &ProviderSource) -> Result<Vec<Version>, Diagnostic> {
    let prefix = format!("terraform-provider-{}_", source.name);
    let version = |entry: &std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        match name
            .strip_prefix(&prefix)
            .and_then(|rest| rest.strip_suffix(".zip"))
        {
            Some(rest) => parse_version(rest.split('_').next()?),
            // A folder without a platform in it offers nothing.
            None => entry
                .path()
                .read_dir()
                .ok()?
                .next()
                .and(parse_version(&name)),
        }
    };
    Ok(entries(mirror, source)?
        .iter()
        .filter_map(version)
        .collect())
}

fn entries(mirror: &Path, source: &ProviderSource) -> Result<Vec<std::fs::DirEntry>, Diagnostic> {
    let folder = package::provider_folder(mirror, source);
    match folder.read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        other => other
            .and_then(Iterator::collect)
            .map_err(cannot("read", &folder)),
    }
}

pub fn archive_name(source: &ProviderSource, version: &str, platform: &str) -> String {
    format!(
        "terraform-provider-{}_{version}_{platform}.zip",
        source.name
    )
}

/// Unpacks into a new folder beside `destination`, from where it can be renamed once it has been checked.
pub fn unpack_beside(archive: &Path, destination: &Path) -> io::Result<tempfile::TempDir> {
    let parent = destination.parent().unwrap_or(destination);
    std::fs::create_dir_all(parent)?;
    let folder = tempfile::tempdir_in(parent)?;
    zip::ZipArchive::new(io::BufReader::new(std::fs::File::open(archive)?))?
        .extract(folder.path())?;
    Ok(folder)
}
