//! The one graph of a configuration. Its nodes are blocks and its edges are references. Once built, it never changes.

mod build;
mod cycle;
mod edges;
mod index;
mod node;
mod nodes;
mod rings;
mod subscripts;

pub use build::build_graph;
pub use node::{Node, NodeId, NodeKind, Split};
pub use rings::LateArguments;
pub use subscripts::Subscript;

use berm_address::{ConfigResource, Mode, ModulePath, ProviderConfig};
use petgraph::graph::{DiGraph, NodeIndex};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

/// The managed resources whose pending changes make a data source wait for the apply.
#[derive(Debug, Default)]
pub struct Blockers {
    pub whole: BTreeSet<NodeId>,
    /// Those that it refers to itself, of which only the instances that it reads count.
    pub read: BTreeSet<NodeId>,
}

#[derive(Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    index: index::Index,
    /// Every node after all that it needs.
    order: Vec<NodeId>,
    /// For each node, the resources that it needs directly or not.
    upstream: Vec<Arc<[NodeId]>>,
    /// The same without the references of `import` blocks. `None` if they add none.
    upstream_without_imports: Option<Vec<Arc<[NodeId]>>>,
}

impl Graph {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// `id` must come from this graph.
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// Every node after all that it needs.
    pub fn in_order(&self) -> impl DoubleEndedIterator<Item = &Node> {
        self.order.iter().map(|id| self.node(*id))
    }

    pub fn resource(&self, address: &ConfigResource) -> Option<NodeId> {
        self.index.resources.get(address).copied()
    }

    pub fn action(&self, address: &ConfigResource) -> Option<NodeId> {
        self.index.actions.get(address).copied()
    }

    /// The actions that the changes of a resource may trigger.
    pub fn triggered_actions(&self, node: &Node) -> Vec<NodeId> {
        let triggers = node
            .block()
            .into_iter()
            .flat_map(|block| &block.lifecycle.action_triggers);
        let named = triggers.flat_map(|trigger| &trigger.actions);
        named
            .filter_map(|action| {
                self.action(&ConfigResource {
                    module: node.module.clone(),
                    name: action.name.clone(),
                })
            })
            .collect()
    }

    pub fn provider(&self, address: &ProviderConfig) -> Option<NodeId> {
        self.index.providers.get(&address.block()).copied()
    }

    /// The nodes that wait for all of `module`: its own, and that of each module around it.
    pub fn closes(&self, module: &ModulePath) -> impl Iterator<Item = NodeId> {
        let modules = std::iter::successors(Some(module.clone()), |path| Some(path.parent()?.0));
        modules.filter_map(|path| self.index.modules.get(&path)?.close)
    }

    /// The provider configurations that some block uses.
    pub fn used_providers(&self) -> BTreeSet<&ProviderConfig> {
        self.nodes.iter().filter_map(Node::used_provider).collect()
    }

    /// The resources that `id` needs, directly or not, in order.
    pub fn upstream_resources(&self, id: NodeId) -> &[NodeId] {
        self.upstream
            .get(id.index())
            .map_or(&[], |resources| resources)
    }

    /// The upstream resources, without those that only an `import` block needs, whose work is over once the plan is made.
    pub fn upstream_resources_without_imports(&self, id: NodeId) -> &[NodeId] {
        let upstream = self
            .upstream_without_imports
            .as_ref()
            .unwrap_or(&self.upstream);
        upstream.get(id.index()).map_or(&[], |resources| resources)
    }

    /// The resources that `id` refers to itself, or by way of variables, locals and outputs.
    pub fn nearest_resources(&self, id: NodeId) -> BTreeSet<NodeId> {
        let mut seen = BTreeSet::new();
        let mut queue = vec![id];
        while let Some(node) = queue.pop().map(|id| self.node(id)) {
            let is_conduit = |id: &NodeId| {
                !matches!(
                    self.node(*id).kind,
                    NodeKind::Resource(..) | NodeKind::Provider(_)
                )
            };
            queue.extend(
                node.needs
                    .iter()
                    .copied()
                    .filter(|need| seen.insert(*need))
                    .filter(is_conduit),
            );
        }
        seen.into_iter()
            .filter(|id| self.node(*id).block().is_some())
            .collect()
    }

