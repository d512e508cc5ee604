//! Evaluating a body as the object that a provider's schema describes.

use std::collections::BTreeMap;

use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_syntax::{Block, Body, Shape};
use berm_value::schema::{self, Attribute, NestedBlock, Nesting};
use berm_value::{Marks, Str, Type, Value, convert};

use crate::Scope;
use crate::comprehension::entries;
use crate::evaluator::Evaluator;

/// The value of a body. What it leaves out is null, or an empty collection of blocks. Marks are those of its
/// expressions, and the schema only hides where a secret will be copied to.
pub fn decode(
    body: &Body,
    schema: &schema::Block,
    scope: &dyn Scope,
) -> Result<Value, Diagnostics> {
    let result = Evaluator::new(Some(scope))
        .run(|evaluator| evaluator.body(body, schema, Origin::default()));
    // Only the configuration has a write-only value, so only here does it show whether its copy will be a secret.
    let result = result.map(|value| schema.hide_copies(&value));
    result.map_err(|errors| crate::quote::with_values(errors, &body.traversals(), scope))
}

/// What a body inherits from the `dynamic` blocks that made it.
#[derive(Clone, Copy, Default)]
struct Origin {
    marks: Marks,
    /// Whether a `for_each` is unknown. The body is then checked for its names, but not evaluated.
    unknown: bool,
}

/// The blocks of one type, decoded.
#[derive(Default)]
struct Found {
    objects: Vec<(Option<Str>, Value, Span)>,
    unknown: bool,
}

/// The objects of an attribute that may be written as blocks, as older providers expect of a list or set of objects.
fn as_blocks(attribute: &Attribute) -> Option<(Nesting, &BTreeMap<Str, Type>)> {
    match &attribute.ty {
        _ if attribute.nested.is_some() => None,
        Type::List(element) => Some((Nesting::List, element.attributes()?)),
        Type::Set(element) => Some((Nesting::Set, element.attributes()?)),
        _ => None,
    }
}

fn block_schema(attribute: &Attribute) -> Option<NestedBlock> {
    let (nesting, types) = as_blocks(attribute)?;
    let block = schema::Block::of(
        types
            .iter()
            .map(|(name, ty)| (&**name, Attribute::optional(ty.clone()))),
    );
    Some(NestedBlock {
        nesting,
        block,
        min_items: 0,
        max_items: 0,
    })
}

fn labels(nested: &NestedBlock) -> usize {
    usize::from(nested.nesting == Nesting::Map)
}

fn shape(schema: &schema::Block) -> Shape<'_> {
    let blocks = schema
        .blocks
        .iter()
        .map(|(name, nested)| (&**name, labels(nested)));
    let either = schema
        .attributes
        .iter()
        .filter(|(_, a)| as_blocks(a).is_some())
        .map(|(name, _)| (&**name, 0));
    Shape {
        attributes: schema.attributes.keys().map(|name| &**name).collect(),
        blocks: blocks.chain(either).chain([("dynamic", 1)]).collect(),
    }
}

fn unsupported_block(
    name: &str,
    block: &Block,
    schema: &schema::Block,
    is_argument: bool,
) -> Diagnostic {
    let detail = if is_argument {
        format!("\"{name}\" is already set as an argument.")
    } else {
        format!("There is no block type \"{name}\" here.")
    };
    Diagnostic::error("Unsupported block type", detail)
        .at(&block.span)
        .suggesting(name, schema.blocks.keys().map(|name| &**name))
}

