//! The arguments of a block in a plan's JSON: the value of each that is constant, and what the others refer to.

use super::value::ValueJson;
use super::write::Object;
use berm_config::Reference;
use berm_diagnostic::{Diagnostic, Span};
use berm_functions::Context;
use berm_lang::Scope;
use berm_syntax::{Body, Expr, Shape, Traversal};
use berm_value::schema::{Attribute, Block, Nesting};
use berm_value::{Path, Step, Str, Type, Value};
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

pub(super) type Expressions = BTreeMap<Str, Argument>;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Argument {
    Expression(ExpressionJson),
    Block(Expressions),
    Blocks(Vec<Expressions>),
    LabelledBlocks(Object<Expressions>),
}

#[derive(Default, Serialize)]
pub(super) struct ExpressionJson {
    #[serde(
        skip_serializing_if = "Option::is_none",
        serialize_with = "constant_json"
    )]
    constant_value: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    references: Vec<String>,
}

fn constant_json<S: Serializer>(value: &Option<Value>, serializer: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(ValueJson).serialize(serializer)
}

impl ExpressionJson {
    pub fn new(expr: &Expr) -> Self {
        // An expression that cannot be evaluated on its own is no constant.
        Self::of(berm_lang::constant(expr).ok(), &expr.traversals())
    }

    fn of(constant: Option<Value>, traversals: &[Traversal]) -> Self {
        Self {
            constant_value: constant.filter(Value::is_wholly_known),
            references: traversals.iter().flat_map(references).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.constant_value.is_none() && self.references.is_empty()
    }
}

/// Arguments that have no schema.
pub(super) fn arguments<'a>(arguments: impl Iterator<Item = (&'a Str, &'a Expr)>) -> Expressions {
    arguments
        .map(|(name, expr)| {
            (
                name.clone(),
                Argument::Expression(ExpressionJson::new(expr)),
            )
        })
        .collect()
}

/// The arguments and nested blocks of a body. As in Terraform, `dynamic` blocks are left out.
pub(super) fn expressions(body: &Body, schema: &Block) -> Expressions {
    // A collection of objects may be written as an argument, or as blocks.
    let mut either = Vec::new();
    for (name, attribute) in &schema.attributes {
        if matches!(attribute.ty.element(), Some(Type::Object(_))) {
            either.push((name, attribute));
        }
    }
    let label_counts = schema
        .blocks
        .iter()
        .map(|(name, nested)| (&**name, usize::from(nested.nesting == Nesting::Map)))
        .chain(either.iter().map(|(name, _)| (&***name, 0)));
    let shape = Shape {
        attributes: schema.attributes.keys().map(|name| &**name).collect(),
        blocks: label_counts.collect(),
    };
    let (content, _) = body.content(&shape);
    let blocks_named = |name: &Str| -> Vec<&berm_syntax::Block> {
        content
            .blocks
            .iter()
            .filter(|block| block.kind == *name)
            .collect()
    };

    let attributes = content.attributes.iter();
    let mut found = arguments(attributes.map(|(name, attribute)| (name, &attribute.expr)));
    for (name, attribute) in either {
        let blocks = blocks_named(name);
        if !blocks.is_empty() {
            let body = Body::new(
                Vec::new(),
                blocks.into_iter().cloned().collect(),
                body.span(),
            );
            let expression = blocks_as_argument(name, attribute, &body);
            found.insert(name.clone(), Argument::Expression(expression));
        }
    }
    for (name, nested) in &schema.blocks {
        let blocks = blocks_named(name);
        let Some(first) = blocks.first() else {
            continue;
        };
        let inner = |block: &berm_syntax::Block| expressions(&block.body, &nested.block);
        let argument = match nested.nesting {
            Nesting::Single | Nesting::Group => Argument::Block(inner(first)),
            Nesting::List | Nesting::Set => {
                Argument::Blocks(blocks.into_iter().map(inner).collect())
            }
            Nesting::Map => {
                let labelled = blocks
                    .iter()
                    .map(|block| (block.labels.concat(), inner(block)));
                Argument::LabelledBlocks(labelled.collect())
            }
        };
        found.insert(name.clone(), argument);
    }
    found
}

/// The blocks that spell out an attribute's list of objects, taken as one expression.
fn blocks_as_argument(name: &str, attribute: &Attribute, body: &Body) -> ExpressionJson {
    let schema = Block::of([(name, attribute.clone())]);
    let mut constant = None;
    if body.function_names().is_empty()
        && let Ok(value) = berm_lang::decode(body, &schema, &NoVariables::default())
    {
        constant = value.get(name).cloned();
    }
    ExpressionJson::of(constant, &body.traversals())
}

#[derive(Default)]
struct NoVariables(Context);

impl Scope for NoVariables {
    fn resolve(&self, _: &str, _: &[Step], _: &Span) -> Result<(Value, usize), Diagnostic> {
        Ok((Value::dynamic(), 0))
    }

    fn functions(&self) -> &Context {
        &self.0
    }
}

/// A traversal and each of its prefixes, down to the object that it refers to.
fn references(traversal: &Traversal) -> Vec<String> {
    let Traversal { root, steps, span } = traversal;
    let Ok((reference, used)) = Reference::parse(root, steps, span) else {
        return Vec::new();
    };
    let keyed = matches!(steps.get(used), Some(Step::Index(_)));
    let shortest = used + usize::from(keyed && matches!(reference, Reference::Module(_)));
    let prefix = |length: usize| {
        format!(
            "{root}{}",
            Path(steps.iter().take(length).cloned().collect())
        )
    };
    let written = (shortest..=steps.len()).rev().map(prefix);
    written
        .map(|text| {
            text.strip_prefix("resource.")
                .map(str::to_owned)
                .unwrap_or(text)
        })
        .collect()
}
