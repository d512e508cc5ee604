//! `-profile`.

use crate::ui::Ui;
use berm_diagnostic::Diagnostic;
use berm_profile as profile;
use std::path::PathBuf;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct ProfileFlag {
    /// Say where the time went. With a file, also write a trace there that Perfetto opens
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    profile: Option<Option<PathBuf>>,
}

impl ProfileFlag {
    /// Runs a command, and reports on it whether or not it succeeds. The report stays out of standard output.
    pub async fn around<T>(&self, ui: &Ui, command: impl Future<Output = T>) -> T {
        if self.profile.is_some() {
            profile::start();
        }
        let result = command.await;
        let Some(profile) = profile::finish() else {
            return result;
        };
        ui.aside(&profile.report());
        if let Some(Some(path)) = &self.profile
            && let Err(error) = std::fs::write(path, profile.trace())
        {
            ui.diagnostics(&[Diagnostic::warning(
                "Cannot write the trace",
                format!("{}: {error}.", path.display()),
            )]);
        }
        result
    }
}
