//! Stored instances beyond a block's `count` or `for_each`, which a run leaves in place.

use super::ResourceContext;
use crate::eval::Expansion;
use crate::object::decode_stored;
use berm_address::InstanceKey;
use berm_state::{Slot, State};

/// Keeps the surplus instances in the value of the expanded block, since they go on existing: `length(a)` changes only when they go.
pub(crate) fn keep_surplus(
    resource: &ResourceContext,
    state: &State,
    is_removed: impl Fn(&Slot) -> bool,
) {
    for frame in resource
        .node
        .iter()
        .flat_map(|node| resource.walk.frames(&node.module))
    {
        let address = frame.resource(&resource.name);
        let (Some(stored), Some(expansion)) = (
            state.resources.get(&address),
            frame.expansion(&resource.name),
        ) else {
            continue;
        };
        for (key, instance) in &stored.instances {
            // A key of the other kind has no place in the block's tuple or object.
            let fits = matches!(
                (&expansion, key),
                (Expansion::Count(_), InstanceKey::Int(_))
                    | (Expansion::ForEach(_), InstanceKey::Str(_))
            );
            if fits
                && expansion.instance(key).is_none()
                && !is_removed(&Slot::current(address.instance(key.clone())))
                && let Some(object) = &instance.current
            {
                frame.set_instance(&resource.name, key, decode_stored(&resource.schema, object));
            }
        }
    }
}
