//! `module` blocks.

use super::provider::ProviderName;
use super::reader::{Reader, label};
use super::repetition::Repetition;
use berm_diagnostic::{Diagnostics, Span};
use berm_syntax::{Attribute, Block, Expr, Shape, Traversal};
use berm_value::Str;
use std::collections::BTreeMap;

/// A `module` block.
#[derive(Clone, Debug)]
pub struct ModuleCall {
    pub name: Str,
    pub source: Expr,
    pub version: Option<Expr>,
    pub repetition: Repetition,
    /// From the `lifecycle` block.
    pub enabled: Option<Expr>,
    pub providers: Vec<PassedProvider>,
    pub depends_on: Vec<Traversal>,
    pub arguments: BTreeMap<Str, Attribute>,
    pub ignore_nested_deprecations: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct PassedProvider {
    pub inside: ProviderName,
    pub outside: ProviderName,
    /// Picks an instance of `outside`, for each instance of the module.
    pub key: Option<Expr>,
    pub span: Span,
}

impl ModuleCall {
    pub(crate) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let name = label(block, 0, diagnostics)?;
        let own = [
            "source",
            "version",
            "count",
            "for_each",
            "providers",
            "depends_on",
            "ignore_nested_deprecations",
        ];
        let (mut reader, rest) = Reader::partial(
            &block.body,
            &block.span,
            &Shape::new(&own, &[("_", 0), ("lifecycle", 0)]),
            diagnostics,
        );
        let (arguments, problems) = reader.unescape(rest).attributes();
        reader.diagnostics.extend(problems);
        let enabled = reader.single("lifecycle").and_then(|block| {
            Reader::exact(
                &block.body,
                &block.span,
                &Shape::new(&["enabled"], &[]),
                reader.diagnostics,
            )
            .optional("enabled")
        });
        Some(Self {
            name,
            version: reader.optional("version"),
            repetition: Repetition::read(&mut reader, enabled.as_ref()),
            enabled,
            providers: read_providers(&mut reader),
            depends_on: reader.traversals("depends_on"),
            arguments: arguments
                .into_iter()
                .map(|argument| (argument.name.clone(), argument))
                .collect(),
            ignore_nested_deprecations: reader.flag("ignore_nested_deprecations").unwrap_or(false),
            span: block.span.clone(),
            source: reader.required("source")?,
        })
    }
}

fn read_providers(reader: &mut Reader) -> Vec<PassedProvider> {
    let Some(expr) = reader.optional("providers") else {
        return Vec::new();
    };
    let Some(pairs) = expr.as_map() else {
        reader.error(
            &expr.span,
            "Invalid providers argument",
            "It must be a map such as `{ aws = aws.west }`.",
        );
        return Vec::new();
    };
    let mut passed: Vec<PassedProvider> = Vec::new();
    for (key, value) in pairs {
        let names = (
            ProviderName::read(reader, &key),
            ProviderName::read_keyed(reader, &value),
        );
        let (Some(inside), Some((outside, instance))) = names else {
            continue;
        };
        if passed.iter().any(|earlier| earlier.inside == inside) {
            reader.error(
                &key.span,
                "Duplicate provider address",
                format!("{inside} is passed twice."),
            );
        }
        passed.push(PassedProvider {
            inside,
            outside,
            key: instance,
            span: value.span.clone(),
        });
    }
    passed
}
