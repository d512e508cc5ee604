//! Which files of a folder are configuration.

use berm_diagnostic::{Diagnostic, Diagnostics, Source, read_source};
use berm_syntax::Body;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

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

/// Reads the configuration files of a directory. As in OpenTofu, `a.tofu` hides `a.tf`, and `a.tofu.json` hides
/// `a.tf.json`.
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
