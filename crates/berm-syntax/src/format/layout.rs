//! Indentation, the spaces between tokens, and the alignment of equals signs and comments.

use berm_value::text::graphemes;

use super::word::Word;
use crate::lexer::Kind;

/// A line in three parts, any of which may be empty. A heredoc, however long, lies within one line.
struct Line<'w, 'a> {
    lead: &'w mut [Word<'a>],
    /// From the first `=`, if the value closes all that it opens.
    value: &'w mut [Word<'a>],
    comment: &'w mut [Word<'a>],
}

pub(super) fn arrange(words: &mut [Word]) {
    let mut lines: Vec<Line> = words
        .split_inclusive_mut(Word::ends_line)
        .map(Line::new)
        .collect();
    let mut open = Vec::new();
    for line in &mut lines {
        space(line.lead);
        space(line.value);
        indent(line, &mut open);
    }
    for run in lines.split_mut(|line| line.value.is_empty()) {
        align(
            run,
            |line| width(line.lead),
            |line, spaces| set_spaces(line.value, spaces),
        );
    }
    for run in lines.split_mut(|line| line.comment.is_empty()) {
        align(
            run,
            |line| width(line.lead) + width(line.value),
            |line, spaces| set_spaces(line.comment, spaces),
        );
    }
}

impl<'w, 'a> Line<'w, 'a> {
    fn new(words: &'w mut [Word<'a>]) -> Line<'w, 'a> {
        let commented = matches!(words, [_, .., last] if last.kind == Kind::Comment);
        let (code, comment) = words.split_at_mut(words.len() - usize::from(commented));
        let equals = code
            .iter()
            .skip(1)
            .position(|word| word.kind == Kind::Assign)
            .map(|at| at + 1);
        let balanced = equals.filter(|&at| nesting(code.iter().skip(at)) == 0);
        let (lead, value) = code.split_at_mut(balanced.unwrap_or(code.len()));
        Line {
            lead,
            value,
            comment,
        }
    }
}

fn nesting<'w>(words: impl Iterator<Item = &'w Word<'w>>) -> isize {
    words.map(|word| word.kind.nesting()).sum()
}

fn width(words: &[Word]) -> usize {
    let columns = |text: &str| {
        if text.is_ascii() && !text.contains('\r') {
            text.len()
        } else {
            graphemes(text).count()
        }
    };
    words
        .iter()
        .map(|word| word.spaces + columns(&word.text))
        .sum()
}

fn set_spaces(words: &mut [Word], spaces: usize) {
    if let Some(first) = words.first_mut() {
        first.spaces = spaces;
    }
}

fn align(run: &mut [Line], width: impl Fn(&Line) -> usize, pad: impl Fn(&mut Line, usize)) {
    let widest = run.iter().map(&width).max().unwrap_or_default();
    for line in run {
        pad(line, widest - width(line) + 1);
    }
}

/// A line that opens any number of brackets indents the next by one level. `open` has the number for each level.
fn indent(line: &mut Line, open: &mut Vec<usize>) {
    let change = nesting(
        line.lead
            .iter()
            .take_while(|word| word.kind != Kind::OpenHeredoc),
    );
    let mut closing = change.min(0).unsigned_abs();
    while let Some(innermost) = open.pop_if(|_| closing > 0) {
        if innermost > closing {
            open.push(innermost - closing);
        }
        closing = closing.saturating_sub(innermost);
    }
    let blank = line
        .lead
        .first()
        .is_some_and(|word| word.kind == Kind::Newline);
    set_spaces(line.lead, if blank { 0 } else { 2 * open.len() });
    if change > 0 {
        open.push(change.unsigned_abs());
    }
}

fn space(words: &mut [Word]) {
    let mut before = None;
    let mut words = words.iter_mut();
    let Some(mut left) = words.next() else { return };
    for right in words {
        right.spaces = usize::from(apart(before, left, right.kind));
        before = Some(left.kind);
        left = right;
    }
}

/// Whether a space goes between `left` and `right`. The first rule that matches decides.
fn apart(before: Option<Kind>, left: &Word, right: Kind) -> bool {
    use Kind::*;
    match (left.kind, right) {
        (_, Newline | Dot | Comma | Ellipsis) | (Dot, _) => false,
        (Ident, OpenParen | DoubleColon) | (DoubleColon, Ident) => false,
        (Comma, _) => true,
        (Text | OpenQuote | OpenHeredoc, _) | (_, Text | CloseQuote | CloseHeredoc) => false,
        (Ident, _) if left.text == "in" && before == Some(Ident) => true,
        (Ident | Number | CloseBrace | CloseBracket | CloseParen | CloseSequence, OpenBracket) => {
            false
        }
        (Bang, _) => false,
        (Minus, _) => !before.is_none_or(precedes_operand),
        (OpenBrace, CloseBrace) => false,
        (OpenBrace, _) | (_, CloseBrace) => true,
        (OpenInterpolation | OpenDirective, OpenBrace) | (CloseBrace, CloseSequence) => true,
        (CloseSequence, OpenInterpolation | OpenDirective) => false,
        (left, right) => left.nesting() <= 0 && right.nesting() >= 0,
    }
}

/// Whether a minus after this token is written as a sign. After `=>` and `${` it is not, though it is one.
fn precedes_operand(kind: Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        OpenParen | OpenBrace | OpenBracket | Assign | Colon | Comma | Question
    ) || matches!(
        kind,
        Plus | Minus | Star | Slash | Percent | And | Or | Bang
    ) || matches!(
        kind,
        Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual
    )
}
