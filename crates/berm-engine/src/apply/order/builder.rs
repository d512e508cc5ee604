//! Turns a plan into tasks, and into the edges between them.

use super::dependencies::{Group, Groups, Stage, dependency_edges};
use super::destructions::Destructions;
use super::task::Task;
use crate::apply::untangle::{Edge, Strength};
use crate::selection::Selection;
use berm_address::{ConfigResource, InstanceKey, Mode, ProviderConfig, ResourceInstance};
use berm_config::{Graph, Node, NodeId, NodeKind};
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change, Plan, PlanMode};
use berm_state::Slot;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub(super) struct Builder<'a> {
    pub graph: &'a Graph,
    pub plan: &'a Plan,
    /// The first tasks are the nodes, in their order. As many barriers follow, each passed when its node is complete.
    pub tasks: Vec<Task<'a>>,
    pub edges: Vec<Edge>,
    pub providers: BTreeSet<ProviderConfig>,
    groups: BTreeMap<ConfigResource, Groups<'a>>,
    /// The `Change` task of each instance.
    pub changing: HashMap<&'a ResourceInstance, usize>,
    /// The `Complete` task of each new object in a cycle.
    pub completing: HashMap<&'a ResourceInstance, usize>,
    /// The `Delete` task of each object.
    pub deleting: HashMap<Slot, usize>,
    /// The `Change` tasks of a block that have one key, in all instances of its module.
    by_key: HashMap<(NodeId, &'a InstanceKey), Vec<usize>>,
    /// The `ConfigureAsStored` task of each provider that has one.
    as_stored: HashMap<&'a ProviderConfig, usize>,
}

/// The provider configurations that the changes, the steps and the actions call.
fn providers_with_work(plan: &Plan) -> BTreeSet<ProviderConfig> {
    let mut providers = BTreeSet::new();
    for change in &plan.changes {
        if !matches!(change.action, Action::NoOp | Action::Forget) {
            providers.insert(change.provider.block());
        }
    }
    for step in &plan.rollout.steps {
        for target in step.op.targets() {
            providers.insert(target.provider.block());
        }
    }
    for invocation in &plan.invocations {
        providers.insert(invocation.provider.clone());
    }
    providers
}

/// By node, whether the apply evaluates it.
fn included_nodes(graph: &Graph, plan: &Plan, providers: &BTreeSet<ProviderConfig>) -> Vec<bool> {
    let needed: Vec<_> = providers
        .iter()
        .filter_map(|provider| graph.provider(provider))
        .collect();
    // A destroy evaluates only what its providers need.
    if plan.mode == PlanMode::Destroy {
        return graph.closure(needed);
    }
    if plan.only_invokes() {
        let invocations = plan.invocations.iter();
        let actions =
            invocations.filter_map(|invocation| graph.action(&invocation.action.0.config()));
        return graph.closure(actions);
    }
    let mut selection = Selection::new(graph, &plan.targets, &plan.excludes);
    let deferred = plan.deferred.iter();
    selection.leave_out(deferred.filter_map(|deferred| graph.resource(&deferred.block)));
    selection.include(needed);
    graph
        .nodes()
        .iter()
        .map(|node| selection.includes(node.id))
        .collect()
}

impl<'a> Builder<'a> {
    /// Starts with the tasks of the nodes, and no edges.
    pub fn new(graph: &'a Graph, plan: &'a Plan) -> Self {
        let mut providers = providers_with_work(plan);
        let included = included_nodes(graph, plan, &providers);
        let mut tasks = Vec::new();
        for (node, is_included) in graph.nodes().iter().zip(included) {
            if !is_included {
                tasks.push(Task::Barrier);
                continue;
            }
            tasks.push(Task::Node(node));
            // An ephemeral resource is in no plan, and is opened anew.
            providers.extend(ephemeral_provider(node).cloned());
        }
        tasks.extend(graph.nodes().iter().map(|_| Task::Barrier));
        Self {
            graph,
            plan,
            tasks,
            edges: Vec::new(),
            providers,
            groups: BTreeMap::new(),
            changing: HashMap::new(),
            completing: HashMap::new(),
            deleting: HashMap::new(),
            by_key: HashMap::new(),
            as_stored: HashMap::new(),
        }
    }

