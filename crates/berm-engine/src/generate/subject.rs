//! What configuration is written for.

use crate::Handle;
use berm_address::ResourceInstance;
use std::collections::BTreeSet;

/// An object to write a resource block for.
#[derive(Clone, Debug)]
pub struct Subject {
    /// In the root module.
    pub address: ResourceInstance,
    pub handle: Handle,
    /// With an id, an import block is written too.
    pub import_id: Option<String>,
    /// Arguments that are never written, since something else owns them.
    pub withheld: BTreeSet<&'static str>,
}
