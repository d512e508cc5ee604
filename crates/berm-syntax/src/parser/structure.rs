//! Bodies, arguments and blocks. An error costs the one item that holds it.

use std::collections::HashSet;

use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_value::Str;

use super::{Parsed, Parser};
use crate::body::redefined;
use crate::lexer::{Kind, Token};
use crate::{Attribute, Block, Body};

/// A file with more syntax errors than this is probably not HCL at all.
const MAX_ERRORS: usize = 20;

enum Item {
    Attribute(Attribute),
    Block(Block),
}

impl Parser<'_> {
    pub(super) fn file(mut self) -> (Body, Diagnostics) {
        let body = self.body(Kind::End, self.span(0, 0));
        (body, self.diagnostics)
    }

    /// Reads items up to `close` or the end of the input, and takes neither.
    fn body(&mut self, close: Kind, span: Span) -> Body {
        let mut attributes = Vec::new();
        let mut blocks = Vec::new();
        let mut names = HashSet::new();
        while !self.stopped && ![close, Kind::End].contains(&self.peek().kind) {
            if self.eat(Kind::Newline).is_some() {
                continue;
            }
            let start = self.at;
            match self.item() {
                Ok(Item::Block(block)) => blocks.push(block),
                Ok(Item::Attribute(attribute)) if names.insert(attribute.name.clone()) => {
                    attributes.push(attribute)
                }
                Ok(Item::Attribute(attribute)) => self.report(redefined(&attribute)),
                Err(error) => {
                    self.report(error);
                    self.skip_item(start);
                }
            }
        }
        Body::new(attributes, blocks, span)
    }

    fn report(&mut self, error: Diagnostic) {
        self.diagnostics.push(error);
        self.stopped |= self.diagnostics.len() >= MAX_ERRORS;
    }

    /// Moves to the line end that closes the item at `start`, or to the brace that closes its body.
    fn skip_item(&mut self, start: usize) {
        let mut depth = self.token(start).kind.nesting().max(0);
        self.at = start + 1;
        loop {
            match self.token(self.at).kind {
                Kind::Newline | Kind::CloseBrace if depth == 0 => return,
                Kind::End => break,
                kind => depth = (depth + kind.nesting()).max(0),
            }
            self.at += 1;
        }
        self.stopped = true;
    }

    fn item(&mut self) -> Parsed<Item> {
        let name = self.expect(
            Kind::Ident,
            "Argument or block definition required",
            "the name of an argument or block",
        )?;
        let (item, summary) = match self.eat(Kind::Assign) {
            Some(_) => (
                Item::Attribute(self.attribute(name)?),
                "Missing newline after argument",
            ),
            None => (
                Item::Block(self.block(name)?),
                "Missing newline after block definition",
            ),
        };
        if !self.stopped && self.peek().kind != Kind::End {
            self.expect(Kind::Newline, summary, "the end of the line")?;
        }
        Ok(item)
    }

    fn attribute(&mut self, name: Token) -> Parsed<Attribute> {
        let expr = self.expression()?;
        Ok(Attribute {
            name: name.text(self.text).into(),
            expr,
            span: self.span_from(name),
        })
    }

    fn block(&mut self, kind: Token) -> Parsed<Block> {
        let mut labels = Vec::new();
        while let Some(label) = self.label()? {
            labels.push(label);
        }
        let span = self.span_from(kind);
        let wanted = if labels.is_empty() {
            "`=` for an argument, or `{` for a block"
        } else {
            "a label or `{`"
        };
        self.expect(Kind::OpenBrace, "Invalid block definition", wanted)?;
        let body = self.nested(true, |parser| match parser.peek().kind {
            Kind::Newline | Kind::CloseBrace | Kind::End => {
                Ok(parser.body(Kind::CloseBrace, span.clone()))
            }
            _ => parser.one_line_body(span.clone()),
        })?;
        if !self.stopped && self.eat(Kind::CloseBrace).is_none() {
            let error = Diagnostic::error(
                "Unclosed configuration block",
                "The file ends before this block does.",
            );
            self.report(error.at(&span).hint("look for a missing `}` in it"));
            self.stopped = true;
        }
        Ok(Block {
            kind: kind.text(self.text).into(),
            labels,
            body,
            span,
        })
    }

    fn label(&mut self) -> Parsed<Option<Str>> {
        if let Some(word) = self.eat(Kind::Ident) {
            return Ok(Some(word.text(self.text).into()));
        }
        if self.eat(Kind::OpenQuote).is_none() {
            return Ok(None);
        }
        let text = self
            .eat(Kind::Text)
            .map(|token| self.unescape(token, true))
            .transpose()?;
        self.expect(
            Kind::CloseQuote,
            "Invalid string literal",
            "a label with no interpolation",
        )?;
        Ok(Some(text.unwrap_or_default().into()))
    }

    fn one_line_body(&mut self, span: Span) -> Parsed<Body> {
        const SUMMARY: &str = "Invalid single-argument block definition";
        let hint = |error: Diagnostic| {
            error.hint(
                "a block on one line holds one argument; otherwise start a new line after `{`",
            )
        };
        let name = self.expect(Kind::Ident, SUMMARY, "the name of an argument")?;
        self.expect(Kind::Assign, SUMMARY, "`=`").map_err(hint)?;
        let attribute = self.attribute(name)?;
        if self.peek().kind != Kind::CloseBrace {
            return Err(hint(self.unexpected(SUMMARY, "`}`")));
        }
        Ok(Body::new(vec![attribute], Vec::new(), span))
    }
}
