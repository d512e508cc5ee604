//! How `terraform_remote_state` gets at the state of another configuration.

use crate::{Result, StateFile};
use std::collections::BTreeMap;

/// The `backend` and `config` arguments of a `terraform_remote_state`. Has no `Debug`, since those may be secret.
pub struct RemoteStateSource {
    pub backend: String,
    pub arguments: BTreeMap<String, serde_json::Value>,
}

/// Knows the backends and the keys, so that the built-in provider need not.
pub trait RemoteStateReader: Send + Sync {
    /// Checks the arguments, and reads no state.
    fn check(&self, source: &RemoteStateSource) -> Result<()>;

    /// The state of one workspace. `address` is that of the data source's instance, by which the configuration may
    /// choose a key.
    fn state_file(
        &self,
        source: &RemoteStateSource,
        workspace: &str,
        address: &str,
    ) -> Result<StateFile>;
}
