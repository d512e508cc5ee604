//! Keeps users' text from becoming markup.

use std::fmt::Display;

/// Escapes text for an element's content, and for an attribute in double quotes.
pub(crate) fn escape(text: impl Display) -> String {
    text.to_string()
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
