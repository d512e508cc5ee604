//! Makes a plan: settles moves and targets, refreshes what is stored, and compares it with the configuration.

mod actions;
mod at_risk;
mod data;
mod deferral;
mod destroy;
mod fallout;
mod imports;
mod lifetimes;
mod managed;
mod minimal;
mod moves;
mod orphans;
mod outputs;
mod pending;
mod protection;
mod refresh;
mod relevant;
mod revisions;
mod survey;
mod triggers;

pub use revisions::Revisions;
pub use survey::ImportRequest;
pub(crate) use triggers::resolve_trigger;

use crate::engine::Read;
use crate::eval::{Phase, Pins, Walk};
use crate::reads::{Batches, Samples};
use crate::schedule::Work;
use crate::selection::Selection;
use crate::{Engine, Outcome, Variables};
use berm_address::{ConfigResource, Mode, ProviderConfig, Resource, ResourceInstance, Selector};
use berm_config::{Graph, Node, NodeId, NodeKind};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::{Action, Change, Deferral, Event, Plan, PlanMode, RefreshEvent};
use berm_provider::RemoteObject;
use berm_state::{Slot, State};
use moves::Moves;
use pending::Pending;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

#[derive(Clone, Debug, Default)]
pub struct PlanOptions {
    pub mode: PlanMode,
    pub skip_refresh: bool,
    /// Reads only the objects that would change if they were as stored.
    pub minimal_refresh: bool,
    pub targets: Vec<Selector>,
    pub excludes: Vec<Selector>,
    /// For a later round: the blocks that the round before has deferred. The instances of all others stay as they are.
    pub remaining: Option<BTreeSet<ConfigResource>>,
    pub replace: BTreeSet<ResourceInstance>,
    pub variables: Variables,
    /// In RFC 3339 form.
    pub timestamp: String,
    /// Whether a `removed` block that does not say forgets its objects, as in OpenTofu, or destroys them.
    pub removed_forgets: bool,
    /// Objects to import by id, besides those of `import` blocks.
    pub imports: BTreeMap<ResourceInstance, String>,
    pub revisions: Revisions,
    /// Plans only this action and what it needs. The mode must be `RefreshOnly`, and so for a query.
    pub invoke: Option<berm_address::ActionTarget>,
    /// Runs only the `list` blocks and what they need.
    pub is_query: bool,
    /// Leaves `moved` blocks for a later plan.
    pub skip_moves: bool,
    /// Leaves every provider running, where otherwise one with nothing to change ends after its last call.
    pub keep_providers: bool,
}

impl PlanOptions {
    /// What to plan once `plan` is applied. `None` if that leaves nothing deferred.
    pub fn next_round(&self, plan: &Plan) -> Option<Self> {
        let remaining: BTreeSet<_> = plan
            .deferred
            .iter()
            .map(|deferred| deferred.block.clone())
            .collect();
        let replace = self
            .replace
            .iter()
            .filter(|address| remaining.contains(&address.config()))
            .cloned()
            .collect();
        (!remaining.is_empty()).then(|| Self {
            remaining: Some(remaining),
            replace,
            ..self.clone()
        })
    }

    fn is_narrowed(&self) -> bool {
        !self.targets.is_empty() || !self.excludes.is_empty()
    }
}

pub(crate) type Configs = HashMap<ResourceInstance, berm_value::Value>;

/// The stored objects of one resource block, whether or not the configuration still has it.
struct StoredBlock {
    address: ConfigResource,
    node: Option<NodeId>,
    /// `None` if the configuration that the objects need is gone.
    provider: Option<ProviderConfig>,
    slots: Vec<Slot>,
    /// The data sources and ephemeral resources that it depends on. They may open the way to its objects, such as a
    /// tunnel or a mount, without which those would seem to be gone.
    read_after: Vec<NodeId>,
}

