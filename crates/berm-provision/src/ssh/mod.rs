//! Commands on another machine, through OpenSSH's `ssh`.

mod quote;
mod settings;

use std::time::{Duration, Instant};

use tokio::process::Command;

use crate::Arguments;
use crate::child::{self, Input, OnLine, Outcome};
pub use quote::quote;
use settings::Settings;
pub use settings::schema;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The status with which `ssh` reports a fault of its own.
const SSH_FAILED: i32 = 255;

pub struct Session {
    settings: Settings,
}

impl Session {
    /// Tries until the connection's `timeout`, since a new machine takes a while to let anyone in.
    pub async fn open(connection: Arguments<'_>, on_line: OnLine<'_>) -> Result<Self, String> {
        let session = Self {
            settings: Settings::write(connection)?,
        };
        let began = Instant::now();
        let timeout = session.settings.timeout;
        on_line("Connecting to remote host via SSH...".to_owned());
        loop {
            let attempt = session.run("exit 0", Input::none()).await?;
            if attempt.status.success() {
                on_line("Connected!".to_owned());
                return Ok(session);
            }
            if attempt.tail.contains("Host key verification failed") {
                return Err(
                    "the machine's key is not the host_key or bastion_host_key of the connection"
                        .to_owned(),
                );
            }
            if attempt.status.code() != Some(SSH_FAILED) || began.elapsed() + RETRY_PAUSE >= timeout
            {
                return Err(format!(
                    "could not connect over SSH: {}",
                    session.settings.redact(&attempt.tail)
                ));
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    pub async fn run(&self, script: &str, input: Input<'_>) -> Result<Outcome, String> {
        self.ssh("-T", script, input, &drop).await
    }

    /// Programs such as `sudo` may insist on a terminal.
    pub async fn run_in_terminal(
        &self,
        script: &str,
        on_line: OnLine<'_>,
    ) -> Result<Outcome, String> {
        self.ssh("-tt", script, Input::none(), on_line).await
    }

    async fn ssh(
        &self,
        terminal: &str,
        script: &str,
        input: Input<'_>,
        on_line: OnLine<'_>,
    ) -> Result<Outcome, String> {
        let mut command = Command::new("ssh");
        command.arg(terminal);
        self.settings.aim(&mut command);
        // The user's login shell need not be a POSIX one.
        command.arg(format!("sh -c {}", quote(script)));
        let outcome =
            child::run(command, input, &|line| on_line(self.settings.redact(&line))).await;
        let outcome = outcome
            .map_err(|error| format!("could not run ssh: {error}. Install OpenSSH's client"))?;
        Ok(Outcome {
            tail: self.settings.redact(&outcome.tail),
            ..outcome
        })
    }
}

/// A quoted path that no program takes for an option. A relative one starts in the home folder.
pub fn remote_path(path: &str) -> String {
    let path = if path == "~" {
        ""
    } else {
        path.strip_prefix("~/").unwrap_or(path)
    };
    if path.starts_with('/') {
        quote(path)
    } else {
        quote(&format!("./{path}"))
    }
}
