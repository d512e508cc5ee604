//! Bodies and values as text. The layout is left to the formatter.

use berm_address::{InstanceKey, ResourceInstance};
use berm_syntax::{is_identifier, quote};
use berm_value::Str;
use std::collections::BTreeMap;

/// A list that would be longer than this gets a line for each element.
const LIST_WIDTH: usize = 80;

/// The body of a generated block. Each argument is the text of an expression.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    pub arguments: BTreeMap<Str, String>,
    /// By type, each with its label if it takes one.
    pub blocks: BTreeMap<Str, Vec<(Option<Str>, Body)>>,
}

impl Body {
    /// Arguments of one line, then longer ones, then blocks.
    pub fn text(&self) -> String {
        let lines = self
            .arguments
            .iter()
            .map(|(name, value)| format!("{name} = {value}\n"));
        let (long, short): (Vec<_>, Vec<_>) =
            lines.partition(|line| line.trim_end().contains('\n'));
        let blocks = self.blocks.iter().flat_map(|(kind, all)| {
            all.iter().map(move |(label, body)| {
                let label = label
                    .as_ref()
                    .map(|label| format!(" {}", quote(label)))
                    .unwrap_or_default();
                block(&format!("{kind}{label}"), &body.text())
            })
        });
        paragraphs([short.concat()].into_iter().chain(long).chain(blocks))
    }
}

pub fn block(header: &str, content: &str) -> String {
    if content.is_empty() {
        format!("{header} {{}}\n")
    } else {
        format!("{header} {{\n{content}}}\n")
    }
}

/// Puts an empty line between the parts that are not empty.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
}

pub fn list(items: &[String]) -> String {
    let line = items.join(", ");
    if line.len() <= LIST_WIDTH && !line.contains('\n') {
        format!("[{line}]")
    } else {
        format!("[\n{},\n]", items.join(",\n"))
    }
}

pub fn object<K: AsRef<str>>(fields: impl IntoIterator<Item = (K, String)>) -> String {
    let line = |(key, value): (K, String)| match key.as_ref() {
        key if is_identifier(key) && !["for", "null", "true", "false"].contains(&key) => {
            format!("{key} = {value}\n")
        }
        key => format!("{} = {value}\n", quote(key)),
    };
    let lines: String = fields.into_iter().map(line).collect();
    if lines.is_empty() {
        "{}".to_owned()
    } else {
        format!("{{\n{lines}}}")
    }
}

/// What follows an expression to take one of its fields.
pub fn member(name: &str) -> String {
    if is_identifier(name) {
        format!(".{name}")
    } else {
        format!("[{}]", quote(name))
    }
}

/// An instance in the root module, as an expression.
pub fn address(instance: &ResourceInstance) -> String {
    match &instance.key {
        InstanceKey::Str(key) => format!("{}[{}]", instance.resource, quote(key)),
        _ => instance.to_string(),
    }
}
