//! The JSON form of the language. A document is parsed to an expression, which a shape later reads as a body.

use std::sync::{Arc, OnceLock};

use berm_diagnostic::{Diagnostic, Diagnostics, Source, Span, check_size};
use berm_value::{Str, Type, Value};

use crate::parser::{self, MAX_NESTING, Origin};
use crate::{Attribute, Block, Body, Expr, ExprKind};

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

/// A JSON string. Its place decides whether it is plain text, a template or an expression.
#[derive(Debug)]
pub struct JsonString {
    pub text: Str,
    template: OnceLock<Box<Result<Expr, Diagnostic>>>,
}

impl JsonString {
    /// The string as a template, parsed once. `span` is that of the expression that holds the string.
    pub fn template(&self, span: &Span) -> Result<&Expr, &Diagnostic> {
        (**self
            .template
            .get_or_init(|| Box::new(self.parse(span, parser::template))))
        .as_ref()
    }

    pub(crate) fn expression(&self, span: &Span) -> Result<Expr, Diagnostic> {
        self.parse(span, parser::expression)
    }

    fn parse(
        &self,
        span: &Span,
        parse: fn(&str, Origin) -> Result<Expr, Diagnostic>,
    ) -> Result<Expr, Diagnostic> {
        if span.text().len() != self.text.len() + 2 {
            return parse(&self.text, Origin::Within(span));
        }
        parse(
            &self.text,
            Origin::At(&Span {
                start: span.start + 1,
                ..span.clone()
            }),
        )
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Property<'a> {
    pub name: &'a str,
    pub key: &'a Expr,
    pub value: &'a Expr,
}

/// The elements of an array, or else the one value.
fn elements(value: &Expr) -> &[Expr] {
    match &*value.kind {
        ExprKind::Tuple(items) => items,
        _ => std::slice::from_ref(value),
    }
}

fn is_object(value: &Expr) -> bool {
    matches!(*value.kind, ExprKind::JsonObject(_))
}

fn is_null(value: &Expr) -> bool {
    matches!(&*value.kind, ExprKind::Literal(value) if value.is_null())
}

/// An object, or the objects in an array.
pub(crate) fn objects(value: &Expr) -> impl Iterator<Item = &Expr> {
    elements(value).iter().filter(|element| is_object(element))
}

/// The properties of an object, or of the objects in an array.
pub(crate) fn properties(value: &Expr) -> impl Iterator<Item = Property<'_>> {
    let pairs = elements(value)
        .iter()
        .flat_map(|element| match &*element.kind {
            ExprKind::JsonObject(pairs) => pairs.as_slice(),
            _ => &[],
        });
    pairs.map(|(key, value)| Property {
        name: key.as_string().unwrap_or_default(),
        key,
        value,
    })
}

impl Property<'_> {
    pub fn attribute(self) -> Attribute {
        Attribute {
            name: self.name.into(),
            expr: self.value.clone(),
            span: self.key.span.to(&self.value.span),
        }
    }

    /// Reads the property as blocks, with one level of objects for each label.
    pub fn blocks(self, labels: usize, blocks: &mut Vec<Block>, diagnostics: &mut Diagnostics) {
        self.unpack(&self.name.into(), &[], labels, blocks, diagnostics);
    }

    fn unpack(
        self,
        kind: &Str,
        labels: &[Str],
        wanted: usize,
        blocks: &mut Vec<Block>,
        diagnostics: &mut Diagnostics,
    ) {
        let complete = labels.len() == wanted;
        if let Some(wrong) = elements(self.value)
            .iter()
            .find(|element| !is_object(element) && !is_null(element))
        {
            let role = if complete {
                "that is the body"
            } else {
                "whose keys are the labels"
            };
            let detail = format!(
                "Expected an object {role} of a {kind} block, or an array of such objects."
            );
            diagnostics
                .push(Diagnostic::error("Incorrect JSON value type", detail).at(&wrong.span));
        } else if complete {
            blocks.extend(objects(self.value).map(|object| Block {
                kind: kind.clone(),
                labels: labels.to_vec(),
                body: Body::json(object.clone()),
                span: self.key.span.clone(),
            }));
        } else if properties(self.value).next().is_none() {
            let detail = format!("This object needs a key, to be the label of a {kind} block.");
            diagnostics.push(Diagnostic::error("Missing block label", detail).at(&self.value.span));
        } else {
            for inner in properties(self.value) {
                inner.unpack(
                    kind,
                    &[labels, &[inner.name.into()]].concat(),
                    wanted,
                    blocks,
                    diagnostics,
                );
            }
        }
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
        let string = JsonString {
            text: text.into(),
            template: OnceLock::new(),
        };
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
