//! Clones with the user's own `git`, so that their credentials and settings apply.

use base64::prelude::{BASE64_STANDARD, Engine};
use berm_diagnostic::Diagnostic;
use berm_http::Url;
use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use tempfile::NamedTempFile;

struct Git {
    remote: Url,
    /// Holds the source's `sshkey`. Only its owner can read it, and it goes with this.
    key: Option<NamedTempFile>,
}

pub fn clone(url: &Url, folder: &Path) -> Result<(), Diagnostic> {
    let mut git = Git {
        remote: url.clone(),
        key: None,
    };
    git.remote.set_query(None);
    let mut reference = None;
    let mut depth = None;
    for (name, value) in url.query_pairs() {
        match &*name {
            "ref" if !value.starts_with('-') => reference = Some(value),
            "depth" if value.parse::<u32>().is_ok_and(|depth| depth > 0) => {
                depth = Some(format!("--depth={value}"))
            }
            "sshkey" => git.key = Some(key_file(&value)?),
            _ => {
                let detail = format!(
                    "Its {name:?} is not supported or not valid. A git source takes `ref`, `sshkey`, and a number as `depth`."
                );
                return Err(Diagnostic::error("Invalid module source", detail));
            }
        }
    }
    // A shallow clone has only the branch that it is asked for.
    let branch = depth
        .as_ref()
        .and(reference.as_ref())
        .map(|name| format!("--branch={name}"));
    let options = ["clone", "--quiet"]
        .into_iter()
        .chain(depth.as_deref())
        .chain(branch.as_deref());
    let options = options.chain(["--", git.remote.as_str()]);
    git.run(
        Path::new("."),
        options.map(OsStr::new).chain([folder.as_os_str()]),
    )?;
    if let (Some(name), None) = (reference, branch) {
        git.run(folder, ["checkout", "--quiet", &name, "--"])?;
    }
    if folder.join(".gitmodules").exists() {
        git.run(
            folder,
            ["submodule", "update", "--quiet", "--init", "--recursive"]
                .into_iter()
                .chain(depth.as_deref()),
        )?;
    }
    Ok(())
}

fn key_file(encoded: &str) -> Result<NamedTempFile, Diagnostic> {
    // Reading a query turns base64's `+` into a space.
    let key = BASE64_STANDARD
        .decode(encoded.replace(' ', "+"))
        .map_err(|_| Diagnostic::error("Invalid module source", "Its sshkey is not in base64."))?;
    let written = NamedTempFile::new().and_then(|mut file| file.write_all(&key).map(|()| file));
    written.map_err(crate::cannot("write", &std::env::temp_dir()))
}

impl Git {
    fn run(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<(), Diagnostic> {
        let remote = &self.remote;
        let failed = |cause: String| {
            Diagnostic::error(
                "Cannot clone the module",
                format!("{}: {}", berm_http::shown(remote), cause.trim()),
            )
        };
        let mut command = Command::new("git");
        // Inside a git hook these name the user's own repository.
        command
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .env_remove("GIT_INDEX_FILE");
        if let Some(key) = &self.key {
            let mut ssh = std::env::var_os("GIT_SSH_COMMAND")
                .filter(|ssh| !ssh.is_empty())
                .unwrap_or_else(|| "ssh".into());
            // A shell reads the command, so the path goes in a variable and needs no quoting.
            ssh.push(" -i \"$BERM_SSH_KEY\"");
            command
                .env("GIT_SSH_COMMAND", ssh)
                .env("BERM_SSH_KEY", key.path());
        }
        command
            .current_dir(folder)
            .args(arguments)
            .stdin(Stdio::null());
        let output = command
            .output()
            .map_err(|error| failed(format!("git cannot be run: {error}.")))?;
        if output.status.success() {
            return Ok(());
        }
        let mut said = String::from_utf8_lossy(&output.stderr).into_owned();
        // Over HTTP the name is often a token.
        let user = if remote.scheme() == "ssh" {
            ""
        } else {
            remote.username()
        };
        for secret in [remote.password().unwrap_or_default(), user] {
            if !secret.is_empty() {
                said = said.replace(secret, "***");
            }
        }
        Err(failed(said))
    }
}
