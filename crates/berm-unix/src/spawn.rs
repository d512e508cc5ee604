//! Starts a child without handing it the pipes of another.

use std::io;
use std::process::{Child, Command};
use std::sync::{Mutex, PoisonError};

/// Starts a child that will run for long.
///
/// macOS makes a pipe and marks it close-on-exec in two calls, so a child that another thread starts in between keeps
/// the pipe open. A start that waits for the end of its pipe would then hang for as long as that child lives.
pub(crate) fn spawn(command: &mut Command) -> io::Result<Child> {
    static STARTING: Mutex<()> = Mutex::new(());
    if cfg!(target_os = "linux") {
        return command.spawn();
    }
    let _alone = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
    command.spawn()
}