struct Planner<'a> {
    walk: &'a Walk<'a>,
    options: &'a PlanOptions,
    moves: Moves,
    selection: Selection<'a>,
    /// What a destroy takes. Empty in any other mode.
    doomed: BTreeSet<Slot>,
    stored: BTreeMap<ConfigResource, StoredBlock>,
    /// The stored blocks that a module of the configuration no longer has.
    removed_in_modules: Vec<ConfigResource>,
    create_first: Vec<bool>,
    /// Becomes the prior state.
    state: RefCell<State>,
    /// With marks. The value of an object that has vanished is null.
    refreshed: RefCell<HashMap<Slot, RemoteObject>>,
    batches: Batches,
    samples: Samples,
    /// The objects that `-minimal-refresh` has not read.
    postponed: RefCell<HashMap<Slot, Read>>,
    changes: RefCell<BTreeMap<Slot, Change>>,
    imported: RefCell<HashSet<Slot>>,
    invocations: RefCell<Vec<berm_plan::Invocation>>,
    listings: RefCell<Vec<berm_plan::Listing>>,
    configs: RefCell<Configs>,
    drift: RefCell<Vec<Change>>,
    pending: RefCell<Pending>,
    /// The blocks and the providers that have something to do in the apply.
    unsettled: RefCell<HashSet<NodeId>>,
    busy: RefCell<HashSet<ProviderConfig>>,
    deferred: RefCell<HashMap<NodeId, Deferral>>,
    /// The resources that have an instance to update or replace.
    altered: RefCell<HashSet<Resource>>,
    /// The resources that have an instance which has vanished, and is created again.
    recreated: RefCell<HashSet<Resource>>,
}

impl Engine<'_> {
    /// The plan before any advice, and the configurations that the advisor watches.
    pub(crate) async fn draft(
        &self,
        stored: &State,
        options: &PlanOptions,
    ) -> (Plan, Configs, Diagnostics) {
        let mut plan = self.empty_plan(options);
        let mut configs = Configs::new();
        let mut walk = Walk::new(
            self,
            Phase::Plan(options.mode),
            &options.variables,
            Some(&options.timestamp),
        );
        // A destroy writes no value that a function gives.
        if options.mode != PlanMode::Destroy {
            walk.around.pins = Some(Pins::recording(&self.graph));
        }
        let validation = if options.remaining.is_none() {
            self.validate_for_plan().await
        } else {
            Diagnostics::new()
        };
        match walk
            .report(validation)
            .and_then(|()| Planner::new(&walk, stored.clone(), options))
        {
            Ok(planner) => {
                let _phase = berm_profile::time(berm_profile::Kind::Phase, "plan");
                self.emit(Event::Refresh(RefreshEvent::Began {
                    objects: planner.objects_to_read(),
                }));
                walk.with_ephemerals(planner.run()).await;
                self.emit(Event::Refresh(RefreshEvent::Ended));
                configs = planner.configs.take();
                planner.finish(stored, &mut plan);
            }
            Err(_) => plan.prior_state = stored.clone(),
        }
        if let Some(pins) = &walk.around.pins {
            plan.function_results = pins.results();
        }
        plan.errored = walk.has_errors();
        (plan, configs, walk.take_diagnostics())
    }

    fn empty_plan(&self, options: &PlanOptions) -> Plan {
        let (ephemeral, lasting): (Vec<_>, Vec<_>) = self
            .config
            .root()
            .variables
            .values()
            .partition(|variable| variable.ephemeral);
        let given = |name| options.variables.get(name);
        let values = lasting.iter().filter_map(|variable| {
            Some((
                variable.name.clone(),
                given(&variable.name).or(variable.default.as_ref())?.clone(),
            ))
        });
        let supplied = ephemeral
            .iter()
            .filter(|variable| given(&variable.name).is_some_and(|value| !value.is_null()));
        Plan {
            mode: options.mode,
            timestamp: options.timestamp.clone(),
            workspace: self.options.workspace.clone(),
            targets: options.targets.clone(),
            excludes: options.excludes.clone(),
            round: options.remaining.clone(),
            variables: values.collect(),
            ephemeral_variables: supplied.map(|variable| variable.name.clone()).collect(),
            errored: true,
            ..Plan::default()
        }
    }
}

