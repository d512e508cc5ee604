//! `check` blocks.

use super::condition::Condition;
use super::reader::{Reader, label};
use super::resource::ResourceBlock;
use berm_address::{Mode, ResourceName};
use berm_diagnostic::{Diagnostics, Span};
use berm_syntax::{Block, Shape};
use berm_value::Str;

#[derive(Clone, Debug)]
pub struct Check {
    pub name: Str,
    /// The nested data source, which is among the module's resources.
    pub data: Option<ResourceName>,
    pub asserts: Vec<Condition>,
    pub span: Span,
}

impl Check {
    pub(crate) fn read(
        block: &Block,
        diagnostics: &mut Diagnostics,
    ) -> Option<(Self, Option<ResourceBlock>)> {
        let name = label(block, 0, diagnostics)?;
        let shape = Shape::new(&[], &[("data", 2), ("assert", 0)]);
        let mut reader = Reader::exact(&block.body, &block.span, &shape, diagnostics);
        let data = reader
            .single("data")
            .and_then(|data| ResourceBlock::read(&data, None, Mode::Data, reader.diagnostics));
        let data = data.map(|data| ResourceBlock {
            check: Some(name.clone()),
            ..data
        });
        if let Some(expr) = data.as_ref().and_then(|data| data.repetition.expr()) {
            reader.error(
                &expr.span,
                "Invalid repetition",
                "A data block in a check cannot have count or for_each.",
            );
        }
        let asserts = Condition::read_all(&mut reader, "assert");
        if asserts.is_empty() {
            reader.error(
                &block.span,
                "Zero assert blocks",
                "A check block needs at least one assert block.",
            );
        }
        Some((
            Self {
                name,
                data: data.as_ref().map(|data| data.name.clone()),
                asserts,
                span: block.span.clone(),
            },
            data,
        ))
    }
}
