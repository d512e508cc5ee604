//! The values that the steps of a rollout and the planned changes hand to each other.

use crate::Outcome;
use crate::eval::Walk;
use berm_address::ResourceInstance;
use berm_plan::{Placeholder, Placeholders};
use berm_value::{Str, Value};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

pub(super) struct RolloutValues<'a> {
    walk: &'a Walk<'a>,
    placeholders: &'a Placeholders,
    /// The new objects, whose ids steps may need.
    created: RefCell<HashMap<ResourceInstance, Value>>,
    /// For each instance that was applied without some arguments, an object of those.
    withheld: RefCell<HashMap<ResourceInstance, Value>>,
    /// The arguments that steps have changed ahead of an instance's own change.
    patched: RefCell<HashMap<ResourceInstance, BTreeMap<Str, Value>>>,
}

impl<'a> RolloutValues<'a> {
    pub fn new(walk: &'a Walk<'a>, placeholders: &'a Placeholders) -> Self {
        Self {
            walk,
            placeholders,
            created: RefCell::default(),
            withheld: RefCell::default(),
            patched: RefCell::default(),
        }
    }

    pub fn note_created(&self, address: &ResourceInstance, object: Value) {
        self.created.borrow_mut().insert(address.clone(), object);
    }

    pub fn note_withheld(&self, address: &ResourceInstance, arguments: Value) {
        self.withheld
            .borrow_mut()
            .insert(address.clone(), arguments);
    }

    /// The arguments that an instance was applied without, as an object.
    pub fn withheld(&self, address: &ResourceInstance) -> Option<Value> {
        self.withheld.borrow().get(address).cloned()
    }

    pub fn note_patched(&self, address: &ResourceInstance, name: &Str, value: &Value) {
        let mut patched = self.patched.borrow_mut();
        let arguments = patched.entry(address.clone()).or_default();
        arguments.insert(name.clone(), value.clone());
    }

    /// The arguments of an instance that steps have changed so far.
    pub fn patched(&self, address: &ResourceInstance) -> BTreeMap<Str, Value> {
        let patched = self.patched.borrow();
        patched.get(address).cloned().unwrap_or_default()
    }

    /// Puts the ids of new objects in the place of their placeholders, as far as they are known.
    pub fn fill(&self, value: &Value) -> Value {
        self.placeholders
            .fill(value, &|placeholder| self.resolve(placeholder))
    }

    pub fn fill_text(&self, text: &str) -> String {
        self.placeholders
            .fill_text(text, &|placeholder| self.resolve(placeholder))
    }

    /// Fails if a placeholder is left, since none may reach a provider.
    pub fn check_filled(&self, value: &Value) -> Outcome {
        let left = self.placeholders.in_value(value);
        let Some(missing) = left.first() else {
            return Ok(());
        };
        let fault = format!(
            "a step needs {}.{} before it has a value",
            missing.address, missing.attribute
        );
        Err(self.walk.diagnostics.broken(&fault))
    }

    /// The id for a placeholder. Only an object that this run has created gives one, never the object that it replaces.
    fn resolve(&self, placeholder: &Placeholder) -> Option<String> {
        let created = self.created.borrow();
        let object = created.get(&placeholder.address)?;
        Some(object.get(&placeholder.attribute)?.as_str()?.to_owned())
    }
}
