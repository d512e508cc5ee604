//! The stored objects, grouped by their resource block.

use crate::EngineContext;
use berm_address::{ConfigResource, Mode, ProviderConfig};
use berm_config::{Graph, NodeId, NodeKind};
use berm_state::{Slot, State};
use std::collections::{BTreeMap, BTreeSet};

/// The stored objects of one resource block, whether or not the configuration still has it.
pub(super) struct StoredBlock {
    pub address: ConfigResource,
    pub node: Option<NodeId>,
    /// `None` if the configuration that the objects need is gone.
    pub provider: Option<ProviderConfig>,
    pub slots: Vec<Slot>,
    /// The data sources and ephemeral resources that it depends on. They may open the way to its objects, such as a
    /// tunnel or a mount, without which those would seem to be gone.
    pub read_after: Vec<NodeId>,
}

pub(super) fn group_by_block(
    engine: &EngineContext,
    state: &State,
) -> BTreeMap<ConfigResource, StoredBlock> {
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