    /// Has a provider configured from the state first, for the destructions that come before any change.
    pub fn add_stored_provider(&mut self, provider: &'a ProviderConfig) {
        let task = self.add(Task::ConfigureAsStored(provider));
        self.as_stored.insert(provider, task);
        // The stored configuration must never take the place of the new one.
        if let Some(node) = self.graph.provider(provider) {
            self.require(task, node.index());
        }
    }

    /// Adds a task, and gives its number.
    pub fn add(&mut self, task: Task<'a>) -> usize {
        self.tasks.push(task);
        self.tasks.len() - 1
    }

    /// Adds an edge that is never given up.
    pub fn require(&mut self, first: usize, then: usize) {
        self.edges.push((first, then, Strength::Required));
    }

    /// Adds an edge that is given up if it would close a cycle.
    pub fn prefer(&mut self, first: usize, then: usize) {
        self.edges.push((first, then, Strength::Cautious));
    }

    /// The barrier that is passed when all work of a node is done.
    pub fn complete(&self, id: NodeId) -> usize {
        self.graph.nodes().len() + id.index()
    }

    /// Adds a task that starts after `node` is evaluated, and that what needs `node` waits for.
    pub fn add_within(&mut self, node: NodeId, task: Task<'a>) -> usize {
        let task = self.add(task);
        self.require(node.index(), task);
        self.require(task, self.complete(node));
        task
    }

    /// Puts a task into the group of its block, stage and stored dependencies.
    fn join_group(&mut self, task: usize, stage: Stage, change: &'a Change) {
        let object = self
            .plan
            .prior_state
            .object(&change.address, change.deposed.as_ref());
        let stored = object.map(|object| &object.dependencies);
        let group = self
            .groups
            .entry(change.address.config())
            .or_default()
            .entry((stage, stored))
            .or_insert_with(|| {
                self.tasks.extend([Task::Barrier, Task::Barrier]);
                let partial = object.map(|object| &object.partial_dependencies);
                Group {
                    start: self.tasks.len() - 2,
                    end: self.tasks.len() - 1,
                    provider: &change.provider,
                    partial,
                }
            });
        self.edges.extend([
            (group.start, task, Strength::Required),
            (task, group.end, Strength::Required),
        ]);
    }

    pub fn add_changes(&mut self) -> Result<(), Diagnostic> {
        for change in &self.plan.changes {
            let stage = match change.action {
                Action::Update => Stage::Update,
                Action::Create
                | Action::DeleteThenCreate
                | Action::CreateThenDelete
                | Action::Read => Stage::Create,
                Action::NoOp | Action::Delete | Action::Forget => continue,
            };
            let Some(id) = self.graph.resource(&change.address.config()) else {
                let detail = format!(
                    "It changes {}, which no block declares. Make a new plan.",
                    change.address
                );
                return Err(Diagnostic::error(
                    "The plan no longer fits the configuration",
                    detail,
                ));
            };
            let node = self.graph.node(id);
            let task = match (node.split.as_ref().map(|split| split.completion), stage) {
                (None, _) => self.add_within(id, Task::Change(node, change)),
                // An object in a cycle that exists already has its id, so it changes once, with all its arguments.
                (Some(completion), Stage::Update) => {
                    self.add_within(completion, Task::Change(node, change))
                }
                (Some(completion), _) => {
                    let task = self.add_within(id, Task::Change(node, change));
                    if change.action.creates() {
                        let completing = self.add_within(completion, Task::Complete(node, change));
                        self.completing.insert(&change.address, completing);
                    }
                    task
                }
            };
            self.join_group(task, stage, change);
            self.changing.insert(&change.address, task);
            self.by_key
                .entry((id, &change.address.key))
                .or_default()
                .push(task);
        }
        Ok(())
    }

