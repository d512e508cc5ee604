//! The state that the apply will start from, as refreshes, imports and reads build it up.

use crate::Outcome;
use crate::eval::Frame;
use crate::object::{decode_stored, to_stored};
use crate::resource_context::ResourceContext;
use berm_address::BlockSet;
use berm_plan::{Action, Change};
use berm_provider::RemoteObject;
use berm_state::{Object, Slot, State};
use berm_value::{Marks, Value};
use std::cell::{Ref, RefCell};
use std::collections::HashMap;

pub(super) struct PriorState {
    state: RefCell<State>,
    /// With marks. The value of an object that has vanished is null.
    refreshed: RefCell<HashMap<Slot, RemoteObject>>,
}

impl PriorState {
    pub fn new(state: State) -> Self {
        Self {
            state: RefCell::new(state),
            refreshed: RefCell::default(),
        }
    }

    /// The state so far. It must not be held across an `await`, since other objects are stored meanwhile.
    pub fn state(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    /// Gives an instance that the plan leaves alone its stored value, if it has one.
    pub fn load_instance(&self, resource: &ResourceContext, slot: &Slot, frame: &Frame) {
        if let Some(value) = self.stored_value(resource, slot) {
            frame.set_instance(&resource.name, &slot.address.key, value);
        }
    }

    pub fn take_state(&self) -> State {
        self.state.take()
    }

    pub fn refreshed(&self, slot: &Slot) -> Option<RemoteObject> {
        self.refreshed.borrow().get(slot).cloned()
    }

    pub fn is_refreshed(&self, slot: &Slot) -> bool {
        self.refreshed.borrow().contains_key(slot)
    }

    /// Whether the change creates an object that the state had, and that its provider no longer finds.
    pub fn is_recreation(&self, change: &Change) -> bool {
        change.action == Action::Create
            && self
                .refreshed
                .borrow()
                .get(&change.slot())
                .is_some_and(|object| object.value.is_null())
    }

    /// Puts an object into the prior state, or takes it out if it is null.
    pub fn keep(
        &self,
        resource: &ResourceContext,
        slot: &Slot,
        object: RemoteObject,
        template: Object,
    ) -> Outcome {
        if object.value.is_null() {
            self.drop_object(slot);
        } else {
            let stored = to_stored(&resource.schema, &resource.provider, &object, template);
            let stored = stored.map_err(|error| {
                resource.fail(slot, "Cannot store the object", format!("{error}."))
            })?;
            let mut state = self.state.borrow_mut();
            let deposed = slot.deposed.as_ref();
            let same = state
                .object(&slot.address, deposed)
                .filter(|known| ***known == stored)
                .cloned();
            state.set_object(
                &slot.address,
                deposed,
                &resource.stored_provider(),
                same.unwrap_or_else(|| stored.into()),
            );
        }
        self.refreshed.borrow_mut().insert(slot.clone(), object);
        Ok(())
    }

    pub fn drop_object(&self, slot: &Slot) {
        self.state
            .borrow_mut()
            .remove_object(&slot.address, slot.deposed.as_ref());
    }

    /// Gives an object that stays as it is the dependencies of today's configuration. One that may change also keeps
    /// those it had, which order its destruction.
    pub fn restate(
        &self,
        resource: &ResourceContext,
        slot: &Slot,
        dependencies: &BlockSet,
        keep_old: bool,
        create_before_destroy: bool,
    ) {
        let mut state = self.state.borrow_mut();
        let Some(stored) = state.current(&slot.address) else {
            return;
        };
        let mut partial_dependencies = BlockSet::default();
        let mut all = dependencies.clone();
        if keep_old {
            partial_dependencies = stored.partial_dependencies.difference(dependencies);
            all = stored.dependencies.union(dependencies);
        }
        if all != stored.dependencies
            || partial_dependencies != stored.partial_dependencies
            || create_before_destroy != stored.create_before_destroy
        {
            let object = Object {
                dependencies: all,
                partial_dependencies,
                create_before_destroy,
                ..Object::clone(stored)
            };
            state.set_object(&slot.address, None, &resource.stored_provider(), object);
        }
    }

    /// Stores which parts of an unchanged object are hidden now. That is no change to plan, but later views need it.
    pub fn restate_hidden(&self, resource: &ResourceContext, slot: &Slot, value: &Value) {
        let mut state = self.state.borrow_mut();
        let hidden_paths = value.marked_paths(Marks::HIDDEN);
        if let Some(stored) = state
            .current(&slot.address)
            .filter(|stored| stored.hidden_paths != hidden_paths)
        {
            let object = Object {
                hidden_paths,
                ..Object::clone(stored)
            };
            state.set_object(&slot.address, None, &resource.stored_provider(), object);
        }
    }

    /// The value of an instance that this plan does not change.
    pub fn stored_value(&self, resource: &ResourceContext, slot: &Slot) -> Option<Value> {
        match self.refreshed.borrow().get(slot) {
            Some(object) => Some(object.value.clone()).filter(|value| !value.is_null()),
            None => Some(decode_stored(
                &resource.schema,
                self.state.borrow().current(&slot.address)?,
            )),
        }
    }
}
