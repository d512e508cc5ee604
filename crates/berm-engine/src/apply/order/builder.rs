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
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub(super) struct Builder<'a> {
    pub graph: &'a Graph,
    pub plan: &'a Plan,
    /// The first tasks are the nodes, in their order. As many barriers follow, each passed when its node is complete.
    pub tasks: Vec<Task<'a>>,
    pub edges: Vec<Edge>,
    pub providers: BTreeSet<ProviderConfig>,
    groups: BTreeMap<ConfigResource, Groups<'a>>,
    pub changing: HashMap<&'a ResourceInstance, usize>,
    pub completing: HashMap<&'a ResourceInstance, usize>,
    pub deleting: HashMap<Slot, usize>,
    by_key: HashMap<(NodeId, &'a InstanceKey), Vec<usize>>,
    /// The `ConfigureAsStored` task of each provider that has one.
    as_stored: HashMap<&'a ProviderConfig, usize>,
}

/// A destroy evaluates only what its providers need.
fn included_nodes(graph: &Graph, plan: &Plan, providers: &BTreeSet<ProviderConfig>) -> Vec<bool> {
    let needed: Vec<_> = providers
        .iter()
        .filter_map(|provider| graph.provider(provider))
        .collect();
    if plan.mode == PlanMode::Destroy {
        return graph.closure(needed);
    }
    if plan.only_invokes() {
        return graph.closure(
            plan.invocations
                .iter()
                .filter_map(|invocation| graph.action(&invocation.action.0.config())),
        );
    }
    let mut selection = Selection::new(graph, &plan.targets, &plan.excludes);
    selection.leave_out(
        plan.deferred
            .iter()
            .filter_map(|deferred| graph.resource(&deferred.block)),
    );
    selection.include(needed);
    graph
        .nodes()
        .iter()
        .map(|node| selection.includes(node.id))
        .collect()
}

