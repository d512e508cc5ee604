//! The body of a file or block. It is read through a shape, since JSON alone cannot tell a block from an argument.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_value::Str;

use crate::{Expr, json};

/// The arguments and blocks of a file or block. Cloning it is O(1).
#[derive(Clone, Debug)]
pub struct Body {
    pub(crate) form: Form,
    /// The names that earlier calls of `partial` took.
    hidden: Option<Arc<[Str]>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Native(Arc<Native>),
    Json(Expr),
    /// A base, and the body that overrides it.
    Override(Arc<(Body, Body)>),
}

#[derive(Debug)]
pub(crate) struct Native {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Str,
    pub expr: Expr,
    /// From the name to the end of the value.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Str,
    pub labels: Vec<Str>,
    pub body: Body,
    /// The type and the labels.
    pub span: Span,
}

/// The arguments and blocks that a body may hold.
/// A name in both lists may take either form in native syntax, and is an argument in JSON.
#[derive(Clone, Debug, Default)]
pub struct Shape<'a> {
    pub attributes: Vec<&'a str>,
    /// Each block type, with its number of labels.
    pub blocks: Vec<(&'a str, usize)>,
}

#[derive(Clone, Debug, Default)]
pub struct Content {
    pub attributes: BTreeMap<Str, Attribute>,
    /// In source order.
    pub blocks: Vec<Block>,
}

impl<'a> Shape<'a> {
    pub fn new(attributes: &[&'a str], blocks: &[(&'a str, usize)]) -> Shape<'a> {
        Shape {
            attributes: attributes.to_vec(),
            blocks: blocks.to_vec(),
        }
    }

    fn labels(&self, kind: &str) -> Option<usize> {
        self.blocks
            .iter()
            .find(|(name, _)| *name == kind)
            .map(|&(_, labels)| labels)
    }

    fn names(&self) -> impl Iterator<Item = &'a str> {
        self.attributes
            .iter()
            .copied()
            .chain(self.blocks.iter().map(|&(name, _)| name))
    }
}

impl Block {
    /// The block's type or, for a `dynamic` block, the type of the blocks that it makes.
    pub fn generated_kind(&self) -> &Str {
        match self.labels.first() {
            Some(label) if &*self.kind == "dynamic" => label,
            _ => &self.kind,
        }
    }
}

impl Attribute {
    /// Where the name is written.
    pub fn name_span(&self) -> Span {
        let quotes = if self.span.text().starts_with('"') {
            2
        } else {
            0
        };
        let end = self
            .span
            .start
            .saturating_add(self.name.len() as u32 + quotes);
        let span = Span {
            end,
            ..self.span.clone()
        };
        if span.text().is_empty() {
            self.span.clone()
        } else {
            span
        }
    }
}

impl Body {
    pub fn empty(span: Span) -> Body {
        Body::new(Vec::new(), Vec::new(), span)
    }

    /// A native body. The attributes must have distinct names.
    pub fn new(attributes: Vec<Attribute>, blocks: Vec<Block>, span: Span) -> Body {
        Body {
            form: Form::Native(Arc::new(Native {
                attributes,
                blocks,
                span,
            })),
            hidden: None,
        }
    }

    pub(crate) fn json(object: Expr) -> Body {
        Body {
            form: Form::Json(object),
            hidden: None,
        }
    }

    /// This body with `other` laid over it. An argument of `other` replaces the one of its name, and a block
    /// replaces all of its type.
    pub fn overridden_by(&self, other: Body) -> Body {
        Body {
            form: Form::Override(Arc::new((self.clone(), other))),
            hidden: None,
        }
    }

    /// Where to point when something is missing: the header of a native block, or the brace of a JSON object.
    pub fn span(&self) -> Span {
        match &self.form {
            Form::Native(native) => native.span.clone(),
            Form::Json(object) => Span {
                end: object.span.end.min(object.span.start + 1),
                ..object.span.clone()
            },
            Form::Override(layers) => layers.0.span(),
        }
    }

    /// What the body holds. Anything outside the shape is an error.
    pub fn content(&self, shape: &Shape) -> (Content, Diagnostics) {
        let mut diagnostics = Diagnostics::new();
        (self.read(shape, true, &mut diagnostics), diagnostics)
    }

    /// What the body holds within the shape, and a body with the rest.
    pub fn partial(&self, shape: &Shape) -> (Content, Body, Diagnostics) {
        let mut diagnostics = Diagnostics::new();
        (
            self.read(shape, false, &mut diagnostics),
            self.without(shape),
            diagnostics,
        )
    }

