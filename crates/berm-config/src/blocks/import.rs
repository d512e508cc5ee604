//! `import` blocks.

use super::pattern::Pattern;
use super::provider::ProviderName;
use super::reader::Reader;
use berm_address::{ConfigResource, Mode};
use berm_diagnostic::{Diagnostics, Span};
use berm_syntax::{Block, Expr, Shape, Traversal};

#[derive(Clone, Debug)]
pub struct Import {
    pub to: Pattern,
    /// The block that `to` names.
    pub target: ConfigResource,
    pub selector: ImportSelector,
    pub for_each: Option<Expr>,
    pub provider: Option<ProviderName>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ImportSelector {
    Id(Expr),
    Identity(Expr),
}

impl Import {
    pub(crate) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let shape = Shape::new(&["to", "id", "identity", "for_each", "provider"], &[]);
        let mut reader = Reader::exact(&block.body, &block.span, &shape, diagnostics);
        let expr = reader.required("to")?;
        let target = Pattern::read(&expr).and_then(|to| Some((to.block()?, to)));
        let Some((target, to)) = target.filter(|(target, _)| target.name.mode == Mode::Managed)
        else {
            reader.error(
                &expr.span,
                "Invalid import address",
                "`to` must be the address of a managed resource.",
            );
            return None;
        };
        let selector = match (reader.optional("id"), reader.optional("identity")) {
            (Some(id), None) => ImportSelector::Id(id),
            (None, Some(identity)) => ImportSelector::Identity(identity),
            _ => {
                reader.error(
                    &block.span,
                    "Invalid import block",
                    "It needs exactly one of `id` and `identity`.",
                );
                return None;
            }
        };
        let provider = reader
            .optional("provider")
            .and_then(|expr| ProviderName::read(&mut reader, &expr));
        Some(Self {
            to,
            target,
            selector,
            for_each: reader.optional("for_each"),
            provider,
            span: block.span.clone(),
        })
    }

    pub fn traversals(&self) -> Vec<Traversal> {
        let (ImportSelector::Id(selector) | ImportSelector::Identity(selector)) = &self.selector;
        self.for_each
            .iter()
            .chain([selector])
            .flat_map(Expr::traversals)
            .chain(self.to.key_traversals())
            .collect()
    }
}
