//! Values and types as JSON, and the masks that say which parts of a value are unknown or sensitive.

use super::write::EmptyObject;
use berm_value::json::serialize_number;
use berm_value::{Path, Step, Type, Value, View};

use serde::{Serialize, Serializer};

/// A value without its marks. An unknown attribute is left out, and any other unknown is null.
#[derive(Clone, Copy)]
pub(crate) struct ValueJson<'a>(pub &'a Value);

impl ValueJson<'_> {
    /// Whether it is written as `{}`.
    pub fn is_empty_object(&self) -> bool {
        let fields = self.0.as_fields();
        fields.is_some_and(|fields| !fields.values().any(Value::is_known))
    }
}

impl Serialize for ValueJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.view() {
            View::Null | View::Unknown => serializer.serialize_none(),
            View::Bool(flag) => serializer.serialize_bool(flag),
            // JSON has no infinity.
            View::Number(number) if number.is_infinite() => serializer.collect_str(&number),
            View::Number(number) => serialize_number(number, serializer),
            View::String(text) => serializer.serialize_str(text),
            View::List(items) | View::Set(items) | View::Tuple(items) => {
                serializer.collect_seq(items.iter().map(ValueJson))
            }
            View::Map(fields) | View::Object(fields) => {
                let known = fields.iter().filter(|(_, field)| field.is_known());
                serializer.collect_map(known.map(|(name, field)| (name, ValueJson(field))))
            }
        }
    }
}

/// The shape of a value, with true in place of each part that is unknown, or sensitive. Any other item is false, and an
/// attribute that would be false is left out.
#[derive(Clone, Copy)]
pub(crate) struct Mask<'a> {
    value: &'a Value,
    leaf: fn(&Value) -> Option<Leaf>,
}

/// What stands for a value whose parts a mask does not list.
enum Leaf {
    True,
    EmptyArray,
    EmptyObject,
}

impl<'a> Mask<'a> {
    pub fn unknown(value: &'a Value) -> Self {
        let leaf = |value: &Value| (!value.is_known()).then_some(Leaf::True);
        Self { value, leaf }
    }

    /// In this mask an unknown collection looks empty.
    pub fn sensitive(value: &'a Value) -> Self {
        let leaf = |value: &Value| {
            if value.marks().is_sensitive() {
                return Some(Leaf::True);
            }
            if value.is_known() {
                return None;
            }
            match value.ty() {
                Type::List(_) | Type::Set(_) | Type::Tuple(_) => Some(Leaf::EmptyArray),
                Type::Map(_) | Type::Object(_) => Some(Leaf::EmptyObject),
                _ => None,
            }
        };
        Self { value, leaf }
    }

    fn of_part(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    fn is_false(self) -> bool {
        let has_parts = self.value.as_seq().is_some() || self.value.as_fields().is_some();
        !has_parts && (self.leaf)(self.value).is_none()
    }
}

impl Serialize for Mask<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match ((self.leaf)(self.value), self.value.view()) {
            (Some(Leaf::True), _) => serializer.serialize_bool(true),
            (Some(Leaf::EmptyArray), _) => serializer.collect_seq(std::iter::empty::<bool>()),
            (Some(Leaf::EmptyObject), _) => EmptyObject {}.serialize(serializer),
            (None, View::List(items) | View::Set(items) | View::Tuple(items)) => {
                serializer.collect_seq(items.iter().map(|item| self.of_part(item)))
            }
            (None, View::Map(fields) | View::Object(fields)) => {
                let masks = fields
                    .iter()
                    .map(|(name, field)| (name, self.of_part(field)));
                serializer.collect_map(masks.filter(|(_, mask)| !mask.is_false()))
            }
            (None, _) => serializer.serialize_bool(false),
        }
    }
}

/// A path, as the list of its names and keys.
pub(crate) struct PathJson<'a>(pub &'a Path);

impl Serialize for PathJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum StepJson<'a> {
            Name(&'a str),
            Key(ValueJson<'a>),
        }
        let Path(steps) = self.0;
        serializer.collect_seq(steps.iter().map(|step| match step {
            Step::Attr(name) => StepJson::Name(name),
            Step::Index(key) => StepJson::Key(ValueJson(key)),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::write::compact;
    use berm_value::Marks;
    use berm_value::json::{TypeJson, decode_implied, decode_type};

    #[test]
    fn numbers_keep_every_digit() {
        let text = "[123456789012345678901234567890,0.1234567890123456789012345,-7]";
        assert_eq!(compact(&ValueJson(&decode_implied(text).unwrap())), text);
    }

    #[test]
    fn types_are_spelled_as_in_a_state() {
        let text =
            r#"["object",{"a":["tuple",["bool","dynamic"]],"b":["map",["set","number"]]},["b"]]"#;
        assert_eq!(compact(&TypeJson(decode_type(text).unwrap())), text);
    }

    #[test]
    fn masks_leave_out_only_attributes() {
        let secret = Value::string("x").with_marks(Marks::SENSITIVE);
        let items = vec![secret, Value::unknown(Type::String)];
        let value = Value::object([
            ("items".into(), Value::list(Type::String, items)),
            (
                "later".into(),
                Value::unknown(Type::Map(Type::String.into())),
            ),
            ("plain".into(), Value::bool(true)),
        ]);
        assert_eq!(
            compact(&ValueJson(&value)),
            r#"{"items":["x",null],"plain":true}"#
        );
        assert_eq!(
            compact(&Mask::unknown(&value)),
            r#"{"items":[false,true],"later":true}"#
        );
        assert_eq!(
            compact(&Mask::sensitive(&value)),
            r#"{"items":[true,false],"later":{}}"#
        );
    }
}
