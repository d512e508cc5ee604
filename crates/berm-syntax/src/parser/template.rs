//! Templates: quoted strings, heredocs and template files.
//!
//! A template is read as a flat run of pieces, which strip markers and a heredoc's indentation then trim, and
//! which the directives last fold into a tree.

use berm_diagnostic::{Diagnostic, Span};
use berm_value::{Str, Value};

use super::{Parsed, Parser};
use crate::lexer::{Kind, Token};
use crate::{Expr, ExprKind, For};

enum Piece {
    Text(String),
    Interpolation(Expr),
    If(Expr),
    For(Option<Str>, Str, Expr),
    /// `else`, `endif` or `endfor`.
    End(&'static str),
}

type Pieces = std::vec::IntoIter<(Piece, Span)>;

/// The directive that ended a run of pieces, if the template did not end first.
type Ending = Option<(&'static str, Span)>;

impl Parser<'_> {
    /// Reads the template that `open` began. With an `End` token for `open`, it runs to the end of the input.
    pub(super) fn template(&mut self, open: Token) -> Parsed<Expr> {
        let mut pieces = self.pieces(open)?;
        let span = self.span_from(open);
        if let [(Piece::Interpolation(only), _)] = pieces.as_slice() {
            return Ok(Expr::new(ExprKind::Group(only.clone()), span));
        }
        if open.text(self.text).starts_with("<<-") {
            dedent(&mut pieces);
        }
        match self.fold(&mut pieces.into_iter(), &span)? {
            (expr, None) => Ok(expr),
            (_, Some((word, span))) => Err(misplaced(word, &span)),
        }
    }

    fn pieces(&mut self, open: Token) -> Parsed<Vec<(Piece, Span)>> {
        let close = match open.kind {
            Kind::OpenQuote => Kind::CloseQuote,
            Kind::OpenHeredoc => Kind::CloseHeredoc,
            _ => Kind::End,
        };
        let mut pieces = Vec::new();
        let mut strip_next = false;
        while self.eat(close).is_none() {
            let token = self.peek();
            let piece = match token.kind {
                Kind::Text => {
                    self.next();
                    let text = self.unescape(token, close == Kind::CloseQuote)?;
                    Piece::Text(if std::mem::take(&mut strip_next) {
                        text.trim_start().to_owned()
                    } else {
                        text
                    })
                }
                Kind::OpenInterpolation | Kind::OpenDirective => {
                    if self.next().text(self.text).ends_with('~')
                        && let Some((Piece::Text(text), _)) = pieces.last_mut()
                    {
                        text.truncate(text.trim_end().len());
                    }
                    let (piece, end) = self.nested(false, |parser| parser.sequence(token))?;
                    strip_next = end.text(self.text).starts_with('~');
                    piece
                }
                Kind::End => {
                    let detail = "The file ends before this string does.";
                    return Err(Diagnostic::error("Unterminated template string", detail)
                        .at(&self.span_of(open)));
                }
                _ => return Err(self.unexpected("Invalid template", "the end of the string")),
            };
            pieces.push((piece, self.span_from(token)));
        }
        Ok(pieces)
    }

    /// The inside of `${ }` or `%{ }`, and the token that closes it.
    fn sequence(&mut self, open: Token) -> Parsed<(Piece, Token)> {
        let piece = if open.kind == Kind::OpenInterpolation {
            Piece::Interpolation(self.expression()?)
        } else if self.eat_word("if") {
            Piece::If(self.expression()?)
        } else if self.eat_word("for") {
            let (key, value, collection) = self.for_header()?;
            Piece::For(key, value, collection)
        } else if let Some(word) = ["else", "endif", "endfor"]
            .into_iter()
            .find(|word| self.eat_word(word))
        {
            Piece::End(word)
        } else {
            let error = self.unexpected(
                "Invalid template directive",
                "if, else, endif, for or endfor",
            );
            return Err(error.hint("write %%{ for a literal %{"));
        };
        Ok((
            piece,
            self.expect(
                Kind::CloseSequence,
                "Extra characters in template sequence",
                "`}`",
            )?,
        ))
    }

    /// Folds pieces into one string-valued expression, up to the first ending directive that is not theirs.
    fn fold(&mut self, pieces: &mut Pieces, whole: &Span) -> Parsed<(Expr, Ending)> {
        let mut parts = Vec::new();
        let mut text = String::new();
        let mut ending = None;
        let literal = |text: &str| Expr::literal(Value::string(text), whole.clone());
        while let Some((piece, span)) = pieces.next() {
            let part = match piece {
                Piece::Text(more) => {
                    text += &more;
                    continue;
                }
                Piece::End(word) => {
                    ending = Some((word, span));
                    break;
                }
                Piece::Interpolation(expr) => expr,
                Piece::If(condition) => {
                    self.nested(false, |parser| parser.fold_if(condition, pieces, &span))?
                }
                Piece::For(key_name, value_name, collection) => {
                    let (value, ending) =
                        self.nested(false, |parser| parser.fold(pieces, &span))?;
                    let span = closed(ending, "endfor", &span)?;
                    let each = For {
                        key_name,
                        value_name,
                        collection,
                        key: None,
                        value,
                        condition: None,
                        group: false,
                    };
                    Expr::new(
                        ExprKind::Join(Expr::new(ExprKind::For(Box::new(each)), span.clone())),
                        span,
                    )
                }
            };
            if !text.is_empty() {
                parts.push(literal(&std::mem::take(&mut text)));
            }
            parts.push(part);
        }
        if parts.is_empty() {
            return Ok((literal(&text), ending));
        }
        if !text.is_empty() {
            parts.push(literal(&text));
        }
        Ok((Expr::new(ExprKind::Template(parts), whole.clone()), ending))
    }

    fn fold_if(&mut self, condition: Expr, pieces: &mut Pieces, span: &Span) -> Parsed<Expr> {
        let (yes, ending) = self.fold(pieces, span)?;
        let (no, ending) = match ending {
            Some(("else", span)) => self.fold(pieces, &span)?,
            other => (Expr::literal(Value::string(""), span.clone()), other),
        };
        Ok(Expr::new(
            ExprKind::Conditional(condition, yes, no),
            closed(ending, "endif", span)?,
        ))
    }

    /// What a `Text` token stands for. Backslashes are special only in quotes.
    pub(super) fn unescape(&self, token: Token, quoted: bool) -> Parsed<String> {
        let mut rest = token.text(self.text);
        let mut text = String::with_capacity(rest.len());
        while let Some(at) = rest
            .bytes()
            .position(|byte| byte == b'$' || byte == b'%' || quoted && byte == b'\\')
        {
            let (plain, special) = rest.split_at(at);
            let (character, length) = match special.as_bytes() {
                [b'$', b'$', b'{', ..] => ('$', 2),
                [b'%', b'%', b'{', ..] => ('%', 2),
                [b'$', ..] => ('$', 1),
                [b'%', ..] => ('%', 1),
                _ => escape(special).ok_or_else(|| {
                    let start = token.end - special.len() as u32;
                    let detail =
                        r#"A backslash must be followed by n, r, t, ", \, uNNNN or UNNNNNNNN."#;
                    Diagnostic::error("Invalid escape sequence", detail)
                        .at(&self.span(start, start + 1))
                        .hint(r"write \\ for a backslash")
                })?,
            };
            text += plain;
            text.push(character);
            rest = special.get(length..).unwrap_or_default();
        }
        Ok(text + rest)
    }
}

/// The character that the backslash at the start of `text` introduces, and the length of its escape.
fn escape(text: &str) -> Option<(char, usize)> {
    let code = |length: usize| {
        let digits = text
            .get(2..length)
            .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        Some((
            char::from_u32(u32::from_str_radix(digits, 16).ok()?)?,
            length,
        ))
    };
    match text.as_bytes().get(1)? {
        b'n' => Some(('\n', 2)),
        b'r' => Some(('\r', 2)),
        b't' => Some(('\t', 2)),
        b'"' => Some(('"', 2)),
        b'\\' => Some(('\\', 2)),
        b'u' => code(6),
        b'U' => code(10),
        _ => None,
    }
}

/// The span of a whole directive, if `ending` is the one it needs.
fn closed(ending: Ending, wanted: &str, start: &Span) -> Parsed<Span> {
    match ending {
        Some((word, end)) if word == wanted => Ok(start.to(&end)),
        Some((word, end)) => Err(misplaced(word, &end)),
        None => Err(Diagnostic::error(
            "Unexpected end of template",
            format!("This directive has no {wanted}."),
        )
        .at(start)),
    }
}

fn misplaced(word: &str, span: &Span) -> Diagnostic {
    Diagnostic::error(
        format!("Unexpected {word} directive"),
        format!("No open directive takes an {word} here."),
    )
    .at(span)
}

/// Removes the indentation common to the lines of a `<<-` heredoc. Blank lines neither count nor change.
fn dedent(pieces: &mut [(Piece, Span)]) {
    let mut least = usize::MAX;
    let mut lines = Vec::new();
    let mut at_line_start = true;
    for (piece, _) in pieces {
        let starts_line = std::mem::replace(
            &mut at_line_start,
            matches!(piece, Piece::Text(text) if text.ends_with('\n')),
        );
        match piece {
            _ if !starts_line => {}
            Piece::Text(text) if at_line_start && text.trim().is_empty() => {}
            Piece::Text(text) => {
                least = least.min(text.chars().take_while(|c| c.is_whitespace()).count());
                lines.push(text);
            }
            _ => least = 0,
        }
    }
    for line in lines {
        line.drain(..line.chars().take(least).map(char::len_utf8).sum::<usize>());
    }
}
