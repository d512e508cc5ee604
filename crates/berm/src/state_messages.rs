//! What a recovered journal has to tell, as diagnostics.

use crate::ui::Ui;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_state::{Recovery, StateFile};

pub fn recovery_warnings(recovery: &Recovery) -> Diagnostics {
    recovery
        .warnings()
        .into_iter()
        .map(|(summary, detail)| Diagnostic::warning(summary, detail))
        .collect()
}

/// Shows what a journal had to add, for commands that only read. It goes to standard error, since scripts read their
/// output.
pub fn report_recovery(ui: &Ui, recovery: &Recovery) {
    ui.aside(&berm_render::diagnostics_text(&recovery_warnings(recovery)));
}

/// Reads without a lock, and says what a journal had to add.
pub fn read_reporting(ui: &Ui, file: &StateFile) -> Result<berm_state::Loaded, Diagnostic> {
    berm_state::read(file)
        .inspect(|loaded| report_recovery(ui, &loaded.recovery))
        .map_err(Diagnostic::from)
}
