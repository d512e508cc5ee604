//! A string in a JSON file, which is parsed as the language only on demand.

use std::sync::OnceLock;

use berm_diagnostic::{Diagnostic, Span};
use berm_value::Str;

use crate::Expr;
use crate::parser::{self, Origin};

/// A JSON string. Its place decides whether it is plain text, a template or an expression.
#[derive(Debug)]
pub struct JsonString {
    pub text: Str,
    template: OnceLock<Box<Result<Expr, Diagnostic>>>,
}

impl JsonString {
    pub(super) fn new(text: Str) -> Self {
        Self {
            text,
            template: OnceLock::new(),
        }
    }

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
