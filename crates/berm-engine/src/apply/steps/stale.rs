//! Drops from the state what its lists only mirrored of objects that are now gone.

use super::edits::without_items;
use crate::Outcome;
use crate::apply::context::ApplyContext;
use crate::apply::recorder::{Recorder, set_object};
use crate::resource_context::ResourceContext;
use berm_address::ResourceInstance;
use berm_plan::StaleEntries;
use berm_state::{Entry, Slot};
use std::collections::BTreeMap;

/// The journal entries that store each such object again, without its stale items.
pub(in crate::apply) fn without_stale_entries(
    context: &ApplyContext,
    recorder: &Recorder,
) -> Outcome<Vec<Entry>> {
    let mut by_object: BTreeMap<&ResourceInstance, Vec<&StaleEntries>> = BTreeMap::new();
    for stale in &context.plan.rollout.stale_entries {
        by_object.entry(&stale.address).or_default().push(stale);
    }
    let mut entries = Vec::new();
    for (address, lists) in by_object {
        let slot = Slot::current(address.clone());
        let Some(change) = context.change(&slot) else {
            continue;
        };
        let resource =
            ResourceContext::undeclared(context.walk, &address.config(), &change.provider)?;
        let Some(mut object) = recorder.stored_object(&resource, &slot) else {
            continue;
        };
        for stale in lists {
            object.value = without_items(&object.value, &stale.attribute, &stale.items);
        }
        entries.push(set_object(
            &resource,
            &slot,
            &object,
            recorder.metadata(&slot),
        )?);
    }
    Ok(entries)
}