impl<'a> Planner<'a> {
    fn new(walk: &'a Walk<'a>, mut state: State, options: &'a PlanOptions) -> Outcome<Self> {
        let engine = walk.engine;
        let mut moves = if options.skip_moves {
            Moves::default()
        } else {
            Moves::make(walk, &mut state)?
        };
        let mut selection = Selection::new(&engine.graph, &options.targets, &options.excludes);
        if let Some(wanted) = actions::only_wanted(walk, options)? {
            selection = Selection::only(&engine.graph, wanted);
        }
        options
            .remaining
            .iter()
            .for_each(|blocks| selection.keep_to(blocks));
        moves.check_selected(walk, &selection)?;
        for slot in &options.revisions.vanished {
            state.remove_object(&slot.address, slot.deposed.as_ref());
        }
        for (address, provider, object) in &options.revisions.found {
            state.set_object(address, None, provider, object.clone());
        }
        for simultaneous in &options.revisions.moves {
            moves.exchange(&mut state, simultaneous);
        }
        orphans::check_removed_blocks(walk, options)?;
        let stored = group_by_block(engine, &state);
        let doomed = destroy::doomed(engine, &state, options, &selection);
        let (unsettled, busy, deferred) = Default::default();
        let (refreshed, changes, imported, configs, drift, pending, altered) = Default::default();
        let create_first = engine
            .graph
            .create_before_destroy(|id| selection.includes(id));
        let is_removed = |block: &&StoredBlock| {
            block.node.is_none() && engine.graph.closes(&block.address.module).next().is_some()
        };
        let removed_in_modules = stored
            .values()
            .filter(is_removed)
            .map(|block| block.address.clone())
            .collect();
        let state = RefCell::new(state);
        let mut planner = Self {
            walk,
            options,
            moves,
            selection,
            doomed,
            stored,
            removed_in_modules,
            create_first,
            state,
            refreshed,
            batches: Batches::default(),
            samples: Samples::default(),
            postponed: RefCell::default(),
            changes,
            imported,
            configs,
            drift,
            pending,
            unsettled,
            busy,
            deferred,
            altered,
            recreated: RefCell::default(),
            invocations: RefCell::default(),
            listings: RefCell::default(),
        };
        let providers = planner
            .providers_of_stored()
            .filter_map(|provider| engine.graph.provider(provider));
        let is_doomed =
            |block: &&StoredBlock| block.slots.iter().any(|slot| planner.doomed.contains(slot));
        let doomed = planner
            .stored
            .values()
            .filter(is_doomed)
            .filter_map(|block| block.node);
        let needed = providers
            .chain(doomed.flat_map(|id| engine.graph.node(id).guards.iter().copied()))
            .collect();
        planner.selection.include(needed);
        Ok(planner)
    }

    /// Whether the plan is about this stored object. No target needs a deposed one, so that must be named.
    fn selects(&self, block: &StoredBlock, slot: &Slot) -> bool {
        let graph = &self.walk.engine.graph;
        let is_cut_off = |provider| {
            graph
                .provider(provider)
                .is_some_and(|id| self.selection.spares(id))
        };
        let may_go = slot.deposed.is_none() || self.selection.names(&slot.address);
        self.doomed.contains(slot)
            || self.options.revisions.included.contains(slot)
            || (may_go
                && self.selection.takes_in(block.node, &slot.address)
                && !block.provider.iter().any(is_cut_off))
    }

    /// The provider configurations that have a stored object to look at.
    fn providers_of_stored(&self) -> impl Iterator<Item = &ProviderConfig> {
        let has_work = |block: &&StoredBlock| {
            block.address.name.mode == Mode::Managed
                && block.slots.iter().any(|slot| self.selects(block, slot))
        };
        self.stored
            .values()
            .filter(has_work)
            .filter_map(|block| block.provider.as_ref())
    }

