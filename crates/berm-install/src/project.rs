//! A working directory, with what installing and locating both need to know of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use berm_address::ProviderSource;
use berm_cache::Cache;
use berm_diagnostic::{Diagnostic, Diagnostics};

use crate::cli_config::CliConfig;
use crate::lock_file::LockFile;
use crate::store::Store;
use crate::{Constraints, LOCK_FILE};

/// Every provider that the configuration or the state needs, with the constraints of all modules.
pub type Requirements = BTreeMap<ProviderSource, Vec<String>>;

pub struct Project {
    pub root: PathBuf,
    pub data_dir: PathBuf,
    pub config: CliConfig,
    pub cache: Cache,
    /// Providers that the user runs, by way of `TF_REATTACH_PROVIDERS`.
    pub running: BTreeSet<ProviderSource>,
}

impl Project {
    /// The project in the current directory.
    pub fn from_env(data_dir: &Path) -> Result<Self, Diagnostic> {
        // Whoever connects to these providers reports a variable that cannot be read.
        let running = std::env::var("TF_REATTACH_PROVIDERS")
            .ok()
            .and_then(|text| serde_json::from_str(&text).ok());
        let running: BTreeMap<ProviderSource, serde::de::IgnoredAny> = running.unwrap_or_default();
        Ok(Self {
            root: PathBuf::new(),
            data_dir: data_dir.to_owned(),
            config: CliConfig::from_env()?,
            cache: Cache::from_env(),
            running: running.into_keys().collect(),
        })
    }

    pub fn read_lock(&self) -> Result<LockFile, Diagnostics> {
        LockFile::read(&self.root.join(LOCK_FILE))
    }

    pub fn providers_dir(&self) -> PathBuf {
        self.data_dir.join("providers")
    }

    /// Whether the provider comes from a package.
    pub fn manages(&self, source: &ProviderSource) -> bool {
        !source.is_builtin()
            && !self.running.contains(source)
            && !self.config.dev_overrides.contains_key(source)
    }

    pub(crate) fn store(&self) -> Store<'_> {
        Store::new(&self.cache, &self.data_dir)
    }
}

pub fn constraints(source: &ProviderSource, texts: &[String]) -> Result<Constraints, Diagnostic> {
    let invalid = |cause| {
        Diagnostic::error(
            "Invalid version constraint",
            format!("For {}, {cause}.", source.short()),
        )
    };
    let mut all = Constraints::default();
    texts
        .iter()
        .try_for_each(|text| text.parse().map(|more| all.extend(more)))
        .map_err(invalid)?;
    Ok(all)
}

pub fn override_warning(source: &ProviderSource, path: &Path) -> Diagnostic {
    let detail = format!(
        "The CLI configuration takes {} from {}, whatever version is required or locked. What it writes to the state \
         may be unreadable to a released version.",
        source.short(),
        path.display()
    );
    Diagnostic::warning("Provider development overrides are in effect", detail)
}
