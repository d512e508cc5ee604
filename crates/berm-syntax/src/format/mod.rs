//! The canonical layout of a file, which is byte for byte that of `terraform fmt`.
//!
//! Lines are never joined or split. A few old spellings are rewritten, and then the spaces on each line are redone.

mod layout;
mod spelling;
#[cfg(test)]
mod tests;
mod word;

use std::sync::Arc;

use berm_diagnostic::{Diagnostics, Source};

use crate::lexer::{self, Kind};
use crate::parse;
use word::Word;

/// Formats a file of native syntax. One with syntax errors is refused.
pub fn format(source: &Arc<Source>) -> Result<String, Diagnostics> {
    let (body, diagnostics) = parse(source);
    let body = diagnostics.into_result(body)?;
    let mut words = spelling::modernize(&words(&source.text), &body);
    if let Some((_end, words)) = words.split_last_mut() {
        layout::arrange(words);
    }
    let mut text = String::with_capacity(source.text.len());
    for word in &words {
        text.extend(std::iter::repeat_n(' ', word.spaces));
        text += &word.text;
    }
    Ok(text)
}

fn words(text: &str) -> Vec<Word<'_>> {
    let mut tokens = lexer::tokens(text).into_iter().peekable();
    let mut words = Vec::new();
    let mut written = 0;
    while let Some(mut token) = tokens.next() {
        if token.kind == Kind::Comment && !token.text(text).starts_with("/*") {
            token.end = tokens
                .next_if(|next| next.kind == Kind::Newline)
                .map_or(token.end, |newline| newline.end);
        }
        let spaces = (token.start - written) as usize;
        words.push(Word {
            start: token.start,
            spaces,
            ..Word::new(token.kind, token.text(text))
        });
        written = token.end;
    }
    words
}
