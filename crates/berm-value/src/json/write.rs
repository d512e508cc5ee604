//! Compact JSON, spelled byte for byte as Terraform spells it.

use std::borrow::Borrow;

use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Number, ObjectType, Type, Value, ValueError, View, convert};

/// Encodes a wholly known value for [`super::decode`] with the same type. Where `ty` is `Dynamic` the value is wrapped
/// as `{"value":…,"type":…}`. Marks are dropped.
pub fn encode(value: &Value, ty: &Type) -> Result<String, ValueError> {
    let value = if value.conforms_to(ty) {
        value.clone()
    } else {
        convert(value, ty)?
    };
    to_text(&KnownValue::new(&value, Some(ty)))
}

/// Encodes a wholly known value without any types, as `jsonencode` does. Marks are dropped.
pub fn encode_plain(value: &Value) -> Result<String, ValueError> {
    to_text(&KnownValue::new(value, None))
}

#[expect(clippy::expect_used, reason = "no input can make it fail")]
pub fn encode_type(ty: &Type) -> String {
    to_text(&TypeJson(ty)).expect("a type is only strings, arrays and objects")
}

fn to_text(json: &impl Serialize) -> Result<String, ValueError> {
    match serde_json::to_string(json) {
        Ok(text) => Ok(escape_html(text)),
        Err(error) => Err(ValueError::new(error.to_string())),
    }
}

/// Escapes the characters that matter to HTML and JavaScript, as Go does. JSON has them only inside strings.
pub fn escape_html(mut json: String) -> String {
    const ESCAPES: [(char, &str); 5] = [
        ('<', r"\u003c"),
        ('>', r"\u003e"),
        ('&', r"\u0026"),
        ('\u{2028}', r"\u2028"),
        ('\u{2029}', r"\u2029"),
    ];
    for (character, escape) in ESCAPES {
        if json.contains(character) {
            json = json.replace(character, escape);
        }
    }
    json
}

/// Writes a number with all its digits, which may be more than any of serde's types has. Only for `serde_json`.
pub fn serialize_number<S: Serializer>(number: &Number, serializer: S) -> Result<S::Ok, S::Error> {
    if let Some(integer) = number.as_small() {
        return serializer.serialize_i64(integer);
    }
    if number.is_infinite() {
        return Err(S::Error::custom("infinity cannot be written as JSON"));
    }
    let digits = RawValue::from_string(number.to_string()).map_err(S::Error::custom)?;
    digits.serialize(serializer)
}

/// A value, and the type that its reader will expect, if there is one.
struct KnownValue<'a> {
    value: &'a Value,
    expected: Option<&'a Type>,
}

impl<'a> KnownValue<'a> {
    fn new(value: &'a Value, expected: Option<&'a Type>) -> Self {
        Self { value, expected }
    }
}

impl Serialize for KnownValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A reader that expects any type must be told which one it is.
        if self.expected.is_some_and(Type::is_dynamic) {
            let ty = self.value.uncached_ty();
            if !ty.is_dynamic() {
                let mut wrapper = serializer.serialize_map(Some(2))?;
                wrapper.serialize_entry("value", &KnownValue::new(self.value, Some(&ty)))?;
                wrapper.serialize_entry("type", &TypeJson(&ty))?;
                return wrapper.end();
            }
        }
        match self.value.view() {
            View::Unknown => Err(S::Error::custom(
                "a value that is not yet known cannot be written as JSON",
            )),
            View::Null => serializer.serialize_none(),
            View::Bool(flag) => serializer.serialize_bool(flag),
            View::Number(number) => serialize_number(number, serializer),
            View::String(text) => serializer.serialize_str(text),
            View::List(items) | View::Set(items) | View::Tuple(items) => {
                serializer.collect_seq(items.iter().enumerate().map(|(index, item)| {
                    KnownValue::new(item, self.expected.and_then(|ty| ty.item(index)))
                }))
            }
            View::Map(fields) | View::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(name, field)| {
                    let expected = self.expected.and_then(|ty| ty.field(name));
                    (name, KnownValue::new(field, expected))
                }))
            }
        }
    }
}

/// A type as JSON, such as `["list","string"]`.
pub struct TypeJson<T = Type>(pub T);

impl<T: Borrow<Type>> Serialize for TypeJson<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.borrow() {
            Type::Dynamic => serializer.serialize_str("dynamic"),
            Type::Bool => serializer.serialize_str("bool"),
            Type::Number => serializer.serialize_str("number"),
            Type::String => serializer.serialize_str("string"),
            Type::List(element) => ("list", TypeJson(&**element)).serialize(serializer),
            Type::Set(element) => ("set", TypeJson(&**element)).serialize(serializer),
            Type::Map(element) => ("map", TypeJson(&**element)).serialize(serializer),
            Type::Tuple(elements) => {
                let elements: Vec<_> = elements.iter().map(TypeJson).collect();
                ("tuple", elements).serialize(serializer)
            }
            Type::Object(object) if object.optional.is_empty() => {
                ("object", AttributeTypes(object)).serialize(serializer)
            }
            Type::Object(object) => {
                ("object", AttributeTypes(object), &object.optional).serialize(serializer)
            }
        }
    }
}

struct AttributeTypes<'a>(&'a ObjectType);

impl Serialize for AttributeTypes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let attributes = self.0.attributes.iter();
        serializer.collect_map(attributes.map(|(name, ty)| (name, TypeJson(ty))))
    }
}
