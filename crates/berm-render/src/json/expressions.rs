//! The arguments of a block in a plan's JSON: the value of each that is constant, and what the others refer to.

use std::collections::BTreeMap;

use berm_config::Reference;
use berm_diagnostic::{Diagnostic, Span};
use berm_functions::Context;
use berm_lang::Scope;
use berm_syntax::{Body, Expr, Shape, Traversal};
use berm_value::schema::{Attribute, Block, Nesting};
use berm_value::{Path, Step, Str, Type, Value};

use super::{Fields, Json};

pub(super) fn arguments<'a>(arguments: impl Iterator<Item = (&'a Str, &'a Expr)>) -> Json {
    Json::object(
        arguments
            .map(|(name, expr)| (name, expression(expr)))
            .collect::<BTreeMap<_, _>>(),
    )
}

/// As in Terraform, `dynamic` blocks are left out.
pub(super) fn expressions(body: &Body, schema: &Block) -> Json {
    let holds_objects =
        |attribute: &Attribute| matches!(attribute.ty.element(), Some(Type::Object(_)));
    let either = || {
        schema
            .attributes
            .iter()
            .filter(|(_, attribute)| holds_objects(attribute))
    };
    let blocks = schema
        .blocks
        .iter()
        .map(|(name, nested)| (&**name, usize::from(nested.nesting == Nesting::Map)));
    let shape = Shape {
        attributes: schema.attributes.keys().map(|name| &**name).collect(),
        blocks: blocks
            .chain(either().map(|(name, _)| (&**name, 0)))
            .collect(),
    };
    let (content, _) = body.content(&shape);
    let mut fields: BTreeMap<&Str, Json> = content
        .attributes
        .iter()
        .map(|(name, a)| (name, expression(&a.expr).into()))
        .collect();
    for (name, attribute) in either() {
        let blocks: Vec<_> = content
            .blocks
            .iter()
            .filter(|block| block.kind == *name)
            .cloned()
            .collect();
        if !blocks.is_empty() {
            fields.insert(
                name,
                blocks_as_argument(name, attribute, &Body::new(Vec::new(), blocks, body.span()))
                    .into(),
            );
        }
    }
    for (name, nested) in &schema.blocks {
        let mut blocks = content
            .blocks
            .iter()
            .filter(|block| block.kind == *name)
            .peekable();
        let inner = |block: &berm_syntax::Block| expressions(&block.body, &nested.block);
        let Some(first) = blocks.peek() else { continue };
        let json = match nested.nesting {
            Nesting::Single | Nesting::Group => inner(first),
            Nesting::List | Nesting::Set => Json::array(blocks.map(inner)),
            Nesting::Map => Json::object(blocks.map(|block| (block.labels.concat(), inner(block)))),
        };
        fields.insert(name, json);
    }
    Json::object(fields)
}

pub(super) fn expression(expr: &Expr) -> Fields {
    described(berm_lang::constant(expr).ok(), &expr.traversals())
}

fn described(constant: Option<Value>, traversals: &[Traversal]) -> Fields {
    let references: Vec<String> = traversals.iter().flat_map(references).collect();
    Fields::new()
        .optional(
            "constant_value",
            constant.filter(Value::is_wholly_known).as_ref(),
        )
        .nonempty("references", Json::array(&references))
}

/// The blocks that spell out an attribute's list of objects, taken as one expression.
fn blocks_as_argument(name: &str, attribute: &Attribute, body: &Body) -> Fields {
    let schema = Block::of([(name, attribute.clone())]);
    let value = body
        .function_names()
        .is_empty()
        .then(|| berm_lang::decode(body, &schema, &NoVariables::default()).ok());
    described(
        value.flatten().and_then(|value| value.get(name).cloned()),
        &body.traversals(),
    )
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