    /// Each stored block is refreshed as soon as its provider is configured and its `read_after` are done.
    async fn run(&self) {
        let graph = &self.walk.engine.graph;
        let nodes = graph.nodes();
        let blocks = Vec::from_iter(self.stored.values());
        let users = self.provider_users();
        let mut schedule = self.walk.schedule(blocks.len() + users.len());
        let releases: BTreeMap<_, _> = users
            .keys()
            .copied()
            .zip(nodes.len() + blocks.len()..)
            .collect();
        for (task, block) in (nodes.len()..).zip(&blocks) {
            block
                .provider
                .iter()
                .filter_map(|provider| graph.provider(provider))
                .for_each(|id| schedule.order(id.index(), task));
            block
                .provider
                .iter()
                .filter_map(|provider| releases.get(provider))
                .for_each(|release| schedule.order(task, *release));
            block
                .read_after
                .iter()
                .for_each(|id| schedule.order(id.index(), task));
            block
                .node
                .iter()
                .for_each(|id| schedule.order(task, id.index()));
        }
        for (tasks, release) in users.values().zip(releases.values()) {
            tasks
                .iter()
                .for_each(|task| schedule.order(*task, *release));
        }
        // With nothing stored there is nothing to destroy, however little of the configuration can be evaluated.
        if self.options.mode != PlanMode::Destroy || !self.stored.is_empty() {
            if self.walk.engine.options.start_providers {
                self.walk.engine.connections.prestart(users.keys().copied());
            }
            let mut providers = users
                .iter()
                .zip(releases.values())
                .map(|(used, task)| (*task, used))
                .collect::<HashMap<_, _>>();
            let start =
                |task: usize| match (nodes.get(task), blocks.get(task.wrapping_sub(nodes.len()))) {
                    (Some(node), _) => self.start(node, &users),
                    (_, Some(block)) => Work::pending(self.refresh_block(block)),
                    _ => {
                        let provider = self
                            .walk
                            .require(providers.remove(&task), "a task of the plan has no work");
                        Work::Done(provider.map(|(address, users)| self.release(address, users)))
                    }
                };
            let name = |task: usize| {
                let refresh = || {
                    Some(format!(
                        "{} (refresh)",
                        blocks.get(task.wrapping_sub(nodes.len()))?.address
                    ))
                };
                nodes.get(task).map(Node::to_string).or_else(refresh)
            };
            schedule
                .run_named(&self.walk.diagnostics, start, name)
                .await;
        }
        if self.options.mode == PlanMode::Destroy && !self.walk.has_errors() {
            self.plan_destroy().await.ok();
        }
        if !self.walk.has_errors() {
            self.plan_actions().await.ok();
        }
    }

    fn start<'s>(
        &'s self,
        node: &'s Node,
        used: &BTreeMap<&ProviderConfig, Vec<usize>>,
    ) -> Work<'s> {
        match &node.kind {
            _ if !self.selection.includes(node.id) || self.defers(node) => Work::Done(Ok(())),
            NodeKind::Provider(address) if used.contains_key(address) => {
                Work::pending(self.configure(node, address))
            }
            NodeKind::List(..) => Work::pending(self.plan_list(node)),
            NodeKind::Completion(id) => {
                Work::pending(self.plan_completion(self.walk.engine.graph.node(*id)))
            }
            NodeKind::Resource(block, _) => match block.name.mode {
                Mode::Managed => Work::pending(self.or_defer(node, self.plan_managed(node))),
                Mode::Data => Work::pending(self.plan_data(node)),
                Mode::Ephemeral => Work::pending(self.plan_ephemeral(node)),
            },
            _ => Work::Done(
                self.walk
                    .evaluate(node)
                    .and_then(|()| self.defers_expansion(node))
                    .map(drop),
            ),
        }
    }

    async fn plan_list(&self, node: &Node) -> Outcome {
        let listings = crate::list::run_list(self.walk, node).await?;
        self.listings.borrow_mut().extend(listings);
        Ok(())
    }

    async fn plan_ephemeral(&self, node: &Node) -> Outcome {
        let blockers = self.walk.engine.graph.read_blockers(node);
        let wait = |frame: &_, each: &_| {
            self.pending
                .borrow()
                .holds_up(self.walk, node, &blockers, frame, each)
        };
        self.walk.open_ephemerals(node, wait).await?;
        self.defers_expansion(node).map(drop)
    }

    fn record(&self, node: Option<&Node>, mut change: Change) {
        change.moved_from = if self.options.mode == PlanMode::Destroy {
            None
        } else {
            self.moves.origin(&change.address).cloned()
        };
        if let Some(node) = node
            && change.action != Action::NoOp
        {
            self.pending.borrow_mut().add(node.id, &change.address);
            self.unsettled.borrow_mut().insert(node.id);
        }
        if change.action != Action::NoOp {
            self.busy.borrow_mut().insert(change.provider.clone());
        }
        if change.action == Action::Update || change.action.is_replace() || change.forgets_prior {
            self.altered
                .borrow_mut()
                .insert(change.address.resource.clone());
        }
        if self.is_recreation(&change) {
            self.recreated
                .borrow_mut()
                .insert(change.address.resource.clone());
        }
        self.changes.borrow_mut().insert(change.slot(), change);
    }

    fn finish(self, stored: &State, plan: &mut Plan) {
        if !self.walk.has_errors() {
            self.moves.check_sources(self.walk).ok();
            self.check_replace_options();
        }
        if self.options.invoke.is_none() {
            plan.outputs = self.plan_outputs(stored);
        }
        plan.invocations = self.invocations.take();
        plan.listings = self.listings.take();
        plan.listings
            .sort_by(|first, second| first.address.cmp(&second.address));
        plan.checks = self.walk.check_results();
        plan.dropped_data = self
            .doomed
            .iter()
            .filter(|slot| slot.address.mode() == Mode::Data)
            .map(|slot| slot.address.clone())
            .collect();
        plan.changes = self.changes.take().into_values().collect();
        plan.drift = self.drift.take();
        plan.drift.sort_by_cached_key(Change::slot);
        plan.prior_state = self.state.take();
        plan.prior_state.check_results = plan.checks.clone();
        self.list_deferred(plan);
        plan.relevant_attributes = relevant::attributes(self.walk, plan);
        if self.options.is_narrowed() {
            let detail = "With -target or -exclude, the plan may leave out changes that the configuration asks for.";
            self.walk.note(Diagnostic::warning(
                "Resource targeting is in effect",
                detail,
            ));
        }
    }
}

