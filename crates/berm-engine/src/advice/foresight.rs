//! What the changes of a plan lead to, with placeholders for the ids of new objects. `foresee.rs` works it out.

use berm_address::{ResourceInstance, ResourceName};
use berm_plan::{Change, Placeholders};
use berm_value::Value;
use foldhash::HashMap;

/// For an attribute of a new object that should get a placeholder, the prefix that its value will have.
pub type IdPrefix<'a> = &'a dyn Fn(&ResourceName, &str) -> Option<&'static str>;

#[derive(Default)]
pub struct Foresight {
    /// What each change with unknown values leads to. An argument is unknown here only if placeholders do not settle
    /// it. An attribute that the provider computes is a placeholder, keeps its value in an update, or else is null.
    pub(super) values: HashMap<ResourceInstance, Value>,
    pub placeholders: Placeholders,
}

impl Foresight {
    /// The object after `change`.
    pub fn after<'s>(&'s self, change: &'s Change) -> &'s Value {
        if change.deposed.is_some() || change.after.is_wholly_known() {
            return &change.after;
        }
        self.values.get(&change.address).unwrap_or(&change.after)
    }
}
