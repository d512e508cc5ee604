//! Standard output. A failure to write never stops an apply. It is kept, and fails the command at its end.

use berm_diagnostic::Diagnostic;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Before another attempt on a full pipe that some other process has made non-blocking.
const PAUSE: Duration = Duration::from_millis(5);

static HAS_WRITTEN: AtomicBool = AtomicBool::new(false);
static FIRST_FAILURE: OnceLock<io::Error> = OnceLock::new();

pub fn write(text: &str) {
    let mut stdout = io::stdout().lock();
    HAS_WRITTEN.store(true, Ordering::SeqCst);
    // Output that ends early is plain to see, and output with a hole in it is not.
    if FIRST_FAILURE.get().is_none() {
        note(write_whole(&mut stdout, text.as_bytes()));
    }
}

/// Writes `text` unless something has been written already.
pub fn write_if_first(text: &str) {
    let _stdout = io::stdout().lock();
    if !HAS_WRITTEN.load(Ordering::SeqCst) {
        write(text);
    }
}

/// Keeps the outcome of a write for [`check`].
pub fn note(written: io::Result<()>) {
    if let Err(error) = written {
        FIRST_FAILURE.get_or_init(|| error);
    }
}

/// A closed pipe is no error: its reader, such as `head`, has had what it wanted.
pub fn check() -> Result<(), Diagnostic> {
    match FIRST_FAILURE.get() {
        Some(error) if error.kind() != ErrorKind::BrokenPipe => {
            let detail = format!(
                "Standard output is incomplete: {error}. The command was not stopped by that."
            );
            Err(Diagnostic::error("Cannot write the output", detail))
        }
        _ => Ok(()),
    }
}

fn write_whole(output: &mut impl Write, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match retry_while_full(|| output.write(bytes))? {
            0 => return Err(ErrorKind::WriteZero.into()),
            written => bytes = &bytes[written..],
        }
    }
    retry_while_full(|| output.flush())
}

fn retry_while_full<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                std::thread::sleep(PAUSE);
            }
            result => return result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes one byte, and is then full once.
    #[derive(Default)]
    struct SlowPipe {
        taken: Vec<u8>,
        is_full: bool,
    }

    impl Write for SlowPipe {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if std::mem::take(&mut self.is_full) {
                return Err(ErrorKind::WouldBlock.into());
            }
            self.is_full = true;
            self.taken.write(&bytes[..1])
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_pipe_that_does_not_block_gets_everything() {
        let mut pipe = SlowPipe::default();
        write_whole(&mut pipe, b"state").unwrap();
        assert_eq!(pipe.taken, b"state");
    }
}
