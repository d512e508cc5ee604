//! Follows references instance by instance, to find what a targeted destroy really takes with it.

use crate::eval::{Each, Frame, Phase, Walk, evaluate_node, keys_used};
use crate::resource_context::load_instances;
use crate::{EngineContext, Variables};
use berm_address::{ConfigResource, InstanceKey, Mode, ModuleInstance, Selector};
use berm_config::{Node, NodeId, NodeKind};
use berm_state::{Slot, State};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// What is destroyed, and what is made from that.
struct Fallout<'a> {
    walk: &'a Walk<'a>,
    /// An instance of a resource by its module and key. Any other node by the module above it and that one's key.
    instances: HashSet<(NodeId, ModuleInstance, InstanceKey)>,
    /// The same without the keys.
    any: HashSet<(NodeId, ModuleInstance)>,
}

/// The objects that a targeted destroy takes. `doomed` is what the state's dependencies give, which name whole blocks.
/// This spares the instances that read only other keys, and adds the data sources that read something doomed.
pub(super) fn refine(
    engine: &EngineContext,
    variables: &Variables,
    state: &State,
    targets: &[Selector],
    mut doomed: BTreeSet<Slot>,
) -> BTreeSet<Slot> {
    let walk = Walk::new(engine, Phase::Inspect, variables, None);
    let mut is_fully_known = true;
    for node in engine.graph.in_order() {
        let outcome = match node.block() {
            Some(_) => load_instances(&walk, node, state),
            None => evaluate_node(&walk, node),
        };
        is_fully_known &= outcome.is_ok();
    }
    // What could not be evaluated may hide a reference, and a spared object would then outlive what it uses.
    let may_spare =
        is_fully_known && !walk.expander.has_unknown() && targets.iter().any(Selector::has_key);
    let mut stored: HashMap<ConfigResource, Vec<Slot>> = HashMap::new();
    for (slot, ..) in state.objects() {
        stored.entry(slot.address.config()).or_default().push(slot);
    }
    let blocks: HashSet<_> = doomed.iter().map(|slot| slot.address.config()).collect();
    let mut fallout = Fallout {
        walk: &walk,
        instances: HashSet::new(),
        any: HashSet::new(),
    };

    for node in engine.graph.in_order() {
        fallout.follow(node);
        let upstream = engine.graph.upstream_resources(node.id);
        // A doomed dependency that only the state still knows has no reference to follow.
        let is_untraced = |dependency: &ConfigResource| {
            let id = engine.graph.resource(dependency);
            blocks.contains(dependency) && id.is_none_or(|id| upstream.binary_search(&id).is_err())
        };
        let slots = node.resource().and_then(|block| stored.get(&block));
        for slot in slots.into_iter().flatten() {
            let module = &slot.address.resource.module;
            let key = &slot.address.key;
            let is_reached = fallout
                .instances
                .contains(&(node.id, module.clone(), key.clone()));
            let is_traced = || {
                let object = state.current(&slot.address);
                slot.deposed.is_none()
                    && object.is_some_and(|object| !object.dependencies.iter().any(is_untraced))
                    && walk.root.declares_instance(&slot.address)
                    && !targets.iter().any(|target| target.contains(&slot.address))
            };
            if is_reached && slot.address.mode() == Mode::Data {
                // Its answer is about something that goes.
                doomed.insert(slot.clone());
            } else if !is_reached && may_spare && is_traced() {
                // Every reference of this instance is known, and none leads to a doomed one.
                doomed.remove(slot);
            } else if doomed.contains(slot) {
                fallout.add(node.id, module, key);
            }
        }
    }
    doomed
}

impl Fallout<'_> {
    fn add(&mut self, id: NodeId, module: &ModuleInstance, key: &InstanceKey) {
        self.instances.insert((id, module.clone(), key.clone()));
        self.any.insert((id, module.clone()));
    }

    fn follow(&mut self, node: &Node) {
        for frame in self.walk.frames(&node.module) {
            if let Some(block) = node.block() {
                for each in frame
                    .expansion(&block.name)
                    .iter()
                    .flat_map(|expansion| expansion.instances())
                {
                    if self.reaches(node, &frame, &frame, &each) {
                        self.add(node.id, &frame.address, &each.key);
                    }
                }
                continue;
            }
            let (scope, each) = match (&node.kind, frame.caller()) {
                (NodeKind::Variable(_) | NodeKind::Expand(_), Some((caller, each))) => {
                    (caller, each)
                }
                _ => (frame.clone(), Each::NONE),
            };
            if self.reaches(node, &frame, &scope, each) {
                let (above, key) = split(&frame.address);
                self.add(node.id, &above, &key);
            }
        }
    }

    /// Whether one instance of `node`, whose expressions are evaluated in `scope`, needs any of the fallout.
    fn reaches(&self, node: &Node, frame: &Frame, scope: &Arc<Frame>, each: &Each) -> bool {
        node.needs
            .iter()
            .map(|id| self.walk.engine.graph.node(*id))
            .any(|need| {
                let around: ModuleInstance = frame
                    .address
                    .steps()
                    .iter()
                    .take(need.module.calls().len())
                    .cloned()
                    .collect();
                let holder = match (need.module.contains(&node.module), need.block()) {
                    (true, None) => {
                        let (above, key) = split(&around);
                        return self.instances.contains(&(need.id, above, key));
                    }
                    (true, Some(_)) => around,
                    (false, _) => scope.address.clone(),
                };
                self.any.contains(&(need.id, holder.clone()))
                    && keys_used(self.walk, node, need.id, scope, each).is_none_or(|keys| {
                        keys.into_iter()
                            .any(|key| self.instances.contains(&(need.id, holder.clone(), key)))
                    })
            })
    }
}

fn split(module: &ModuleInstance) -> (ModuleInstance, InstanceKey) {
    let key = module.steps().last().map(|(_, key)| key.clone());
    (module.parent().unwrap_or_default(), key.unwrap_or_default())
}
