//! The providers' part of `init`: selects a version of each, installs it and locks it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use berm_address::ProviderSource;
use berm_diagnostic::{Diagnostic, Diagnostics};

use crate::cli_config::{Method, Source};
use crate::lock_file::{LockFile, Locked};
use crate::mirror::Offer;
use crate::place::{link, place_local, place_remote};
use crate::project::{self, Project};
use crate::remote::{Network, Progress, Release};
use crate::select::{Choice, Wanted, select, verified};
use crate::{LOCK_FILE, Requirements, Version, cannot, package, read_optional, write_whole};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub data_dir: PathBuf,
    /// `-plugin-dir`: the only places to look. Later runs remember them, until one gives just an empty path.
    pub plugin_dirs: Vec<PathBuf>,
    /// `-upgrade`: select versions afresh.
    pub upgrade: bool,
    /// `-lockfile=readonly`.
    pub readonly: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub providers: BTreeMap<ProviderSource, Selection>,
    pub lock_file_changed: bool,
    pub warnings: Diagnostics,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub version: Version,
    /// Whether it was already installed.
    pub reused: bool,
    /// The id of the key that signed it, if it was downloaded with a signature.
    pub key: Option<String>,
}

/// Keeps the lock file in the current directory, and leaves it alone after an error.
pub fn install(
    requirements: &Requirements,
    options: &Options,
    progress: Progress,
) -> Result<Report, Diagnostics> {
    install_in(
        &Project::from_env(&options.data_dir)?,
        requirements,
        options,
        progress,
    )
}

/// How one provider was installed.
struct InstalledPackage {
    version: Version,
    h1: String,
    reused: bool,
    release: Option<Release>,
}

impl InstalledPackage {
    /// The checksums that the lock file has for this version stay, since they may be for other platforms.
    fn lock_entry(&self, wanted: &Wanted) -> Locked {
        let mut hashes = wanted.hashes(&self.version);
        hashes.insert(self.h1.clone());
        if let Some(release) = &self.release {
            hashes.extend(release.signed.iter().cloned());
        }
        Locked {
            version: self.version.clone(),
            constraints: wanted.constraints.to_string(),
            hashes,
        }
    }
}

impl Report {
    fn add(&mut self, source: &ProviderSource, done: InstalledPackage) {
        let mut selection = Selection {
            version: done.version,
            reused: done.reused,
            key: None,
        };
        if let Some(release) = done.release {
            selection.key = release.key;
            self.warnings.extend(release.warning);
        }
        self.providers.insert(source.clone(), selection);
    }
}

pub(crate) fn install_in(
    project: &Project,
    requirements: &Requirements,
    options: &Options,
    progress: Progress,
) -> Result<Report, Diagnostics> {
    if options.upgrade && options.readonly {
        return Err(Diagnostic::error(
            "Conflicting flags",
            "-upgrade changes the lock file, which -lockfile=readonly forbids.",
        )
        .into());
    }
    let methods = methods(project, &options.plugin_dirs)?;
    let old = project.read_lock()?;
    let by_stored_name = by_stored_name(project, requirements, &old);
    let mut new = old.clone();
    new.providers
        .retain(|source, _| by_stored_name.contains_key(source));
    let mut report = Report::default();
    let mut errors = Diagnostics::new();
    report
        .warnings
        .extend(project.config.warnings.iter().cloned());
    let mut all = Vec::new();
    for (source, texts) in &by_stored_name {
        if let Some(folder) = project.config.dev_overrides.get(source) {
            report
                .warnings
                .push(project::override_warning(source, folder));
        }
        // Constraints are checked even for a provider that berm does not install.
        if let Some(constraints) = errors.take(project::constraints(source, texts))
            && project.manages(source)
        {
            let locked = old.providers.get(source);
            all.push(Wanted {
                source,
                constraints,
                locked,
            });
        }
    }
    let outcomes = install_all(project, &all, &methods, options, progress);
    for (wanted, outcome) in all.iter().zip(outcomes) {
        if let Some(done) = errors.take(outcome) {
            new.providers
                .insert(wanted.source.clone(), done.lock_entry(wanted));
            report.add(wanted.source, done);
        }
    }
    // A lock file with only some of the providers would pass for a complete one.
    if errors.has_errors() {
        return Err(report.warnings.into_iter().chain(errors).collect());
    }
    if new != old && options.readonly {
        let detail = format!("{LOCK_FILE} is out of date, and -lockfile=readonly keeps it so.");
        report.warnings.push(Diagnostic::warning(
            "Dependency lock file not updated",
            detail,
        ));
    } else if new != old {
        new.write(&project.root.join(LOCK_FILE))?;
        report.lock_file_changed = true;
    }
    Ok(report)
}

