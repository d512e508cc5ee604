//! Which files of a folder are configuration, and the copy of them that a plan keeps.

use crate::ModuleLocation;
use berm_address::ModulePath;
use berm_diagnostic::{Diagnostic, Diagnostics, Source, read_source};
use berm_syntax::Body;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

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

/// The names in `folder` that `wanted` picks, in order, without folders and the leftovers of editors.
pub(crate) fn list(folder: &Path, wanted: impl Fn(&str) -> bool) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let name = entry?.file_name();
        let path = clean(&folder.join(&name));
        if wanted(&name.to_string_lossy()) && !path.is_dir() {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// As in OpenTofu, `a.tofu` hides `a.tf`, and `a.tofu.json` hides `a.tf.json`.
pub(crate) fn read_folder(folder: &Path) -> Result<Vec<Arc<Source>>, Diagnostic> {
    let is_configuration = |name: &str| !name.starts_with('.') && stem(name).is_some();
    let paths = list(folder, is_configuration).map_err(|error| {
        Diagnostic::error(
            "Unreadable module directory",
            format!("Cannot read {}: {error}.", folder.display()),
        )
    })?;
    let is_hidden = |path: &&PathBuf| {
        let name = path.to_string_lossy();
        let rival = [(".tf", ".tofu"), (".tf.json", ".tofu.json")]
            .iter()
            .find_map(|(own, other)| {
                Some(PathBuf::from(name.strip_suffix(own)?.to_owned() + other))
            });
        rival.is_some_and(|rival| paths.binary_search(&rival).is_ok())
    };
    paths
        .iter()
        .filter(|path| !is_hidden(path))
        .map(read_source)
        .collect()
}

/// The name without its extension, if it is that of a configuration file.
fn stem(name: &str) -> Option<&str> {
    [".tf", ".tf.json", ".tofu", ".tofu.json"]
        .iter()
        .find_map(|extension| name.strip_suffix(extension))
}

pub(crate) fn parse(file: &Arc<Source>) -> (Body, Diagnostics) {
    if file.name.ends_with(".json") {
        berm_syntax::parse_json(file)
    } else {
        berm_syntax::parse(file)
    }
}

pub(crate) fn is_query(path: &str) -> bool {
    path.ends_with(".tfquery.hcl") || path.ends_with(".tfquery.json")
}

pub(crate) fn is_override(path: &str) -> bool {
    let stem = stem(path).unwrap_or(path);
    stem == "override" || stem.ends_with("/override") || stem.ends_with("_override")
}

/// Removes `.` and `..` by their text alone, which is how `path.module` is spelled.
pub(crate) fn clean(path: &Path) -> PathBuf {
    let mut parts: Vec<Component> = Vec::new();
    for part in path.components() {
        match (part, parts.last()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() {
        PathBuf::from(".")
    } else {
        parts.iter().collect()
    }
}
