//! What a plan takes in, given `-target`, `-exclude` and the round that it is.

use berm_address::{ConfigResource, ModuleInstance, ModulePath, ResourceInstance, Selector};
use berm_config::{Graph, Node, NodeId, NodeKind};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

type Selectors<'a> = std::rc::Rc<[&'a Selector]>;

pub(crate) struct Selection<'a> {
    graph: &'a Graph,
    targets: &'a [Selector],
    excludes: Vec<Selector>,
    /// The blocks that a target names, as opposed to those that one needs.
    named: HashSet<NodeId>,
    /// The named blocks and all that they need, without what only outputs and providers add.
    needed: Vec<bool>,
    included: Vec<bool>,
    /// The nodes that are needed only in some instances of their module: in those that take as many first steps with
    /// one of the targets as the number says.
    confined: HashMap<NodeId, Vec<(usize, Selectors<'a>)>>,
    /// The nodes whose objects stay as they are, even if something needs their values.
    spared: Vec<bool>,
}

fn flag(flags: &[bool], id: NodeId) -> bool {
    flags.get(id.index()) == Some(&true)
}

impl<'a> Selection<'a> {
    /// The named blocks, all that they need, and the root outputs that come from those alone. Or else everything but
    /// the excluded blocks and all that needs them.
    pub fn new(graph: &'a Graph, targets: &'a [Selector], excludes: &[Selector]) -> Self {
        let excludes: Vec<_> = excludes.iter().map(Selector::widened).collect();
        let mut selection = Self {
            targets,
            excludes,
            ..Self::only(graph, [])
        };
        if targets.is_empty() {
            selection.included.fill(true);
            selection.needed.fill(true);
        } else {
            selection.take_in_targets();
        }
        let whole = touched(
            graph,
            selection
                .excludes
                .iter()
                .filter(|exclude| !exclude.has_key()),
        );
        let partly = touched(
            graph,
            selection
                .excludes
                .iter()
                .filter(|exclude| exclude.has_key()),
        );
        let users = graph
            .nodes()
            .iter()
            .filter(|node| node.needs.iter().any(|need| partly.contains(need)));
        selection.leave_out(users.map(|node| node.id).chain(whole));
        selection
    }

    /// A selection of only `roots` and all that they need.
    pub fn only(graph: &'a Graph, roots: impl IntoIterator<Item = NodeId>) -> Self {
        let included = graph.closure(roots);
        let none = vec![false; graph.nodes().len()];
        Self {
            graph,
            targets: &[],
            excludes: Vec::new(),
            named: HashSet::new(),
            needed: none.clone(),
            included,
            confined: HashMap::new(),
            spared: none,
        }
    }

    fn take_in_targets(&mut self) {
        let graph = self.graph;
        self.named = touched(graph, self.targets.iter());
        self.needed = graph.closure(self.named.iter().copied());
        self.included = self.needed.clone();
        self.confine();
        self.take_in_actions();
        let follows = |node: &&Node| {
            let upstream = graph.upstream_resources(node.id);
            let is_root_output = matches!(node.kind, NodeKind::Output(_)) && node.module.is_root();
            is_root_output && !upstream.is_empty() && upstream.iter().all(|id| self.includes(*id))
        };
        let outputs = graph.closure(graph.nodes().iter().filter(follows).map(|node| node.id));
        self.add_flags(outputs);
    }

    /// A change must not go without its actions, and what those need may have actions of its own.
    fn take_in_actions(&mut self) {
        loop {
            let included = self
                .graph
                .nodes()
                .iter()
                .filter(|node| self.includes(node.id));
            let actions = included.flat_map(|node| self.graph.triggered_actions(node));
            let missing: Vec<_> = actions.filter(|id| !self.includes(*id)).collect();
            if missing.is_empty() {
                return;
            }
            let needed = self.graph.closure(missing);
            self.add_flags(needed);
        }
    }

