//! The `azurerm` backend: a blob for each workspace, locked by a lease on it.
//!
//! Microsoft's crates are not used. `azure_storage_blob` 1.1 cannot sign with the account's key, which is this backend's
//! default. `azure_identity` 1.0 needs OpenSSL for a certificate, and takes no `msi_endpoint`.

mod account;
mod blob;
mod certificate;
mod cloud;
mod container;
mod identity;

pub use account::Azure;

use crate::aws::{elements, is_document};
use crate::error::failed;
use crate::oauth::header;
use crate::service::Service;
use berm_state::{Remote, Result};
use blob::Blob;
use container::Call;
use std::sync::Arc;

impl Service for Azure {
    fn state(self: Arc<Self>, workspace: &str) -> Result<Arc<dyn Remote>> {
        Ok(Arc::new(Blob::new(self.blob_of(workspace), self)))
    }

    fn workspaces(&self) -> Result<Vec<String>> {
        let prefix = self.workspace_prefix();
        let mut names = Vec::new();
        let mut marker: Option<String> = None;
        loop {
            let mut options = vec![
                ("restype", "container"),
                ("comp", "list"),
                ("prefix", &prefix),
            ];
            options.extend(marker.as_deref().map(|marker| ("marker", marker)));
            let reply = self.container.send(
                "list",
                Call {
                    method: "GET",
                    options: &options,
                    ..Call::default()
                },
            )?;
            if !is_document(&reply, "EnumerationResults") {
                return Err(failed(
                    format!("list {}", self.container.name),
                    "the answer is no listing",
                ));
            }
            let workspace = |blob: &String| {
                blob.strip_prefix(&prefix)
                    .filter(|name| !name.contains('/'))
                    .map(str::to_owned)
            };
            names.extend(elements(&reply, "Name").iter().filter_map(workspace));
            marker = elements(&reply, "NextMarker").pop();
            if marker.is_none() {
                return Ok(names);
            }
        }
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        let blob = &self.blob_of(workspace);
        let mut headers = self.lease_header(blob);
        // Azure deletes no blob and keeps its snapshots.
        headers.push(header("x-ms-delete-snapshots", "include"));
        self.container
            .send(
                "delete",
                Call {
                    method: "DELETE",
                    blob,
                    headers,
                    tolerated: &["BlobNotFound"],
                    ..Call::default()
                },
            )
            .map(drop)
    }
}
