//! Stored instances beyond a block's `count` or `for_each`, which a run leaves in place.

use super::ResourceContext;
use crate::eval::Expansion;
use crate::object::decode_stored;
use berm_address::InstanceKey;
use berm_state::{Slot, State};

impl ResourceContext<'_> {
    /// Keeps them in the value of the expanded block, since they go on existing: `length(a)` changes only when they go.
    pub fn keep_surplus(&self, state: &State, is_removed: impl Fn(&Slot) -> bool) {
        for frame in self
            .node
            .iter()
            .flat_map(|node| self.walk.frames(&node.module))
        {
            let resource = frame.resource(&self.name);
            let (Some(stored), Some(expansion)) =
                (state.resources.get(&resource), frame.expansion(&self.name))
            else {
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
                    && !is_removed(&Slot::current(resource.instance(key.clone())))
                    && let Some(object) = &instance.current
                {
                    frame.set_instance(&self.name, key, decode_stored(&self.schema, object));
                }
            }
        }
    }
}
