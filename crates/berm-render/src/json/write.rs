//! Writes JSON as Terraform spells it.

use berm_value::json::escape_html;
use serde::{Serialize, Serializer};

/// One line with no white space.
pub(crate) fn compact(value: &impl Serialize) -> String {
    finish(serde_json::to_string(value))
}

/// Several lines, indented by two spaces.
pub(crate) fn pretty(value: &impl Serialize) -> String {
    finish(serde_json::to_string_pretty(value))
}

#[expect(clippy::expect_used, reason = "no input can make it fail")]
fn finish(written: serde_json::Result<String>) -> String {
    escape_html(written.expect("every key is a string, and every number is finite"))
}

/// An object whose keys are data. They keep the order in which they were added.
pub(crate) struct Object<V>(Vec<(String, V)>);

impl<V> Object<V> {
    pub fn insert(&mut self, key: impl ToString, value: V) {
        self.0.push((key.to_string(), value));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<V> Default for Object<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: ToString, V> FromIterator<(K, V)> for Object<V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        Self(
            entries
                .map(|(key, value)| (key.to_string(), value))
                .collect(),
        )
    }
}

impl<V: Serialize> Serialize for Object<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

/// `{}`.
#[derive(Serialize)]
pub(crate) struct EmptyObject {}

pub(crate) fn is_false(flag: &bool) -> bool {
    !flag
}

pub(crate) fn is_zero(number: &usize) -> bool {
    *number == 0
}
