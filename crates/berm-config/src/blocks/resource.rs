//! `resource`, `data` and `ephemeral` blocks.

use super::lifecycle::Lifecycle;
use super::provider::ProviderName;
use super::provisioner::Provisioner;
use super::reader::{Reader, label};
use super::repetition::Repetition;
use berm_address::{Mode, ResourceName};
use berm_diagnostic::{Diagnostics, Span};
use berm_syntax::{Block, Body, Expr, Shape, Traversal};
use berm_value::Str;

/// A `resource`, `data` or `ephemeral` block.
#[derive(Clone, Debug)]
pub struct ResourceBlock {
    pub name: ResourceName,
    /// What the provider's schema describes.
    pub body: Body,
    pub repetition: Repetition,
    pub provider: ProviderName,
    /// Picks an instance of `provider`, for each instance of the resource.
    pub provider_key: Option<Expr>,
    pub depends_on: Vec<Traversal>,
    pub lifecycle: Lifecycle,
    pub provisioners: Vec<Provisioner>,
    /// The `check` block that a data source is nested in.
    pub check: Option<Str>,
    pub span: Span,
}

impl ResourceBlock {
    /// Reads a resource block. `lifecycle` is the result of merging that block across override files, if any had one.
    pub(crate) fn read(
        block: &Block,
        lifecycle: Option<Block>,
        mode: Mode,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        let name = ResourceName {
            mode,
            kind: label(block, 0, diagnostics)?,
            name: label(block, 1, diagnostics)?,
        };
        let mut nested = vec![("lifecycle", 0), ("_", 0)];
        if mode == Mode::Managed {
            nested.extend([("provisioner", 1), ("connection", 0)]);
        }
        let shape = Shape::new(&["count", "for_each", "provider", "depends_on"], &nested);
        let (mut reader, rest) = Reader::partial(&block.body, &block.span, &shape, diagnostics);
        let provider = reader
            .optional("provider")
            .and_then(|expr| ProviderName::read_keyed(&mut reader, &expr));
        let (provider, provider_key) =
            provider.unwrap_or_else(|| (ProviderName::implied(&name.kind), None));
        let own_lifecycle = reader.single("lifecycle");
        let lifecycle = lifecycle
            .or(own_lifecycle)
            .map(|block| Lifecycle::read(&block, mode, reader.diagnostics));
        Some(Self {
            body: reader.unescape(rest),
            repetition: Repetition::read(
                &mut reader,
                lifecycle
                    .as_ref()
                    .and_then(|lifecycle| lifecycle.enabled.as_ref()),
            ),
            provider,
            provider_key,
            depends_on: reader.traversals("depends_on"),
            lifecycle: lifecycle.unwrap_or_default(),
            provisioners: Provisioner::read_all(&mut reader),
            check: None,
            span: block.span.clone(),
            name,
        })
    }

    pub fn has_conditions(&self) -> bool {
        self.lifecycle.conditions().next().is_some()
    }
}