    pub fn add_deletes(&mut self) {
        let still_used = self.plan.still_used();
        let Destructions { held, released } = Destructions::of(self.plan);
        for change in &self.plan.changes {
            match change.action {
                Action::NoOp | Action::Create | Action::Read | Action::Update => {}
                // What it stands for lives on under another owner.
                _ if released.contains(&change.slot()) => {}
                // The rollout has its own edges for this one, which keep traffic.
                _ if held.contains(&change.slot()) => self.add_held_delete(change),
                // The object itself stays, so nothing depends on when the state loses it.
                Action::Forget => _ = self.add(Task::Delete(change)),
                // An object that a deferred block still uses stays deposed until that block's round.
                Action::CreateThenDelete if still_used.contains(&change.address.config()) => {}
                Action::CreateThenDelete | Action::DeleteThenCreate | Action::Delete => {
                    self.add_delete(change)
                }
            }
        }
    }

    /// Adds a destruction of which the rollout says whether it comes before or after the object's successor.
    fn add_held_delete(&mut self, change: &'a Change) {
        let task = self.add(Task::Delete(change));
        self.deleting.insert(change.slot(), task);
        self.join_group(task, Stage::HeldDelete, change);
        // A rollout may leave the two unordered, as for a rule that moves to an unrelated group. Both write to one
        // address in the state, and a destruction that began first would take the new object out of it.
        if change.action.is_replace()
            && let Some(successor) = self.changing.get(&change.address)
        {
            self.edges.push((*successor, task, Strength::Apart));
        }
        if let Some(provider) = self.graph.provider(&change.provider) {
            self.require(provider.index(), task);
        }
    }

    fn add_delete(&mut self, change: &'a Change) {
        let is_late = match change.action {
            // A deposed object is what `create_before_destroy` has left. Any other may have lost its block, so only the
            // state still knows that setting.
            Action::Delete => {
                let stored = self.plan.prior_state.current(&change.address);
                change.deposed.is_some()
                    || stored.is_some_and(|object| object.create_before_destroy)
            }
            action => action == Action::CreateThenDelete,
        };
        let stage = if is_late {
            Stage::LateDelete
        } else {
            Stage::EarlyDelete
        };
        let task = self.add(Task::Delete(change));
        self.join_group(task, stage, change);
        self.deleting.insert(change.slot(), task);
        if let Some(provider) = self.graph.provider(&change.provider) {
            match self.as_stored.get(&change.provider).copied() {
                // Configuring the provider anew ends the process that this task uses.
                Some(as_stored) if !is_late => {
                    self.require(as_stored, task);
                    self.require(task, provider.index());
                }
                // Any other destruction goes through the provider as it is configured today.
                _ => self.require(provider.index(), task),
            }
        }
        let Some(successor) = self.changing.get(&change.address).copied() else {
            return;
        };
        match change.action {
            // The new object may need what the old one holds, such as its name.
            Action::DeleteThenCreate => self.require(task, successor),
            // The old object serves until the new one exists.
            Action::CreateThenDelete => self.require(successor, task),
            // An earlier apply has deposed this object, and what took its place exists already.
            _ => self.prefer(successor, task),
        }
    }

    /// Has each node wait for those that it refers to.
    pub fn follow_references(&mut self) {
        for node in self.graph.nodes() {
            self.require(node.id.index(), self.complete(node.id));
            for need in &node.needs {
                match self.named_changes(node, *need) {
                    // A node that names only certain changing instances of a resource waits for those alone.
                    Some(tasks) => {
                        for task in tasks {
                            self.require(task, node.id.index());
                        }
                    }
                    None => self.require(self.complete(*need), node.id.index()),
                }
            }
        }
    }

