//! A condition with its error message, as checks and validations have it.

use super::reader::Reader;
use berm_diagnostic::{Diagnostics, Span};
use berm_syntax::{Block, Expr, Shape};

/// A `precondition`, `postcondition`, `validation` or `assert` block.
#[derive(Clone, Debug)]
pub struct Condition {
    pub condition: Expr,
    pub message: Expr,
    pub span: Span,
}

impl Condition {
    pub fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let shape = Shape::new(&["condition", "error_message"], &[]);
        let mut reader = Reader::exact(&block.body, &block.span, &shape, diagnostics);
        let condition = reader.required("condition");
        let message = reader.required("error_message");
        let condition = condition?;
        let message = message?;
        if &*block.kind != "validation" && condition.traversals().is_empty() {
            let detail =
                "The condition refers to nothing in the configuration, so it checks nothing.";
            reader.error(
                &condition.span,
                &format!("Invalid {} expression", block.kind),
                detail,
            );
        }
        Some(Self {
            condition,
            message,
            span: block.span.clone(),
        })
    }

    pub(crate) fn read_all(parent: &mut Reader, kind: &str) -> Vec<Self> {
        parent
            .blocks(kind)
            .iter()
            .filter_map(|block| Self::read(block, parent.diagnostics))
            .collect()
    }

    pub fn expressions(&self) -> [&Expr; 2] {
        [&self.condition, &self.message]
    }
}
