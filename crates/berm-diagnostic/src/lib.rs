//! Errors and warnings for the user, and the source files that they point into.
//!
//! This crate knows nothing of HCL, nor of how a diagnostic is shown.

mod diagnostic;
mod read;
mod source;

pub use diagnostic::{Diagnostic, Diagnostics, QuotedValues, Severity, suggest};
pub use read::{MAX_SOURCE_BYTES, check_size, decode_source, read_source};
pub use source::{Outline, Position, Source, Span};
