use super::Exit;
use crate::ui::Ui;
use berm_diagnostic::{Diagnostic, Diagnostics, MAX_SOURCE_BYTES, decode_source};
use similar::TextDiff;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

const EXTENSIONS: [&str; 7] = [
    ".tf",
    ".tofu",
    ".tfvars",
    ".tftest.hcl",
    ".tofutest.hcl",
    ".tfmock.hcl",
    ".tfquery.hcl",
];
/// After this long, a diff settles for one that is not the shortest.
const DIFF_PATIENCE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Flags {
    /// Write nothing, and exit with 3 if a file is not formatted
    #[arg(long)]
    check: bool,
    /// Show the changes
    #[arg(long)]
    diff: bool,
    /// Name the files that are not formatted
    #[arg(long, default_value = "true")]
    list: bool,
    /// Rewrite the files
    #[arg(long, default_value = "true")]
    write: bool,
    /// Format subfolders too
    #[arg(long)]
    recursive: bool,
    /// Files and folders, or - for standard input
    #[arg(default_value = ".")]
    targets: Vec<PathBuf>,
}

/// Exits with 2 after an error, as Terraform does.
pub fn run(flags: Flags, ui: &Ui) -> Exit {
    let mut formatter = Formatter {
        flags: &flags,
        ui,
        unformatted: false,
        errors: Diagnostics::new(),
    };
    for target in &flags.targets {
        let result = match target.to_str() {
            Some("-") => formatter.text("<stdin>", io::stdin(), None),
            _ if target.is_dir() => formatter.folder(target),
            _ if is_native(target) || !target.exists() => formatter.file(target),
            _ => {
                let detail = format!(
                    "{} does not end with one of {}.",
                    target.display(),
                    EXTENSIONS.join(", ")
                );
                Err(Diagnostic::error("Cannot format this kind of file", detail).into())
            }
        };
        formatter.errors.take(result);
    }
    ui.diagnostics(&formatter.errors);
    Ok(
        match (
            formatter.errors.has_errors(),
            flags.check && formatter.unformatted,
        ) {
            (true, _) => ExitCode::from(2),
            (false, true) => ExitCode::from(3),
            (false, false) => ExitCode::SUCCESS,
        },
    )
}

struct Formatter<'a> {
    flags: &'a Flags,
    ui: &'a Ui,
    unformatted: bool,
    errors: Diagnostics,
}

fn is_native(path: &Path) -> bool {
    EXTENSIONS
        .iter()
        .any(|extension| path.to_string_lossy().ends_with(extension))
}

pub fn unified_diff(name: &str, old: &str, new: &str) -> String {
    let changes = TextDiff::configure()
        .timeout(DIFF_PATIENCE)
        .diff_lines(old, new);
    changes
        .unified_diff()
        .header(&format!("old/{name}"), &format!("new/{name}"))
        .to_string()
}

pub fn failed(verb: &str, name: impl std::fmt::Display) -> impl FnOnce(io::Error) -> Diagnostic {
    move |error| {
        Diagnostic::error(
            format!("Failed to {verb}"),
            format!("Cannot {verb} {name}: {error}."),
        )
    }
}

impl Formatter<'_> {
    /// Passes over hidden entries and editors' backups, and follows no link to a folder.
    fn folder(&mut self, folder: &Path) -> Result<(), Diagnostics> {
        let entries =
            std::fs::read_dir(folder).and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
        let mut entries = entries.map_err(failed("read", folder.display()))?;
        entries.sort_by_key(std::fs::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = entry.path();
            let result = match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                _ if name.starts_with('.') || name.ends_with('~') => continue,
                true if self.flags.recursive => self.folder(&path),
                false if is_native(&path) => self.file(&path),
                _ => continue,
            };
            self.errors.take(result);
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<(), Diagnostics> {
        let name = path.strip_prefix(".").unwrap_or(path).display().to_string();
        let file = std::fs::File::open(path).map_err(failed("read", &name))?;
        self.text(&name, file, Some(path))
    }

    fn text(
        &mut self,
        name: &str,
        input: impl Read,
        path: Option<&Path>,
    ) -> Result<(), Diagnostics> {
        let Flags {
            check,
            diff,
            list,
            write,
            ..
        } = *self.flags;
        let mut bytes = Vec::new();
        input
            .take(MAX_SOURCE_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(failed("read", name))?;
        let formatted = berm_syntax::format(&decode_source(name, bytes.clone())?)?;
        if formatted.as_bytes() != bytes {
            self.unformatted = true;
            if list && path.is_some() {
                self.ui.data(&format!("{name}\n"));
            }
            if let Some(path) = path
                && write
                && !check
            {
                std::fs::write(path, &formatted).map_err(failed("write", name))?;
            }
            if diff {
                self.ui.data(&unified_diff(
                    name,
                    &String::from_utf8_lossy(&bytes),
                    &formatted,
                ));
            }
        }
        if !check && !diff && (path.is_none() || !list && !write) {
            self.ui.data(&formatted);
        }
        Ok(())
    }
}
