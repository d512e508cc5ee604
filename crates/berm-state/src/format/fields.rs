//! JSON objects taken apart field by field, so that values can stay as text.

use std::collections::BTreeMap;
use std::str::FromStr;

use berm_address::AddressError;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{FormatError, text};
use crate::Extra;

pub struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    pub fn parse(json: &'a str) -> Result<Self> {
        serde_json::from_str(json).map(Self).map_err(|error| {
            FormatError(match error.classify() {
                serde_json::error::Category::Data => "a JSON object was expected".to_owned(),
                _ => format!("the JSON is damaged ({error})"),
            })
        })
    }

    /// Takes a field as text. Null counts as absent.
    pub fn raw(&mut self, name: &str) -> Option<&'a str> {
        self.0
            .remove(name)
            .map(RawValue::get)
            .filter(|json| *json != "null")
    }

    pub fn optional<T: Deserialize<'a>>(&mut self, name: &str) -> Result<Option<T>> {
        let value = self.raw(name).map(serde_json::from_str).transpose();
        value.map_err(|_| FormatError(format!("the field {name:?} has a value of the wrong kind")))
    }

    pub fn or_default<T: Deserialize<'a> + Default>(&mut self, name: &str) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or_default())
    }

    pub fn required<T: Deserialize<'a>>(&mut self, name: &str) -> Result<T> {
        self.optional(name)?
            .ok_or_else(|| FormatError(format!("the field {name:?} is missing")))
    }

    /// The fields that were not taken.
    pub fn rest(self) -> Extra {
        self.0
            .into_iter()
            .map(|(name, json)| (name, text::compact(json.get())))
            .collect()
    }
}

pub(super) type Result<T> = std::result::Result<T, FormatError>;

pub(super) fn parse<T: FromStr<Err = AddressError>>(text: String) -> Result<T> {
    text.parse()
        .map_err(|error: AddressError| FormatError(error.to_string()))
}
