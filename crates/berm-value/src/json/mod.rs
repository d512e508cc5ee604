//! Values and types as the JSON of state files, plans and `jsonencode`.

mod parse;
mod read;
mod write;

pub use parse::{decode_implied, decode_until};
pub use read::{decode, decode_type};
pub use write::{TypeJson, encode, encode_plain, encode_type, escape_html, serialize_number};
