//! The file that `plan -generate-config-out` and `discover` write. It is always new, and stays only if all went well.

use berm_diagnostic::Diagnostic;
use std::io::Write;
use std::path::Path;

pub struct NewFile<'a>(&'a Path);

impl<'a> NewFile<'a> {
    /// Finds out early what would keep the file from being written.
    pub fn check(path: &'a Path) -> Result<Self, Diagnostic> {
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        let problem = if path.symlink_metadata().is_ok() {
            "exists already, and berm never overwrites configuration"
        } else if path
            .extension()
            .is_some_and(|extension| extension == "json")
        {
            "would not hold JSON"
        } else if folder.is_some_and(|folder| !folder.is_dir()) {
            "is in a folder that does not exist"
        } else {
            return Ok(Self(path));
        };
        let error = Diagnostic::error(
            "Cannot write the generated file",
            format!("{} {problem}.", path.display()),
        );
        Err(error.hint("Name a new .tf file."))
    }

    pub fn name(&self) -> String {
        self.0.display().to_string()
    }

    pub fn write(&self, text: &str) -> Result<(), Diagnostic> {
        let written = std::fs::File::create_new(self.0).and_then(|mut file| {
            file.write_all(text.as_bytes())
                .inspect_err(|_| _ = std::fs::remove_file(self.0))
        });
        written.map_err(|error| {
            Diagnostic::error(
                "Cannot write the generated file",
                format!("{}: {error}.", self.name()),
            )
        })
    }
}
