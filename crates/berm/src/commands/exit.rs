//! The result of a command.

use berm_diagnostic::Diagnostics;
use std::process::ExitCode;

/// Errors are shown by the caller, and give exit code 1.
pub type Exit = Result<ExitCode, Diagnostics>;
