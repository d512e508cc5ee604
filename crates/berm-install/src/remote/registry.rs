//! The provider registry protocol.

use super::{Network, Release, failed, join, signature};
use crate::{Version, parse_version};
use berm_address::ProviderSource;
use berm_diagnostic::Diagnostic;
use berm_http::{Answer, Login};
use serde::Deserialize;

#[derive(Deserialize)]
struct Versions {
    versions: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
    protocols: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Download {
    filename: String,
    download_url: String,
    shasums_url: String,
    shasums_signature_url: String,
    shasum: String,
    signing_keys: Option<Keys>,
}

impl Download {
    fn armored_keys(&self) -> Vec<&str> {
        let keys = self
            .signing_keys
            .iter()
            .flat_map(|keys| keys.gpg_public_keys.iter().flatten());
        keys.map(|key| key.ascii_armor.as_str()).collect()
    }
}

#[derive(Deserialize)]
struct Keys {
    gpg_public_keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct Key {
    ascii_armor: String,
}

/// Leaves out the versions that are known to lack a plugin protocol that berm speaks.
pub fn versions(network: &Network, source: &ProviderSource) -> Result<Vec<Version>, Diagnostic> {
    let url = join(
        &network.service(&source.host, "providers.v1")?,
        &format!("{}/{}/versions", source.namespace, source.name),
    )?;
    let listed = network
        .json::<Versions>(network.serving(&source.host), &url)?
        .into_iter()
        .flat_map(|(_, all)| all.versions);
    let is_usable = |listed: &Listed| {
        let protocols = listed.protocols.as_deref().unwrap_or_default();
        protocols.is_empty()
            || protocols
                .iter()
                .any(|protocol| matches!(protocol.split('.').next(), Some("5" | "6")))
    };
    Ok(listed
        .filter(is_usable)
        .filter_map(|release| parse_version(&release.version))
        .collect())
}

pub fn release(
    network: &Network,
    source: &ProviderSource,
    version: &Version,
    platform: &str,
) -> Result<Option<Release>, Diagnostic> {
    let path = format!(
        "{}/{}/{version}/download/{}",
        source.namespace,
        source.name,
        platform.replacen('_', "/", 1)
    );
    let Some((base, download)) = network.json::<Download>(
        network.serving(&source.host),
        &join(&network.service(&source.host, "providers.v1")?, &path)?,
    )?
    else {
        return Ok(None);
    };
    let name = format!("{} {version}", source.short());
    let host = network.serving(&source.host);
    let fetch = |address| {
        network
            .client
            .get(&join(&base, address)?, Login::Netrc, Answer::bytes)
            .map_err(failed)
    };
    let sums = fetch(&download.shasums_url)?;
    let keys = download.armored_keys();
    // OpenTofu's registry has no key for some providers, and OpenTofu installs those on their checksum alone.
    let key = if keys.is_empty() && host == ProviderSource::OPENTOFU_HOST {
        None
    } else {
        let signature = fetch(&download.shasums_signature_url)?;
        let verified = signature::verify(&sums, &signature, &keys);
        Some(verified.map_err(|cause| {
            Diagnostic::error(
                "Provider is not properly signed",
                format!("The checksums of {name} from {host} cannot be trusted: {cause}."),
            )
        })?)
    };
    let sums = String::from_utf8_lossy(&sums);
    let lines = checksum_lines(&sums);
    if !lines.contains(&(download.shasum.to_lowercase(), &download.filename)) {
        let detail = format!(
            "The checksum that {host} gives for {name} is not among those that its publisher lists."
        );
        return Err(Diagnostic::error(
            "Provider does not match its checksum",
            detail,
        ));
    }
    let unsigned = || {
        Diagnostic::warning(
            "Provider is not signed",
            format!("{host} has no key for {name}, so only its checksum was checked."),
        )
    };
    Ok(Some(Release {
        url: join(&base, &download.download_url)?,
        expected: [format!("zh:{}", download.shasum.to_lowercase())].into(),
        signed: if key.is_some() {
            lines.iter().map(|(sum, _)| format!("zh:{sum}")).collect()
        } else {
            Default::default()
        },
        stand_in: (*host != *source.host).then(|| host.to_owned()),
        warning: key.is_none().then(unsigned),
        key,
    }))
}

/// Each checksum in the output of `sha256sum`, with the name of its file.
fn checksum_lines(sums: &str) -> Vec<(String, &str)> {
    sums.lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(sum, file)| (sum.to_lowercase(), file.trim().trim_start_matches('*')))
        .collect()
}
