//! Parses a JSON document to an expression.

use std::sync::Arc;

use berm_diagnostic::{Diagnostic, Diagnostics, Source, Span, check_size};
use berm_value::{Type, Value};

use super::properties::{elements, is_object};
use crate::parser::{self, MAX_NESTING};
use crate::{Body, Expr, ExprKind, JsonString};

/// Parses a JSON file. After an error the body is empty.
pub fn parse_json(source: &Arc<Source>) -> (Body, Diagnostics) {
    match (Reader { source, at: 0 }).document() {
        Ok(root) => (Body::json(root), Diagnostics::new()),
        Err(error) => (
            Body::empty(Span {
                end: 0,
                ..source.span()
            }),
            error.into(),
        ),
    }
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    at: usize,
}

impl<'a> Reader<'a> {
    fn document(mut self) -> Result<Expr, Diagnostic> {
        check_size(&self.source.name, self.source.text.len())?;
        let root = self.value(0)?;
        if !self.rest().is_empty() {
            return Err(self.expected("the end of the file"));
        }
        match elements(&root).iter().find(|element| !is_object(element)) {
            Some(wrong) => {
                let detail = "The file must hold a JSON object, or an array of objects.";
                Err(Diagnostic::error("Root value must be object", detail).at(&wrong.span))
            }
            None => Ok(root),
        }
    }

    /// Skips white space, and returns all that follows it.
    fn rest(&mut self) -> &'a str {
        let text = &self.source.text;
        let rest = text
            .get(self.at..)
            .unwrap_or_default()
            .trim_start_matches([' ', '\t', '\r', '\n']);
        self.at = text.len() - rest.len();
        rest
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn span_from(&self, start: usize) -> Span {
        Span {
            source: self.source.clone(),
            start: start as u32,
            end: self.at as u32,
        }
    }

    fn expected(&mut self, wanted: &str) -> Diagnostic {
        self.rest();
        Diagnostic::error("Invalid JSON", format!("Expected {wanted}."))
            .at(&self.span_from(self.at))
    }

    fn value(&mut self, depth: usize) -> Result<Expr, Diagnostic> {
        let rest = self.rest();
        let start = self.at;
        let kind = match rest.as_bytes().first() {
            _ if depth > MAX_NESTING => return Err(parser::too_deep(&self.span_from(start))),
            Some(b'"') => return self.string(),
            Some(b'-' | b'0'..=b'9') => return self.number(),
            _ if self.eat("[") => {
                ExprKind::Tuple(self.list("]", |reader| reader.value(depth + 1))?)
            }
            _ if self.eat("{") => {
                ExprKind::JsonObject(self.list("}", |reader| reader.property(depth + 1))?)
            }
            _ if self.eat("true") => ExprKind::Literal(Value::bool(true)),
            _ if self.eat("false") => ExprKind::Literal(Value::bool(false)),
            _ if self.eat("null") => ExprKind::Literal(Value::null(Type::Dynamic)),
            _ => return Err(self.expected("a JSON value")),
        };
        Ok(Expr::new(kind, self.span_from(start)))
    }

    fn list<T>(
        &mut self,
        close: &str,
        item: impl Fn(&mut Self) -> Result<T, Diagnostic>,
    ) -> Result<Vec<T>, Diagnostic> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn property(&mut self, depth: usize) -> Result<(Expr, Expr), Diagnostic> {
        let key = self.string()?;
        if !self.eat(":") {
            return Err(self.expected("`:` after the key"));
        }
        Ok((key, self.value(depth)?))
    }

    fn string(&mut self) -> Result<Expr, Diagnostic> {
        let rest = self.rest();
        let start = self.at;
        if !rest.starts_with('"') {
            return Err(self.expected("a key in double quotes"));
        }
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else {
            return Err(self.expected("a string that ends on its line and has only JSON's escapes"));
        };
        self.at += strings.byte_offset();
        let string = JsonString::new(text.into());
        Ok(Expr::new(
            ExprKind::JsonString(string),
            self.span_from(start),
        ))
    }

    fn number(&mut self) -> Result<Expr, Diagnostic> {
        let rest = self.rest();
        let start = self.at;
        let text = rest
            .split(|c| !matches!(c, '0'..='9' | '-' | '+' | '.' | 'e' | 'E'))
            .next()
            .unwrap_or_default();
        if serde_json::from_str::<&serde_json::value::RawValue>(text).is_err() {
            return Err(self.expected("a number in JSON's form"));
        }
        self.at += text.len();
        parser::number(&self.span_from(start), text)
    }
}
