//! `modules/modules.json` in the data directory: where the files of each module call are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use berm_diagnostic::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::{cannot, read_optional, write_whole};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ModuleRecord {
    /// The names of the calls that lead to the module, joined by dots. Empty for the root.
    pub key: String,
    /// As Terraform normalises it: a registry source has its host, and a local one starts with `./` or `../`.
    pub source: String,
    /// Only a module from a registry has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Relative to the root module.
    pub dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    #[serde(rename = "Modules")]
    modules: Option<Vec<ModuleRecord>>,
}

fn path(data_dir: &Path) -> PathBuf {
    data_dir.join("modules/modules.json")
}

/// The records by key; none if there is no manifest.
pub fn read_modules(data_dir: &Path) -> Result<BTreeMap<String, ModuleRecord>, Diagnostic> {
    let path = path(data_dir);
    let Some(text) = read_optional(&path)?.filter(|text| !text.trim().is_empty()) else {
        return Ok(BTreeMap::new());
    };
    let manifest: Manifest = serde_json::from_str(&text).map_err(|error| {
        cannot("read", &path)(error.into()).hint("delete it and run `berm init`")
    })?;
    Ok(manifest
        .modules
        .into_iter()
        .flatten()
        .map(|record| (record.key.clone(), record))
        .collect())
}

/// Adds the records to the manifest, with one for the root.
pub fn write_modules(
    data_dir: &Path,
    records: impl IntoIterator<Item = ModuleRecord>,
) -> Result<(), Diagnostic> {
    let old = read_modules(data_dir)?;
    let mut all = old.clone();
    for ModuleRecord {
        key,
        source,
        version,
        dir,
    } in records.into_iter().filter(|record| !record.key.is_empty())
    {
        let dir = clean(&dir);
        if source.starts_with("./") || source.starts_with("../") {
            let plain = clean(Path::new(&source));
            let source = format!(
                "{}{}",
                if plain.starts_with("..") { "" } else { "./" },
                plain.display()
            );
            let source = if source == ".." {
                "../".to_owned()
            } else {
                source
            };
            all.insert(
                key.clone(),
                ModuleRecord {
                    key,
                    source,
                    version: None,
                    dir,
                },
            );
        } else {
            all.insert(
                key.clone(),
                ModuleRecord {
                    key,
                    source,
                    version,
                    dir,
                },
            );
        }
    }
    if all == old {
        return Ok(());
    }
    all.insert(
        String::new(),
        ModuleRecord {
            dir: ".".into(),
            ..ModuleRecord::default()
        },
    );
    let path = path(data_dir);
    let text = serde_json::to_string(&Manifest {
        modules: Some(all.into_values().collect()),
    });
    write_whole(
        &path,
        &text.map_err(|error| cannot("write", &path)(error.into()))?,
    )
}

/// The path without `.` and, where it can do without, `..`.
fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in path
        .components()
        .filter(|part| *part != std::path::Component::CurDir)
    {
        if part == std::path::Component::ParentDir && cleaned.file_name().is_some() {
            cleaned.pop();
        } else {
            cleaned.push(part);
        }
    }
    if cleaned.as_os_str().is_empty() {
        ".".into()
    } else {
        cleaned
    }
}
