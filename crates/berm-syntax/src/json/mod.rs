//! The JSON form of the language. A document is parsed to an expression, which a shape later reads as a body.

mod properties;
mod reader;

pub(crate) use properties::{Property, elements, is_null, is_object, objects, properties};
pub use reader::parse_json;