    /// The tasks of the instances of `need` that `node` names by constant keys. `None` unless each of them changes.
    fn named_changes(&self, node: &Node, need: NodeId) -> Option<Vec<usize>> {
        let mut tasks = Vec::new();
        for key in node.keyed_needs.get(&need)? {
            tasks.extend(self.by_key.get(&(need, key))?);
        }
        Some(tasks)
    }

    /// Orders the destructions among each other and the changes, by what their objects depend on.
    pub fn follow_dependencies(&mut self) {
        self.edges
            .extend(dependency_edges(self.graph, &self.groups));
    }

    /// Drops each destruction that no target names, unless other work waits for it, as Terraform does. What the targets
    /// leave out may still use the object.
    pub fn skip_unneeded_deletes(&mut self) {
        let Plan { mode, targets, .. } = self.plan;
        if *mode == PlanMode::Destroy || targets.is_empty() {
            return;
        }
        let mut needs: HashMap<usize, Vec<usize>> = HashMap::new();
        for (first, then, _) in &self.edges {
            needs.entry(*then).or_default().push(*first);
        }
        let held = Destructions::of(self.plan).held;
        let mut queue = Vec::new();
        for (number, task) in self.tasks.iter().enumerate() {
            let is_wanted = match task {
                Task::Delete(change) => {
                    held.contains(&change.slot())
                        || targets
                            .iter()
                            .any(|target| target.contains(&change.address))
                }
                Task::Barrier => false,
                _ => true,
            };
            if is_wanted {
                queue.push(number);
            }
        }
        let mut wanted = HashSet::new();
        while let Some(task) = queue.pop() {
            wanted.insert(task);
            queue.extend(needs.remove(&task).unwrap_or_default());
        }
        for (number, task) in self.tasks.iter_mut().enumerate() {
            if !wanted.contains(&number) {
                *task = Task::Barrier;
            }
        }
    }

    /// Ends each provider after its last task.
    pub fn release_providers(&mut self) {
        // A step may need any provider.
        if self.plan.rollout.has_steps() {
            return;
        }
        let mut users: BTreeMap<&ProviderConfig, Vec<usize>> = BTreeMap::new();
        for (number, task) in self.tasks.iter().enumerate() {
            let provider = match task {
                Task::Change(_, change) | Task::Complete(_, change) | Task::Delete(change) => {
                    &change.provider
                }
                Task::Invoke(invocation) => &invocation.provider,
                _ => continue,
            };
            users.entry(provider).or_default().push(number);
        }
        // An ephemeral resource is closed only when the apply ends.
        for provider in self.graph.nodes().iter().filter_map(ephemeral_provider) {
            users.retain(|instance, _| instance.block() != *provider);
        }
        for (provider, tasks) in users {
            let release = self.add(Task::Release(provider));
            for task in tasks {
                self.require(task, release);
            }
        }
    }

    /// Reads each data source in a check after all other work, since it looks at the result.
    pub fn hold_back_checks(&mut self) {
        let mut nested = Vec::new();
        for node in self.graph.nodes() {
            if node.block().is_some_and(|block| block.check.is_some()) {
                nested.push(node.id);
            }
        }
        if nested.is_empty() {
            return;
        }
        let all_done = self.add(Task::Barrier);
        for (block, groups) in &self.groups {
            if block.name.mode == Mode::Managed {
                for group in groups.values() {
                    self.edges.push((group.end, all_done, Strength::Cautious));
                }
            }
        }
        for node in nested {
            self.prefer(all_done, node.index());
        }
    }
}

/// The provider of a node, if that is an ephemeral resource.
fn ephemeral_provider(node: &Node) -> Option<&ProviderConfig> {
    match &node.kind {
        NodeKind::Resource(block, provider) if block.name.mode == Mode::Ephemeral => Some(provider),
        _ => None,
    }
}
