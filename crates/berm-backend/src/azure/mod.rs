//! The `azurerm` backend: a blob for each workspace, locked by a lease on it.

mod account;
mod blob;
mod certificate;
mod cloud;
mod container;
mod identity;
mod shared_key;
mod transport;

pub use account::Azure;

use crate::blocking::wait;
use crate::error::failed;
use crate::service::Service;
use azure_storage_blob::models::{
    BlobClientDeleteOptions, BlobContainerClientListBlobsOptions, DeleteSnapshotsOptionType,
};
use berm_state::{Remote, Result};
use blob::{Blob, NOT_FOUND};
use futures::TryStreamExt;
use std::sync::Arc;
use transport::{state_error, unless};

impl Service for Azure {
    fn state(self: Arc<Self>, workspace: &str) -> Result<Arc<dyn Remote>> {
        Ok(Arc::new(Blob::new(self.blob_of(workspace), self)))
    }

    fn workspaces(&self) -> Result<Vec<String>> {
        let action = format!("list {}/{}", self.container.account, self.container.name);
        let explain = |error| state_error(&action, error);
        let prefix = self.workspace_prefix();
        let options = BlobContainerClientListBlobsOptions {
            prefix: Some(prefix.clone()),
            ..Default::default()
        };
        let listing = self.container.client()?.list_blobs(Some(options));
        let mut pages = listing.map_err(explain)?.into_pages();
        wait(async {
            let mut names = Vec::new();
            while let Some(page) = pages.try_next().await.map_err(explain)? {
                let page = page.into_model().map_err(explain)?;
                // The crate reads any XML as a listing, and a proxy's page must not pass for an empty one.
                if page.container_name.is_none() {
                    return Err(failed(&action, "the answer is no listing"));
                }
                for blob in page.blob_items {
                    if let Some(name) = blob.name.unwrap_or_default().strip_prefix(&prefix)
                        && !name.contains('/')
                    {
                        names.push(name.to_owned());
                    }
                }
            }
            Ok(names)
        })
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        let blob = self.blob_of(workspace);
        let options = BlobClientDeleteOptions {
            lease_id: self.lease_of(&blob),
            // Azure deletes no blob and keeps its snapshots.
            delete_snapshots: Some(DeleteSnapshotsOptionType::Include),
            ..Default::default()
        };
        self.container.call("delete", &blob, async |client| {
            unless(NOT_FOUND, client.delete(Some(options)).await).map(drop)
        })
    }
}
