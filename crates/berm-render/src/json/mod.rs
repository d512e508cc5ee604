//! Terraform's JSON formats. Each object is a struct, whose fields are in the order in which Terraform writes them.

mod actions;
mod address;
mod changes;
mod checks;
mod configuration;
pub(crate) mod diagnostic;
mod expressions;
mod modules;
pub(crate) mod plan;
mod provider_configs;
pub(crate) mod schema;
pub(crate) mod state;
pub(crate) mod stream;
pub(crate) mod traffic;
pub(crate) mod value;
mod version_constraint;
pub(crate) mod write;
