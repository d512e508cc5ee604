//! What generated configuration for AWS should look like, and which objects make up a network.

mod conventions;
mod discover;
mod mixed;
mod names;
mod ownership;

pub use discover::discover;
pub use mixed::{check_import, mixed_imports};