    /// `roots` and all that they need, as a flag for each node.
    pub fn closure(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut included = vec![false; self.nodes.len()];
        let mut queue: Vec<NodeId> = roots.into_iter().collect();
        while let Some(id) = queue.pop() {
            if let Some(flag @ false) = included.get_mut(id.index()) {
                *flag = true;
                queue.extend(&self.node(id).needs);
                queue.extend(self.node(id).split.as_ref().map(|split| split.completion));
            }
        }
        included
    }

    /// `roots` and all that needs them, as a flag for each node.
    pub fn users(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut flags = vec![false; self.nodes.len()];
        let mut queue: Vec<NodeId> = roots.into_iter().collect();
        let mut users: HashMap<NodeId, Vec<NodeId>> = HashMap::new();
        if !queue.is_empty() {
            for node in self.nodes.iter() {
                let completion = node.split.as_ref().map(|split| &split.completion);
                for need in node.needs.iter().chain(completion) {
                    users.entry(*need).or_default().push(node.id);
                }
            }
        }
        while let Some(id) = queue.pop() {
            if let Some(flag) = flags.get_mut(id.index()) {
                *flag = true;
            }
            queue.extend(users.remove(&id).unwrap_or_default());
        }
        flags
    }

    pub fn read_blockers(&self, data: &Node) -> Blockers {
        let mut blockers = BTreeSet::new();
        if matches!(&data.kind, NodeKind::Resource(block, _) if block.has_conditions()) {
            blockers.extend(self.upstream_resources(data.id));
        }
        let modules =
            std::iter::successors(Some(data.module.clone()), |path| Some(path.parent()?.0));
        // A data source that refers to a module as a whole also takes on the `depends_on` of that module's call.
        let whole = data
            .needs
            .iter()
            .map(|id| self.node(*id))
            .filter(|node| matches!(node.kind, NodeKind::Close));
        let modules = modules.chain(whole.map(|close| close.module.clone()));
        let calls = modules
            .filter_map(|path| self.index.modules.get(&path)?.expand)
            .map(|id| self.node(id));
        for (id, is_own) in calls
            .chain([data])
            .flat_map(|node| node.declared.iter().map(|id| (id, node.id == data.id)))
        {
            match &self.node(*id).kind {
                // Only a module call waits for what a data source in its `depends_on` needs.
                NodeKind::Resource(block, _) if is_own || block.name.mode == Mode::Managed => {
                    blockers.insert(*id);
                }
                _ => blockers.extend(self.upstream_resources(*id)),
            }
        }
        let is = |mode, id: &NodeId| {
            self.node(*id)
                .block()
                .is_some_and(|block| block.name.mode == mode)
        };
        blockers.retain(|id| is(Mode::Managed, id));
        let named = data
            .references
            .iter()
            .map(|(id, _)| *id)
            .filter(|id| is(Mode::Managed, id));
        let read = if is(Mode::Data, &data.id) {
            named.collect()
        } else {
            Default::default()
        };
        Blockers {
            whole: blockers,
            read,
        }
    }

    /// The `included` resources that ask for `create_before_destroy`, and all that those need.
    pub fn create_before_destroy(&self, included: impl Fn(NodeId) -> bool) -> Vec<bool> {
        let asks = |node: &&Node| {
            node.block()
                .is_some_and(|block| block.lifecycle.create_before_destroy)
        };
        self.closure(
            self.nodes
                .iter()
                .filter(asks)
                .map(|node| node.id)
                .filter(|id| included(*id)),
        )
    }

    /// The sets of nodes that all need each other, each after those that it needs.
    fn components(&self) -> Vec<Vec<NodeId>> {
        let edges = self
            .nodes
            .iter()
            .flat_map(|node| node.needs.iter().map(|need| (node.id.0, need.0)));
        let mut graph = DiGraph::<(), ()>::from_edges(edges);
        while graph.node_count() < self.nodes.len() {
            graph.add_node(());
        }
        let ids = |component: Vec<NodeIndex>| {
            component
                .iter()
                .map(|index| NodeId(index.index() as u32))
                .collect()
        };
        petgraph::algo::kosaraju_scc(&graph)
            .into_iter()
            .map(ids)
            .collect()
    }

    fn add(&mut self, module: &ModulePath, kind: NodeKind) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        self.nodes.push(Node {
            id,
            module: module.clone(),
            kind,
            needs: Vec::new(),
            keyed_needs: BTreeMap::new(),
            subscripts: BTreeMap::new(),
            guards: Vec::new(),
            references: Vec::new(),
            inputs: Vec::new(),
            split: None,
            provider_key: None,
            declared: Vec::new(),
            import_needs: Vec::new(),
        });
        id
    }
}
