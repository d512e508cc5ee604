//! The properties of JSON objects. Wherever one object may stand, so may an array of them.

use crate::{Expr, ExprKind};

#[derive(Clone, Copy)]
pub(crate) struct Property<'a> {
    pub name: &'a str,
    pub key: &'a Expr,
    pub value: &'a Expr,
}

/// The elements of an array, or else the one value.
pub(crate) fn elements(value: &Expr) -> &[Expr] {
    match &*value.kind {
        ExprKind::Tuple(items) => items,
        _ => std::slice::from_ref(value),
    }
}

pub(crate) fn is_object(value: &Expr) -> bool {
    matches!(*value.kind, ExprKind::JsonObject(_))
}

pub(crate) fn is_null(value: &Expr) -> bool {
    matches!(&*value.kind, ExprKind::Literal(value) if value.is_null())
}

/// An object, or the objects in an array.
pub(crate) fn objects(value: &Expr) -> impl Iterator<Item = &Expr> {
    elements(value).iter().filter(|element| is_object(element))
}

/// The properties of an object, or of the objects in an array.
pub(crate) fn properties(value: &Expr) -> impl Iterator<Item = Property<'_>> {
    let pairs = elements(value)
        .iter()
        .flat_map(|element| match &*element.kind {
            ExprKind::JsonObject(pairs) => pairs.as_slice(),
            _ => &[],
        });
    pairs.map(|(key, value)| Property {
        name: key.as_string().unwrap_or_default(),
        key,
        value,
    })
}
