//! `provider` blocks, and references to them.

use super::reader::{Reader, label};
use super::repetition::Repetition;
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_syntax::{Block, Body, Expr, Shape};
use berm_value::{Step, Str};
use std::fmt;

/// A provider configuration as one module names it: `aws` or `aws.west`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderName {
    pub local: Str,
    pub alias: Option<Str>,
}

impl ProviderName {
    /// The provider that a resource type belongs to by its prefix.
    pub fn implied(resource_type: &str) -> Self {
        Self {
            local: resource_type
                .split_once('_')
                .map_or(resource_type, |(prefix, _)| prefix)
                .into(),
            alias: None,
        }
    }

    /// Reads a provider's name. It also reads `aws.alias[KEY]`, and gives that key.
    pub(crate) fn read_keyed(reader: &mut Reader, expr: &Expr) -> Option<(Self, Option<Expr>)> {
        match expr.split_index() {
            Some((name, key)) => Some((Self::read(reader, &name)?, Some(key))),
            None => Some((Self::read(reader, expr)?, None)),
        }
    }

    pub(crate) fn read(reader: &mut Reader, expr: &Expr) -> Option<Self> {
        let traversal = reader.traversal(expr)?;
        match traversal.steps.as_slice() {
            [] => Some(Self {
                local: traversal.root,
                alias: None,
            }),
            [Step::Attr(alias)] => Some(Self {
                local: traversal.root,
                alias: Some(alias.clone()),
            }),
            _ => {
                reader.error(
                    &expr.span,
                    "Invalid provider reference",
                    "A provider is named as NAME or NAME.ALIAS.",
                );
                None
            }
        }
    }
}

impl fmt::Display for ProviderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.local)?;
        self.alias
            .iter()
            .try_for_each(|alias| write!(f, ".{alias}"))
    }
}

#[derive(Clone, Debug)]
pub struct ProviderBlock {
    pub name: ProviderName,
    pub version: Option<Str>,
    /// Never a count.
    pub repetition: Repetition,
    /// What the provider's schema describes.
    pub body: Body,
    pub span: Span,
}

impl ProviderBlock {
    pub(crate) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let local = label(block, 0, diagnostics)?;
        let reserved = ["count", "depends_on", "source"];
        let arguments = [["alias", "version", "for_each"].as_slice(), &reserved].concat();
        let shape = Shape::new(&arguments, &[("_", 0)]);
        let (mut reader, rest) = Reader::partial(&block.body, &block.span, &shape, diagnostics);
        for name in reserved {
            if let Some(expr) = reader.optional(name) {
                reader.error(
                    &expr.span,
                    "Reserved argument name",
                    format!("A provider block cannot have {name:?}."),
                );
            }
        }
        let alias = reader.text("alias");
        if alias
            .as_ref()
            .is_some_and(|alias| !berm_syntax::is_identifier(alias))
        {
            reader.error(
                &block.span,
                "Invalid provider alias",
                "An alias must be a valid name.",
            );
        }
        let for_each = reader.optional("for_each");
        if let Some(expr) = for_each.as_ref()
            && alias.is_none()
        {
            reader.error(
                &expr.span,
                "Alias required with for_each",
                "A default configuration has only one instance.",
            );
        }
        let repetition = for_each.map_or(Repetition::Single, Repetition::ForEach);
        let version = reader.text("version");
        if version.is_some() {
            let summary = "Version constraints inside provider blocks are deprecated";
            let warning =
                Diagnostic::warning(summary, "The constraint belongs in `required_providers`.");
            reader.diagnostics.push(warning.at(&block.span));
        }
        let body = reader.unescape(rest);
        Some(Self {
            name: ProviderName { local, alias },
            version,
            repetition,
            body,
            span: block.span.clone(),
        })
    }

    /// An empty block only stands for a configuration that the calling module passes in.
    pub fn is_empty(&self) -> bool {
        self.repetition.is_single() && !self.body.content(&Shape::new(&[], &[])).1.has_errors()
    }
}
