//! Reads an expression as a reference, a keyword or a call, without evaluating it. JSON writes those inside strings,
//! which are parsed here.

use std::sync::Arc;

use berm_diagnostic::{Diagnostic, Span};
use berm_value::{Step, Str};

use crate::parser::{self, Origin};
use crate::{Accessor, Call, Expr, ExprKind, JsonString, Traversal};

impl Expr {
    /// The expression as a static path. In JSON, that is a string such as `"aws_vpc.main"`.
    pub fn as_traversal(&self) -> Option<Traversal> {
        let word = |root: Str| {
            Some(Traversal {
                root,
                steps: Vec::new(),
                span: self.span.clone(),
            })
        };
        match &*self.kind {
            ExprKind::Traversal(traversal) => Some(traversal.clone()),
            ExprKind::Name(_) | ExprKind::Literal(_) => word(self.as_bare_word()?),
            ExprKind::JsonString(_) => self.as_native()?.as_traversal(),
            // A path may start with a keyword, as the `null` provider's aliases do.
            ExprKind::Access(base, accessors) if matches!(*base.kind, ExprKind::Literal(_)) => {
                let step = |accessor: &Accessor| match accessor {
                    Accessor::Attr(name, _) => Some(Step::Attr(name.clone())),
                    _ => None,
                };
                Some(Traversal {
                    steps: accessors.iter().map(step).collect::<Option<_>>()?,
                    ..word(base.as_keyword()?)?
                })
            }
            _ => None,
        }
    }

    /// The two parts of `base[key]`.
    pub fn split_index(&self) -> Option<(Expr, Expr)> {
        let part = |kind| Expr {
            kind: Arc::new(kind),
            span: self.span.clone(),
        };
        match &*self.kind {
            ExprKind::JsonString(_) => self.as_native()?.split_index(),
            ExprKind::Traversal(traversal) => {
                let (Step::Index(key), steps) = traversal.steps.split_last()? else {
                    return None;
                };
                let base = Traversal {
                    steps: steps.to_vec(),
                    ..traversal.clone()
                };
                Some((
                    part(ExprKind::Traversal(base)),
                    part(ExprKind::Literal(key.clone())),
                ))
            }
            ExprKind::Access(base, accessors) => match accessors.split_last()? {
                (Accessor::Index(key), []) => Some((base.clone(), key.clone())),
                (Accessor::Index(key), rest) => Some((
                    part(ExprKind::Access(base.clone(), rest.to_vec())),
                    key.clone(),
                )),
                _ => None,
            },
            _ => None,
        }
    }

    /// The expression as one bare word.
    pub fn as_keyword(&self) -> Option<Str> {
        self.as_traversal()
            .filter(|traversal| traversal.steps.is_empty())
            .map(|traversal| traversal.root)
    }

    pub fn as_call(&self) -> Option<Call> {
        match &*self.kind {
            ExprKind::Call(call) => Some(call.clone()),
            ExprKind::JsonString(_) => self.as_native()?.as_call(),
            _ => None,
        }
    }

    /// A JSON string read as a native expression, or `None` if it is not one. Any other expression is itself.
    pub fn as_native(&self) -> Option<Expr> {
        match &*self.kind {
            ExprKind::JsonString(string) => string.expression(&self.span).ok(),
            _ => Some(self.clone()),
        }
    }
}

impl JsonString {
    /// The string as a template, parsed once. `span` is that of the expression that holds the string.
    pub fn template(&self, span: &Span) -> Result<&Expr, &Diagnostic> {
        let parsed = self
            .template
            .get_or_init(|| Box::new(self.parse(span, parser::template)));
        (**parsed).as_ref()
    }

    fn expression(&self, span: &Span) -> Result<Expr, Diagnostic> {
        self.parse(span, parser::expression)
    }

    fn parse(
        &self,
        span: &Span,
        parse: fn(&str, Origin) -> Result<Expr, Diagnostic>,
    ) -> Result<Expr, Diagnostic> {
        // With escapes, offsets in the text are not those in the file.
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
