//! Modules that are not local: finding the copies in the data directory, and making them.

mod archive;
mod checksum;
mod fetch;
mod git;
mod manifest;
mod page;
mod registry;
mod source;
mod template;

pub use manifest::{ModuleRecord, read_modules, write_modules};
pub use template::copy_module;

use crate::cli_config::CliConfig;
use crate::place::clear;
use crate::remote::{Network, Progress};
use crate::{Constraints, cannot, parse_version};
use berm_diagnostic::Diagnostic;
use source::{ModuleSource, Package};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The copies that one data directory has. Each is in `modules/KEY`, where KEY is the names of the calls, with dots.
pub struct Modules {
    data_dir: PathBuf,
    records: RefCell<BTreeMap<String, ModuleRecord>>,
    /// Where this run has put each package, which other calls copy instead of downloading it again.
    fetched: RefCell<BTreeMap<String, PathBuf>>,
}

impl Modules {
    pub fn open(data_dir: &Path) -> Result<Self, Diagnostic> {
        Ok(Self {
            data_dir: data_dir.to_owned(),
            records: RefCell::new(read_modules(data_dir)?),
            fetched: RefCell::default(),
        })
    }

    /// The copy for the call `key`, if it is of this source and of a version that the constraint allows.
    pub fn find(
        &self,
        key: &str,
        source: &str,
        constraint: Option<&str>,
    ) -> Result<Option<ModuleRecord>, Diagnostic> {
        let (source, constraints) = parse(source, constraint)?;
        let is_current = |record: &&ModuleRecord| {
            let version = record.version.as_deref().and_then(parse_version);
            record
                .source
                .parse()
                .is_ok_and(|recorded| source.is_same(&recorded))
                && (constraint.is_none()
                    || version.is_some_and(|version| constraints.allows(&version)))
                && record.dir.is_dir()
        };
        Ok(self.records.borrow().get(key).filter(is_current).cloned())
    }

    /// Makes a new copy, and records it. A failure leaves any old copy as it was.
    pub fn install(
        &self,
        key: &str,
        source: &str,
        constraint: Option<&str>,
        progress: Progress,
    ) -> Result<ModuleRecord, Diagnostic> {
        let (source, constraints) = parse(source, constraint)?;
        let config = CliConfig::from_env()?;
        let network = Network::new(&config, progress);
        let (location, version) = match &source.package {
            Package::Registry(address) => registry::resolve(&network, address, &constraints)
                .map(|(location, version)| (location, Some(version.to_string())))?,
            _ => (
                ModuleSource {
                    subfolder: String::new(),
                    ..source.clone()
                },
                None,
            ),
        };
        let parent = self.data_dir.join("modules");
        let home = self.data_dir.join("modules").join(key);
        // Staged beside its place, since a rename does not cross file systems.
        let staging = std::fs::create_dir_all(&parent)
            .and_then(|()| tempfile::tempdir_in(&parent))
            .map_err(cannot("write", &parent))?;
        let content = staging.path().join("package");
        let location = page::follow(&network, location)?;
        let name = location.package.to_string();
        match self.fetched.borrow().get(&name) {
            Some(earlier) => fetch::copy(earlier, &content).map_err(cannot("copy", earlier))?,
            None => fetch::fetch(&network, &location.package, &content)?,
        }
        let subfolder = fetch::subfolder(
            &content,
            &format!("{}/{}", location.subfolder, source.subfolder),
        )?;
        // The old copy goes only now that the new one is whole and has the subfolder.
        clear(&home)
            .and_then(|()| std::fs::rename(&content, &home))
            .map_err(cannot("write", &home))?;
        self.fetched.borrow_mut().insert(name, home.clone());
        let record = ModuleRecord {
            key: key.to_owned(),
            source: source.to_string(),
            version,
            dir: home.join(subfolder).components().collect(),
        };
        // Recorded last, so that the manifest never names a source that is not in place yet.
        write_modules(&self.data_dir, [record.clone()])?;
        self.records
            .borrow_mut()
            .insert(key.to_owned(), record.clone());
        Ok(record)
    }
}

fn parse(
    source: &str,
    constraint: Option<&str>,
) -> Result<(ModuleSource, Constraints), Diagnostic> {
    let source: ModuleSource = source
        .parse()
        .map_err(|cause| Diagnostic::error("Invalid module source", format!("{cause}.")))?;
    let invalid =
        |cause: String| Diagnostic::error("Invalid version constraint", format!("{cause}."));
    if constraint.is_some() && !matches!(source.package, Package::Registry(_)) {
        return Err(invalid(
            "Only a module from a registry has versions".to_owned(),
        ));
    }
    Ok((
        source,
        constraint.unwrap_or_default().parse().map_err(invalid)?,
    ))
}
