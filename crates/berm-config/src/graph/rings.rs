//! Breaks cycles that run through arguments which an object can be created without and given afterwards.

use super::node::Split;
use super::{Graph, NodeId, NodeKind};
use crate::ResourceBlock;
use berm_address::ResourceName;
use berm_diagnostic::Span;
use berm_syntax::{Body, Shape};
use std::collections::{BTreeSet, HashSet};

/// Names the arguments of a resource type that can wait.
pub type LateArguments<'a> = &'a dyn Fn(&ResourceName) -> &'static [&'static str];

/// What one node needs only for arguments that can wait.
#[derive(Default)]
pub(super) struct Late {
    pub arguments: &'static [&'static str],
    pub references: HashSet<Span>,
    pub needs: BTreeSet<NodeId>,
}

impl Late {
    pub fn of(block: &ResourceBlock, arguments: &'static [&'static str]) -> Self {
        if arguments.is_empty() {
            return Self::default();
        }
        let kinds: Vec<_> = arguments
            .iter()
            .map(|name| (*name, 0))
            .chain([("dynamic", 1)])
            .collect();
        let (mut content, ..) = block.body.partial(&Shape::new(arguments, &kinds));
        content
            .blocks
            .retain(|nested| arguments.contains(&&**nested.generated_kind()));
        let body = Body::new(
            content.attributes.into_values().collect(),
            content.blocks,
            block.span.clone(),
        );
        Self {
            arguments,
            references: body
                .traversals()
                .into_iter()
                .map(|used| used.span)
                .collect(),
            needs: BTreeSet::new(),
        }
    }
}

/// Breaks the cycles that late arguments can break. `late` has an entry for each node. Whatever needs a member of a
/// cycle from outside waits for its completions.
pub(super) fn split_rings(graph: &mut Graph, mut late: Vec<Late>) {
    if late.iter().all(|late| late.needs.is_empty()) {
        return;
    }
    open_modules(graph, &mut late);
    let mut late: Vec<Option<Late>> = late.into_iter().map(Some).collect();
    for members in graph.components() {
        let ring: HashSet<NodeId> = members.iter().copied().collect();
        let closes_ring = |late: &Late| late.needs.iter().any(|need| ring.contains(need));
        let splits = members
            .iter()
            .filter_map(|id| Some((*id, late.get_mut(id.index())?.take().filter(closes_ring)?)));
        let outsiders = graph.nodes.len();
        let completions: Vec<NodeId> = splits
            .collect::<Vec<_>>()
            .into_iter()
            .map(|(id, late)| split(graph, id, late, &ring))
            .collect();
        if completions.is_empty() {
            continue;
        }
        for node in graph.nodes.iter_mut().take(outsiders) {
            node.keyed_needs.retain(|need, _| !ring.contains(need));
            if !ring.contains(&node.id) && node.needs.iter().any(|need| ring.contains(need)) {
                node.needs.extend(&completions);
            }
        }
    }
}

/// A reference to a whole module waits for all that is in it, though its value is only the outputs. In a cycle
/// that a late argument could break, it waits for those alone. `depends_on` still waits for all.
fn open_modules(graph: &mut Graph, late: &mut [Late]) {
    for members in graph
        .components()
        .into_iter()
        .filter(|members| members.len() > 1)
    {
        let ring: HashSet<NodeId> = members.iter().copied().collect();
        let mut waiting = members
            .iter()
            .filter_map(|id| late.get(id.index()))
            .flat_map(|late| &late.needs);
        if !waiting.any(|need| ring.contains(need)) {
            continue;
        }
        for id in members {
            let node = graph.node(id);
            let is_read = |need: &&NodeId| ring.contains(need) && !node.declared.contains(need);
            let opened = node
                .needs
                .iter()
                .filter(is_read)
                .filter_map(|need| Some((*need, outputs_of(graph, *need)?)));
            let opened: Vec<_> = if matches!(node.kind, NodeKind::Close) {
                Vec::new()
            } else {
                opened.collect()
            };
            let Some(node) = graph.nodes.get_mut(id.index()) else {
                continue;
            };
            for (close, outputs) in opened {
                let is_replaced = |need: &NodeId| *need == close || outputs.contains(need);
                node.needs.retain(|need| !is_replaced(need));
                node.keyed_needs.retain(|need, _| !is_replaced(need));
                node.subscripts.retain(|need, _| !is_replaced(need));
                node.needs.extend(&outputs);
                if let Some(late) = late.get_mut(id.index())
                    && late.needs.remove(&close)
                {
                    late.needs.extend(outputs);
                }
            }
        }
    }
}

/// If `close` waits for a module, the nodes that make up the value of that module.
fn outputs_of(graph: &Graph, close: NodeId) -> Option<BTreeSet<NodeId>> {
    let members = graph
        .index
        .modules
        .get(&graph.node(close).module)
        .filter(|members| members.close == Some(close))?;
    Some(
        members
            .outputs
            .values()
            .copied()
            .chain(members.expand)
            .collect(),
    )
}

fn split(graph: &mut Graph, id: NodeId, late: Late, ring: &HashSet<NodeId>) -> NodeId {
    let module = graph.node(id).module.clone();
    let completion = graph.add(&module, NodeKind::Completion(id));
    if let Some(node) = graph.nodes.get_mut(id.index()) {
        node.needs
            .retain(|need| !late.needs.contains(need) || !ring.contains(need));
        node.split = Some(Split {
            completion,
            arguments: late.arguments,
            references: late.references,
        });
    }
    let mut needs = late.needs;
    needs.insert(id);
    if let Some(node) = graph.nodes.last_mut() {
        node.needs.extend(&needs);
    }
    completion
}
