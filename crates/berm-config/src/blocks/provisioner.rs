//! `provisioner` blocks.

use super::reader::Reader;
use berm_diagnostic::{Diagnostic, Span};
use berm_syntax::{Block, Body, Shape, Traversal};
use berm_value::{Step, Str};

#[derive(Clone, Debug)]
pub struct Provisioner {
    pub kind: Str,
    pub body: Body,
    /// The resource's `connection` block, overridden by the provisioner's own.
    pub connection: Option<Body>,
    pub on_destroy: bool,
    pub continue_on_failure: bool,
    pub span: Span,
}

impl Provisioner {
    pub(crate) fn read_all(parent: &mut Reader) -> Vec<Self> {
        let shared = parent.single("connection").map(|block| block.body);
        parent
            .blocks("provisioner")
            .iter()
            .filter_map(|block| Self::read(block, shared.as_ref(), parent))
            .collect()
    }

    fn read(block: &Block, shared: Option<&Body>, parent: &mut Reader) -> Option<Self> {
        let shape = Shape::new(&["when", "on_failure"], &[("connection", 0), ("_", 0)]);
        let (mut reader, rest) =
            Reader::partial(&block.body, &block.span, &shape, parent.diagnostics);
        let connection = match (shared.cloned(), reader.single("connection")) {
            (Some(shared), Some(own)) => Some(shared.overridden_by(own.body)),
            (shared, own) => shared.or(own.map(|own| own.body)),
        };
        let provisioner = Self {
            kind: block.labels.first()?.clone(),
            body: reader.unescape(rest),
            connection,
            on_destroy: reader.keyword("when", ["create", "destroy"]) == Some("destroy"),
            continue_on_failure: reader.keyword("on_failure", ["fail", "continue"])
                == Some("continue"),
            span: block.span.clone(),
        };
        if provisioner.on_destroy {
            for used in provisioner
                .traversals()
                .iter()
                .filter(|used| !outlives_configuration(used))
            {
                let detail = "A destroy provisioner and its connection can refer only to `self`, `count.index`, \
                              `each.key`, `path` and `terraform`: all else may be gone when it runs.";
                let error = Diagnostic::error("Invalid reference from destroy provisioner", detail);
                reader.diagnostics.push(error.at(&used.span));
            }
        }
        Some(provisioner)
    }

    pub fn traversals(&self) -> Vec<Traversal> {
        self.connection
            .iter()
            .chain([&self.body])
            .flat_map(Body::traversals)
            .collect()
    }
}

fn outlives_configuration(used: &Traversal) -> bool {
    match (&*used.root, used.steps.first()) {
        ("self" | "path" | "terraform" | "count", _) => true,
        ("each", Some(Step::Attr(name))) => &**name == "key",
        _ => false,
    }
}