    /// A reference stays within its module instance, until the chain of references has left that module.
    fn confine(&mut self) {
        let is_keyed = |target: &&Selector| {
            target
                .module()
                .steps()
                .iter()
                .any(|(_, key)| !key.is_none())
        };
        let mut alike: BTreeMap<(ModulePath, Vec<NodeId>), Vec<&Selector>> = BTreeMap::new();
        for target in self.targets.iter().filter(is_keyed) {
            let roots = BTreeSet::from_iter(touched(self.graph, [target].into_iter()));
            alike
                .entry((target.module().path(), Vec::from_iter(roots)))
                .or_default()
                .push(target);
        }
        for ((path, roots), targets) in alike {
            let targets = std::rc::Rc::from(targets);
            let mut depths = HashMap::new();
            let mut queue: Vec<_> = roots.into_iter().map(|id| (id, usize::MAX)).collect();
            while let Some((id, depth)) = queue.pop() {
                let node = self.graph.node(id);
                let depth = depth.min(path.shared_depth(&node.module));
                if depths.get(&id).is_none_or(|known| depth < *known) {
                    depths.insert(id, depth);
                    let completion = node.split.as_ref().map(|split| &split.completion);
                    queue.extend(
                        node.needs
                            .iter()
                            .chain(completion)
                            .map(|need| (*need, depth)),
                    );
                }
            }
            for (id, depth) in depths {
                self.confined
                    .entry(id)
                    .or_default()
                    .push((depth, std::rc::Rc::clone(&targets)));
            }
        }
        let everywhere = self.graph.closure(touched(
            self.graph,
            self.targets.iter().filter(|target| !is_keyed(target)),
        ));
        self.confined.retain(|id, _| !flag(&everywhere, *id));
    }

    /// Takes in each node whose flag is set.
    fn add_flags(&mut self, flags: Vec<bool>) {
        for (included, flag) in self.included.iter_mut().zip(flags) {
            *included |= flag;
        }
    }

    /// Widens the selection by `roots` and all that they need.
    pub fn include(&mut self, roots: Vec<NodeId>) {
        let needed = self.graph.closure(roots);
        self.confined.retain(|id, _| !flag(&needed, *id));
        self.add_flags(needed);
    }

    /// Leaves out `roots` and all that needs them.
    pub fn leave_out(&mut self, roots: impl IntoIterator<Item = NodeId>) {
        let flags = self
            .included
            .iter_mut()
            .zip(&mut self.needed)
            .zip(&mut self.spared);
        for (((included, needed), spared), _) in flags
            .zip(self.graph.users(roots))
            .filter(|(_, is_user)| *is_user)
        {
            (*included, *needed, *spared) = (false, false, true);
        }
    }

    /// Keeps the objects of all other blocks as they are. Their values still count.
    pub fn keep_to(&mut self, blocks: &BTreeSet<ConfigResource>) {
        for (node, spared) in self.graph.nodes().iter().zip(&mut self.spared) {
            *spared |= node
                .resource()
                .is_some_and(|block| !blocks.contains(&block));
        }
    }

    pub fn includes(&self, id: NodeId) -> bool {
        flag(&self.included, id)
    }

    pub fn spares(&self, id: NodeId) -> bool {
        flag(&self.spared, id)
    }

    pub fn excludes(&self, instance: &ResourceInstance) -> bool {
        self.excludes
            .iter()
            .any(|exclude| exclude.contains(instance))
    }

    /// Whether the targets name an instance, and no exclusion does. With no targets, everything that is not excluded
    /// counts as named.
    pub fn names(&self, instance: &ResourceInstance) -> bool {
        (self.targets.is_empty() || self.targets.iter().any(|target| target.contains(instance)))
            && !self.excludes(instance)
    }

    /// Whether an included node is needed in this instance of its module, or of a module around it.
    pub fn reaches(&self, id: NodeId, module: &ModuleInstance) -> bool {
        self.confined.get(&id).is_none_or(|ways| {
            ways.iter()
                .any(|(depth, targets)| targets.iter().any(|target| target.agrees(module, *depth)))
        })
    }

    /// Whether the plan may change a declared instance.
    pub fn covers(&self, block: NodeId, instance: &ResourceInstance) -> bool {
        !self.spares(block) && self.takes_in(Some(block), instance)
    }

    /// A block that is only needed comes with all its instances. One that is named comes with the named ones. A module
    /// that is needed as a whole comes with the objects of blocks that it no longer has.
    pub fn takes_in(&self, block: Option<NodeId>, instance: &ResourceInstance) -> bool {
        let module = &instance.resource.module;
        let is_needed = |close: NodeId| flag(&self.needed, close) && self.reaches(close, module);
        match block {
            _ if self.targets.is_empty() => {
                self.names(instance) && block.is_none_or(|id| self.includes(id))
            }
            _ if self.names(instance) => true,
            Some(id) => self.includes(id) && !self.named.contains(&id) && self.reaches(id, module),
            None => self.graph.closes(&module.path()).any(is_needed),
        }
    }
}

fn touched<'s>(graph: &Graph, selectors: impl Iterator<Item = &'s Selector>) -> HashSet<NodeId> {
    let mut touched = HashSet::new();
    for selector in selectors {
        match selector.block() {
            Some(block) => touched.extend(graph.resource(&block)),
            None => {
                let is_inside = |node: &&Node| {
                    node.resource()
                        .is_some_and(|block| selector.touches(&block))
                };
                touched.extend(graph.nodes().iter().filter(is_inside).map(|node| node.id));
            }
        }
    }
    touched
}
