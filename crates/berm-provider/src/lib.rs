//! Providers: the `Provider` trait, the client for plugin binaries, their cached schemas and the built-in provider.
//!
//! This crate knows nothing of configuration.

mod builtin;
mod catalog;
mod function;
mod plugin;
mod provider;
mod reply;
mod schemas;

pub use catalog::Catalog;
pub use function::{FunctionError, FunctionSchema, Parameter};
pub use plugin::{ConfigValidation, block_on, expand_flat};
pub use provider::{
    ActionProgress, Applied, ApplyRequest, ImportTarget, Imported, Lease, ListRequest, Listed,
    MoveRequest, Opened, PlanRequest, Planned, Provider, RawState, RemoteObject,
};
pub use reply::{ProviderDiagnostic, Reply};
pub use schemas::{Capabilities, IdentitySchema, ResourceSchema, Schemas};