/// The requirements under the names that the lock file has, which may be OpenTofu's.
fn by_stored_name(project: &Project, requirements: &Requirements, lock: &LockFile) -> Requirements {
    let mut renamed = Requirements::new();
    for (source, texts) in requirements {
        let name = if project.manages(source) {
            lock.stored_as(source)
        } else {
            source.clone()
        };
        renamed.entry(name).or_default().extend_from_slice(texts);
    }
    renamed
}

fn methods(project: &Project, given: &[PathBuf]) -> Result<Vec<Method>, Diagnostic> {
    let memory = project.data_dir.join("plugin_path");
    let mut folders: Vec<_> = given
        .iter()
        .filter(|path| !path.as_os_str().is_empty())
        .cloned()
        .collect();
    if given.is_empty() {
        let stored = serde_json::from_str(read_optional(&memory)?.as_deref().unwrap_or("[]"));
        folders = stored.map_err(|error| cannot("read", &memory)(error.into()))?;
    }
    for folder in &folders {
        folder
            .read_dir()
            .map_err(|error| cannot("read", folder)(error).hint("check -plugin-dir"))?;
    }
    if !given.is_empty() {
        let text = serde_json::to_string(&folders)
            .map_err(|error| cannot("write", &memory)(error.into()))?;
        write_whole(&memory, &text)?;
    }
    if folders.is_empty() {
        return Ok(project.config.methods(&project.root));
    }
    Ok(folders
        .into_iter()
        .map(Source::Folder)
        .map(Method::for_all)
        .collect())
}

/// Each provider has a thread of its own.
fn install_all(
    project: &Project,
    all: &[Wanted],
    methods: &[Method],
    options: &Options,
    progress: Progress,
) -> Vec<Result<InstalledPackage, Diagnostic>> {
    let network = &Network::new(&project.config, progress);
    std::thread::scope(|scope| {
        let threads: Vec<_> = all
            .iter()
            .map(|wanted| {
                scope.spawn(move || install_provider(project, wanted, network, methods, options))
            })
            .collect();
        threads
            .into_iter()
            .map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    })
}

/// A locked version that the folder or the store has needs no network.
fn install_provider(
    project: &Project,
    wanted: &Wanted,
    network: &Network,
    methods: &[Method],
    options: &Options,
) -> Result<InstalledPackage, Diagnostic> {
    let pinned = wanted.pinned(options.upgrade, options.readonly)?;
    let in_place = |version: &Version| {
        let h1 = verified(project, wanted, &project.providers_dir(), version)?;
        Some(InstalledPackage {
            version: version.clone(),
            h1,
            reused: true,
            release: None,
        })
    };
    if let Some(done) = pinned.and_then(in_place) {
        return Ok(done);
    }
    let in_store = |version: &Version| {
        // Packages then belong in the plugin cache, which a link into the store would leave unfilled.
        if project.config.plugin_cache.is_some() {
            return None;
        }
        let (folder, h1) = project.store().find(&wanted.hashes(version))?;
        link(project, wanted, version, &folder)
            .ok()
            .map(|()| InstalledPackage {
                version: version.clone(),
                h1,
                reused: false,
                release: None,
            })
    };
    if let Some(done) = pinned.and_then(in_store) {
        return Ok(done);
    }
    let sources: Vec<&Source> = methods
        .iter()
        .filter(|method| method.serves(wanted.source))
        .map(|method| &method.source)
        .collect();
    let choice = select(
        project,
        wanted,
        network,
        &sources,
        pinned,
        &package::platform(),
    )?;
    let (Choice::Local(Offer { version, .. }) | Choice::Remote(_, version)) = &choice;
    // `-upgrade` may have selected the version that is installed already.
    if let Some(done) = in_place(version) {
        return Ok(done);
    }
    let placed = match &choice {
        Choice::Local(offer) => place_local(project, wanted, offer)?,
        Choice::Remote(from, version) => place_remote(project, wanted, network, from, version)?,
    };
    link(project, wanted, version, &placed.folder)?;
    Ok(InstalledPackage {
        version: version.clone(),
        h1: placed.h1,
        reused: false,
        release: placed.release,
    })
}
