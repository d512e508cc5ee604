//! Kills a child when berm dies, on a system whose kernel cannot be asked to.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// The kernel closes berm's end of the pipe however berm ends, and then the `read` fails.
const SCRIPT: &str = r#"trap '' HUP INT QUIT TERM; read line || kill -KILL "$1""#;

/// A shell that kills a process if berm ends before this is dropped.
pub struct Warden(Child);

impl Warden {
    pub(crate) fn watch(child: &Child) -> io::Result<Self> {
        let mut shell = Command::new(crate::shell::PROGRAM);
        shell.args(["-c", SCRIPT, "sh"]).arg(child.id().to_string());
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // In a group of its own, it outlives a kill of berm's whole group.
        crate::spawn::spawn(shell.process_group(0)).map(Self)
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        if let Some(pipe) = &mut self.0.stdin {
            pipe.write_all(b"\n").ok();
        }
        self.0.wait().ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::process::ExitStatusExt;

    fn reader() -> Child {
        Command::new("cat").stdin(Stdio::piped()).spawn().unwrap()
    }

    #[test]
    fn a_closed_pipe_kills_the_child() {
        let mut child = reader();
        let mut warden = Warden::watch(&child).unwrap();
        warden.0.stdin = None;
        drop(warden);
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
    }

    #[test]
    fn a_dismissed_warden_kills_nothing() {
        let mut child = reader();
        drop(Warden::watch(&child).unwrap());
        assert!(child.wait().unwrap().success());
    }
}
