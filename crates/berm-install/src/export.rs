//! `providers lock` and `providers mirror`, which fetch packages for any platform without installing them.

use crate::cli_config::Source;
use crate::lock_file::Locked;
use crate::mirror::{archive_name, offers};
use crate::place::Archive;
use crate::project::{self, Project};
use crate::remote::{self, Network, Progress};
use crate::select::{Choice, Wanted, select};
use crate::{LOCK_FILE, Requirements, Version, cannot, package, read_optional, write_whole};
use berm_address::ProviderSource;
use berm_diagnostic::{Diagnostic, Diagnostics};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;

/// One package that was fetched.
pub struct Fetched {
    pub source: ProviderSource,
    pub version: Version,
    pub platform: String,
    pub key: Option<String>,
}

/// Adds the checksums of each provider for `platforms` to the lock file, and keeps those that it has. This is the
/// user's word that `from` is to be trusted, so a package that matches none of the old checksums is no error.
pub fn lock(
    requirements: &Requirements,
    platforms: &[String],
    from: &Source,
    data_dir: &Path,
    progress: Progress,
) -> Result<Vec<Fetched>, Diagnostics> {
    let project = Project::from_env(data_dir)?;
    let network = Network::new(&project.config, progress);
    let old = project.read_lock()?;
    let mut new = old.clone();
    let mut fetched = Vec::new();
    for (source, texts) in requirements
        .iter()
        .filter(|(source, _)| !source.is_builtin())
    {
        let source = &old.stored_as(source);
        let wanted = Wanted {
            source,
            constraints: project::constraints(source, texts)?,
            locked: old.providers.get(source),
        };
        let version = version_for(&project, &wanted, &network, from, platforms)?;
        let mut hashes = wanted.hashes(&version);
        for platform in platforms {
            let (more, key) = checksums(&project, &wanted, &network, from, &version, platform)?;
            hashes.extend(more);
            fetched.push(Fetched {
                source: source.clone(),
                version: version.clone(),
                platform: platform.clone(),
                key,
            });
        }
        new.providers.insert(
            source.clone(),
            Locked {
                version,
                constraints: wanted.constraints.to_string(),
                hashes,
            },
        );
    }
    if new != old {
        // Written once, after every download, so that an error leaves the lock file as it was.
        new.write(&project.root.join(LOCK_FILE))?;
    }
    Ok(fetched)
}

/// Fills `folder` so that it serves both as a file-system mirror and, behind a web server, as a network mirror.
pub fn fill_mirror(
    requirements: &Requirements,
    platforms: &[String],
    folder: &Path,
    obeys_lock_file: bool,
    data_dir: &Path,
    progress: Progress,
) -> Result<Vec<Fetched>, Diagnostics> {
    let project = Project::from_env(data_dir)?;
    let network = Network::new(&project.config, progress);
    let lock = if obeys_lock_file {
        project.read_lock()?
    } else {
        Default::default()
    };
    let mut fetched = Vec::new();
    for (source, texts) in requirements
        .iter()
        .filter(|(source, _)| !source.is_builtin())
    {
        let source = &lock.stored_as(source);
        let wanted = Wanted {
            source,
            constraints: project::constraints(source, texts)?,
            locked: lock.providers.get(source),
        };
        let version = version_for(&project, &wanted, &network, &Source::Registry, platforms)?;
        let home = package::provider_folder(folder, source);
        for platform in platforms {
            let key = mirror_package(&network, &wanted, &version, platform, &home)?;
            fetched.push(Fetched {
                source: source.clone(),
                version: version.clone(),
                platform: platform.clone(),
                key,
            });
        }
        // The version is listed after its packages, so that a client of the mirror finds none that is missing.
        add_to_index(
            &home.join("index.json"),
            "versions",
            &version.to_string(),
            json!({}),
        )?;
    }
    Ok(fetched)
}

/// Downloads one package into `home`, checks it and lists it. Gives the id of the key that signed it.
fn mirror_package(
    network: &Network,
    wanted: &Wanted,
    version: &Version,
    platform: &str,
    home: &Path,
) -> Result<Option<String>, Diagnostic> {
    let source = wanted.source;
    let release = remote::release(network, &Source::Registry, source, version, platform)?;
    let (file, sha256) = network.download(&release.url, &wanted.name(version), home)?;
    let archive = Archive {
        path: file.path(),
        sha256: &sha256,
    };
    let locked = wanted.hashes(version);
    archive.check_release(&release, &wanted.name(version))?;
    if !archive.matches(&locked) && locked.is_disjoint(&release.signed) {
        let url = berm_http::shown(&release.url);
        return Err(wanted.mismatch(version, &url, release.stand_in.as_deref()));
    }
    let name = archive_name(source, &version.to_string(), platform);
    let h1 = package::archive_checksum(file.path()).map_err(cannot("read", file.path()))?;
    let path = home.join(&name);
    // A temporary file is private, and the mirror's web server may run as another user.
    let readable = berm_unix::access::public_file();
    file.as_file()
        .set_permissions(readable)
        .and_then(|()| Ok(file.persist(&path)?))
        .map_err(cannot("write", &path))?;
    add_to_index(
        &home.join(format!("{version}.json")),
        "archives",
        platform,
        json!({ "url": name, "hashes": [h1] }),
    )?;
    Ok(release.key)
}

fn version_for(
    project: &Project,
    wanted: &Wanted,
    network: &Network,
    from: &Source,
    platforms: &[String],
) -> Result<Version, Diagnostic> {
    if let Some(locked) = wanted.pinned(false, false)? {
        return Ok(locked.clone());
    }
    Ok(
        match select(
            project,
            wanted,
            network,
            &[from],
            None,
            platforms.first().map_or("", String::as_str),
        )? {
            Choice::Local(offer) => offer.version,
            Choice::Remote(_, version) => version,
        },
    )
}

/// The checksums to lock for one package, and the key that signed them.
fn checksums(
    project: &Project,
    wanted: &Wanted,
    network: &Network,
    from: &Source,
    version: &Version,
    platform: &str,
) -> Result<(BTreeSet<String>, Option<String>), Diagnostic> {
    if let Source::Folder(folder) = from {
        let offer = offers(folder, wanted.source, platform)?
            .into_iter()
            .find(|offer| offer.version == *version);
        let offer = offer.ok_or_else(|| {
            Diagnostic::error(
                "Cannot find the provider",
                format!("{from} has no {} for {platform}.", wanted.name(version)),
            )
        })?;
        let h1 = if offer.packed {
            package::archive_checksum(&offer.path)
        } else {
            package::checksum(&offer.path, &project.cache)
        };
        return Ok(([h1.map_err(cannot("read", &offer.path))?].into(), None));
    }
    let mut release = remote::release(network, from, wanted.source, version, platform)?;
    let (file, sha256) =
        network.download(&release.url, &wanted.name(version), &project.store().root)?;
    Archive {
        path: file.path(),
        sha256: &sha256,
    }
    .check_release(&release, &wanted.name(version))?;
    release
        .signed
        .insert(package::archive_checksum(file.path()).map_err(cannot("read", file.path()))?);
    Ok((release.signed, release.key))
}

fn add_to_index(path: &Path, section: &str, key: &str, entry: Value) -> Result<(), Diagnostic> {
    let old: Value = serde_json::from_str(read_optional(path)?.as_deref().unwrap_or("{}"))
        .map_err(|error| cannot("read", path)(error.into()))?;
    let mut entries = old
        .get(section)
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    entries.insert(key.to_owned(), entry);
    write_whole(path, &format!("{:#}\n", json!({ section: entries })))
}
