//! Terraform's JSON formats. They are built as text, since numbers keep every digit and fields keep their order.

mod actions;
mod address;
mod checks;
mod configuration;
pub(crate) mod diagnostic;
mod expressions;
mod modules;
pub(crate) mod plan;
pub(crate) mod schema;
pub(crate) mod state;
pub(crate) mod stream;
pub(crate) mod traffic;
pub(crate) mod value;

use std::fmt::Display;

use berm_address::InstanceKey;
use berm_value::json::{encode_type, write_string};
use berm_value::{Str, Type};

/// One JSON value, with no white space.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Json(pub String);

impl Json {
    pub fn null() -> Json {
        Json("null".to_owned())
    }

    /// The string that `value` displays as.
    pub fn of(value: impl Display) -> Json {
        value.to_string().as_str().into()
    }

    pub fn array(items: impl IntoIterator<Item = impl Into<Json>>) -> Json {
        Json(format!(
            "[{}]",
            items
                .into_iter()
                .map(|item| item.into().0)
                .collect::<Vec<_>>()
                .join(",")
        ))
    }

    pub fn object(fields: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Json>)>) -> Json {
        fields
            .into_iter()
            .fold(Fields::new(), |fields, (name, value)| {
                fields.set(name.as_ref(), value)
            })
            .into()
    }

    /// The same text over several lines, indented by two spaces.
    pub fn pretty(&self) -> String {
        let mut text = String::new();
        let mut depth = 0;
        let mut in_string = false;
        let mut characters = self.0.chars().peekable();
        let new_line =
            |depth: usize| std::iter::once('\n').chain(std::iter::repeat_n(' ', 2 * depth));
        while let Some(character) = characters.next() {
            if !in_string && matches!(character, '}' | ']') {
                depth -= 1;
                text.extend(new_line(depth));
            }
            text.push(character);
            match character {
                '"' => in_string = !in_string,
                '\\' => text.extend(characters.next()),
                _ if in_string => {}
                ':' => text.push(' '),
                ',' => text.extend(new_line(depth)),
                '{' | '[' if matches!(characters.peek(), Some('}' | ']')) => {
                    text.extend(characters.next())
                }
                '{' | '[' => {
                    depth += 1;
                    text.extend(new_line(depth));
                }
                _ => {}
            }
        }
        text
    }
}

/// An object under construction.
pub(crate) struct Fields(String);

impl Fields {
    pub fn new() -> Fields {
        Fields("{".to_owned())
    }

    pub fn set(mut self, name: &str, value: impl Into<Json>) -> Fields {
        if self.0.len() > 1 {
            self.0.push(',');
        }
        write_string(&mut self.0, name);
        self.0.push(':');
        self.0 += &value.into().0;
        self
    }

    pub fn optional(self, name: &str, value: Option<impl Into<Json>>) -> Fields {
        match value {
            Some(value) => self.set(name, value),
            None => self,
        }
    }

    /// Leaves the field out if it is false, zero or empty.
    pub fn nonempty(self, name: &str, value: impl Into<Json>) -> Fields {
        self.optional(
            name,
            Some(value.into())
                .filter(|json| !matches!(&*json.0, "false" | "0" | "\"\"" | "[]" | "{}")),
        )
    }
}

impl From<Fields> for Json {
    fn from(fields: Fields) -> Json {
        Json(fields.0 + "}")
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Json {
        let mut json = String::new();
        write_string(&mut json, text);
        Json(json)
    }
}

impl From<&Str> for Json {
    fn from(text: &Str) -> Json {
        (&**text).into()
    }
}

impl From<&String> for Json {
    fn from(text: &String) -> Json {
        text.as_str().into()
    }
}

impl From<bool> for Json {
    fn from(flag: bool) -> Json {
        Json(flag.to_string())
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Json {
        Json(number.to_string())
    }
}

impl From<usize> for Json {
    fn from(number: usize) -> Json {
        Json(number.to_string())
    }
}

impl From<&Type> for Json {
    fn from(ty: &Type) -> Json {
        Json(encode_type(ty))
    }
}

fn instance_key(key: &InstanceKey) -> Option<Json> {
    match key {
        InstanceKey::None => None,
        InstanceKey::Int(index) => Some((*index).into()),
        InstanceKey::Str(name) => Some(name.into()),
    }
}
