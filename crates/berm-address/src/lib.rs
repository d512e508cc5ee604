//! Addresses of modules, resources and providers. Each prints and parses as Terraform writes it.

mod action;
mod block_set;
mod error;
mod key;
mod module;
mod name;
mod parts;
mod provider;
mod resource;
mod selector;
mod serialization;
mod target;

pub use action::{ActionInstance, ActionTarget};
pub use block_set::{BlockSet, Blocks};
pub use error::AddressError;
pub use key::{DeposedKey, InstanceKey};
pub use module::{ModuleInstance, ModulePath};
pub use name::Str;
pub use parts::Part;
pub use provider::{ProviderConfig, ProviderSource};
pub use resource::{ConfigResource, Mode, Resource, ResourceInstance, ResourceName};
pub use selector::Selector;
pub use target::Target;
