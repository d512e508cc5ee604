//! The flags that narrow a plan.

use berm_address::Selector;
use berm_diagnostic::{Diagnostic, Diagnostics, read_source};
use std::path::PathBuf;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct FocusFlags {
    /// Take in only this module, resource or instance, and what it needs. [*] stands for every key
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<Selector>,
    /// Read targets from a file, one on each line
    #[arg(long, value_name = "PATH")]
    target_file: Vec<PathBuf>,
    /// Leave out this module, resource or instance, and what needs it
    #[arg(long, value_name = "ADDRESS")]
    exclude: Vec<Selector>,
    /// Read exclusions from a file, one on each line
    #[arg(long, value_name = "PATH")]
    exclude_file: Vec<PathBuf>,
}

impl FocusFlags {
    /// The targets and the exclusions. At most one of the two has entries.
    pub fn read(&self) -> Result<(Vec<Selector>, Vec<Selector>), Diagnostics> {
        let targets = gather(&self.target, &self.target_file)?;
        let excludes = gather(&self.exclude, &self.exclude_file)?;
        if !targets.is_empty() && !excludes.is_empty() {
            return Err(Diagnostic::error(
                "Incompatible options",
                "-target and -exclude cannot be used together.",
            )
            .into());
        }
        if targets.is_empty() && !self.target_file.is_empty() {
            let detail = "-target-file lists no address, and a plan without targets would take in everything.";
            return Err(Diagnostic::error("No targets", detail).into());
        }
        Ok((targets, excludes))
    }
}

/// The addresses that flags and files give. In a file, blank lines and lines that start with `#` are skipped.
fn gather(given: &[Selector], files: &[PathBuf]) -> Result<Vec<Selector>, Diagnostics> {
    let mut all = given.to_vec();
    for path in files {
        let source = read_source(path)?;
        let lines = (1..).zip(source.text.lines().map(str::trim));
        for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
            let invalid = |error| {
                Diagnostic::error(
                    "Invalid address",
                    format!("{} line {number}: {error}.", path.display()),
                )
            };
            all.push(line.parse().map_err(invalid)?);
        }
    }
    Ok(all)
}
