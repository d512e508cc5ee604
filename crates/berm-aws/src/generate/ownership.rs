//! Rules and routes can be written inline or as resources. If both ways own one, each apply undoes the other.

use crate::fields::{object, text};
use crate::parts::link_to_whole;
use crate::rules::{Declared, is_rule};
use berm_address::ConfigResource;
use berm_config::Node;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Generator, Subject};
use berm_syntax::{Expr, ExprKind, Shape};
use berm_value::{Step, Value};
use std::collections::{BTreeMap, HashMap};

/// Leaves out the inline lists of which a separate resource, generated, stored or only declared, owns a part.
pub fn withhold_parts(subjects: &mut [Subject], generator: &Generator) {
    let mut by_id: HashMap<String, Vec<&str>> = HashMap::new();
    for part in subjects
        .iter()
        .map(|subject| &subject.handle)
        .chain(&generator.neighbours)
    {
        if let Some((pointer, lists)) = link_to_whole(&part.kind, part.value())
            && let Some(id) = text(part.value(), pointer)
        {
            by_id.entry(id.to_owned()).or_default().extend(lists);
        }
    }
    let mut by_block: HashMap<ConfigResource, Vec<&str>> = HashMap::new();
    for (wholes, lists) in generator
        .object_reader
        .graph()
        .nodes()
        .iter()
        .filter_map(|node| declared_part(generator, node))
    {
        wholes
            .into_iter()
            .for_each(|whole| by_block.entry(whole).or_default().extend(lists));
    }
    for subject in subjects {
        let existing = text(subject.handle.value(), "id").and_then(|id| by_id.get(id));
        subject.withheld.extend(
            existing
                .into_iter()
                .chain(by_block.get(&subject.address.config()))
                .flatten(),
        );
    }
}

/// The blocks that a block may be a part of, as far as can be told without evaluating it.
fn declared_part(
    generator: &Generator,
    node: &Node,
) -> Option<(Vec<ConfigResource>, &'static [&'static str])> {
    let block = node.block()?;
    let graph = generator.object_reader.graph();
    let (pointer, _) = link_to_whole(&block.name.kind, &object([]))?;
    let (content, ..) = block
        .body
        .partial(&Shape::new(&[pointer, "type", "egress"], &[]));
    let literal = |expr: &Expr| {
        if let ExprKind::Literal(value) = &*expr.kind {
            value.clone()
        } else {
            Value::dynamic()
        }
    };
    let written = object(
        content
            .attributes
            .iter()
            .map(|(name, attribute)| (&**name, literal(&attribute.expr))),
    );
    let used = content.attributes.get(pointer)?.expr.traversals();
    let is_direct = used
        .iter()
        .all(|reference| reference.root.starts_with("aws_"));
    let is_named = |whole: &ConfigResource| {
        let name = Some(&*whole.name.name);
        used.iter().any(|reference| {
            reference.root == whole.name.kind
                && reference.steps.first().and_then(Step::as_name) == name
        })
    };
    let nearest = graph
        .nearest_resources(node.id)
        .into_iter()
        .filter_map(|id| graph.node(id).resource());
    let is_container =
        |whole: &ConfigResource| whole.name.kind.ends_with(pointer.trim_end_matches("_id"));
    let wholes = nearest.filter(|whole| is_container(whole) && (!is_direct || is_named(whole)));
    Some((
        wholes.collect(),
        link_to_whole(&block.name.kind, &written)?.1,
    ))
}

/// An error for each generated rule resource that has a rule of another one.
pub fn shared_rules(subjects: &[Subject], generator: &Generator) -> Diagnostics {
    let mut owners = BTreeMap::new();
    let mut errors = Diagnostics::new();
    let existing = generator.neighbours.iter().map(|handle| (handle, None));
    for (handle, generated) in existing.chain(
        subjects
            .iter()
            .map(|subject| (&subject.handle, Some(&subject.address))),
    ) {
        let declared = if is_rule(&handle.kind) {
            Declared::new(&handle.kind, handle.value())
        } else {
            None
        };
        let Some((declared, address)) = declared.zip(generated.or(handle.address.as_ref())) else {
            continue;
        };
        for rule in declared.rules {
            let other = owners.insert((declared.group.clone(), rule.clone()), address);
            if let Some(other) = other.filter(|other| generated.is_some() && *other != address) {
                let detail = format!(
                    "{address} and {other} would both own the rule {rule} of {}.",
                    declared.group
                );
                errors.push(
                    Diagnostic::error("A rule would have two owners", detail)
                        .hint("Import it only once."),
                );
            }
        }
    }
    errors
}