impl<'a> Builder<'a> {
    pub fn build(
        graph: &'a Graph,
        plan: &'a Plan,
        as_stored: &[&'a ProviderConfig],
    ) -> Result<Self, Diagnostic> {
        let acting = plan
            .changes
            .iter()
            .filter(|change| !matches!(change.action, Action::NoOp | Action::Forget));
        let mut providers: BTreeSet<_> = acting.map(|change| change.provider.block()).collect();
        let targets = plan.rollout.steps.iter().flat_map(|step| step.op.targets());
        providers.extend(targets.map(|target| target.provider.block()));
        providers.extend(
            plan.invocations
                .iter()
                .map(|invocation| invocation.provider.clone()),
        );
        let included = included_nodes(graph, plan, &providers);
        let nodes = graph.nodes().iter().zip(&included);
        providers.extend(
            nodes
                .clone()
                .filter_map(|(node, included)| match &node.kind {
                    NodeKind::Resource(block, provider)
                        if *included && block.name.mode == Mode::Ephemeral =>
                    {
                        Some(provider.clone())
                    }
                    _ => None,
                }),
        );
        let tasks = nodes.map(|(node, included)| {
            if *included {
                Task::Node(node)
            } else {
                Task::Barrier
            }
        });
        let tasks = tasks
            .chain(graph.nodes().iter().map(|_| Task::Barrier))
            .collect();
        let mut builder = Builder {
            graph,
            plan,
            tasks,
            edges: Vec::new(),
            groups: BTreeMap::new(),
            changing: HashMap::new(),
            completing: HashMap::new(),
            deleting: HashMap::new(),
            by_key: HashMap::new(),
            as_stored: HashMap::new(),
            providers,
        };
        for provider in as_stored {
            let task = builder.add(Task::ConfigureAsStored(provider));
            builder.as_stored.insert(provider, task);
            // The stored configuration must never take the place of the new one.
            if let Some(node) = graph.provider(provider) {
                builder.require(task, node.index());
            }
        }
        builder.add_changes()?;
        builder.add_deletes();
        builder.add_steps()?;
        builder.follow_references();
        builder
            .edges
            .extend(dependency_edges(graph, &builder.groups));
        builder.skip_unneeded_deletes();
        builder.add_invocations();
        builder.hold_back_checks();
        builder.release_providers();
        Ok(builder)
    }

    pub fn add(&mut self, task: Task<'a>) -> usize {
        self.tasks.push(task);
        self.tasks.len() - 1
    }

    pub fn require(&mut self, first: usize, then: usize) {
        self.edges.push((first, then, Strength::Required));
    }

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

    fn add_changes(&mut self) -> Result<(), Diagnostic> {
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

    fn add_deletes(&mut self) {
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

    /// The rollout says whether it comes before or after the object's successor.
    fn add_held_delete(&mut self, change: &'a Change) {
        let task = self.add(Task::Delete(change));
        self.deleting.insert(change.slot(), task);
        self.join_group(task, Stage::HeldDelete, change);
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
        let task = self.add(Task::Delete(change));
        self.join_group(
            task,
            if is_late {
                Stage::LateDelete
            } else {
                Stage::EarlyDelete
            },
            change,
        );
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
            _ => self.edges.push((successor, task, Strength::Cautious)),
        }
    }

    /// A node that names only certain changing instances of a resource waits for those alone.
    fn follow_references(&mut self) {
        for node in self.graph.nodes() {
            self.require(node.id.index(), self.complete(node.id));
            for need in &node.needs {
                let named = node.keyed_needs.get(need).and_then(|keys| {
                    keys.iter()
                        .map(|key| self.by_key.get(&(*need, key)).cloned())
                        .collect::<Option<Vec<_>>>()
                });
                for first in
                    named.map_or_else(|| vec![self.complete(*need)], |tasks| tasks.concat())
                {
                    self.require(first, node.id.index());
                }
            }
        }
    }

    /// What the targets leave out may still use an object. So as in Terraform, a destruction that no target names
    /// takes place only if other work waits for it.
    fn skip_unneeded_deletes(&mut self) {
        let Plan { mode, targets, .. } = self.plan;
        if *mode == PlanMode::Destroy || targets.is_empty() {
            return;
        }
        let mut needs: HashMap<usize, Vec<usize>> = HashMap::new();
        self.edges
            .iter()
            .for_each(|(first, then, _)| needs.entry(*then).or_default().push(*first));
        let Destructions { held, .. } = Destructions::of(self.plan);
        let is_wanted = |task: &Task| match task {
            Task::Delete(change) => {
                held.contains(&change.slot())
                    || targets
                        .iter()
                        .any(|target| target.contains(&change.address))
            }
            task => !matches!(task, Task::Barrier),
        };
        let mut wanted: Vec<bool> = self.tasks.iter().map(is_wanted).collect();
        let mut queue: Vec<usize> = (0..)
            .zip(&wanted)
            .filter_map(|(task, wanted)| wanted.then_some(task))
            .collect();
        while let Some(task) = queue.pop() {
            for need in needs.remove(&task).unwrap_or_default() {
                wanted
                    .get_mut(need)
                    .into_iter()
                    .for_each(|wanted| *wanted = true);
                queue.push(need);
            }
        }
        self.tasks
            .iter_mut()
            .zip(wanted)
            .filter(|(_, wanted)| !wanted)
            .for_each(|(task, _)| *task = Task::Barrier);
    }

    /// A provider stays to the end if it holds an ephemeral resource, or a step may need it.
    fn release_providers(&mut self) {
        if self.plan.rollout.has_steps() {
            return;
        }
        let mut ends: BTreeMap<&ProviderConfig, Vec<usize>> = BTreeMap::new();
        for (number, task) in self.tasks.iter().enumerate() {
            if let Task::Change(_, change) | Task::Complete(_, change) | Task::Delete(change) = task
            {
                ends.entry(&change.provider).or_default().push(number);
            } else if let Task::Invoke(invocation) = task {
                ends.entry(&invocation.provider).or_default().push(number);
            }
        }
        for node in self.graph.nodes() {
            if let NodeKind::Resource(block, provider) = &node.kind
                && block.name.mode == Mode::Ephemeral
            {
                ends.retain(|instance, _| instance.block() != *provider);
            }
        }
        for (provider, tasks) in ends {
            let release = self.add(Task::Release(provider));
            tasks
                .into_iter()
                .for_each(|task| self.require(task, release));
        }
    }

    /// A data source in a check looks at the result, so it is read after all other work.
    fn hold_back_checks(&mut self) {
        let is_nested = |node: &Node| node.block().is_some_and(|block| block.check.is_some());
        let nested: Vec<NodeId> = self
            .graph
            .nodes()
            .iter()
            .filter(|node| is_nested(node))
            .map(|node| node.id)
            .collect();
        if nested.is_empty() {
            return;
        }
        let all_done = self.add(Task::Barrier);
        let managed = self
            .groups
            .iter()
            .filter(|(block, _)| block.name.mode == Mode::Managed);
        self.edges.extend(
            managed
                .flat_map(|(_, groups)| groups.values())
                .map(|group| (group.end, all_done, Strength::Cautious)),
        );
        self.edges.extend(
            nested
                .iter()
                .map(|id| (all_done, id.index(), Strength::Cautious)),
        );
    }
}
