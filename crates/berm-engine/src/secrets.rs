//! The secrets that a run has met, which are cut out of whatever a provider says.
//!
//! A mark tells only that a whole value is secret. A provider may quote a part of an argument, so the parts are noted
//! before they are joined.

use berm_value::text::go_quote;
use berm_value::{Value, View};
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};

/// A shorter secret is too likely to be part of an ordinary word to be cut out of a message.
const MIN_SECRET_BYTES: usize = 4;

const PLACEHOLDER: &str = "(sensitive value)";

/// Any thread may use it.
#[derive(Default)]
pub(crate) struct Secrets {
    /// By their first bytes, so that a message is searched once, however many secrets there are.
    by_start: Mutex<HashMap<[u8; MIN_SECRET_BYTES], HashSet<Box<str>>>>,
}

impl Secrets {
    /// Notes each string and number in `value` that has a mark, or lies within something that has one.
    pub fn note(&self, value: &Value) {
        self.note_within(value, false);
    }

    fn note_within(&self, value: &Value, is_in_secret: bool) {
        let is_secret = is_in_secret || !value.marks().is_empty();
        if !is_secret && value.deep_marks().is_empty() {
            return;
        }
        match value.view() {
            View::String(text) => self.note_text(text),
            View::Number(number) => {
                self.insert(&number.to_string());
            }
            _ => {
                for (_, child) in value.children() {
                    self.note_within(child, is_secret);
                }
            }
        }
    }

    fn note_text(&self, text: &str) {
        if !self.insert(text) {
            return;
        }
        // Providers often trim a value, and quote it with Go's escapes.
        self.insert(text.trim());
        for form in [text, text.trim()] {
            let quoted = go_quote(form);
            if let Some(escaped) = quoted.get(1..quoted.len() - 1) {
                self.insert(escaped);
            }
        }
    }

    /// Says whether `text` is new, and long enough.
    fn insert(&self, text: &str) -> bool {
        let Some(start) = text.as_bytes().first_chunk() else {
            return false;
        };
        let mut by_start = self.by_start.lock();
        let alike = by_start.entry(*start).or_default();
        !alike.contains(text) && alike.insert(text.into())
    }

    /// `text` with a placeholder for each secret. Secrets that overlap share one, so that no piece of either is left.
    pub fn cut_out_of(&self, text: String) -> String {
        let by_start = self.by_start.lock();
        if by_start.is_empty() {
            return text;
        }
        let mut result = String::new();
        let mut hidden_until = 0;
        for (offset, character) in text.char_indices() {
            let rest = text.as_bytes().get(offset..).unwrap_or_default();
            let was_hidden = offset < hidden_until;
            let alike = rest.first_chunk().and_then(|start| by_start.get(start));
            for secret in alike.into_iter().flatten() {
                if rest.starts_with(secret.as_bytes()) {
                    hidden_until = hidden_until.max(offset + secret.len());
                }
            }
            if offset >= hidden_until {
                result.push(character);
            } else if !was_hidden {
                result += PLACEHOLDER;
            }
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use berm_value::Marks;

    fn cut(secrets: &[&str], text: &str) -> String {
        let secrets = secrets.iter().map(|secret| Value::string(*secret));
        let secret = Value::tuple(secrets.collect()).with_marks(Marks::SENSITIVE);
        let noted = Secrets::default();
        noted.note(&Value::tuple(vec![secret, Value::string("public")]));
        noted.cut_out_of(text.to_owned()).replace(PLACEHOLDER, "#")
    }

    #[test]
    fn only_secrets_of_four_bytes_or_more_are_cut() {
        let secrets = ["a", "bad", "größe"];
        assert_eq!(cut(&secrets, "a bad public xgrößex"), "a bad public x#x");
    }

    #[test]
    fn no_piece_of_overlapping_secrets_is_left() {
        let secrets = ["abcd", "abcdef", "efgh", "value"];
        assert_eq!(cut(&secrets, "abcdefgh, abcd"), "#, #");
    }

    #[test]
    fn a_secret_is_cut_when_it_is_trimmed_or_escaped() {
        assert_eq!(
            cut(&["p\"ss\n"], r#"p"ss "p\"ss\n" "p\"ss""#),
            r##"# "#" "#""##
        );
    }
}
