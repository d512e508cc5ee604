//! Builds the graph: its nodes, its edges, and then an order for them.

use super::node::{Node, NodeId};
use super::rings::LateArguments;
use super::{Graph, cycle};
use crate::Config;
use berm_address::ProviderConfig;
use berm_diagnostic::Diagnostics;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

impl Graph {
    /// Builds the graph of a configuration. `extra_providers` are configurations that only stored objects use.
    pub fn build(
        config: &Config,
        extra_providers: &BTreeSet<ProviderConfig>,
        late: LateArguments,
    ) -> Result<Self, Diagnostics> {
        let mut graph = Self::default();
        let mut diagnostics = Diagnostics::new();
        graph.add_nodes(config, extra_providers, &mut diagnostics);
        if !diagnostics.has_errors() {
            let late = graph.add_edges(config, extra_providers, late, &mut diagnostics);
            graph.split_rings(late);
        }
        diagnostics.into_result(())?;
        graph.order = graph.sort()?;
        graph.upstream = graph.find_upstream(|_, _| true);
        if graph.nodes.iter().any(|node| !node.import_needs.is_empty()) {
            graph.upstream_without_imports =
                Some(graph.find_upstream(|node, need| !node.import_needs.contains(need)));
        }
        Ok(graph)
    }

    fn sort(&self) -> Result<Vec<NodeId>, Diagnostics> {
        let mut order = Vec::new();
        let mut cycles = Diagnostics::new();
        for component in self.components() {
            let members: Vec<&Node> = component.into_iter().map(|id| self.node(id)).collect();
            match members.as_slice() {
                [only] if !only.needs.contains(&only.id) => order.push(only.id),
                _ => cycles.push(cycle::cycle(self, members)),
            }
        }
        cycles.into_result(order)
    }

    /// For each node, the resources that it reaches by the edges that `follows` accepts.
    fn find_upstream(&self, follows: impl Fn(&Node, &NodeId) -> bool) -> Vec<Arc<[NodeId]>> {
        let mut found: HashMap<NodeId, Arc<[NodeId]>> = HashMap::with_capacity(self.nodes.len());
        for node in self.in_order() {
            let needs = || node.needs.iter().filter(|need| follows(node, need));
            let inherited: Vec<_> = needs()
                .filter_map(|need| found.get(need))
                .filter(|all| !all.is_empty())
                .collect();
            let mut all: Vec<NodeId> = needs()
                .copied()
                .filter(|need| self.node(*need).block().is_some())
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
        self.nodes
            .iter()
            .map(|node| found.remove(&node.id).unwrap_or_default())
            .collect()
    }
}
