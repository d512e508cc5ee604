//! The network mirror protocol, which has checksums and no signatures.

use super::{Network, Release, join};
use crate::{Version, parse_version};
use berm_address::ProviderSource;
use berm_diagnostic::Diagnostic;
use berm_http::Url;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Archives {
    archives: BTreeMap<String, ListedArchive>,
}

#[derive(Deserialize)]
struct ListedArchive {
    url: String,
    hashes: Option<BTreeSet<String>>,
}

pub fn versions(
    network: &Network,
    base: &Url,
    source: &ProviderSource,
) -> Result<Vec<Version>, Diagnostic> {
    let index = network.json::<Index>(
        &berm_http::authority(base),
        &join(base, &format!("./{source}/index.json"))?,
    )?;
    Ok(index
        .iter()
        .flat_map(|(_, index)| index.versions.keys())
        .filter_map(|version| parse_version(version))
        .collect())
}

pub fn release(
    network: &Network,
    base: &Url,
    source: &ProviderSource,
    version: &Version,
    platform: &str,
) -> Result<Option<Release>, Diagnostic> {
    let found = network.json::<Archives>(
        &berm_http::authority(base),
        &join(base, &format!("./{source}/{version}.json"))?,
    )?;
    let Some((base, archive)) =
        found.and_then(|(base, mut all)| Some((base, all.archives.remove(platform)?)))
    else {
        return Ok(None);
    };
    let url = join(&base, &archive.url)?;
    let expected = archive.hashes.unwrap_or_default();
    Ok(Some(Release {
        url,
        expected,
        signed: BTreeSet::new(),
        key: None,
        stand_in: None,
        warning: None,
    }))
}
