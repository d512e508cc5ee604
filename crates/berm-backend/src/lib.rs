//! Where each workspace keeps its state: in local files, in S3, Azure or Google Cloud Storage, in PostgreSQL or behind
//! an HTTP API.
//!
//! The objects, rows and locks are those that Terraform uses, so both tools can share a backend.

mod aws;
mod azure;
mod blocking;
mod error;
mod fingerprint;
mod gcs;
mod home;
mod http;
mod jwt;
mod oauth;
mod pg;
mod remote_states;
mod s3;
mod service;
mod settings;

pub use aws::Kms;
pub use blocking::panic_is_contained;
pub use fingerprint::fingerprint;
pub use remote_states::RemoteStates;
pub use s3::{download as download_from_s3, download_folder as download_folder_from_s3};
pub use settings::Arguments;

use berm_state::{
    DEFAULT_WORKSPACE, Encryption, LocalBackend, Result, StateError, StateFile,
    check_workspace_name,
};
use error::failed;
use service::Service;
use settings::Settings;
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub const KINDS: [&str; 6] = ["azurerm", "gcs", "http", "local", "pg", "s3"];

#[derive(Clone, Default)]
pub struct Backend {
    kind: Kind,
    /// For each of its states.
    pub encryption: Encryption,
    /// About arguments that do nothing as they stand.
    pub warnings: Vec<String>,
}

#[derive(Clone)]
enum Kind {
    Local(LocalBackend),
    /// With the folder for journals and history.
    Remote(Arc<dyn Service>, PathBuf),
}

impl Default for Kind {
    fn default() -> Self {
        Self::Local(LocalBackend::default())
    }
}

impl Backend {
    /// Checks the arguments, and makes no connection.
    pub fn new(kind: &str, arguments: &Arguments, data_dir: &Path) -> Result<Self> {
        let mut settings = Settings::new(kind, arguments);
        let remote = |service: Arc<dyn Service>| Kind::Remote(service, data_dir.join("berm"));
        let kind = match kind {
            "local" => Kind::Local(local(&mut settings)?),
            "azurerm" => remote(Arc::new(azure::Azure::new(&mut settings)?)),
            "gcs" => remote(Arc::new(gcs::Gcs::new(&mut settings)?)),
            "http" => remote(Arc::new(http::Http::new(&mut settings)?)),
            "pg" => remote(Arc::new(pg::Postgres::new(&mut settings)?)),
            "s3" => remote(Arc::new(s3::S3::new(&mut settings)?)),
            _ => {
                return Err(StateError::BackendSettings(format!(
                    "berm has no {kind:?} backend. It has: {}.",
                    KINDS.join(", ")
                )));
            }
        };
        let warnings = std::mem::take(&mut settings.warnings);
        settings.finish().map(|()| Self {
            kind,
            encryption: Encryption::default(),
            warnings,
        })
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.kind, Kind::Remote(..))
    }

    /// Two states are the same if their files' paths are.
    pub fn state_file(&self, workspace: &str) -> Result<StateFile> {
        let encryption = self.encryption.clone();
        match &self.kind {
            Kind::Local(local) => Ok(StateFile {
                encryption,
                ..local.state_file(workspace)?
            }),
            Kind::Remote(service, folder) => {
                check_workspace_name(workspace)?;
                let remote = service.clone().state(workspace)?;
                let path = folder
                    .join(format!("{:.16x}", Sha256::digest(remote.to_string())))
                    .join("state");
                Ok(StateFile {
                    path,
                    backup: None,
                    errored: None,
                    remote: Some(remote),
                    encryption,
                    may_be_blank: false,
                })
            }
        }
    }

    /// `default`, then the others in alphabetical order.
    pub fn workspaces(&self) -> Result<Vec<String>> {
        let mut names = match &self.kind {
            Kind::Local(local) => return local.workspaces(),
            Kind::Remote(service, _) => service.workspaces()?,
        };
        names.retain(|name| name != DEFAULT_WORKSPACE);
        names.sort();
        names.insert(0, DEFAULT_WORKSPACE.to_owned());
        Ok(names)
    }

    /// A remote workspace exists once it has a state, so the caller has to write one.
    pub fn create_workspace(&self, name: &str) -> Result<()> {
        if let Kind::Local(local) = &self.kind {
            return local.create_workspace(name);
        }
        check_workspace_name(name)?;
        if self.workspaces()?.iter().any(|known| known == name) {
            return Err(StateError::Workspace(format!(
                "Workspace {name:?} already exists."
            )));
        }
        Ok(())
    }

    /// Deletes the workspace with whatever state it holds, and with its journal.
    pub fn delete_workspace(&self, name: &str) -> Result<()> {
        match &self.kind {
            Kind::Local(local) => local.delete_workspace(name),
            Kind::Remote(service, _) => {
                service.delete(name)?;
                let path = self.state_file(name)?.path;
                match path.parent().map(std::fs::remove_dir_all) {
                    Some(Err(error)) if error.kind() != std::io::ErrorKind::NotFound => Err(
                        failed(format!("delete the folder of {}", path.display()), error),
                    ),
                    _ => Ok(()),
                }
            }
        }
    }
}

fn local(settings: &mut Settings) -> Result<LocalBackend> {
    let usual = LocalBackend::default();
    Ok(LocalBackend {
        path: settings
            .text("path", &[])?
            .map_or(usual.path, PathBuf::from),
        workspace_dir: settings
            .text("workspace_dir", &[])?
            .map_or(usual.workspace_dir, PathBuf::from),
    })
}
