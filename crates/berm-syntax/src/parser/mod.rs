//! The parser of native syntax: its entry points, and its cursor over the tokens.

mod expression;
mod structure;
mod template;

pub(crate) use expression::number;

use std::sync::Arc;

use berm_diagnostic::{Diagnostic, Diagnostics, Source, Span, check_size};

use crate::lexer::{self, Kind, Token};
use crate::{Body, Expr};

/// How deep blocks and expressions may nest, in either syntax. Everything that walks a tree recurses.
pub const MAX_NESTING: usize = 500;

type Parsed<T> = Result<T, Diagnostic>;

/// Parses a file. After an error the body holds whatever else could be read.
pub fn parse(source: &Arc<Source>) -> (Body, Diagnostics) {
    let span = source.span();
    // A first comment would swallow such a file, and an empty configuration destroys everything.
    if source.text.trim_end().contains('\r') && !source.text.contains('\n') {
        let detail =
            "The lines of this file end in a carriage return alone. Save it with LF or CRLF.";
        let start = Span { end: 0, ..span };
        return (
            Body::empty(start.clone()),
            Diagnostic::error("Unsupported line ends", detail)
                .at(&start)
                .into(),
        );
    }
    match Parser::new(&source.text, Origin::At(&span), lexer::tokens) {
        Ok(parser) => parser.file(),
        Err(error) => (Body::empty(Span { end: 0, ..span }), error.into()),
    }
}

/// Parses a text that is one expression, in which line ends mean nothing.
pub fn parse_expression(source: &Arc<Source>) -> Result<Expr, Diagnostics> {
    Ok(expression(&source.text, Origin::At(&source.span()))?)
}

/// Parses a text that is one template, as `templatefile` reads it.
pub fn parse_template(source: &Arc<Source>) -> Result<Expr, Diagnostics> {
    Ok(template(&source.text, Origin::At(&source.span()))?)
}

pub(crate) fn expression(text: &str, origin: Origin) -> Parsed<Expr> {
    let mut parser = Parser::new(text, origin, lexer::tokens)?;
    parser.newlines = false;
    let expr = parser.expression()?;
    parser.expect(
        Kind::End,
        "Extra characters after expression",
        "the end of the expression",
    )?;
    Ok(expr)
}

pub(crate) fn template(text: &str, origin: Origin) -> Parsed<Expr> {
    Parser::new(text, origin, lexer::template_tokens)?.template(Token {
        kind: Kind::End,
        start: 0,
        end: 0,
    })
}

pub(crate) fn too_deep(span: &Span) -> Diagnostic {
    Diagnostic::error(
        "Nesting too deep",
        format!("Blocks and expressions may nest {MAX_NESTING} levels deep."),
    )
    .at(span)
    .hint("move the inner parts into local values")
}

/// How the text being parsed lies in its source.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    /// Byte for byte, from the start of the span.
    At(&'a Span),
    /// Somewhere in the span, as a JSON string with escapes does.
    Within(&'a Span),
}

struct Parser<'a> {
    text: &'a str,
    origin: Origin<'a>,
    tokens: Vec<Token>,
    at: usize,
    /// Where the last token taken ends.
    taken: u32,
    /// Whether a line end is a token here. Inside brackets and parentheses it is not.
    newlines: bool,
    depth: usize,
    /// Set by an error after which reading on would only repeat it.
    stopped: bool,
    diagnostics: Diagnostics,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, origin: Origin<'a>, lex: fn(&str) -> Vec<Token>) -> Parsed<Parser<'a>> {
        let (Origin::At(span) | Origin::Within(span)) = origin;
        check_size(&span.source.name, text.len())?;
        let mut tokens = lex(text);
        tokens.retain(|token| token.kind != Kind::Comment);
        let diagnostics = Diagnostics::new();
        Ok(Parser {
            text,
            origin,
            tokens,
            at: 0,
            taken: 0,
            newlines: true,
            depth: 0,
            stopped: false,
            diagnostics,
        })
    }

    fn token(&self, index: usize) -> Token {
        let end = self.text.len() as u32;
        self.tokens.get(index).copied().unwrap_or(Token {
            kind: Kind::End,
            start: end,
            end,
        })
    }

    fn peek(&mut self) -> Token {
        while !self.newlines && self.token(self.at).kind == Kind::Newline {
            self.at += 1;
        }
        self.token(self.at)
    }

    fn next(&mut self) -> Token {
        let token = self.peek();
        self.at += 1;
        self.taken = token.end;
        token
    }

    fn eat(&mut self, kind: Kind) -> Option<Token> {
        (self.peek().kind == kind).then(|| self.next())
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let token = self.peek();
        token.kind == Kind::Ident
            && token.text(self.text) == word
            && self.eat(Kind::Ident).is_some()
    }

    fn expect(&mut self, kind: Kind, summary: &str, wanted: &str) -> Parsed<Token> {
        self.eat(kind)
            .ok_or_else(|| self.unexpected(summary, wanted))
    }

    fn span(&self, start: u32, end: u32) -> Span {
        match self.origin {
            Origin::At(span) => Span {
                source: span.source.clone(),
                start: span.start + start,
                end: span.start + end,
            },
            Origin::Within(span) => span.clone(),
        }
    }

    fn span_of(&self, token: Token) -> Span {
        self.span(token.start, token.end)
    }

    /// The span from a token to the last one taken.
    fn span_from(&self, first: Token) -> Span {
        self.span(first.start, self.taken.max(first.start))
    }

    /// Parses one level further in, where line ends do or do not count.
    fn nested<T>(
        &mut self,
        newlines: bool,
        parse: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            self.stopped = true;
            return Err(too_deep(&self.span_of(self.token(self.at))));
        }
        let outer = std::mem::replace(&mut self.newlines, newlines);
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        self.newlines = outer;
        result
    }

    /// The error for a next token that is not the `wanted` one.
    fn unexpected(&mut self, summary: &str, wanted: &str) -> Diagnostic {
        let token = self.peek();
        let expected = |found: &str| {
            Diagnostic::error(summary, format!("Expected {wanted}, but found {found}."))
        };
        let error = match token.kind {
            Kind::UnclosedQuote => Diagnostic::error(
                "Unterminated string",
                "The line ends inside a quoted string.",
            )
            .hint("close the quote; for several lines, write \\n or use a heredoc"),
            Kind::UnclosedComment => {
                Diagnostic::error("Unterminated comment", "This comment has no closing */.")
            }
            Kind::Invalid => invalid_character(token.text(self.text)),
            Kind::End => expected("the end of the input"),
            Kind::Newline => expected("the end of the line"),
            Kind::OpenQuote | Kind::OpenHeredoc | Kind::Text => expected("a string"),
            Kind::Number => expected("a number"),
            Kind::Ident => expected("a name"),
            _ => expected(&format!("`{}`", token.text(self.text))),
        };
        let end = if token.kind == Kind::Newline {
            token.start
        } else {
            token.end
        };
        error.at(&self.span(token.start, end))
    }
}

fn invalid_character(text: &str) -> Diagnostic {
    let error = Diagnostic::error(
        "Invalid character",
        format!("The language has no use for {text:?} here."),
    );
    match text {
        "'" | "`" | "“" | "”" => error.hint("strings take straight double quotes"),
        ";" => error.hint("put each argument on a line of its own"),
        "&" | "|" => error.hint("the logical operators are && and ||"),
        "$" => error.hint("outside a string, write the expression without ${ }"),
        _ => error,
    }
}