    /// Every argument, in source order, of a body that may hold no blocks.
    pub fn attributes(&self) -> (Vec<Attribute>, Diagnostics) {
        let mut diagnostics = Diagnostics::new();
        let attributes = match &self.form {
            Form::Native(native) => {
                let blocks = native
                    .blocks
                    .iter()
                    .filter(|block| !self.hides(&block.kind));
                diagnostics.extend(blocks.map(|block| {
                    let summary = format!("Unexpected \"{}\" block", block.kind);
                    Diagnostic::error(summary, "Only arguments may be written here.")
                        .at(&block.span)
                }));
                native
                    .attributes
                    .iter()
                    .filter(|attribute| !self.hides(&attribute.name))
                    .cloned()
                    .collect()
            }
            Form::Json(object) => {
                let mut seen = HashSet::new();
                let (first, repeated): (Vec<_>, Vec<_>) = json::properties(object)
                    .filter(|property| property.name != "//" && !self.hides(property.name))
                    .map(json_attribute)
                    .partition(|attribute| seen.insert(attribute.name.clone()));
                diagnostics.extend(repeated.iter().map(redefined));
                first
            }
            Form::Override(layers) => {
                let (mut merged, base_problems) = layers.0.attributes();
                let (overriding, override_problems) = layers.1.attributes();
                let replaced: HashSet<_> =
                    overriding.iter().map(|attribute| &attribute.name).collect();
                merged.retain(|attribute| !replaced.contains(&attribute.name));
                merged.extend(overriding);
                diagnostics.extend(base_problems);
                diagnostics.extend(override_problems);
                merged
            }
        };
        (attributes, diagnostics)
    }

    /// The names of the arguments and the types of the blocks written here, possibly with repeats.
    pub fn names(&self) -> Vec<Str> {
        let mut names: Vec<Str> = match &self.form {
            Form::Native(native) => {
                let blocks = native.blocks.iter().map(Block::generated_kind);
                native
                    .attributes
                    .iter()
                    .map(|attribute| &attribute.name)
                    .chain(blocks)
                    .cloned()
                    .collect()
            }
            Form::Json(object) => json::properties(object)
                .flat_map(|property| match property.name {
                    "dynamic" => json::properties(property.value)
                        .map(|block| block.name.into())
                        .collect(),
                    "//" => Vec::new(),
                    name => vec![name.into()],
                })
                .collect(),
            Form::Override(layers) => [layers.0.names(), layers.1.names()].concat(),
        };
        names.retain(|name| !self.hides(name));
        names
    }

    /// The arguments and blocks of a native body, as written. Any other body has none.
    pub fn written(&self) -> (&[Attribute], &[Block]) {
        match &self.form {
            Form::Native(native) => (&native.attributes, &native.blocks),
            _ => (&[], &[]),
        }
    }

    pub(crate) fn hides(&self, name: &str) -> bool {
        self.hidden
            .as_ref()
            .is_some_and(|hidden| hidden.iter().any(|other| **other == *name))
    }

    fn without(&self, shape: &Shape) -> Body {
        let taken: Vec<Str> = match &self.form {
            Form::Override(layers) => {
                return layers
                    .0
                    .without(shape)
                    .overridden_by(layers.1.without(shape));
            }
            Form::Json(_) => shape.names().map(Str::from).collect(),
            // A name written in the wrong form stays, so that whoever reads the rest reports it.
            Form::Native(native) => {
                let attributes = native
                    .attributes
                    .iter()
                    .map(|a| &a.name)
                    .filter(|n| shape.attributes.contains(&&***n));
                let blocks = native
                    .blocks
                    .iter()
                    .map(|b| &b.kind)
                    .filter(|kind| shape.labels(kind).is_some());
                attributes
                    .chain(blocks)
                    .cloned()
                    .collect::<HashSet<_>>()
                    .into_iter()
                    .collect()
            }
        };
        let earlier = self.hidden.iter().flat_map(|hidden| hidden.iter().cloned());
        Body {
            form: self.form.clone(),
            hidden: Some(earlier.chain(taken).collect()),
        }
    }

    fn read(&self, shape: &Shape, strict: bool, diagnostics: &mut Diagnostics) -> Content {
        match &self.form {
            Form::Native(native) => self.read_native(native, shape, strict, diagnostics),
            Form::Json(object) => self.read_json(object, shape, strict, diagnostics),
            Form::Override(layers) => {
                let mut base = layers.0.read(shape, strict, diagnostics);
                let over = layers.1.read(shape, strict, diagnostics);
                let replaced: HashSet<_> = over.blocks.iter().map(Block::generated_kind).collect();
                base.attributes.retain(|name, _| !replaced.contains(name));
                base.blocks.retain(|block| {
                    !replaced.contains(block.generated_kind())
                        && !over.attributes.contains_key(block.generated_kind())
                });
                base.attributes.extend(over.attributes);
                base.blocks.extend(over.blocks);
                base
            }
        }
    }

