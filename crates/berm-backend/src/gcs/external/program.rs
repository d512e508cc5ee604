//! A token that a program prints. No error quotes the command or a token, since either may be a secret.

use crate::error::failed;
use crate::oauth::text_at;
use crate::settings::first_variable;
use berm_state::{Result, StateError};
use serde_json::Value;
use std::io::{ErrorKind, Read};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

const ACTION: &str = "get Google credentials from the external account's program";
const PERMISSION: &str = "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: u64 = 1 << 20;

/// `executable` is that part of the credentials `file`.
pub fn subject_token(file: &Value, executable: &Value) -> Result<String> {
    let output_file = text_at(executable, "/output_file", ACTION).ok();
    if let Some(path) = &output_file
        && let Some(token) = earlier_token(path)?
    {
        return Ok(token);
    }
    // A file of credentials may come from someone else, and must not be able to run a command by itself.
    if first_variable(&[PERMISSION])?.as_deref() != Some("1") {
        return Err(faulty(format!("it runs only if {PERMISSION} is 1")));
    }
    let timeout = executable.get("timeout_millis").and_then(Value::as_u64);
    let timeout = timeout
        .filter(|&milliseconds| milliseconds > 0)
        .map_or(DEFAULT_TIMEOUT, Duration::from_millis);
    let output = run(command(file, executable, output_file.as_deref())?, timeout)?;
    let answer = serde_json::from_slice(&output).map_err(|_| faulty("it printed no JSON"))?;
    if !is_success(&answer) {
        let said = ["/code", "/message"].map(|path| text_at(&answer, path, ACTION));
        let said: Vec<String> = said.into_iter().flatten().collect();
        return Err(faulty(
            format!("it reports no success {}", said.join(" ")).trim(),
        ));
    }
    if has_expired(&answer) {
        return Err(faulty("its token has expired"));
    }
    token_in(&answer)
}

/// What the program has left in its `output_file`. `None` if it has to run again.
fn earlier_token(path: &str) -> Result<Option<String>> {
    let bytes = match std::fs::read(path) {
        Ok(bytes) if bytes.is_empty() => return Ok(None),
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(failed(format!("read {path}"), error)),
    };
    let answer =
        serde_json::from_slice(&bytes).map_err(|_| faulty(format!("{path} holds no JSON")))?;
    if !is_success(&answer) || has_expired(&answer) {
        return Ok(None);
    }
    // Such a token would be taken for ever.
    if expiry(&answer).is_none() {
        return Err(faulty(format!("{path} has no expiration_time")));
    }
    token_in(&answer).map(Some)
}

fn command(file: &Value, executable: &Value, output_file: Option<&str>) -> Result<Command> {
    // The line is split at spaces, and goes through no shell.
    let line = text_at(executable, "/command", ACTION)?;
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    let audience = text_at(file, "/audience", ACTION)?;
    let token_type = text_at(file, "/subject_token_type", ACTION)?;
    command.env("GOOGLE_EXTERNAL_ACCOUNT_AUDIENCE", audience);
    command.env("GOOGLE_EXTERNAL_ACCOUNT_TOKEN_TYPE", token_type);
    command.env("GOOGLE_EXTERNAL_ACCOUNT_INTERACTIVE", "0");
    if let Some(account) = impersonated_account(file) {
        command.env("GOOGLE_EXTERNAL_ACCOUNT_IMPERSONATED_EMAIL", account);
    }
    if let Some(path) = output_file {
        command.env("GOOGLE_EXTERNAL_ACCOUNT_OUTPUT_FILE", path);
    }
    Ok(command)
}

fn impersonated_account(file: &Value) -> Option<&str> {
    let url = file.get("service_account_impersonation_url")?.as_str()?;
    url.strip_suffix(":generateAccessToken")?.rsplit('/').next()
}

fn run(mut command: Command, timeout: Duration) -> Result<Vec<u8>> {
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = command.spawn().map_err(faulty)?;
    let stdout = child.stdout.take();
    // The pipe is emptied meanwhile, or a long answer would block the program.
    let reader = std::thread::spawn(move || {
        let mut output = Vec::new();
        if let Some(stdout) = stdout {
            stdout.take(MAX_ANSWER_BYTES).read_to_end(&mut output)?;
        }
        std::io::Result::Ok(output)
    });
    let began = Instant::now();
    let status = loop {
        // The child is reaped last, so that its id is still its own if it has to be killed.
        if reader.is_finished()
            && let Some(status) = child.try_wait().map_err(faulty)?
        {
            break status;
        }
        if began.elapsed() > timeout {
            berm_unix::process::kill_with_descendants(child.id());
            child.wait().map_err(faulty)?;
            return Err(faulty(format!("it did not end within {timeout:?}")));
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    if !status.success() {
        return Err(faulty(format!("it ended with {status}")));
    }
    let output = reader.join().map_err(|_| faulty("its output was lost"))?;
    output.map_err(faulty)
}

fn is_success(answer: &Value) -> bool {
    answer.get("success").and_then(Value::as_bool) == Some(true)
}

/// From 1970. Helpers that are written in Go give zero for none.
fn expiry(answer: &Value) -> Option<Duration> {
    let seconds = answer.get("expiration_time")?.as_u64()?;
    (seconds > 0).then(|| Duration::from_secs(seconds))
}

fn has_expired(answer: &Value) -> bool {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    expiry(answer).is_some_and(|expiry| expiry <= now.unwrap_or_default())
}

fn token_in(answer: &Value) -> Result<String> {
    if answer.get("version").and_then(Value::as_u64) != Some(1) {
        return Err(faulty("its version is not 1"));
    }
    let token_type = text_at(answer, "/token_type", ACTION)?;
    match token_type.strip_prefix("urn:ietf:params:oauth:token-type:") {
        Some("jwt" | "id_token") => text_at(answer, "/id_token", ACTION),
        Some("saml2") => text_at(answer, "/saml_response", ACTION),
        _ => Err(faulty("its token_type is none of jwt, id_token and saml2")),
    }
}

fn faulty(cause: impl std::fmt::Display) -> StateError {
    failed(ACTION, cause)
}