fn group_by_block(engine: &Engine, state: &State) -> BTreeMap<ConfigResource, StoredBlock> {
    let mut blocks: BTreeMap<ConfigResource, StoredBlock> = BTreeMap::new();
    for (resource, stored) in &state.resources {
        let block = blocks
            .entry(resource.config())
            .or_insert_with_key(|address| {
                let node = engine.graph.resource(address);
                let provider = match node.map(|id| &engine.graph.node(id).kind) {
                    Some(NodeKind::Resource(_, provider)) => Some(provider.clone()),
                    _ => engine.config.resolve_stored_provider(&stored.provider),
                };
                StoredBlock {
                    address: address.clone(),
                    node,
                    provider,
                    slots: Vec::new(),
                    read_after: Vec::new(),
                }
            });
        for (key, instance) in &stored.instances {
            let slot = |(deposed, _): (Option<&_>, _)| Slot {
                address: resource.instance(key.clone()),
                deposed: deposed.cloned(),
            };
            block.slots.extend(instance.objects().map(slot));
        }
    }
    for block in blocks.values_mut() {
        block.read_after = read_after(&engine.graph, state, block);
    }
    blocks
}

fn read_after(graph: &Graph, state: &State, block: &StoredBlock) -> Vec<NodeId> {
    if block.address.name.mode != Mode::Managed {
        return Vec::new();
    }
    let is_read = |id: &NodeId| {
        graph
            .node(*id)
            .block()
            .is_some_and(|block| block.name.mode != Mode::Managed)
    };
    if let Some(id) = block.node {
        return graph
            .upstream_resources(id)
            .iter()
            .copied()
            .filter(is_read)
            .collect();
    }
    // Only the state still knows what a block that is gone depended on.
    let objects = block
        .slots
        .iter()
        .filter_map(|slot| state.object(&slot.address, slot.deposed.as_ref()));
    let dependencies: BTreeSet<_> = objects.flat_map(|object| &object.dependencies).collect();
    let declared = dependencies
        .into_iter()
        .filter_map(|dependency| graph.resource(dependency));
    let with_upstream =
        declared.flat_map(|id| graph.upstream_resources(id).iter().copied().chain([id]));
    Vec::from_iter(with_upstream.filter(is_read).collect::<BTreeSet<_>>())
}
