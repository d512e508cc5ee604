//! Removes a folder when berm ends, even if it is killed.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// The kernel closes berm's end of the pipe however berm ends, and that ends the `read`.
const SCRIPT: &str = r#"trap '' HUP INT QUIT TERM; read line; rm -rf -- "$1""#;

/// A shell that removes a folder once this is dropped, or the process is gone.
pub struct Remover(Child);

impl Remover {
    pub fn watch(folder: &Path) -> io::Result<Self> {
        let mut shell = Command::new(crate::shell::PROGRAM);
        shell.args(["-c", SCRIPT, "sh"]).arg(folder);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // In a group of its own, it outlives a kill of berm's whole group.
        crate::spawn::spawn(shell.process_group(0)).map(Self)
    }
}

impl Drop for Remover {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        self.0.wait().ok();
    }
}
