//! One line of the stream: the fields that every message has, around its content.

use crate::json::write::{EmptyObject, compact};
use serde::Serialize;
use std::collections::BTreeMap;
use std::time::SystemTime;

#[derive(Serialize)]
struct Envelope<'a, C> {
    #[serde(rename = "@level")]
    level: &'a str,
    #[serde(rename = "@message")]
    message: &'a str,
    #[serde(rename = "@module")]
    module: &'a str,
    #[serde(rename = "@timestamp")]
    timestamp: String,
    #[serde(flatten)]
    content: C,
    #[serde(rename = "type")]
    kind: &'a str,
}

/// A message of type `kind` that has the fields of `content`, with its line end.
pub(super) fn line(level: &str, message: &str, kind: &str, content: impl Serialize) -> String {
    // The formatter panics on a clock that is set before 1970.
    let now = SystemTime::now().max(SystemTime::UNIX_EPOCH);
    let line = Envelope {
        level,
        message,
        module: "terraform.ui",
        timestamp: humantime::format_rfc3339_micros(now).to_string(),
        content,
        kind,
    };
    compact(&line) + "\n"
}

/// A message at the level `info`, whose content is one field.
pub(super) fn info(message: &str, kind: &str, field: &str, content: impl Serialize) -> String {
    line("info", message, kind, BTreeMap::from([(field, content)]))
}

pub(super) fn log(message: &str) -> String {
    line("info", message, "log", EmptyObject {})
}
