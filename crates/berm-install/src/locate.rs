//! Finds the providers that `init` installed, and checks them against the lock file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use berm_address::ProviderSource;
use berm_diagnostic::{Diagnostic, Diagnostics};

use crate::lock_file::LockFile;
use crate::project::{self, Project};
use crate::{LOCK_FILE, Requirements, Version, cannot, package};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    /// `None` for a provider that `dev_overrides` names.
    pub version: Option<Version>,
    /// Absolute.
    pub binary: PathBuf,
    /// Its name in the lock file, whose host differs if OpenTofu wrote that.
    pub locked_as: ProviderSource,
}

impl Installed {
    /// What the user should hear before this provider changes anything.
    pub fn warning(&self, source: &ProviderSource) -> Option<Diagnostic> {
        self.version
            .is_none()
            .then(|| project::override_warning(source, &self.binary))
    }
}

/// Reads the lock file in the current directory. The built-in provider and those that `TF_REATTACH_PROVIDERS` names
/// have no binary, and are left out.
pub fn locate(
    requirements: &Requirements,
    data_dir: &Path,
) -> Result<BTreeMap<ProviderSource, Installed>, Diagnostics> {
    locate_in(&Project::from_env(data_dir)?, requirements)
}

pub(crate) fn locate_in(
    project: &Project,
    requirements: &Requirements,
) -> Result<BTreeMap<ProviderSource, Installed>, Diagnostics> {
    let lock = project.read_lock()?;
    let mut found = BTreeMap::new();
    let mut diagnostics = Diagnostics::new();
    for (source, constraints) in requirements {
        let installed = match project.config.dev_overrides.get(source) {
            _ if project.manages(source) => locate_provider(project, &lock, source, constraints),
            Some(folder) if !project.running.contains(source) => (package::program(folder, source))
                .map(|binary| Installed {
                    version: None,
                    binary,
                    locked_as: source.clone(),
                })
                .map_err(|error| {
                    cannot("find", folder)(error)
                        .hint("check dev_overrides in the CLI configuration")
                }),
            _ => continue,
        };
        found.extend(
            diagnostics
                .take(installed)
                .map(|installed| (source.clone(), installed)),
        );
    }
    diagnostics.into_result(found)
}

fn locate_provider(
    project: &Project,
    lock: &LockFile,
    source: &ProviderSource,
    texts: &[String],
) -> Result<Installed, Diagnostic> {
    let constraints = project::constraints(source, texts)?;
    let name = source.short();
    let stored = lock.stored_as(source);
    let missing =
        |detail| Diagnostic::error("Provider is not installed", detail).hint("run `berm init`");
    let locked = lock.providers.get(&stored);
    let locked = locked.ok_or_else(|| {
        missing(format!(
            "{name} is required, and {LOCK_FILE} has no version of it."
        ))
    })?;
    let version = &locked.version;
    if !constraints.is_empty() && !constraints.allows(version) {
        let detail = format!(
            "{name} is locked at {version}, and the configuration now requires \"{constraints}\"."
        );
        return Err(
            Diagnostic::error("Inconsistent dependency lock file", detail)
                .hint("run `berm init -upgrade`"),
        );
    }
    let folder = package::folder(&project.providers_dir(), &stored, version);
    let unusable = |error| {
        missing(format!(
            "{name} {version} should be in {}: {error}.",
            folder.display()
        ))
    };
    let binary = package::program(&folder, source).map_err(unusable)?;
    // Checked on every run and not only by `init`, since the folder may link to a store that others share.
    if !locked.vouches_for(&package::checksum(&folder, &project.cache).map_err(unusable)?) {
        let detail = format!(
            "{name} {version} in {} has none of the checksums in {LOCK_FILE}.",
            folder.display()
        );
        return Err(
            Diagnostic::error("Provider does not match its checksum", detail)
                .hint("run `berm init`"),
        );
    }
    Ok(Installed {
        version: Some(version.clone()),
        binary,
        locked_as: stored,
    })
}

/// The version of each provider in the lock file of the current directory.
pub fn locked_versions(data_dir: &Path) -> Result<BTreeMap<ProviderSource, Version>, Diagnostics> {
    let lock = Project::from_env(data_dir)?.read_lock()?;
    Ok(lock
        .providers
        .into_iter()
        .map(|(source, locked)| (source, locked.version))
        .collect())
}