    fn read_native(
        &self,
        native: &Native,
        shape: &Shape,
        strict: bool,
        diagnostics: &mut Diagnostics,
    ) -> Content {
        let mut content = Content::default();
        for attribute in &native.attributes {
            if shape.attributes.contains(&&*attribute.name) && !self.hides(&attribute.name) {
                content
                    .attributes
                    .insert(attribute.name.clone(), attribute.clone());
            } else if strict && !self.hides(&attribute.name) {
                diagnostics.push(unsupported_argument(
                    &attribute.name,
                    &attribute.name_span(),
                    shape,
                ));
            }
        }
        for block in native
            .blocks
            .iter()
            .filter(|block| !self.hides(&block.kind))
        {
            match shape.labels(&block.kind) {
                Some(labels) if labels == block.labels.len() => content.blocks.push(block.clone()),
                Some(labels) => diagnostics.push(wrong_labels(block, labels)),
                None if strict => diagnostics.push(unsupported_block(block, shape)),
                None => {}
            }
        }
        content
    }

    fn read_json(
        &self,
        object: &Expr,
        shape: &Shape,
        strict: bool,
        diagnostics: &mut Diagnostics,
    ) -> Content {
        let mut content = Content::default();
        for property in json::properties(object).filter(|property| !self.hides(property.name)) {
            if shape.attributes.contains(&property.name) {
                let attribute = json_attribute(property);
                if content.attributes.contains_key(property.name) {
                    diagnostics.push(redefined(&attribute));
                }
                content.attributes.insert(attribute.name.clone(), attribute);
            } else if let Some(labels) = shape.labels(property.name) {
                let kind = property.name.into();
                json_blocks(
                    property,
                    &kind,
                    &[],
                    labels,
                    &mut content.blocks,
                    diagnostics,
                );
            } else if strict && property.name != "//" {
                let detail = format!(
                    "There is no argument or block type \"{}\" here.",
                    property.name
                );
                let error = Diagnostic::error("Extraneous JSON object property", detail)
                    .at(&property.key.span);
                diagnostics.push(error.suggesting(property.name, shape.names()));
            }
        }
        content
    }
}

fn json_attribute(property: json::Property) -> Attribute {
    Attribute {
        name: property.name.into(),
        expr: property.value.clone(),
        span: property.key.span.to(&property.value.span),
    }
}

/// Reads a property as blocks, with one level of objects for each of the `wanted` labels. `labels` are those so far.
fn json_blocks(
    property: json::Property,
    kind: &Str,
    labels: &[Str],
    wanted: usize,
    blocks: &mut Vec<Block>,
    diagnostics: &mut Diagnostics,
) {
    let complete = labels.len() == wanted;
    if let Some(wrong) = json::elements(property.value)
        .iter()
        .find(|element| !json::is_object(element) && !json::is_null(element))
    {
        let role = if complete {
            "that is the body"
        } else {
            "whose keys are the labels"
        };
        let detail =
            format!("Expected an object {role} of a {kind} block, or an array of such objects.");
        diagnostics.push(Diagnostic::error("Incorrect JSON value type", detail).at(&wrong.span));
    } else if complete {
        blocks.extend(json::objects(property.value).map(|object| Block {
            kind: kind.clone(),
            labels: labels.to_vec(),
            body: Body::json(object.clone()),
            span: property.key.span.clone(),
        }));
    } else if json::properties(property.value).next().is_none() {
        let detail = format!("This object needs a key, to be the label of a {kind} block.");
        diagnostics.push(Diagnostic::error("Missing block label", detail).at(&property.value.span));
    } else {
        for inner in json::properties(property.value) {
            json_blocks(
                inner,
                kind,
                &[labels, &[inner.name.into()]].concat(),
                wanted,
                blocks,
                diagnostics,
            );
        }
    }
}

pub(crate) fn redefined(attribute: &Attribute) -> Diagnostic {
    let detail = format!(
        "The argument \"{}\" is already set in this body.",
        attribute.name
    );
    Diagnostic::error("Attribute redefined", detail)
        .at(&attribute.name_span())
        .hint("remove one of the two")
}

fn unsupported_argument(name: &str, span: &Span, shape: &Shape) -> Diagnostic {
    let error = Diagnostic::error(
        "Unsupported argument",
        format!("There is no argument \"{name}\" here."),
    )
    .at(span);
    match shape.labels(name) {
        Some(_) => error.hint(format!(
            "\"{name}\" is a block: write it without the equals sign"
        )),
        None => error.suggesting(name, shape.names()),
    }
}

fn unsupported_block(block: &Block, shape: &Shape) -> Diagnostic {
    let kind = &*block.kind;
    let error = Diagnostic::error(
        "Unsupported block type",
        format!("There is no block type \"{kind}\" here."),
    );
    if shape.attributes.contains(&kind) {
        return error
            .at(&block.span)
            .hint(format!("\"{kind}\" is an argument: write `{kind} = ...`"));
    }
    error.at(&block.span).suggesting(kind, shape.names())
}

fn wrong_labels(block: &Block, wanted: usize) -> Diagnostic {
    let kind = &block.kind;
    let given = block.labels.len();
    let summary = if given < wanted {
        format!("Missing name for {kind}")
    } else {
        format!("Extraneous label for {kind}")
    };
    let plural = if wanted == 1 { "" } else { "s" };
    Diagnostic::error(
        summary,
        format!("A {kind} block takes {wanted} label{plural}, but this one has {given}."),
    )
    .at(&block.span)
}
