//! Orders destructions by what the objects depend on.

use crate::apply::untangle::{Edge, Strength, Tangles};
use berm_address::{BlockSet, ConfigResource, ProviderConfig};
use berm_config::Graph;
use petgraph::graph::{DiGraph, NodeIndex};
use std::collections::{BTreeMap, HashMap};

/// What a task does to its object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// Destroys it before the changes around it.
    EarlyDelete,
    /// Makes a new object, or reads a data source.
    Create,
    Update,
    /// Destroys it after the changes around it, as `create_before_destroy` asks.
    LateDelete,
    /// Destroys it when a rollout says so.
    HeldDelete,
}

/// Tasks of one block that have the same stage and dependencies, between two barriers. Edges between groups stand
/// for edges between all their members.
pub(super) struct Group<'a> {
    pub start: usize,
    pub end: usize,
    pub provider: &'a ProviderConfig,
    /// The stored dependencies that are only on some instances of their block.
    pub partial: Option<&'a BlockSet>,
}

/// Each group of one block, by its stage and its stored dependencies. A new object has none stored.
pub(super) type Groups<'a> = BTreeMap<(Stage, Option<&'a BlockSet>), Group<'a>>;

pub(super) fn dependency_edges(
    graph: &Graph,
    blocks: &BTreeMap<ConfigResource, Groups>,
) -> Vec<Edge> {
    let mut edges = Vec::new();
    let is_delete = |stage| {
        matches!(
            stage,
            Stage::EarlyDelete | Stage::LateDelete | Stage::HeldDelete
        )
    };
    // Without a destruction, the references of the configuration say all.
    let mut keys = blocks.values().flat_map(Groups::keys);
    if !keys.any(|(stage, _)| is_delete(*stage)) {
        return edges;
    }
    let contradictions = Contradictions::among(blocks);
    for (block, groups) in blocks {
        let upstream = graph
            .resource(block)
            .into_iter()
            .flat_map(|id| graph.upstream_resources(id));
        let declared: BlockSet = upstream
            .filter_map(|id| graph.node(*id).resource())
            .collect();
        for ((stage, stored), user) in groups {
            for dependency in stored.unwrap_or(&declared).iter() {
                if dependency == block {
                    continue;
                }
                let Some(used_groups) = blocks.get(dependency) else {
                    continue;
                };
                // A changing object has both its old dependencies and those of today's configuration. Where they
                // contradict each other, the old ones say how the objects were made.
                let is_reversed =
                    contradictions.involve(block, dependency) && declared.contains(dependency);
                let is_partial = user
                    .partial
                    .is_some_and(|partial| partial.contains(dependency));
                for ((used_stage, used_stored), used) in used_groups {
                    // The instances that moved in are not those that depend on this user themselves.
                    if is_partial
                        && used_stored.is_some_and(|dependencies| dependencies.contains(block))
                    {
                        continue;
                    }
                    let in_use = if is_reversed {
                        Strength::Reversed
                    } else {
                        Strength::InUse
                    };
                    edges.extend(between((*stage, user), (*used_stage, used), in_use));
                }
            }
        }
    }
    edges
}

/// The order of two groups, of which the first depends on the second.
fn between(
    (user_stage, user): (Stage, &Group),
    (used_stage, used): (Stage, &Group),
    in_use: Strength,
) -> Option<Edge> {
    use Stage::{Create, EarlyDelete, HeldDelete, LateDelete, Update};
    let cautious = if user.provider == used.provider {
        Strength::Cautious
    } else {
        Strength::AcrossProviders
    };
    let (first, then, strength) = match (user_stage, used_stage) {
        // The references of the configuration order these.
        (Create | Update, Create | Update) => return None,
        // The rollout has an edge for each real use, and knows better than a dependency between whole blocks.
        (HeldDelete, HeldDelete | Create | Update) => return None,
        // It may have to outlast an object that only gave it a value, such as an address that a rule admits.
        (HeldDelete, EarlyDelete | LateDelete) | (_, HeldDelete) => (user, used, cautious),
        // An object uses its dependencies for as long as it exists.
        (EarlyDelete | LateDelete, EarlyDelete | LateDelete) => (user, used, in_use),
        // The update is what takes the user off the old object, and `create_before_destroy` promises to wait for it.
        (Update, LateDelete) => (user, used, in_use),
        // A new object never used the old one, but something else may move over to it.
        (Create, LateDelete) => (user, used, cautious),
        // Without `create_before_destroy`, the old object goes before anything around it changes, as in Terraform.
        (Create | Update, EarlyDelete) => (used, user, cautious),
        // The dependency is not changed under an object that is about to go.
        (EarlyDelete, Create | Update) => (user, used, cautious),
        // An object that goes last also waits for the changes of its dependencies.
        (LateDelete, Create | Update) => (used, user, cautious),
    };
    Some((first.end, then.start, strength))
}

/// The blocks whose stored dependencies form cycles, and so cannot all be true.
struct Contradictions<'a> {
    numbers: HashMap<&'a ConfigResource, usize>,
    tangles: Tangles,
}

impl<'a> Contradictions<'a> {
    fn among(blocks: &'a BTreeMap<ConfigResource, Groups>) -> Self {
        let mut graph = DiGraph::new();
        let numbers: HashMap<_, _> = blocks
            .keys()
            .map(|block| (block, graph.add_node(()).index()))
            .collect();
        for (user, groups) in blocks.values().enumerate() {
            let stored = groups.keys().filter_map(|(_, stored)| *stored).flatten();
            for used in stored.filter_map(|dependency| numbers.get(dependency)) {
                graph.add_edge(NodeIndex::new(user), NodeIndex::new(*used), ());
            }
        }
        Self {
            numbers,
            tangles: Tangles::of(&graph),
        }
    }

    fn involve(&self, user: &ConfigResource, used: &ConfigResource) -> bool {
        let numbers = self.numbers.get(user).zip(self.numbers.get(used));
        numbers.is_some_and(|(user, used)| self.tangles.share_a_cycle(*user, *used))
    }
}
