//! The `gcs` backend: an object for each workspace in Google Cloud Storage, locked by another object beside it.

mod bucket;
mod credentials;
mod external;
mod library;
mod object;
mod own_token;

pub use bucket::Gcs;

use crate::service::Service;
use berm_state::{Remote, Result};
use bucket::STATE_SUFFIX;
use object::Object;
use std::sync::Arc;

impl Service for Gcs {
    fn state(self: Arc<Self>, workspace: &str) -> Result<Arc<dyn Remote>> {
        Ok(Arc::new(Object::new(
            format!("{}{workspace}", self.prefix),
            self,
        )))
    }

    fn workspaces(&self) -> Result<Vec<String>> {
        let workspace = |name: &String| {
            Some(
                name.strip_prefix(&self.prefix)?
                    .strip_suffix(STATE_SUFFIX)?
                    .to_owned(),
            )
        };
        Ok(self
            .list(&self.prefix)?
            .iter()
            .filter_map(workspace)
            .collect())
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        self.remove(&format!("{}{workspace}{STATE_SUFFIX}", self.prefix), None)
    }
}
