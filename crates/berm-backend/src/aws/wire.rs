//! The queries that go to AWS, and the XML that comes back.

use crate::error::refused;
use berm_http::Reply;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, UNRESERVED).to_string()
}

/// Names and values, as in a query.
pub fn form<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    pairs
        .into_iter()
        .map(|(name, value)| format!("{}={}", encode(name), encode(value)))
        .collect::<Vec<_>>()
        .join("&")
}

/// Whether the answer is a whole XML document with that root.
pub fn is_document(reply: &Reply, root: &str) -> bool {
    let text = String::from_utf8_lossy(&reply.body);
    roxmltree::Document::parse(&text)
        .is_ok_and(|document| document.root_element().tag_name().name() == root)
}

/// The text of each element called `name` in an XML answer. An error page that is not XML has none.
pub fn elements(reply: &Reply, name: &str) -> Vec<String> {
    let text = String::from_utf8_lossy(&reply.body);
    let Ok(document) = roxmltree::Document::parse(&text) else {
        return Vec::new();
    };
    let named = document
        .descendants()
        .filter(|node| node.tag_name().name() == name);
    named
        .filter_map(|node| node.text())
        .map(str::to_owned)
        .collect()
}

/// The error in an XML answer.
pub fn refusal(action: &str, reply: &Reply) -> berm_state::StateError {
    let [code, message] = ["Code", "Message"].map(|name| elements(reply, name).concat());
    refused(
        reply,
        action,
        format!("it answered {} {code} {message}", reply.status).trim(),
    )
}
