//! What an advisor changes about the starting point of a plan.

use berm_address::{ProviderConfig, ResourceInstance};
use berm_state::{Object, Slot};
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Revisions {
    /// Objects that exist and that the state lacks, because the run that made them was cut off. The advisor has just seen
    /// them, so they are not read again.
    pub found: Vec<(ResourceInstance, ProviderConfig, Arc<Object>)>,
    /// Objects that the state has, and that turn out not to exist although the plan has not read them.
    pub vanished: Vec<Slot>,
    /// Objects that no block declares, to be planned whatever the targets are.
    pub included: BTreeSet<Slot>,
    /// Objects that only change their place. Those of one list move at once, and the lists one after the other.
    pub moves: Vec<Vec<(Slot, Slot)>>,
    /// Instances to replace, where changing them in place would cut traffic.
    pub replacements: BTreeSet<ResourceInstance>,
}

impl Revisions {
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
            && self.vanished.is_empty()
            && self.included.is_empty()
            && self.moves.is_empty()
            && self.replacements.is_empty()
    }

    pub fn has_found(&self, address: &ResourceInstance) -> bool {
        self.found.iter().any(|(found, ..)| found == address)
    }

    pub fn extend(&mut self, other: Self) {
        self.found.extend(other.found);
        self.vanished.extend(other.vanished);
        self.included.extend(other.included);
        self.moves.extend(other.moves);
        self.replacements.extend(other.replacements);
    }
}
