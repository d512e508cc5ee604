//! Finds nodes by name.

use super::NodeId;
use berm_address::{ConfigResource, ModulePath, ProviderConfig, ResourceName};
use berm_value::Str;
use std::collections::HashMap;

#[derive(Debug, Default)]
pub(super) struct Index {
    pub modules: HashMap<ModulePath, Members>,
    pub resources: HashMap<ConfigResource, NodeId>,
    pub actions: HashMap<ConfigResource, NodeId>,
    pub lists: HashMap<ResourceName, NodeId>,
    pub providers: HashMap<ProviderConfig, NodeId>,
}

/// The nodes of one module. The root has neither `expand` nor `close`.
#[derive(Debug, Default)]
pub(super) struct Members {
    pub expand: Option<NodeId>,
    pub close: Option<NodeId>,
    pub variables: HashMap<Str, NodeId>,
    pub locals: HashMap<Str, NodeId>,
    pub outputs: HashMap<Str, NodeId>,
}
