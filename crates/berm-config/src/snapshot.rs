//! The copy of a configuration that a plan keeps.

use crate::requirements::ResolvedProviders;
use berm_address::ModulePath;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// All that is needed to load a configuration again without the disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub(crate) locations: BTreeMap<ModulePath, ModuleLocation>,
    /// The name and text of each file, by folder.
    pub(crate) folders: BTreeMap<PathBuf, Vec<(String, String)>>,
}

impl Snapshot {
    /// A root module of one file, which calls no other.
    pub fn of_file(name: &str, text: &str) -> Self {
        let location = ModuleLocation {
            folder: ".".into(),
            ..ModuleLocation::default()
        };
        let folders = [(
            location.folder.clone(),
            vec![(name.to_owned(), text.to_owned())],
        )]
        .into();
        Self {
            locations: [(ModulePath::root(), location)].into(),
            folders,
        }
    }

    /// Adds the one file of the module that the root calls `name`, from the folder of that name.
    pub fn with_module(mut self, name: &str, text: &str) -> Self {
        let location = ModuleLocation {
            folder: name.into(),
            ..ModuleLocation::default()
        };
        self.folders.insert(
            location.folder.clone(),
            vec![(format!("{name}/main.tf"), text.to_owned())],
        );
        self.locations
            .insert(ModulePath::root().child(name.into()), location);
        self
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModuleLocation {
    /// As `path.module` gives it.
    pub folder: PathBuf,
    pub source: String,
    pub version: Option<String>,
    /// A saved plan keeps these, since it is loaded without the variables.
    #[serde(default)]
    pub providers: ResolvedProviders,
}
