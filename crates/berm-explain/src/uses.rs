//! What an expression refers to, and which part of it.

use std::collections::HashSet;
use std::sync::Arc;

use berm_address::InstanceKey;
use berm_config::{Reference, instance_key};
use berm_diagnostic::Span;
use berm_syntax::{Accessor, Attribute, Block, Body, Expr, ExprKind, Shape, Traversal, Visitor};
use berm_value::{Step, Str, Value};

/// One step into a value, as far as it can be told without evaluating.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Select {
    Key(InstanceKey),
    Any,
}

impl Select {
    pub fn named(name: &Str) -> Select {
        Select::Key(InstanceKey::Str(name.clone()))
    }

    pub fn of_step(step: &Step) -> Select {
        match step {
            Step::Attr(name) => Select::named(name),
            Step::Index(key) => instance_key(key).map_or(Select::Any, Select::Key),
        }
    }

    pub fn of_key(key: &InstanceKey) -> Select {
        if key.is_none() {
            Select::Any
        } else {
            Select::Key(key.clone())
        }
    }

    /// What an index expression selects. `own` is the key of the instance in which the index is written.
    pub fn of_index(index: &Expr, own: &InstanceKey) -> Select {
        match &*index.kind {
            ExprKind::Traversal(Traversal { root, steps, span }) => {
                match Reference::parse(root, steps, span) {
                    Ok((Reference::CountIndex | Reference::EachKey, _)) => Select::of_key(own),
                    _ => Select::Any,
                }
            }
            ExprKind::Literal(key) => instance_key(key).map_or(Select::Any, Select::Key),
            _ => Select::Any,
        }
    }

    pub fn name(&self) -> Option<&Str> {
        match self {
            Select::Key(InstanceKey::Str(name)) => Some(name),
            _ => None,
        }
    }

    pub fn position(&self) -> Option<usize> {
        match self {
            Select::Key(InstanceKey::Int(at)) => usize::try_from(*at).ok(),
            _ => None,
        }
    }
}

/// The part that `path` leads to, or the nearest whole that surely holds it. `None` if that is null or missing.
pub(crate) fn part<'a>(value: &'a Value, path: &[Select]) -> Option<&'a Value> {
    match path.split_first() {
        _ if value.is_null() => None,
        Some((select, rest)) if value.is_known() => match (select.name(), select.position()) {
            (Some(name), _) => part(value.get(name)?, rest),
            (_, Some(at)) => part(value.as_seq()?.get(at)?, rest),
            _ => Some(value),
        },
        _ => Some(value),
    }
}

pub(crate) struct Use {
    pub reference: Reference,
    pub path: Vec<Select>,
    pub span: Span,
}

impl Use {
    pub fn of_traversal(Traversal { root, steps, span }: &Traversal) -> Option<Use> {
        let (reference, named) = Reference::parse(root, steps, span).ok()?;
        Some(Use {
            reference,
            path: steps.iter().skip(named).map(Select::of_step).collect(),
            span: span.clone(),
        })
    }

    /// What an expression uses. `None` unless the whole expression is one reference.
    pub fn of(expr: &Expr, own: &InstanceKey) -> Option<Use> {
        let (traversal, accessors) = split(expr)?;
        let mut used = Use::of_traversal(traversal)?;
        extend(&mut used.path, accessors, own);
        Some(used)
    }

    /// Every free reference that `walk` visits.
    pub fn all(walk: impl FnOnce(&mut Visitor), own: &InstanceKey) -> Vec<Use> {
        let mut found = Vec::new();
        let mut bases = HashSet::new();
        walk(&mut |expr, bound| {
            let is_free =
                split(expr).is_some_and(|(traversal, _)| !bound.contains(&traversal.root));
            if is_free && !bases.remove(&Arc::as_ptr(&expr.kind)) {
                found.extend(Use::of(expr, own));
                if let ExprKind::Access(base, _) = &*expr.kind {
                    bases.insert(Arc::as_ptr(&base.kind));
                }
            }
        });
        found
    }
}

fn split(expr: &Expr) -> Option<(&Traversal, &[Accessor])> {
    let (base, accessors) = match &*expr.kind {
        ExprKind::Access(base, accessors) => (base, accessors.as_slice()),
        _ => (expr, [].as_slice()),
    };
    match &*base.kind {
        ExprKind::Traversal(traversal) => Some((traversal, accessors)),
        _ => None,
    }
}

fn extend(path: &mut Vec<Select>, accessors: &[Accessor], own: &InstanceKey) {
    for accessor in accessors {
        match accessor {
            Accessor::Attr(name, _) => path.push(Select::named(name)),
            Accessor::Index(index) => path.push(Select::of_index(index, own)),
            Accessor::Splat(each, _) => {
                path.push(Select::Any);
                return extend(path, each, own);
            }
        }
    }
}

/// How a body sets one attribute of its resource.
pub(crate) enum Argument {
    Attribute(Attribute),
    /// Not empty.
    Blocks(Vec<Block>),
}

impl Argument {
    pub fn of(body: &Body, name: &str) -> Option<Argument> {
        let (mut content, ..) = body.partial(&Shape::new(&[name], &[(name, 0), ("dynamic", 1)]));
        content
            .blocks
            .retain(|block| **block.generated_kind() == *name);
        let blocks = (!content.blocks.is_empty()).then_some(Argument::Blocks(content.blocks));
        content
            .attributes
            .remove(name)
            .map(Argument::Attribute)
            .or(blocks)
    }

    pub fn span(&self) -> Option<Span> {
        match self {
            Argument::Attribute(attribute) => Some(attribute.span.clone()),
            Argument::Blocks(blocks) => Some(blocks.first()?.span.clone()),
        }
    }

    pub fn walk(&self, visit: &mut Visitor) {
        match (self, self.span()) {
            (Argument::Attribute(attribute), _) => attribute.expr.walk(visit),
            (Argument::Blocks(blocks), Some(span)) => {
                Body::new(Vec::new(), blocks.clone(), span).walk(visit)
            }
            (Argument::Blocks(_), None) => {}
        }
    }
}
