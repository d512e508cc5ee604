//! A `credentials_helper`: a program that gives the token of a host.

use berm_diagnostic::Diagnostic;
use serde::Deserialize;
use std::path::PathBuf;
use std::process::{Command, Stdio};

#[derive(Clone)]
pub struct Helper {
    program: PathBuf,
    arguments: Vec<String>,
}

#[derive(Deserialize)]
struct Answer {
    token: Option<String>,
}

impl Helper {
    /// Looks where Terraform does. The file's name may end in a version, and the newest is taken.
    pub fn find(name: &str, arguments: Vec<String>) -> Option<Self> {
        let plain = format!("terraform-credentials-{name}");
        let plugins = std::env::home_dir()?.join(".terraform.d/plugins");
        let mut found = Vec::new();
        for folder in [plugins.join(crate::platform()), plugins] {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let file_name = entry.file_name().to_string_lossy().into_owned();
                let Some(rest) = file_name.strip_prefix(&plain) else {
                    continue;
                };
                if rest.is_empty() {
                    found.push((None, entry.path()));
                } else if let Some(version) = rest.strip_prefix("_v") {
                    found.push((crate::parse_version(version), entry.path()));
                }
            }
        }
        found
            .into_iter()
            .max()
            .map(|(_, program)| Self { program, arguments })
    }

    /// The helper's token for `host`, if it has one. No error quotes its standard output, which holds the token.
    pub fn token(&self, host: &str) -> Result<Option<String>, Diagnostic> {
        let failed = |cause: String| {
            let detail = format!(
                "{} gave no token for {host}: {cause}",
                self.program.display()
            );
            Diagnostic::error("The credentials helper failed", detail)
        };
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .args(["get", host])
            .stdin(Stdio::null());
        let output = command
            .output()
            .map_err(|error| failed(format!("{error}.")))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(failed(format!(
                "it ended with {}.\n{}",
                output.status,
                said.trim()
            )));
        }
        let answer: Answer = serde_json::from_slice(&output.stdout).map_err(|_| {
            failed("its answer is no JSON object with a string as \"token\".".to_owned())
        })?;
        Ok(answer.token)
    }
}
