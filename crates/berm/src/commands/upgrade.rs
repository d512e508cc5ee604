use super::Exit;
use super::fmt::{failed, unified_diff};
use crate::ui::Ui;
use berm_diagnostic::{Diagnostic, Diagnostics, Source, read_source};
use berm_install::allows_berm;
use berm_state::TERRAFORM_VERSION;
use std::collections::{HashSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// Write nothing, and exit with 3 if a file has old syntax
    #[arg(long)]
    check: bool,
    /// Write nothing, and show the changes
    #[arg(long)]
    diff: bool,
    /// Upgrade every subfolder, and not only the modules that are called
    #[arg(long)]
    recursive: bool,
    /// The root modules
    #[arg(default_value = ".")]
    folders: Vec<PathBuf>,
}

struct Rewrite {
    path: PathBuf,
    old: std::sync::Arc<Source>,
    new: String,
}

/// Writes no file unless every file can be upgraded.
pub fn run(flags: Flags, ui: &Ui) -> Exit {
    let real = |folder: &Path| {
        folder
            .canonicalize()
            .map_err(failed("read", folder.display()))
    };
    let roots = flags
        .folders
        .iter()
        .map(|folder| real(folder))
        .collect::<Result<Vec<_>, _>>()?;
    let mut pending = VecDeque::from(flags.folders);
    let mut seen = HashSet::new();
    let mut rewrites = Vec::new();
    let mut diagnostics = Diagnostics::new();
    while let Some(folder) = pending.pop_front() {
        let Some(real) = diagnostics
            .take(real(&folder))
            .filter(|real| seen.insert(real.clone()))
        else {
            continue;
        };
        if roots.iter().any(|root| real.starts_with(root)) {
            let found = upgrade_folder(&folder, flags.recursive, &mut rewrites, &mut diagnostics);
            pending.extend(diagnostics.take(found).unwrap_or_default());
        } else {
            let detail = format!(
                "{} is outside this folder, so other configurations may use it.",
                folder.display()
            );
            let hint = "To upgrade it too, name both folders after `berm upgrade`.";
            diagnostics.push(Diagnostic::warning("A module was left as it is", detail).hint(hint));
        }
    }
    ui.check(diagnostics)?;
    for Rewrite { path, old, new } in &rewrites {
        ui.data(&format!("{}\n", old.name));
        if flags.diff {
            ui.data(&unified_diff(&old.name, &old.text, new));
        } else if !flags.check {
            std::fs::write(path, new).map_err(failed("write", &old.name))?;
        }
    }
    Ok(if flags.check && !rewrites.is_empty() {
        ExitCode::from(3)
    } else {
        ExitCode::SUCCESS
    })
}

/// Returns the folders to go on with.
fn upgrade_folder(
    folder: &Path,
    recursive: bool,
    rewrites: &mut Vec<Rewrite>,
    notes: &mut Diagnostics,
) -> Result<Vec<PathBuf>, Diagnostics> {
    let entries =
        std::fs::read_dir(folder).and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
    let entries = entries.map_err(failed("read", folder.display()))?;
    let visible = entries
        .iter()
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut paths: Vec<PathBuf> = visible.map(std::fs::DirEntry::path).collect();
    paths.sort();
    let (mut folders, mut files): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| path.is_dir());
    folders.retain(|folder| recursive && !folder.is_symlink());
    for path in files
        .iter()
        .filter(|path| path.to_string_lossy().ends_with(".tf.json"))
    {
        let detail = format!(
            "{} is JSON, and only the native syntax is rewritten.",
            path.display()
        );
        let hint =
            "Check it with `berm validate`. -recursive takes in the modules that only it calls.";
        notes.push(Diagnostic::warning("A file was left as it is", detail).hint(hint));
    }
    files.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "tf" || extension == "tfvars")
    });
    let sources = files
        .iter()
        .map(read_source)
        .collect::<Result<Vec<_>, _>>()?;
    let upgraded = berm_upgrade::upgrade(&sources)?;
    notes.extend(upgraded.notes);
    for (constraint, span) in &upgraded.required_versions {
        if allows_berm(constraint) == Some(false) {
            let detail = format!(
                "berm stands in for Terraform {TERRAFORM_VERSION}. Widen the constraint to allow it."
            );
            notes.push(Diagnostic::warning("This module demands another version", detail).at(span));
        }
    }
    let all = files
        .into_iter()
        .zip(sources)
        .zip(upgraded.texts)
        .map(|((path, old), new)| Rewrite { path, old, new });
    rewrites.extend(all.filter(|rewrite| rewrite.old.text != rewrite.new));
    folders.extend(
        upgraded
            .calls
            .iter()
            .map(|source| folder.join(source).components().collect()),
    );
    Ok(folders)
}
