//! Addresses whose keys are still to be evaluated.

use berm_address::{ConfigResource, InstanceKey, Mode, Part, ResourceName, Target};
use berm_diagnostic::Span;
use berm_syntax::{Accessor, Expr, ExprKind, Traversal};
use berm_value::{Step, Str};

/// An address whose keys are expressions, as in `to = module.m[each.key].aws_vpc.main`.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub steps: Vec<PatternStep>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternStep {
    Name(Str),
    Key(Expr),
}

impl Pattern {
    pub(crate) fn read(expr: &Expr) -> Option<Self> {
        Some(Self {
            steps: steps(&expr.as_native()?)?,
            span: expr.span.clone(),
        })
    }

    pub fn key_traversals(&self) -> Vec<Traversal> {
        let used = |step: &PatternStep| match step {
            PatternStep::Key(key) => key.traversals(),
            PatternStep::Name(_) => Vec::new(),
        };
        self.steps.iter().flat_map(used).collect()
    }

    /// The managed resource of the same module that the pattern starts with, and the steps that follow.
    pub fn managed_resource(&self) -> Option<(ResourceName, &[PatternStep])> {
        let steps = match self.steps.as_slice() {
            [PatternStep::Name(word), rest @ ..] if &**word == "resource" => rest,
            all => all,
        };
        let [PatternStep::Name(kind), PatternStep::Name(name), rest @ ..] = steps else {
            return None;
        };
        let other = [
            "var",
            "local",
            "module",
            "data",
            "ephemeral",
            "count",
            "each",
            "path",
            "terraform",
            "self",
        ];
        let name = ResourceName {
            mode: Mode::Managed,
            kind: kind.clone(),
            name: name.clone(),
        };
        (!other.contains(&&**kind)).then_some((name, rest))
    }

    /// The resource block that the whole pattern names, whatever its keys are.
    pub(crate) fn block(&self) -> Option<ConfigResource> {
        let part = |step: &PatternStep| match step {
            PatternStep::Name(name) => Part::Name(name.clone()),
            PatternStep::Key(_) => Part::Key(InstanceKey::Int(0)),
        };
        Some(
            Target::from_parts(&self.steps.iter().map(part).collect::<Vec<_>>())
                .ok()?
                .resource()?
                .config(),
        )
    }
}

fn steps(expr: &Expr) -> Option<Vec<PatternStep>> {
    match &*expr.kind {
        ExprKind::Traversal(traversal) => {
            let rest = traversal.steps.iter().map(|step| match step {
                Step::Attr(name) => PatternStep::Name(name.clone()),
                Step::Index(key) => PatternStep::Key(Expr::literal(key.clone(), expr.span.clone())),
            });
            Some(
                [PatternStep::Name(traversal.root.clone())]
                    .into_iter()
                    .chain(rest)
                    .collect(),
            )
        }
        ExprKind::Access(base, accessors) => {
            let rest = accessors.iter().map(|accessor| match accessor {
                Accessor::Attr(name, _) => Some(PatternStep::Name(name.clone())),
                Accessor::Index(key) => Some(PatternStep::Key(key.clone())),
                Accessor::Splat(..) => None,
            });
            steps(base)?.into_iter().map(Some).chain(rest).collect()
        }
        _ => None,
    }
}
