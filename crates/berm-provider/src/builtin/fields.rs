//! The attributes of the built-in provider's objects.

use crate::ProviderDiagnostic;
use berm_value::Value;

pub(super) type Result<T> = std::result::Result<T, ProviderDiagnostic>;

/// An attribute of an object, or null.
pub(super) fn field(object: &Value, name: &str) -> Value {
    object
        .get(name)
        .cloned()
        .unwrap_or_else(|| Value::null(berm_value::Type::Dynamic))
}

pub(super) fn with_field(object: &Value, name: &str, value: Value) -> Value {
    let mut fields = object.as_fields().cloned().unwrap_or_default();
    fields.insert(name.into(), value);
    Value::object(fields)
}

pub(super) fn attribute(name: &str) -> berm_value::Path {
    berm_value::Path(vec![berm_value::Step::Attr(name.into())])
}
