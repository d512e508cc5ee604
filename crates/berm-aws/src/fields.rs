//! Reads and builds the objects that the provider exchanges.

use berm_value::{Type, Value};

/// A string attribute that is known and not empty. The provider gives `""` for many that are unset.
pub fn text<'v>(object: &'v Value, name: &str) -> Option<&'v str> {
    object.get(name)?.as_str().filter(|text| !text.is_empty())
}

pub fn integer(object: &Value, name: &str) -> Option<i64> {
    object.get(name)?.as_number()?.as_i64()
}

pub fn flag(object: &Value, name: &str) -> bool {
    object.get(name).and_then(Value::as_bool) == Some(true)
}

pub fn items<'v>(object: &'v Value, name: &str) -> &'v [Value] {
    object.get(name).and_then(Value::as_seq).unwrap_or_default()
}

/// The known strings of a list or set.
pub fn texts<'v>(object: &'v Value, name: &str) -> impl Iterator<Item = &'v str> + use<'v> {
    items(object, name).iter().filter_map(Value::as_str)
}

pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::object(fields.into_iter().map(|(name, value)| (name.into(), value)))
}

pub fn strings<'a>(texts: impl IntoIterator<Item = &'a str>) -> Value {
    Value::list(Type::String, texts.into_iter().map(Value::string).collect())
}

/// Whether the string `wanted` occurs anywhere in `value`.
pub fn mentions(value: &Value, wanted: &str) -> bool {
    value.as_str() == Some(wanted) || value.children().any(|(_, part)| mentions(part, wanted))
}

/// `ACCOUNT/sg-1` and `sg-1` are one group.
pub fn without_account(id: &str) -> &str {
    match id.split_once('/') {
        Some((_, group)) if group.starts_with("sg-") => group,
        _ => id,
    }
}
