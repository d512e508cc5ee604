//! Merges the blocks of override files into the blocks that they name.

use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_syntax::{Attribute, Block, Shape};
use berm_value::Str;
use std::collections::HashMap;

/// A named top-level block, with all its overrides applied.
pub(crate) struct Merged {
    pub block: Block,
    /// `lifecycle` merges argument by argument, where other nested blocks are replaced whole.
    pub lifecycle: Option<Block>,
}

#[derive(Default)]
pub(crate) struct Declarations {
    blocks: Vec<Merged>,
    positions: HashMap<Vec<Str>, usize>,
}

impl Declarations {
    pub fn declare(&mut self, block: Block, diagnostics: &mut Diagnostics) {
        let identity = identity(&block);
        if let Some(first) = self
            .positions
            .get(&identity)
            .and_then(|position| self.blocks.get(*position))
        {
            diagnostics.push(duplicate(
                &identity.join(" "),
                &first.block.span,
                &block.span,
            ));
            return;
        }
        self.positions.insert(identity, self.blocks.len());
        self.blocks.push(Merged {
            block,
            lifecycle: None,
        });
    }

    pub fn apply_override(&mut self, block: Block, diagnostics: &mut Diagnostics) {
        let identity = identity(&block);
        let Some(base) = self
            .positions
            .get(&identity)
            .and_then(|position| self.blocks.get_mut(*position))
        else {
            if &*block.kind == "provider" && identity.len() == 2 {
                return self.declare(block, diagnostics);
            }
            let detail = format!(
                "No ordinary file declares {}, so there is nothing to override.",
                identity.join(" ")
            );
            return diagnostics
                .push(Diagnostic::error("Missing block to override", detail).at(&block.span));
        };
        if let Some(depends_on) =
            argument(&block, "depends_on").filter(|depends_on| !is_empty_list(depends_on))
        {
            diagnostics.push(
                Diagnostic::error("Unsupported override", "depends_on cannot be overridden.")
                    .at(&depends_on.span),
            );
        }
        let old = base.lifecycle.take().or_else(|| lifecycle(&base.block));
        let new = lifecycle(&block).map(|new| overriding_part(new, old.as_ref(), diagnostics));
        base.lifecycle = match (old, new) {
            (Some(old), Some(new)) => Some(Block {
                body: old.body.overridden_by(new.body),
                ..old
            }),
            (old, new) => old.or(new),
        };
        // An empty `depends_on` is allowed, and takes no dependency away.
        let (_, body, _) = block.body.partial(&Shape::new(&["depends_on"], &[]));
        base.block.body = base.block.body.clone().overridden_by(body);
    }

    pub fn into_blocks(self) -> Vec<Merged> {
        self.blocks
    }
}

/// The kind, the labels and, for a provider, the alias.
fn identity(block: &Block) -> Vec<Str> {
    let mut identity: Vec<Str> = [block.kind.clone()]
        .into_iter()
        .chain(block.labels.iter().cloned())
        .collect();
    if &*block.kind == "provider" {
        let (content, ..) = block.body.partial(&Shape::new(&["alias"], &[]));
        let alias = content
            .attributes
            .get("alias")
            .and_then(|alias| berm_lang::constant(&alias.expr).ok());
        identity.extend(
            alias
                .as_ref()
                .and_then(|alias| alias.as_str())
                .map(Str::from),
        );
    }
    identity
}

fn lifecycle(block: &Block) -> Option<Block> {
    block
        .body
        .partial(&Shape::new(&[], &[("lifecycle", 0)]))
        .0
        .blocks
        .into_iter()
        .next()
}

/// An override's `lifecycle` block without the arguments that Terraform leaves as they were. To obey those would update
/// or replace objects that Terraform does not touch.
fn overriding_part(mut new: Block, old: Option<&Block>, diagnostics: &mut Diagnostics) -> Block {
    let mut inert = Vec::new();
    if let Some(triggers) = argument(&new, "replace_triggered_by") {
        inert.push((
            triggers,
            "An override file cannot set replace_triggered_by.",
        ));
    }
    if let Some(ignored) = argument(&new, "ignore_changes")
        && let Some(ignored_before) = old.and_then(|old| argument(old, "ignore_changes"))
    {
        if is_empty_list(&ignored) && !is_empty_list(&ignored_before) {
            inert.push((
                ignored,
                "An empty list in an override file does not clear ignore_changes.",
            ));
        } else if is_all(&ignored_before) && !is_all(&ignored) {
            inert.push((
                ignored,
                "An override file cannot narrow `ignore_changes = all`.",
            ));
        }
    }
    for (attribute, detail) in inert {
        let warning = Diagnostic::warning("Override has no effect", detail).at(&attribute.span);
        diagnostics.push(warning.hint("Change the argument in the original block."));
        new.body = new.body.partial(&Shape::new(&[&attribute.name], &[])).1;
    }
    new
}

fn argument(block: &Block, name: &str) -> Option<Attribute> {
    block
        .body
        .partial(&Shape::new(&[name], &[]))
        .0
        .attributes
        .remove(name)
}

fn is_empty_list(attribute: &Attribute) -> bool {
    attribute
        .expr
        .as_list()
        .is_some_and(|items| items.is_empty())
}

fn is_all(attribute: &Attribute) -> bool {
    attribute.expr.as_keyword().as_deref() == Some("all")
}

pub(crate) fn duplicate(what: &str, first: &Span, second: &Span) -> Diagnostic {
    let place = format!("{} line {}", first.source.name, first.line());
    Diagnostic::error(
        "Duplicate declaration",
        format!("This module already declares {what}, in {place}."),
    )
    .at(second)
}
