//! The outline of a type, which both conversion and unification go by.

use crate::Type;

pub(super) fn kind(ty: &Type) -> &'static str {
    match ty {
        Type::Dynamic => "dynamic",
        Type::Bool | Type::Number | Type::String => "primitive",
        Type::List(_) => "list",
        Type::Set(_) => "set",
        Type::Map(_) => "map",
        Type::Tuple(_) => "tuple",
        Type::Object(_) => "object",
    }
}

/// The types directly inside a type.
pub(super) fn parts(ty: &Type) -> Vec<Type> {
    match ty {
        Type::Tuple(elements) => elements.to_vec(),
        Type::Object(object) => object.attributes.values().cloned().collect(),
        _ => ty.element().cloned().into_iter().collect(),
    }
}
