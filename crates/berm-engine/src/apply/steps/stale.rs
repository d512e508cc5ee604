//! Drops from the state what its lists only mirrored of objects that are now gone.

use crate::Outcome;
use crate::apply::Applier;
use crate::resource_context::ResourceContext;
use berm_address::ResourceInstance;
use berm_plan::StaleEntries;
use berm_state::{Entry, Slot};
use std::collections::BTreeMap;

impl Applier<'_> {
    pub(in crate::apply) fn without_stale_entries(&self) -> Outcome<Vec<Entry>> {
        let mut by_object: BTreeMap<&ResourceInstance, Vec<&StaleEntries>> = BTreeMap::new();
        for stale in &self.plan.rollout.stale_entries {
            by_object.entry(&stale.address).or_default().push(stale);
        }
        let mut entries = Vec::new();
        for (address, lists) in by_object {
            let slot = Slot::current(address.clone());
            let Some(change) = self.changes.get(&slot) else {
                continue;
            };
            let resource =
                ResourceContext::undeclared(self.walk, &address.config(), &change.provider)?;
            let Some(mut object) = self.stored(&resource, &slot) else {
                continue;
            };
            for stale in lists {
                object.value =
                    super::edits::without_items(&object.value, &stale.attribute, &stale.items);
            }
            entries.push(self.entry(&resource, &slot, &object, self.template(&slot))?);
        }
        Ok(entries)
    }
}
