//! The graphs that `berm graph` draws, in the DOT language or for Mermaid. An edge leads to what its start waits for.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use berm_address::ModulePath;
use berm_config::{Graph, Node, NodeId};
use berm_plan::{Action, Change, Plan};

#[derive(Default)]
pub struct Diagram {
    /// The name and the label of each node, by module.
    nodes: BTreeMap<ModulePath, Vec<(String, String)>>,
    edges: Vec<(String, String)>,
}

impl Diagram {
    /// A diagram with only resources, and no edge that others already imply.
    pub fn of_resources(graph: &Graph) -> Self {
        let mut diagram = Self::default();
        let mut resources: Vec<&Node> = graph
            .nodes()
            .iter()
            .filter(|node| node.block().is_some())
            .collect();
        resources.sort_by_key(|node| &node.module);
        for node in resources {
            diagram.add(&node.module, node.to_string(), node.local_name());
            let upstream = graph.upstream_resources(node.id);
            let implied: HashSet<&NodeId> = upstream
                .iter()
                .flat_map(|id| graph.upstream_resources(*id))
                .collect();
            for id in upstream.iter().filter(|id| !implied.contains(id)) {
                diagram
                    .edges
                    .push((node.to_string(), graph.node(*id).to_string()));
            }
        }
        diagram
    }

    /// Every block, provider and module call.
    pub fn of_blocks(graph: &Graph) -> Self {
        let mut diagram = Self::default();
        let name = |node: &Node| match node.kind {
            berm_config::NodeKind::Completion(first) => {
                format!("{} (completion)", graph.node(first))
            }
            _ => node.to_string(),
        };
        for node in graph.nodes() {
            diagram.add(&node.module, name(node), name(node));
            diagram.edges.extend(
                node.needs
                    .iter()
                    .map(|need| (name(node), name(graph.node(*need)))),
            );
        }
        diagram
    }

    /// A diagram of each block with changes, and its changes. Those follow the references between blocks, and
    /// destruction follows the stored dependencies backwards.
    pub fn of_changes(graph: &Graph, plan: &Plan) -> Self {
        let mut diagram = Self::default();
        let mut changed = BTreeSet::new();
        let mut destroyed = BTreeMap::new();
        for change in plan
            .changes
            .iter()
            .filter(|change| change.action != Action::NoOp)
        {
            let block = change.address.config();
            if !matches!(change.action, Action::Delete | Action::Forget) {
                diagram.add_write(change);
                changed.insert(block.clone());
            }
            if change.action.deletes() || change.action == Action::Forget {
                diagram.add_removal(change);
                let used: &mut BTreeSet<_> = destroyed.entry(block).or_default();
                used.extend(
                    plan.prior_state
                        .current(&change.address)
                        .iter()
                        .flat_map(|object| &object.dependencies),
                );
            }
        }
        for block in &changed {
            diagram.add(&block.module, block.to_string(), block.name.to_string());
            let upstream = graph
                .resource(block)
                .map_or(&[][..], |id| graph.upstream_resources(id));
            for used in upstream.iter().filter_map(|id| graph.node(*id).resource()) {
                if changed.contains(&used) {
                    diagram.edges.push((block.to_string(), used.to_string()));
                }
            }
        }
        for (block, used) in &destroyed {
            diagram.add(
                &block.module,
                format!("{block} (removals)"),
                format!("{} (removals)", block.name),
            );
            for used in used.iter().filter(|used| destroyed.contains_key(**used)) {
                diagram
                    .edges
                    .push((format!("{used} (removals)"), format!("{block} (removals)")));
            }
        }
        diagram
    }

    fn add_write(&mut self, change: &Change) {
        let block = change.address.config();
        let verb = if change.action.creates() {
            "create"
        } else {
            "change"
        };
        let name = format!("{} ({verb})", change.slot());
        self.add(&block.module, name.clone(), name.clone());
        self.edges.push((block.to_string(), name));
    }

    fn add_removal(&mut self, change: &Change) {
        let block = change.address.config();
        let verb = if change.action == Action::Forget {
            "forget"
        } else {
            "destroy"
        };
        let name = format!("{} ({verb})", change.slot());
        self.add(&block.module, name.clone(), name.clone());
        self.edges
            .push((format!("{block} (removals)"), name.clone()));
        let created = format!("{} (create)", change.slot());
        match change.action {
            Action::DeleteThenCreate => self.edges.push((created, name)),
            Action::CreateThenDelete => self.edges.push((name, created)),
            _ => {}
        }
    }

    fn add(&mut self, module: &ModulePath, name: String, label: String) {
        self.nodes
            .entry(module.clone())
            .or_default()
            .push((name, label));
    }

    pub fn dot(&self) -> String {
        let quote = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        let mut dot =
            "digraph G {\n  rankdir = \"RL\";\n  node [shape = rect, fontname = \"sans-serif\"];\n"
                .to_owned();
        for (module, nodes) in &self.nodes {
            let indent = if module.is_root() { "  " } else { "    " };
            if !module.is_root() {
                dot += &format!("  subgraph \"cluster_{module}\" {{\n");
                dot += &format!("    label = \"{module}\"\n    fontname = \"sans-serif\"\n");
            }
            for (name, label) in nodes {
                dot += &format!("{indent}{} [label={}];\n", quote(name), quote(label));
            }
            if !module.is_root() {
                dot += "  }\n";
            }
        }
        for (from, to) in &self.edges {
            dot += &format!("  {} -> {};\n", quote(from), quote(to));
        }
        dot + "}\n"
    }

    pub fn mermaid(&self) -> String {
        let mut text = "flowchart RL\n".to_owned();
        // Mermaid's names allow few characters, so nodes are numbered.
        let mut numbers = HashMap::new();
        for (position, (module, nodes)) in self.nodes.iter().enumerate() {
            if !module.is_root() {
                text += &format!("  subgraph m{position}[\"{module}\"]\n");
            }
            for (name, label) in nodes {
                let number = numbers.len();
                numbers.insert(name, number);
                text += &format!("  n{number}[\"{}\"]\n", mermaid_text(label));
            }
            if !module.is_root() {
                text += "  end\n";
            }
        }
        for (from, to) in &self.edges {
            if let Some((from, to)) = numbers.get(from).zip(numbers.get(to)) {
                text += &format!("  n{from} --> n{to}\n");
            }
        }
        text
    }
}

/// An instance's key is the user's text, and Mermaid would read markup in it.
fn mermaid_text(label: &str) -> String {
    let mut text = String::new();
    for character in label.chars() {
        if character.is_alphanumeric() || " ._-/()[]".contains(character) {
            text.push(character);
        } else {
            text += &format!("#{};", u32::from(character));
        }
    }
    text
}
