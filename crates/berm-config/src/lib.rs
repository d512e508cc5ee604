//! The configuration: the tree of modules, their blocks, the values given for variables and the graph of references.
//!
//! This crate knows nothing of state or of running providers.

mod blocks;
mod constants;
mod files;
mod graph;
mod inputs;
mod module;
mod overrides;
mod providers;
mod reference;
mod requirements;
mod snapshot;
mod tree;

pub use blocks::action::{ActionBlock, ActionEvent, ActionReference, ActionTrigger, OnFailure};
pub use blocks::call::{ModuleCall, PassedProvider};
pub use blocks::check::Check;
pub use blocks::condition::Condition;
pub use blocks::import::{Import, ImportSelector};
pub use blocks::lifecycle::{IgnoreChanges, Lifecycle};
pub use blocks::list::ListBlock;
pub use blocks::output::Output;
pub use blocks::pattern::{Pattern, PatternStep};
pub use blocks::provider::{ProviderBlock, ProviderName};
pub use blocks::provisioner::Provisioner;
pub use blocks::refactor::{Moved, Removed};
pub use blocks::repetition::Repetition;
pub use blocks::resource::ResourceBlock;
pub use blocks::settings::{Backend, RequiredProvider, Settings};
pub use blocks::variable::Variable;
pub use graph::{
    Blockers, Graph, LateArguments, Node, NodeId, NodeKind, Split, Subscript, build_graph,
};
pub use inputs::{InputOrigin, Inputs};
pub use module::{Local, Module};
pub use providers::ProviderKey;
pub use reference::{Reference, instance_key};
pub use snapshot::{ModuleLocation, Snapshot};
pub use tree::{Config, FindInstalled, LoadOptions};
