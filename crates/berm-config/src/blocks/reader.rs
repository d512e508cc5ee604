//! Takes the arguments of a block that berm itself interprets.

use berm_diagnostic::{Diagnostic, Diagnostics, Source, Span};
use berm_syntax::{Block, Body, Content, Expr, Shape, Traversal};
use berm_value::{Str, Type, Value, convert};

pub(crate) struct Reader<'a> {
    content: Content,
    span: Span,
    pub diagnostics: &'a mut Diagnostics,
}

impl<'a> Reader<'a> {
    /// Refuses whatever `shape` does not list.
    pub fn exact(
        body: &Body,
        span: &Span,
        shape: &Shape,
        diagnostics: &'a mut Diagnostics,
    ) -> Self {
        let (content, problems) = body.content(shape);
        diagnostics.extend(problems);
        Self {
            content,
            span: span.clone(),
            diagnostics,
        }
    }

    /// Reads what `shape` lists, and returns what `shape` does not list.
    pub fn partial(
        body: &Body,
        span: &Span,
        shape: &Shape,
        diagnostics: &'a mut Diagnostics,
    ) -> (Self, Body) {
        let (content, rest, problems) = body.partial(shape);
        diagnostics.extend(problems);
        (
            Self {
                content,
                span: span.clone(),
                diagnostics,
            },
            rest,
        )
    }

    pub fn error(&mut self, span: &Span, summary: &str, detail: impl Into<String>) {
        self.diagnostics
            .push(Diagnostic::error(summary, detail.into()).at(span));
    }

    pub fn optional(&mut self, name: &str) -> Option<Expr> {
        self.content
            .attributes
            .remove(name)
            .map(|attribute| attribute.expr)
    }

    pub fn required(&mut self, name: &str) -> Option<Expr> {
        let expr = self.optional(name);
        if expr.is_none() {
            self.error(
                &self.span.clone(),
                "Missing required argument",
                format!("This block needs the argument {name:?}."),
            );
        }
        expr
    }

    /// The value of an argument that must be a constant of type `ty`.
    pub fn constant(&mut self, name: &str, ty: &Type) -> Option<Value> {
        let expr = self.optional(name)?;
        let value = berm_lang::constant(&expr)
            .map_err(|problems| self.diagnostics.extend(problems))
            .ok()?;
        match convert(&value, ty) {
            Ok(value) if !value.is_null() => return Some(value),
            Ok(_) => self.error(
                &expr.span,
                "Unsuitable value",
                format!("{name:?} cannot be null."),
            ),
            Err(error) => self.error(
                &expr.span,
                "Unsuitable value",
                format!("{name:?} is not valid: {error}."),
            ),
        }
        None
    }

    pub fn flag(&mut self, name: &str) -> Option<bool> {
        self.constant(name, &Type::Bool)?.as_bool()
    }

    pub fn text(&mut self, name: &str) -> Option<Str> {
        self.constant(name, &Type::String)?.as_str().map(Str::from)
    }

    /// Which of `words` the argument is.
    pub fn keyword(&mut self, name: &str, words: [&'static str; 2]) -> Option<&'static str> {
        let expr = self.optional(name)?;
        let found = self.traversal(&expr)?;
        let word = words
            .into_iter()
            .find(|word| *word == &*found.root && found.steps.is_empty());
        if word.is_none() {
            self.error(
                &expr.span,
                "Invalid keyword",
                format!("{name:?} must be {}.", words.join(" or ")),
            );
        }
        word
    }

    pub fn list(&mut self, name: &str) -> Vec<Expr> {
        let Some(expr) = self.optional(name) else {
            return Vec::new();
        };
        expr.as_list().unwrap_or_else(|| {
            self.error(
                &expr.span,
                "Invalid expression",
                format!("{name:?} must be a list written in brackets."),
            );
            Vec::new()
        })
    }

    pub fn traversals(&mut self, name: &str) -> Vec<Traversal> {
        self.list(name)
            .iter()
            .filter_map(|expr| self.traversal(expr))
            .collect()
    }

    /// A bare reference. One in quotes, as Terraform 0.11 wanted it, passes with a warning.
    pub fn traversal(&mut self, expr: &Expr) -> Option<Traversal> {
        if let Some(traversal) = expr.as_traversal() {
            return Some(traversal);
        }
        let Some(traversal) = quoted_traversal(expr) else {
            let detail = "Only a name followed by attributes and constant keys can stand here.";
            self.error(&expr.span, "Invalid reference", detail);
            return None;
        };
        let warning = Diagnostic::warning(
            "Quoted references are deprecated",
            "This reference needs no quotes.",
        );
        self.diagnostics.push(warning.at(&expr.span));
        Some(Traversal {
            span: expr.span.clone(),
            ..traversal
        })
    }

    pub fn blocks(&mut self, kind: &str) -> Vec<Block> {
        self.content
            .blocks
            .extract_if(.., |block| &*block.kind == kind)
            .collect()
    }

    pub fn single(&mut self, kind: &str) -> Option<Block> {
        let mut blocks = self.blocks(kind).into_iter();
        let first = blocks.next();
        for extra in blocks {
            self.error(
                &extra.span,
                "Duplicate block",
                format!("Only one {kind:?} block is allowed here."),
            );
        }
        first
    }

    /// Refuses a block that Terraform knows and berm does not support.
    pub fn refuse(&mut self, kind: &str) {
        for block in self.blocks(kind) {
            self.diagnostics.push(unsupported(&block));
        }
    }

    /// Adds the arguments of an `_` block, which may have the names of meta-arguments, to `rest`.
    pub fn unescape(&mut self, rest: Body) -> Body {
        match self.single("_") {
            Some(escaped) => rest.overridden_by(escaped.body),
            None => rest,
        }
    }
}

pub(crate) fn unsupported(block: &Block) -> Diagnostic {
    Diagnostic::error(
        "Unsupported block",
        format!("berm does not support {:?} blocks.", &*block.kind),
    )
    .at(&block.span)
}

fn quoted_traversal(expr: &Expr) -> Option<Traversal> {
    let text = berm_lang::constant(expr).ok()?;
    berm_syntax::parse_expression(&Source::new("", text.as_str()?))
        .ok()?
        .as_traversal()
}

/// A label of a block, which must be usable in references.
pub(crate) fn label(block: &Block, index: usize, diagnostics: &mut Diagnostics) -> Option<Str> {
    let label = block.labels.get(index)?;
    if !berm_syntax::is_identifier(label) {
        let detail = format!(
            "{:?} cannot be a name. A name starts with a letter or an underscore, and holds letters, digits, \
             underscores and dashes.",
            &**label
        );
        diagnostics.push(Diagnostic::error("Invalid name", detail).at(&block.span));
        return None;
    }
    Some(label.clone())
}
