//! The backend that `init` has recorded in the data directory, in the file that Terraform uses too.

use crate::Choice;
use berm_backend::Backend;
use berm_diagnostic::Diagnostic;
use berm_state::TERRAFORM_VERSION;
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(Default, Serialize, Deserialize)]
struct Record {
    version: u32,
    terraform_version: Option<String>,
    backend: Option<Choice>,
}

/// The backend in use. Guessing could mean planning against an empty state, so any doubt is an error.
pub fn current(data_dir: &Path, written: Option<&Choice>) -> Result<Backend, Diagnostic> {
    match (written, recorded(data_dir)?) {
        (None, None) => Ok(Backend::default()),
        (Some(written), Some(recorded)) if recorded.fits(written) => {
            Choice::open(Some(&recorded), data_dir).map_err(Diagnostic::from)
        }
        _ => {
            let error = Diagnostic::error(
                "Backend initialization required",
                "The backend block is new, has changed or is gone.",
            );
            Err(error.hint("Run `berm init`."))
        }
    }
}

fn record_path(data_dir: &Path) -> PathBuf {
    data_dir.join("terraform.tfstate")
}

pub fn recorded(data_dir: &Path) -> Result<Option<Choice>, Diagnostic> {
    let path = record_path(data_dir);
    let unreadable = |cause: String| {
        Diagnostic::error(
            "Unreadable backend record",
            format!("{}: {cause}.", path.display()),
        )
    };
    match std::fs::read(&path) {
        Ok(bytes) => Ok(serde_json::from_slice::<Record>(&bytes)
            .map_err(|error| unreadable(format!("line {} is malformed", error.line())))?
            .backend),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unreadable(error.to_string())),
    }
}

/// Records the backend in the data directory. Only its owner can read the file.
pub fn record(data_dir: &Path, backend: Option<Choice>) -> Result<(), Diagnostic> {
    let path = record_path(data_dir);
    let record = Record {
        version: 3,
        terraform_version: Some(TERRAFORM_VERSION.to_owned()),
        backend,
    };
    let write = || -> std::io::Result<()> {
        let mut file = std::fs::create_dir_all(data_dir)
            .and_then(|()| tempfile::NamedTempFile::new_in(data_dir))?;
        file.write_all(serde_json::to_string_pretty(&record)?.as_bytes())?;
        Ok(file.persist(&path).map(drop)?)
    };
    write().map_err(|error| {
        Diagnostic::error(
            "Cannot record the backend",
            format!("{}: {error}.", path.display()),
        )
    })
}
