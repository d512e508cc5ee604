//! The evaluator: expressions, type constraints, and bodies decoded by a provider's schema.
//!
//! It is synchronous, and knows nothing of resources: a [`Scope`] supplies every variable.

mod access;
mod call;
mod comprehension;
mod conditional;
mod constraint;
mod decode;
mod evaluate;
mod evaluator;
mod locate;
mod operators;
mod quote;
mod rendering;
mod scope;
mod signatures;
mod template;
#[cfg(test)]
mod tests;

pub use call::{is_function, provider_function};
pub use constraint::Constraint;
pub use decode::decode;
pub use evaluate::{constant, evaluate};
pub use locate::locate;
pub use quote::quote_values;
pub use scope::{ImpureCall, Scope};
pub use signatures::{Parameter, Signature, signatures};
