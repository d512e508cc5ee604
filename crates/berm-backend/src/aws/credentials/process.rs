//! Runs a profile's `credential_process`. No error quotes the command or its output, since either may hold a secret.

use crate::aws::expiry::is_fresh;
use crate::aws::parse_time;
use crate::error::failed;
use aws_credential_types::Credentials;
use berm_state::{Result, StateError};
use serde_json::Value;
use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

/// By command. The backend, a key provider and each remote state may all need it, and it should ask for a code once.
static ANSWERS: Mutex<BTreeMap<String, Credentials>> = Mutex::new(BTreeMap::new());

pub(super) fn credentials(command: &str) -> Result<Credentials> {
    // The lock is held during the run, so that two prompts never share the terminal.
    let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(credentials) = answers.get(command)
        && is_fresh(credentials)
    {
        return Ok(credentials.clone());
    }
    let credentials = parse(&run(command)?)?;
    answers.insert(command.to_owned(), credentials.clone());
    Ok(credentials)
}

fn run(command: &str) -> Result<Vec<u8>> {
    let mut shell = Command::new(berm_unix::shell::PROGRAM);
    shell.args(berm_unix::shell::OPTIONS).arg(command);
    // A helper prompts on standard error, and reads the code from standard input.
    let output = shell
        .stdin(Stdio::inherit())
        .stderr(Stdio::inherit())
        .output()
        .map_err(faulty)?;
    if !output.status.success() {
        return Err(faulty(format!("it ended with {}", output.status)));
    }
    Ok(output.stdout)
}

fn parse(output: &[u8]) -> Result<Credentials> {
    let answer: Value = serde_json::from_slice(output).map_err(|_| faulty("it printed no JSON"))?;
    if answer.get("Version").and_then(Value::as_u64) != Some(1) {
        return Err(faulty("its Version is not 1"));
    }
    // Helpers that are written in Go may spell a name in any case, since Go's SDK takes that.
    let text = |name: &str| {
        let (_, value) = answer
            .as_object()?
            .iter()
            .find(|(found, _)| found.eq_ignore_ascii_case(name))?;
        value.as_str().filter(|text| !text.is_empty())
    };
    let required = |name| text(name).ok_or_else(|| faulty(format!("it gave no {name}")));
    let expiry = text("Expiration")
        .map(|time| parse_time(time).ok_or_else(|| faulty("its Expiration is no time")));
    Ok(Credentials::new(
        required("AccessKeyId")?,
        required("SecretAccessKey")?,
        text("SessionToken").map(str::to_owned),
        expiry.transpose()?,
        "a process",
    ))
}

fn faulty(cause: impl std::fmt::Display) -> StateError {
    failed(
        "get AWS credentials from the profile's credential_process",
        cause,
    )
}
