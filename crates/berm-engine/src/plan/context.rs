//! What a plan is about. All of it is settled before the first provider call, and none of it changes afterwards.

use super::destroy::doomed;
use super::moves::Moves;
use super::options::{PlanOptions, only_wanted};
use super::removed_blocks::check_removed_blocks;
use super::stored_block::{StoredBlock, group_by_block};
use crate::Outcome;
use crate::eval::Walk;
use crate::selection::Selection;
use berm_address::{ConfigResource, Mode, ProviderConfig};
use berm_config::{Node, NodeId};
use berm_state::{Slot, State};
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct PlanContext<'a> {
    pub walk: &'a Walk<'a>,
    pub options: &'a PlanOptions,
    pub moves: Moves,
    pub selection: Selection<'a>,
    /// What a destroy takes. Empty in any other mode.
    pub doomed: BTreeSet<Slot>,
    pub stored: BTreeMap<ConfigResource, StoredBlock>,
    /// The stored blocks that a module of the configuration no longer has.
    removed_in_modules: Vec<ConfigResource>,
    /// By node, whether a replacement creates before it destroys.
    create_first: Vec<bool>,
}

impl<'a> PlanContext<'a> {
    /// Settles what the plan is about, and carries out the moves and the advisor's revisions in `state`.
    pub fn new(walk: &'a Walk<'a>, state: &mut State, options: &'a PlanOptions) -> Outcome<Self> {
        let engine = walk.engine;
        let mut moves = if options.skip_moves {
            Moves::default()
        } else {
            Moves::make(walk, state)?
        };
        let mut selection = Selection::new(&engine.graph, &options.targets, &options.excludes);
        if let Some(wanted) = only_wanted(walk, options)? {
            selection = Selection::only(&engine.graph, wanted);
        }
        if let Some(blocks) = &options.remaining {
            selection.keep_to(blocks);
        }
        // Before the revisions add their moves, which are not the user's to name with `-target`.
        moves.check_selected(walk, &selection)?;
        for slot in &options.revisions.vanished {
            state.remove_object(&slot.address, slot.deposed.as_ref());
        }
        for (address, provider, object) in &options.revisions.found {
            state.set_object(address, None, provider, object.clone());
        }
        for simultaneous in &options.revisions.moves {
            moves.exchange(state, simultaneous);
        }
        check_removed_blocks(walk, options)?;
        // Only now, so that each object counts for the block that it has moved to.
        let stored = group_by_block(engine, state);
        let doomed = doomed(engine, state, options, &selection);
        let create_first = engine
            .graph
            .create_before_destroy(|id| selection.includes(id));
        let mut removed_in_modules = Vec::new();
        for block in stored.values() {
            if block.node.is_none() && engine.graph.closes(&block.address.module).next().is_some() {
                removed_in_modules.push(block.address.clone());
            }
        }
        let mut context = Self {
            walk,
            options,
            moves,
            selection,
            doomed,
            stored,
            removed_in_modules,
            create_first,
        };
        let needed = context.needed_by_stored();
        context.selection.include(needed);
        Ok(context)
    }

    /// The nodes that no target may leave out: the providers of the selected objects, and what the `prevent_destroy`
    /// of a doomed one reads.
    fn needed_by_stored(&self) -> Vec<NodeId> {
        let graph = &self.walk.engine.graph;
        let mut needed = Vec::new();
        for provider in self.providers_of_stored() {
            needed.extend(graph.provider(provider));
        }
        for block in self.stored.values() {
            if let Some(id) = block.node
                && block.slots.iter().any(|slot| self.doomed.contains(slot))
            {
                needed.extend(graph.node(id).guards.iter().copied());
            }
        }
        needed
    }

    /// Whether the plan is about this stored object. No target needs a deposed one, so that must be named.
    pub fn selects(&self, block: &StoredBlock, slot: &Slot) -> bool {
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
    pub fn providers_of_stored(&self) -> impl Iterator<Item = &ProviderConfig> {
        let has_work = |block: &&StoredBlock| {
            block.address.name.mode == Mode::Managed
                && block.slots.iter().any(|slot| self.selects(block, slot))
        };
        self.stored
            .values()
            .filter(has_work)
            .filter_map(|block| block.provider.as_ref())
    }

    /// The stored objects of a block that are deposed, or whose instance it no longer has.
    pub fn orphans(&self, node: &Node) -> Vec<&Slot> {
        let Some(block) = node
            .resource()
            .and_then(|address| self.stored.get(&address))
        else {
            return Vec::new();
        };
        let is_orphan = |slot: &Slot| {
            slot.deposed.is_some() || !self.walk.root.declares_instance(&slot.address)
        };
        block
            .slots
            .iter()
            .filter(|slot| is_orphan(slot) && self.selects(block, slot))
            .collect()
    }

    /// The blocks that are gone from the modules which `node` needs as a whole.
    pub fn removed_upstream(&self, node: &Node) -> Vec<&StoredBlock> {
        let graph = &self.walk.engine.graph;
        let needed = std::cell::LazyCell::new(|| graph.closure([node.id]));
        let is_needed = |close: berm_config::NodeId| needed.get(close.index()) == Some(&true);
        let removed = self
            .removed_in_modules
            .iter()
            .filter_map(|address| self.stored.get(address));
        removed
            .filter(|block| graph.closes(&block.address.module).any(is_needed))
            .collect()
    }

    pub fn creates_first(&self, node: &Node) -> bool {
        self.create_first.get(node.id.index()) == Some(&true)
    }
}
