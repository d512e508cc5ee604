//! Old spellings that formatting replaces: bare labels, `"${x}"` as a whole value, and quoted or bare types.

use std::ops::Range;

use berm_diagnostic::Span;

use super::word::Word;
use crate::body::Form;
use crate::lexer::Kind;
use crate::{Block, Body, quote};

struct Edits<'w, 'a> {
    words: &'w [Word<'a>],
    found: Vec<(Range<usize>, Vec<Word<'a>>)>,
}

pub(super) fn modernize<'a>(words: &[Word<'a>], body: &Body) -> Vec<Word<'a>> {
    let mut edits = Edits {
        words,
        found: Vec::new(),
    };
    edits.body(body, &[]);
    edits.found.sort_by_key(|(range, _)| range.start);
    let mut result = Vec::with_capacity(words.len());
    let mut done = 0;
    for (range, replacement) in edits.found {
        result.extend_from_slice(words.get(done..range.start).unwrap_or_default());
        result.extend(replacement);
        done = range.end;
    }
    result.extend_from_slice(words.get(done..).unwrap_or_default());
    result
}

impl Edits<'_, '_> {
    fn range(&self, span: &Span) -> Range<usize> {
        let index = |offset| self.words.partition_point(|word| word.start < offset);
        index(span.start)..index(span.end)
    }

    /// Respells the items of a body. `within` has the types of the blocks around the body, as far as they matter.
    fn body(&mut self, body: &Body, within: &[&str]) {
        let Form::Native(native) = &body.form else {
            return;
        };
        for attribute in &native.attributes {
            let range = self.range(&attribute.expr.span);
            let value = self.words.get(range.clone()).unwrap_or_default();
            let is_type = within == ["variable"] && &*attribute.name == "type";
            self.found.extend(
                if is_type {
                    modern_type(value)
                } else {
                    unwrapped(value)
                }
                .map(|words| (range, words)),
            );
        }
        for block in &native.blocks {
            self.labels(block);
            self.body(
                &block.body,
                &within
                    .iter()
                    .take(1)
                    .copied()
                    .chain([&*block.kind])
                    .collect::<Vec<_>>(),
            );
        }
    }

    fn labels(&mut self, block: &Block) {
        let header = self.range(&block.span);
        let comments = self
            .words
            .iter()
            .skip(header.start + 1)
            .take_while(|word| word.kind == Kind::Comment)
            .count();
        if !block.labels.is_empty() {
            let labels = block
                .labels
                .iter()
                .map(|label| Word::new(Kind::Ident, quote(label)))
                .collect();
            self.found
                .push((header.start + 1 + comments..header.end, labels));
        }
    }
}

fn modern_type<'a>(value: &[Word<'a>]) -> Option<Vec<Word<'a>>> {
    let (name, element) = match value {
        [word] if matches!(&*word.text, "list" | "map" | "set") => (word, "any"),
        [open, word, _] if open.kind == Kind::OpenQuote => (word, "string"),
        _ => return None,
    };
    let keyword = Word::new(Kind::Ident, name.text.clone());
    match (&*name.text, element) {
        ("string", _) => Some(vec![keyword]),
        ("list" | "map", _) | ("set", "any") => {
            let [open, close] = [
                Word::new(Kind::OpenParen, "("),
                Word::new(Kind::CloseParen, ")"),
            ];
            Some(vec![keyword, open, Word::new(Kind::Ident, element), close])
        }
        _ => None,
    }
}

/// The expression inside a string that is one interpolation, in parentheses if it spans lines.
fn unwrapped<'a>(value: &[Word<'a>]) -> Option<Vec<Word<'a>>> {
    use Kind::*;
    let [quote, open, inside @ .., close, unquote] = value else {
        return None;
    };
    if [quote.kind, open.kind, close.kind, unquote.kind]
        != [OpenQuote, OpenInterpolation, CloseSequence, CloseQuote]
    {
        return None;
    }
    let mut quotes = 0_isize;
    for word in inside {
        match word.kind {
            OpenQuote => quotes += 1,
            CloseQuote => quotes -= 1,
            OpenInterpolation | CloseSequence if quotes <= 0 => return None,
            _ => {}
        }
    }
    let is_code = |word: &Word| word.kind != Newline;
    let mut words = inside
        .get(inside.iter().position(is_code)?..=inside.iter().rposition(is_code)?)?
        .to_vec();
    let enclosed = words.first()?.kind == OpenParen && words.last()?.kind == CloseParen;
    if !enclosed && !words.iter().all(is_code) {
        words.insert(0, Word::new(OpenParen, "("));
        words.push(Word::new(CloseParen, ")"));
    }
    Some(words)
}
