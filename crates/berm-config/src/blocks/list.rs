//! The `list` blocks of query files.

use super::provider::ProviderName;
use super::reader::{Reader, label};
use super::repetition::Repetition;
use berm_address::{Mode, ResourceName};
use berm_diagnostic::{Diagnostics, Span};
use berm_syntax::{Block, Body, Expr, Shape};

/// A search for existing objects, in a query file.
#[derive(Clone, Debug)]
pub struct ListBlock {
    /// The type of the objects, and the block's name.
    pub name: ResourceName,
    /// The `config` block, which the provider's schema describes.
    pub body: Body,
    pub repetition: Repetition,
    pub provider: ProviderName,
    pub include_resource: Option<Expr>,
    pub limit: Option<Expr>,
    pub span: Span,
}

impl ListBlock {
    pub(crate) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let name = ResourceName {
            mode: Mode::Managed,
            kind: label(block, 0, diagnostics)?,
            name: label(block, 1, diagnostics)?,
        };
        let shape = Shape::new(
            &["count", "for_each", "provider", "include_resource", "limit"],
            &[("config", 0)],
        );
        let mut reader = Reader::exact(&block.body, &block.span, &shape, diagnostics);
        let provider = reader.required("provider")?;
        Some(Self {
            name,
            body: reader
                .single("config")
                .map_or_else(|| Body::empty(block.span.clone()), |config| config.body),
            repetition: Repetition::read(&mut reader, None),
            provider: ProviderName::read(&mut reader, &provider)?,
            include_resource: reader.optional("include_resource"),
            limit: reader.optional("limit"),
            span: block.span.clone(),
        })
    }

    /// The name of the list `name` among the resources of its module. No resource has it, since no type has a dot.
    pub fn scoped_name(name: &ResourceName) -> ResourceName {
        ResourceName {
            kind: format!("list.{}", name.kind).into(),
            ..name.clone()
        }
    }
}
