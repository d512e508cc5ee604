//! Checks a provider's package and makes it appear in the data directory. Nothing is unpacked before it has passed.

use crate::cli_config::Source;
use crate::mirror::{self, Offer};
use crate::project::Project;
use crate::remote::{self, Network, Release};
use crate::select::Wanted;
use crate::{Version, cannot, package};
use berm_diagnostic::Diagnostic;
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

/// A package that is ready to be linked to.
pub struct Placed {
    pub folder: PathBuf,
    pub h1: String,
    pub release: Option<Release>,
}

/// An archive on disk, with its SHA-256 in hex.
pub struct Archive<'a> {
    pub path: &'a Path,
    pub sha256: &'a str,
}

impl Archive<'_> {
    /// Whether the archive has one of `hashes`. An empty set accepts any archive.
    pub fn matches(&self, hashes: &BTreeSet<String>) -> bool {
        hashes.is_empty()
            || hashes.contains(&format!("zh:{}", self.sha256))
            || hashes.iter().any(|hash| hash.starts_with("h1:"))
                && package::archive_checksum(self.path).is_ok_and(|h1| hashes.contains(&h1))
    }

    pub fn check_release(&self, release: &Release, name: &str) -> Result<(), Diagnostic> {
        let detail = format!(
            "{name} from {} is not what its origin's checksum promises.",
            berm_http::shown(&release.url)
        );
        if self.matches(&release.expected) {
            Ok(())
        } else {
            Err(Diagnostic::error(
                "Provider does not match its checksum",
                detail,
            ))
        }
    }
}

pub(crate) fn place_local(
    project: &Project,
    wanted: &Wanted,
    offer: &Offer,
) -> Result<Placed, Diagnostic> {
    let faulty = |error| cannot("install", &offer.path)(error);
    let locked = wanted.hashes(&offer.version);
    let mismatch = || wanted.mismatch(&offer.version, &offer.path.display().to_string(), None);
    if !offer.packed {
        let h1 = package::checksum(&offer.path, &project.cache).map_err(faulty)?;
        return if locked.is_empty() || locked.contains(&h1) {
            Ok(Placed {
                folder: offer.path.clone(),
                h1,
                release: None,
            })
        } else {
            Err(mismatch())
        };
    }
    let archive = Archive {
        path: &offer.path,
        sha256: &project.cache.file_digest(&offer.path).map_err(faulty)?,
    };
    if !archive.matches(&locked) {
        return Err(mismatch());
    }
    let _lock = project
        .store()
        .lock(&wanted.name(&offer.version))
        .map_err(cannot("lock", &project.store().root))?;
    unpack(project, wanted, &offer.version, &archive)
}

pub(crate) fn place_remote(
    project: &Project,
    wanted: &Wanted,
    network: &Network,
    from: &Source,
    version: &Version,
) -> Result<Placed, Diagnostic> {
    let release = remote::release(network, from, wanted.source, version, &package::platform())?;
    let store = project.store();
    let name = wanted.name(version);
    let locked = wanted.hashes(version);
    // The lock comes before the look into the store, so that two runs do not both download the package.
    let _lock = store.lock(&name).map_err(cannot("lock", &store.root))?;
    let is_locked = |h1: &String| {
        locked.is_empty() || locked.contains(h1) || !locked.is_disjoint(&release.expected)
    };
    if let Some((folder, h1)) = store
        .find(&release.expected)
        .filter(|(_, h1)| is_locked(h1) && project.config.plugin_cache.is_none())
    {
        return Ok(Placed {
            folder,
            h1,
            release: Some(release),
        });
    }
    let (file, sha256) = network.download(&release.url, &name, &store.root)?;
    let archive = Archive {
        path: file.path(),
        sha256: &sha256,
    };
    // Both checks come before anything is unpacked: the origin's checksum, and then the lock file's.
    archive.check_release(&release, &name)?;
    if !archive.matches(&locked) {
        return Err(wanted.mismatch(
            version,
            &berm_http::shown(&release.url),
            release.stand_in.as_deref(),
        ));
    }
    Ok(Placed {
        release: Some(release),
        ..unpack(project, wanted, version, &archive)?
    })
}

/// Into the plugin cache if there is one, and otherwise into the store. The caller holds the package's lock.
fn unpack(
    project: &Project,
    wanted: &Wanted,
    version: &Version,
    archive: &Archive,
) -> Result<Placed, Diagnostic> {
    let store = project.store();
    let cached = project
        .config
        .plugin_cache
        .as_ref()
        .map(|cache| package::folder(cache, wanted.source, version));
    if let Some((folder, h1)) = store.find([&format!("zh:{}", archive.sha256)])
        && cached.is_none()
    {
        return Ok(Placed {
            folder,
            h1,
            release: None,
        });
    }
    let faulty = |error| {
        Diagnostic::error(
            "Cannot unpack the provider",
            format!("{}: {error}.", wanted.name(version)),
        )
    };
    let unpacked = mirror::unpack_beside(
        archive.path,
        &cached.clone().unwrap_or_else(|| store.root.join("new")),
    )
    .map_err(faulty)?;
    // A package without its program is refused before it reaches a folder that other runs use.
    package::program(unpacked.path(), wanted.source).map_err(faulty)?;
    let h1 = package::checksum(unpacked.path(), &project.cache).map_err(faulty)?;
    let nameless = || faulty(std::io::Error::other("its checksum is malformed"));
    let folder = cached.or_else(|| store.folder(&h1)).ok_or_else(nameless)?;
    // Other folders may be running a copy that is already there.
    if !package::checksum(&folder, &project.cache).is_ok_and(|old| old == h1) {
        clear(&folder)
            .and_then(|()| std::fs::rename(unpacked.path(), &folder))
            .map_err(cannot("write", &folder))?;
    }
    store.remember(archive.sha256, &h1);
    Ok(Placed {
        folder,
        h1,
        release: None,
    })
}

pub(crate) fn link(
    project: &Project,
    wanted: &Wanted,
    version: &Version,
    package: &Path,
) -> Result<(), Diagnostic> {
    package::program(package, wanted.source).map_err(cannot("install", package))?;
    let target = package::folder(&project.providers_dir(), wanted.source, version);
    replace_link(package, &target).map_err(cannot("write", &target))
}

/// Makes way for a package. A link is removed, and not what it points at.
pub fn clear(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => std::fs::remove_dir_all(path),
        Ok(_) => std::fs::remove_file(path),
        Err(_) => std::fs::create_dir_all(path.parent().unwrap_or(path)),
    }
}

/// The link is made beside its place and renamed into it, so that runs at the same time never see it missing.
fn replace_link(package: &Path, target: &Path) -> io::Result<()> {
    let real = package.canonicalize()?;
    let parent = target.parent().unwrap_or(target);
    if target.canonicalize().is_ok_and(|target| target == real) {
        return Ok(());
    }
    // A rename replaces a link in one step, but not a folder.
    if !target.is_symlink() {
        clear(target)?;
    }
    let link =
        tempfile::Builder::new().make_in(parent, |path| berm_unix::file::symlink(&real, path))?;
    link.persist(target).map_err(|failure| failure.error)
}
