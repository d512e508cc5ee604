//! A token with the space before it.

use crate::lexer::Kind;
use std::borrow::Cow;

/// A token as it will be written. A `#` or `//` comment includes the end of its line.
#[derive(Clone)]
pub(super) struct Word<'a> {
    pub kind: Kind,
    pub text: Cow<'a, str>,
    /// Where it starts in the source.
    pub start: u32,
    /// The spaces to write before it.
    pub spaces: usize,
}

impl<'a> Word<'a> {
    pub fn new(kind: Kind, text: impl Into<Cow<'a, str>>) -> Word<'a> {
        Word {
            kind,
            text: text.into(),
            start: 0,
            spaces: 0,
        }
    }

    pub fn ends_line(&self) -> bool {
        self.kind == Kind::Newline || self.kind == Kind::Comment && self.text.ends_with('\n')
    }
}
