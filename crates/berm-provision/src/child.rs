//! Runs a program, and reports its output as it comes.

use std::collections::VecDeque;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

const KEPT_LINES: usize = 20;

/// A longer line is reported in pieces.
const MAX_LINE: u64 = 64 * 1024;

/// What the program left in the background may hold its output open for ever, so berm waits only this long.
const LINGER: Duration = Duration::from_millis(250);

pub enum Input<'a> {
    Bytes(&'a [u8]),
    From(Stdio),
}

pub struct Outcome {
    pub status: ExitStatus,
    /// The last lines of output.
    pub tail: String,
}

impl Input<'_> {
    pub fn none() -> Self {
        Self::From(Stdio::null())
    }
}

/// Standard output and standard error share one pipe, so their lines keep their order.
pub async fn run(
    mut command: Command,
    input: Input<'_>,
    on_line: OnLine<'_>,
) -> io::Result<Outcome> {
    let (reader, writer) = io::pipe()?;
    let (stdin, bytes) = match input {
        Input::Bytes(bytes) => (Stdio::piped(), bytes),
        Input::From(stdin) => (stdin, &[][..]),
    };
    let mut child = command
        .stdin(stdin)
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .kill_on_drop(true)
        .spawn()?;
    // The command holds the pipe's other end, which must close for the output to end.
    drop(command);
    let stdin = child.stdin.take();
    let exit = async {
        if let Some(mut stdin) = stdin {
            // A program that stops reading says why through its status.
            stdin.write_all(bytes).await.ok();
        }
        child.wait().await
    };
    let mut tail = VecDeque::new();
    let status = {
        let output = forward(berm_unix::stream::read_pipe(reader)?, on_line, &mut tail);
        tokio::pin!(exit, output);
        tokio::select! {
            () = &mut output => exit.await?,
            status = &mut exit => {
                tokio::time::timeout(LINGER, output).await.ok();
                status?
            }
        }
    };
    Ok(Outcome {
        status,
        tail: Vec::from(tail).join("\n"),
    })
}

async fn forward(pipe: impl AsyncRead + Unpin, on_line: OnLine<'_>, tail: &mut VecDeque<String>) {
    let mut pipe = BufReader::new(pipe);
    let mut line = Vec::new();
    while (&mut pipe)
        .take(MAX_LINE)
        .read_until(b'\n', &mut line)
        .await
        .is_ok_and(|length| length > 0)
    {
        let text = String::from_utf8_lossy(&line).trim_end().to_owned();
        line.clear();
        if tail.len() == KEPT_LINES {
            tail.pop_front();
        }
        tail.push_back(text.clone());
        on_line(text);
    }
}

impl Outcome {
    /// How the process ended, such as `exit status 3`.
    pub fn ending(&self) -> String {
        self.status.code().map_or_else(
            || self.status.to_string(),
            |code| format!("exit status {code}"),
        )
    }
}

pub(crate) type OnLine<'a> = &'a (dyn Fn(String) + Sync);