impl Evaluator<'_> {
    fn body(&mut self, body: &Body, schema: &schema::Block, origin: Origin) -> Value {
        let (content, diagnostics) = body.content(&shape(schema));
        self.errors.extend(diagnostics);
        let mut blocks: BTreeMap<&str, Vec<&Block>> = BTreeMap::new();
        for block in &content.blocks {
            blocks
                .entry(block.generated_kind())
                .or_default()
                .push(block);
        }
        let mut fields = Vec::with_capacity(schema.attributes.len() + schema.blocks.len());
        for (name, attribute) in &schema.attributes {
            let value = if let Some(written) = content.attributes.get(name) {
                self.argument(written, attribute, origin)
            } else if blocks.contains_key(&**name)
                && let Some(nested) = block_schema(attribute)
            {
                // Dynamic blocks that make nothing leave the attribute unset, which differs from `= []`.
                let made = self.blocks(
                    name,
                    &blocks.remove(&**name).unwrap_or_default(),
                    &nested,
                    body,
                    origin,
                );
                if made.as_seq().is_some_and(<[Value]>::is_empty) {
                    Value::null(made.ty())
                } else {
                    made
                }
            } else if attribute.required {
                self.error(
                    &body.span(),
                    "Missing required argument",
                    format!("The argument \"{name}\" must be set."),
                )
            } else {
                Value::null(attribute.ty.without_optional())
            };
            fields.push((name.clone(), value));
        }
        for (name, nested) in &schema.blocks {
            let written = blocks.remove(&**name).unwrap_or_default();
            fields.push((
                name.clone(),
                self.blocks(name, &written, nested, body, origin),
            ));
        }
        // The loops above have taken every block that the schema has a place for.
        for (name, unused) in blocks {
            if let Some(block) = unused.first() {
                let is_argument = content.attributes.contains_key(name);
                self.fail(unsupported_block(name, block, schema, is_argument));
            }
        }
        Value::object(fields)
    }

    fn argument(
        &mut self,
        written: &berm_syntax::Attribute,
        attribute: &Attribute,
        origin: Origin,
    ) -> Value {
        self.is_write_only = attribute.write_only;
        let value = if origin.unknown {
            Value::dynamic()
        } else {
            self.eval(&written.expr).with_marks(origin.marks)
        };
        self.is_write_only = false;
        convert(&value, &attribute.constraint()).unwrap_or_else(|error| {
            let detail = format!("The value of \"{}\" is unsuitable: {error}.", written.name);
            self.error(&written.expr.span, "Incorrect attribute value type", detail)
        })
    }

    fn blocks(
        &mut self,
        name: &str,
        written: &[&Block],
        nested: &NestedBlock,
        parent: &Body,
        origin: Origin,
    ) -> Value {
        let mut found = Found::default();
        let before = self.errors.len();
        for block in written {
            if &*block.kind == "dynamic" {
                self.dynamic(block, nested, origin, &mut found);
            } else {
                let object = self.body(
                    &block.body,
                    &nested.block,
                    Origin {
                        marks: Marks::NONE,
                        ..origin
                    },
                );
                found
                    .objects
                    .push((block.labels.first().cloned(), object, block.span.clone()));
                found.unknown |= origin.unknown;
            }
        }
        let single = matches!(nested.nesting, Nesting::Single | Nesting::Group);
        if self.errors.len() > before || found.unknown && !single {
            return Value::unknown(nested.ty());
        }
        let most = if single { 1 } else { nested.max_items };
        if let Some((_, _, span)) = found.objects.get(most)
            && most > 0
        {
            let detail = format!(
                "At most {most} \"{name}\" block{} may be written here.",
                plural(most)
            );
            return self.error(span, &format!("Too many {name} blocks"), detail);
        }
        if found.objects.len() < nested.min_items {
            let detail = format!(
                "At least {} \"{name}\" block{} must be written.",
                nested.min_items,
                plural(nested.min_items)
            );
            return self.error(
                &parent.span(),
                &format!("Insufficient {name} blocks"),
                detail,
            );
        }
        self.collect(name, found, nested)
    }

    fn collect(&mut self, name: &str, found: Found, nested: &NestedBlock) -> Value {
        let mut objects = found.objects.into_iter();
        match nested.nesting {
            _ if objects.len() == 0 => nested.empty_value(),
            Nesting::Single | Nesting::Group => objects
                .next()
                .map_or_else(|| nested.empty_value(), |found| found.1),
            Nesting::List | Nesting::Set => nested
                .empty_value()
                .with_items(objects.map(|found| found.1).collect()),
            Nesting::Map => {
                let mut fields = BTreeMap::new();
                for (label, object, span) in objects {
                    if fields.insert(label.unwrap_or_default(), object).is_some() {
                        self.error(
                            &span,
                            &format!("Duplicate {name} block"),
                            "Another block has the same label.",
                        );
                    }
                }
                nested
                    .empty_value()
                    .with_fields(fields.into_iter().collect())
            }
        }
    }

    fn dynamic(&mut self, block: &Block, nested: &NestedBlock, origin: Origin, found: &mut Found) {
        let names = ["for_each", "iterator", "labels"];
        let shape = Shape::new(
            names.get(..2 + labels(nested)).unwrap_or_default(),
            &[("content", 0)],
        );
        let (content, diagnostics) = block.body.content(&shape);
        self.errors.extend(diagnostics);
        let argument = |name: &str| {
            content
                .attributes
                .get(name)
                .map(|attribute| &attribute.expr)
        };
        let (Some(for_each), [template]) = (argument("for_each"), content.blocks.as_slice()) else {
            self.error(
                &block.span,
                "Invalid dynamic block",
                "It needs a for_each argument and one content block.",
            );
            return;
        };
        let Some(iterator) =
            argument("iterator").map_or(block.labels.first().cloned(), |expr| expr.as_keyword())
        else {
            self.error(
                &block.span,
                "Invalid dynamic iterator name",
                "The iterator must be one name, without quotes.",
            );
            return;
        };
        let collection = if origin.unknown {
            Some(Value::dynamic())
        } else {
            self.iterable(for_each, "Invalid dynamic for_each value")
        };
        let Some(collection) = collection else { return };
        let origin = Origin {
            marks: collection.marks(),
            unknown: !collection.is_known(),
        };
        if origin.unknown {
            found.unknown = true;
            let object = self.body(&template.body, &nested.block, origin);
            found.objects.push((None, object, block.span.clone()));
        }
        let before = self.errors.len();
        for (key, value) in entries(&collection) {
            let item = Value::object([("key".into(), key), ("value".into(), value.clone())]);
            self.bound.push((iterator.clone(), item));
            let label = if labels(nested) == 0 {
                None
            } else {
                self.label(argument("labels"), &block.span)
            };
            let object = self.body(&template.body, &nested.block, origin);
            found.objects.push((label, object, block.span.clone()));
            self.bound.pop();
        }
        self.withhold(before, origin.marks);
    }

    fn label(&mut self, labels: Option<&berm_syntax::Expr>, span: &Span) -> Option<Str> {
        let mut marks = Marks::NONE;
        let label = match labels.and_then(|labels| labels.as_list()).as_deref() {
            Some([only]) => {
                let key = self.eval(only);
                let text = self.key_text(&key, &only.span, &mut marks);
                if marks.is_empty() { text } else { None }
            }
            _ => None,
        };
        if label.is_none() {
            let detail = "`labels` must be a list of one string that is known, and neither sensitive nor ephemeral.";
            self.error(span, "Invalid dynamic block label", detail);
        }
        label
    }
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}
