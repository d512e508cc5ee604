//! Gives the instances of a block their values without asking a provider.

use super::ResourceContext;
use crate::Outcome;
use crate::eval::Walk;
use crate::object::decode_current;
use berm_address::ResourceInstance;
use berm_config::Node;
use berm_state::State;
use berm_value::Value;

/// Expands a block, and gives each instance the value that `state` holds for it.
pub(crate) fn load_instances(walk: &Walk, node: &Node, state: &State) -> Outcome {
    load_with(walk, node, |resource, address| {
        decode_current(&resource.schema, state, address)
    })
}

/// Expands a block, and gives each instance the value that `find` has for it.
pub(crate) fn load_with(
    walk: &Walk,
    node: &Node,
    find: impl Fn(&ResourceContext, &ResourceInstance) -> Option<Value>,
) -> Outcome {
    let resource = ResourceContext::of_node(walk, node)?;
    for (frame, each) in resource.expand_all()? {
        if let Some(value) = find(&resource, &resource.slot(&frame, &each).address) {
            frame.set_instance(&resource.name, &each.key, value);
        }
    }
    Ok(())
}
