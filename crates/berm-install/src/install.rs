//! The providers' part of `init`: selects a version of each, installs it and locks it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use berm_address::ProviderSource;
use berm_diagnostic::{Diagnostic, Diagnostics};

use crate::cli_config::{Method, Source};
use crate::lock_file::{LockFile, Locked};
use crate::mirror::Offer;
use crate::project::{self, Project};
use crate::remote::{Network, Progress, Release};
use crate::select::{Choice, Wanted};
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
    Project::from_env(&options.data_dir)?.install(requirements, options, progress)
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

impl Project {
    pub fn install(
        &self,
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
        let methods = self.methods(&options.plugin_dirs)?;
        let old = self.read_lock()?;
        let by_stored_name = self.by_stored_name(requirements, &old);
        let mut new = old.clone();
        new.providers
            .retain(|source, _| by_stored_name.contains_key(source));
        let mut report = Report::default();
        let mut errors = Diagnostics::new();
        report.warnings.extend(self.config.warnings.iter().cloned());
        let mut all = Vec::new();
        for (source, texts) in &by_stored_name {
            if let Some(folder) = self.config.dev_overrides.get(source) {
                report
                    .warnings
                    .push(project::override_warning(source, folder));
            }
            // Constraints are checked even for a provider that berm does not install.
            if let Some(constraints) = errors.take(project::constraints(source, texts))
                && self.manages(source)
            {
                let locked = old.providers.get(source);
                all.push(Wanted {
                    source,
                    constraints,
                    locked,
                });
            }
        }
        let outcomes = self.install_all(&all, &methods, options, progress);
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
            new.write(&self.root.join(LOCK_FILE))?;
            report.lock_file_changed = true;
        }
        Ok(report)
    }

    /// The requirements under the names that the lock file has, which may be OpenTofu's.
    fn by_stored_name(&self, requirements: &Requirements, lock: &LockFile) -> Requirements {
        let mut renamed = Requirements::new();
        for (source, texts) in requirements {
            let name = if self.manages(source) {
                lock.stored_as(source)
            } else {
                source.clone()
            };
            renamed.entry(name).or_default().extend_from_slice(texts);
        }
        renamed
    }

    fn methods(&self, given: &[PathBuf]) -> Result<Vec<Method>, Diagnostic> {
        let memory = self.data_dir.join("plugin_path");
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
            return Ok(self.config.methods(&self.root));
        }
        Ok(folders
            .into_iter()
            .map(Source::Folder)
            .map(Method::for_all)
            .collect())
    }

    /// Each provider has a thread of its own.
    fn install_all(
        &self,
        all: &[Wanted],
        methods: &[Method],
        options: &Options,
        progress: Progress,
    ) -> Vec<Result<InstalledPackage, Diagnostic>> {
        let network = &Network::new(&self.config, progress);
        std::thread::scope(|scope| {
            let threads: Vec<_> = all
                .iter()
                .map(|wanted| {
                    scope.spawn(move || self.install_provider(wanted, network, methods, options))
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
        &self,
        wanted: &Wanted,
        network: &Network,
        methods: &[Method],
        options: &Options,
    ) -> Result<InstalledPackage, Diagnostic> {
        let pinned = wanted.pinned(options.upgrade, options.readonly)?;
        let in_place = |version: &Version| {
            let h1 = self.verified(wanted, &self.providers_dir(), version)?;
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
            if self.config.plugin_cache.is_some() {
                return None;
            }
            let (folder, h1) = self.store().find(&wanted.hashes(version))?;
            self.link(wanted, version, &folder)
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
        let choice = self.select(wanted, network, &sources, pinned, &package::platform())?;
        let (Choice::Local(Offer { version, .. }) | Choice::Remote(_, version)) = &choice;
        if let Some(done) = in_place(version) {
            return Ok(done);
        }
        let placed = match &choice {
            Choice::Local(offer) => self.place_local(wanted, offer)?,
            Choice::Remote(from, version) => self.place_remote(wanted, network, from, version)?,
        };
        self.link(wanted, version, &placed.folder)?;
        Ok(InstalledPackage {
            version: version.clone(),
            h1: placed.h1,
            reused: false,
            release: placed.release,
        })
    }

    /// The checksum of the package under `root`, if the lock file lists it.
    pub(crate) fn verified(
        &self,
        wanted: &Wanted,
        root: &Path,
        version: &Version,
    ) -> Option<String> {
        let locked = wanted.locked_at(version)?;
        let hash =
            package::checksum(&package::folder(root, wanted.source, version), &self.cache).ok()?;
        locked.hashes.contains(&hash).then_some(hash)
    }
}
