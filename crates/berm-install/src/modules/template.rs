//! Copies a module's files into a folder, to begin a configuration with them.

use super::{Modules, fetch};
use crate::cannot;
use crate::remote::Progress;
use berm_diagnostic::Diagnostic;
use std::path::{Path, PathBuf};

/// Overwrites nothing. Hidden files stay behind, since they belong to the source's own checkout and runs.
pub fn copy_module(source: &str, destination: &Path, progress: Progress) -> Result<(), Diagnostic> {
    let staging = tempfile::tempdir().map_err(cannot("write", &std::env::temp_dir()))?;
    let folder = if source.starts_with("./") || source.starts_with("../") || source == ".." {
        PathBuf::from(source)
    } else {
        Modules::open(staging.path())?
            .install("root", source, None, progress)?
            .dir
    };
    let destination = destination
        .canonicalize()
        .map_err(cannot("write", destination))?;
    let folder = folder.canonicalize().map_err(cannot("read", &folder))?;
    let mut names = Vec::new();
    for entry in folder.read_dir().map_err(cannot("read", &folder))? {
        let name = entry.map_err(cannot("read", &folder))?.file_name();
        // A folder that holds the destination would be copied into itself without end.
        if name.to_string_lossy().starts_with('.') || destination.starts_with(folder.join(&name)) {
            continue;
        }
        if destination.join(&name).symlink_metadata().is_ok() {
            let detail = format!("The working directory already has {}.", name.display());
            return Err(Diagnostic::error("Cannot copy the module", detail));
        }
        names.push(name);
    }
    for name in names {
        let path = folder.join(&name);
        fetch::copy(&path, &destination.join(name)).map_err(cannot("copy", &path))?;
    }
    Ok(())
}
