//! Where the objects that an apply replaces are by now.

use berm_address::DeposedKey;
use berm_state::{Entry, Slot};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

/// Objects are named by the slot that they have in the plan.
#[derive(Default)]
pub(super) struct OldObjects {
    /// The key under which each was put aside for its successor.
    deposed: RefCell<HashMap<Slot, DeposedKey>>,
    /// Those that have been destroyed, or released to another owner.
    gone: RefCell<HashSet<Slot>>,
}

impl OldObjects {
    /// The entry that puts an object aside, unless it is gone already. It must be saved together with the successor, so
    /// that a failed create leaves the old object in place.
    pub fn depose(&self, slot: &Slot) -> Option<Entry> {
        if self.gone.borrow().contains(slot) {
            return None;
        }
        let key = DeposedKey::random();
        self.deposed.borrow_mut().insert(slot.clone(), key.clone());
        Some(Entry::Depose {
            address: slot.address.clone(),
            key,
        })
    }

    pub fn deposed_key(&self, slot: &Slot) -> Option<DeposedKey> {
        self.deposed.borrow().get(slot).cloned()
    }

    pub fn mark_gone(&self, slot: Slot) {
        self.gone.borrow_mut().insert(slot);
    }
}
