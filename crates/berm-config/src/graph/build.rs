//! Builds the graph: its nodes, its edges, and then an order for them.

use super::edges::add_edges;
use super::node::{Node, NodeId};
use super::nodes::add_nodes;
use super::rings::{LateArguments, split_rings};
use super::{Graph, cycle};
use crate::Config;
use berm_address::ProviderConfig;
use berm_diagnostic::Diagnostics;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// Builds the graph of a configuration. `extra_providers` are configurations that only stored objects use.
pub fn build_graph(
    config: &Config,
    extra_providers: &BTreeSet<ProviderConfig>,
    late: LateArguments,
) -> Result<Graph, Diagnostics> {
    let mut graph = Graph::default();
    let mut diagnostics = Diagnostics::new();
    add_nodes(&mut graph, config, extra_providers, &mut diagnostics);
    if !diagnostics.has_errors() {
        let late = add_edges(&mut graph, config, extra_providers, late, &mut diagnostics);
        split_rings(&mut graph, late);
    }
    diagnostics.into_result(())?;
    graph.order = sort(&graph)?;
    graph.upstream = find_upstream(&graph, |_, _| true);
    if graph.nodes.iter().any(|node| !node.import_needs.is_empty()) {
        graph.upstream_without_imports = Some(find_upstream(&graph, |node, need| {
            !node.import_needs.contains(need)
        }));
    }
    Ok(graph)
}

fn sort(graph: &Graph) -> Result<Vec<NodeId>, Diagnostics> {
    let mut order = Vec::new();
    let mut cycles = Diagnostics::new();
    for component in graph.components() {
        let members: Vec<&Node> = component.into_iter().map(|id| graph.node(id)).collect();
        match members.as_slice() {
            [only] if !only.needs.contains(&only.id) => order.push(only.id),
            _ => cycles.push(cycle::cycle(graph, members)),
        }
    }
    cycles.into_result(order)
}

/// For each node, the resources that it reaches by the edges that `follows` accepts.
fn find_upstream(graph: &Graph, follows: impl Fn(&Node, &NodeId) -> bool) -> Vec<Arc<[NodeId]>> {
    let mut found: HashMap<NodeId, Arc<[NodeId]>> = HashMap::with_capacity(graph.nodes.len());
    for node in graph.in_order() {
        let needs = || node.needs.iter().filter(|need| follows(node, need));
        let inherited: Vec<_> = needs()
            .filter_map(|need| found.get(need))
            .filter(|all| !all.is_empty())
            .collect();
        let mut all: Vec<NodeId> = needs()
            .copied()
            .filter(|need| graph.node(*need).block().is_some())
            .collect();
        let resources = match inherited.as_slice() {
            [only] if all.is_empty() => Arc::clone(only),
            _ => {
                all.extend(inherited.iter().flat_map(|resources| resources.iter()));
                all.sort();
                all.dedup();
                all.into()
            }
        };
        found.insert(node.id, resources);
    }
    graph
        .nodes
        .iter()
        .map(|node| found.remove(&node.id).unwrap_or_default())
        .collect()
}
