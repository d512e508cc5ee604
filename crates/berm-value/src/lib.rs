//! The values of the configuration language: types, unknowns, marks, conversion and wire formats.
//!
//! This crate knows nothing of HCL or of files.

mod convert;
pub mod json;
mod limits;
mod marks;
pub mod msgpack;
mod number;
pub mod ops;
mod path;
mod refinement;
pub mod schema;

mod stored;
#[cfg(test)]
mod tests;
pub mod text;
mod types;
mod unknown;
mod value;

pub use convert::{convert, mismatch, unify};
pub use limits::{MAX_DEPTH, MAX_ELEMENTS, MAX_STRING_BYTES, MAX_WEIGHT};
pub use marks::Marks;
pub use number::{MAX_DECIMAL_EXPONENT, Number, NumberError};
pub use path::{Path, Step, ValueError};
pub use refinement::{Bound, Refinement};
pub use types::{ObjectType, Type};
pub use value::{Fields, Value, View};

/// A shared string.
pub type Str = std::sync::Arc<str>;
