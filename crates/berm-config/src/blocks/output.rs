//! `output` blocks.

use super::condition::Condition;
use super::reader::{Reader, label};
use super::variable::read_constraint;
use berm_diagnostic::{Diagnostics, Span};
use berm_lang::Constraint;
use berm_syntax::{Block, Expr, Shape, Traversal};
use berm_value::Str;

#[derive(Clone, Debug)]
pub struct Output {
    pub name: Str,
    pub value: Expr,
    pub constraint: Option<Constraint>,
    pub description: Option<Str>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub deprecated: Option<Str>,
    pub depends_on: Vec<Traversal>,
    pub preconditions: Vec<Condition>,
    pub span: Span,
}

impl Output {
    pub(crate) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let name = label(block, 0, diagnostics)?;
        let arguments = [
            "value",
            "type",
            "description",
            "sensitive",
            "ephemeral",
            "deprecated",
            "depends_on",
        ];
        let shape = Shape::new(&arguments, &[("precondition", 0)]);
        let mut reader = Reader::exact(&block.body, &block.span, &shape, diagnostics);
        Some(Self {
            name,
            constraint: read_constraint(&mut reader),
            description: reader.text("description"),
            sensitive: reader.flag("sensitive").unwrap_or(false),
            ephemeral: reader.flag("ephemeral").unwrap_or(false),
            deprecated: reader.text("deprecated"),
            depends_on: reader.traversals("depends_on"),
            preconditions: Condition::read_all(&mut reader, "precondition"),
            span: block.span.clone(),
            value: reader.required("value")?,
        })
    }
}
