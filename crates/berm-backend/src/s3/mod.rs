//! The `s3` backend: an object for each workspace, locked by a lock file beside it, a DynamoDB item, or both.

mod arguments;
mod bucket;
mod download;
mod object;

pub use arguments::S3;
pub use download::{download, download_folder};

use crate::service::Service;
use berm_state::{Remote, Result};
use object::Object;
use std::sync::Arc;

impl Service for S3 {
    fn state(self: Arc<Self>, workspace: &str) -> Result<Arc<dyn Remote>> {
        Ok(Arc::new(Object::new(self.key_of(workspace), self)))
    }

    fn workspaces(&self) -> Result<Vec<String>> {
        let name_in = |key: &String| {
            let (name, _) = key.strip_prefix(&self.workspace_prefix)?.split_once('/')?;
            (self.key_of(name) == *key).then(|| name.to_owned())
        };
        // Many policies allow only the default workspace's key, and Terraform works under them.
        let Some(keys) = self.bucket.list(&self.workspace_prefix)? else {
            let detail = format!(
                "Listing s3://{}/{} is denied, so berm sees only the default workspace. It copies no other to a new \
                 backend, and reaches one only through TF_WORKSPACE.",
                self.bucket.name, self.workspace_prefix
            );
            berm_state::warn_late("Cannot list the workspaces", detail);
            return Ok(Vec::new());
        };
        Ok(keys.iter().filter_map(name_in).collect())
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        let key = self.key_of(workspace);
        object::remove(self, &key)?;
        object::forget_digest(self, &key)
    }
}
