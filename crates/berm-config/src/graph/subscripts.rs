//! Finds the references that pick one instance, such as `disk[each.key]`.

use crate::{Reference, instance_key};
use berm_address::InstanceKey;
use berm_diagnostic::Span;
use berm_syntax::{Accessor, Expr, ExprKind, Traversal};
use berm_value::{Step, Str};
use std::collections::HashMap;

/// How a reference picks an instance of a resource or a module.
#[derive(Clone, Debug)]
pub enum Subscript {
    Constant(InstanceKey),
    /// Has a value wherever the reference has one.
    Computed(Expr),
    /// The reference is a whole `for_each`, so each instance gets the one with its own key.
    Own,
}

impl Subscript {
    pub(super) fn constant(&self) -> Option<InstanceKey> {
        if let Self::Constant(key) = self {
            Some(key.clone())
        } else {
            None
        }
    }
}

/// The subscripts that are not part of a traversal, by the place of the traversal.
#[derive(Default)]
pub(super) struct Subscripts(HashMap<Span, Subscript>);

impl Subscripts {
    /// Give this to `walk`. A key that uses a name bound by `for` or `dynamic` may pick any instance.
    pub fn visit(&mut self, expr: &Expr, bound: &[Str]) {
        if let ExprKind::Access(base, accessors) = &*expr.kind
            && let (ExprKind::Traversal(traversal), Some(Accessor::Index(key))) =
                (&*base.kind, accessors.first())
            && rest(traversal).is_some_and(<[Step]>::is_empty)
            && key
                .traversals()
                .iter()
                .all(|used| !bound.contains(&used.root))
        {
            self.0
                .insert(traversal.span.clone(), Subscript::Computed(key.clone()));
        }
    }

    pub fn visit_for_each(&mut self, expr: &Expr) {
        if let ExprKind::Traversal(traversal) = &*expr.kind
            && rest(traversal).is_some_and(<[Step]>::is_empty)
        {
            self.0.insert(traversal.span.clone(), Subscript::Own);
        }
    }

    pub fn of(&self, traversal: &Traversal) -> Option<Subscript> {
        match rest(traversal)? {
            [Step::Index(key), ..] => instance_key(key).map(Subscript::Constant),
            _ => self.0.get(&traversal.span).cloned(),
        }
    }
}

/// What follows the name of a resource or a module call.
fn rest(traversal: &Traversal) -> Option<&[Step]> {
    match Reference::parse(&traversal.root, &traversal.steps, &traversal.span).ok()? {
        (Reference::Resource(_) | Reference::Module(_), used) => traversal.steps.get(used..),
        _ => None,
    }
}
