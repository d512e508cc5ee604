//! What every remote backend offers.

use berm_state::{Remote, Result};
use std::sync::Arc;

/// A service that holds a state for each workspace.
pub(crate) trait Service: Send + Sync {
    fn state(self: Arc<Self>, workspace: &str) -> Result<Arc<dyn Remote>>;

    /// In any order, with or without the default one.
    fn workspaces(&self) -> Result<Vec<String>>;

    fn delete(&self, workspace: &str) -> Result<()>;
}
