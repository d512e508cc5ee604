//! The steps by which a plan makes its changes in a safe order. The same steps are printed, saved, checked and run.
//!
//! Steps have no loops and no branches. A change that no step names is applied as if there were none.

mod words;

pub use words::{list_subjects, step_words};

use crate::{Placeholder, Placeholders};
use berm_address::{ProviderConfig, ResourceInstance};
use berm_state::Slot;
use berm_value::{Str, Value};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rollout {
    pub steps: Vec<Step>,
    /// Positions in `steps`, of which the first must have succeeded before the second starts.
    pub edges: Vec<(usize, usize)>,
    /// What the values of the steps hold in the place of ids that earlier steps give.
    pub placeholders: Placeholders,
    pub stale_entries: Vec<StaleEntries>,
    /// The steps of a plan in format 1, which kept only their words. Such a plan can be shown, but not applied.
    pub described_steps: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// Where it stands when the steps are listed. Steps with the same number may run side by side.
    pub round: usize,
    pub op: Op,
    /// What it works on, in words that hold no secret. Empty for a step that is not worth a mention.
    pub subject: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Op {
    /// The planned create or update of an instance.
    Apply(Apply),
    /// The planned destruction of an object. If it `is_held`, only the rollout's edges decide when it happens. Otherwise
    /// it keeps its usual place, and the step is there for others to wait for.
    Delete {
        slot: Slot,
        is_held: bool,
    },
    /// Creates an object that no block declares, from the arguments that `target` is described by.
    Create {
        target: Target,
        is_stored: bool,
        /// One more argument: that which was withheld from this instance.
        withheld: Option<(ResourceInstance, Str)>,
    },
    /// Destroys an object that no planned change destroys. Does nothing if it is gone.
    Destroy(Target),
    /// Changes some arguments of an object in place. Does nothing if the edits already hold.
    Patch {
        target: Target,
        edits: Vec<Edit>,
    },
    /// Changes the state alone, in one commit: stores each target as it is described, and takes the `releases` out.
    /// A released object is not destroyed, whatever its planned change says.
    Rebind {
        stores: Vec<Target>,
        releases: Vec<Slot>,
    },
    /// Reads a stored object again.
    Refresh(Target),
    Await(Await),
    /// Waits until the state file or the backend has all results so far.
    Checkpoint,
    Pause(Duration),
    /// Does nothing. It spares an edge from each of many steps to each of many others.
    Barrier,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Apply {
    pub address: ResourceInstance,
    /// Arguments to leave as they are, since other steps see to them.
    pub withheld: Vec<Str>,
    /// Arguments to give in the place of the configuration's.
    pub overrides: BTreeMap<Str, Value>,
    /// An object that exists already, and becomes the instance's where otherwise one would be created.
    pub takes_over: Option<Target>,
    /// Temporary objects whose place the instance takes. They leave the state as it is stored.
    pub releases: Vec<ResourceInstance>,
    /// Items of list arguments that exist already. The create leaves them out, and the stored object has them.
    #[serde(default)]
    pub existing_items: Vec<(Str, Value)>,
    /// Arguments that the provider's update changes in the object that is taken over, though it plans a replacement.
    #[serde(default)]
    pub updated_in_place: Vec<Str>,
}

impl Apply {
    pub fn new(address: ResourceInstance) -> Self {
        Self {
            address,
            withheld: Vec::new(),
            overrides: BTreeMap::new(),
            takes_over: None,
            releases: Vec::new(),
            existing_items: Vec::new(),
            updated_in_place: Vec::new(),
        }
    }
}

/// An object, or a data source's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    /// Gives its type, and its name in messages. If it is stored, then here.
    pub address: ResourceInstance,
    pub provider: ProviderConfig,
    pub source: Source,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Source {
    Stored,
    /// An object with the attributes by which the provider finds it, or the arguments of a data source.
    Described(Value),
    /// Its import id.
    Imported(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Edit {
    Set {
        attribute: Str,
        value: Value,
    },
    /// Puts `new` in the place of `old`, at any depth of the attribute.
    Replace {
        attribute: Str,
        old: String,
        new: String,
    },
    /// Takes strings out of a list or a set, and puts others in.
    Exchange {
        attribute: Str,
        removed: Vec<String>,
        added: Vec<String>,
    },
}

/// Reads `target` until the condition holds. An error is never success.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Await {
    pub target: Target,
    pub until: Condition,
    pub limit: Duration,
    /// Whether it also waits for all other changes of the plan that can come before it.
    pub comes_last: bool,
    /// The error once the limit has passed.
    pub summary: String,
    pub detail: String,
    pub hint: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Condition {
    /// This list attribute has no items.
    IsEmpty(Str),
    /// The object has these attributes. A list or a set may have more items, and a nested object more attributes.
    Includes(Value),
}

/// Items that a stored list only mirrors, and that the plan's changes take away. Once those are made, the state drops
/// the items, as its next refresh would.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StaleEntries {
    pub address: ResourceInstance,
    pub attribute: Str,
    pub items: Vec<Value>,
}

impl Rollout {
    /// What the address of each object has in its name that steps keep in the state for a while.
    pub const TEMPORARY_MARK: &str = "__berm";

    pub fn add(&mut self, round: usize, op: Op, subject: impl Into<String>) -> usize {
        self.steps.push(Step {
            round,
            op,
            subject: subject.into(),
        });
        self.steps.len() - 1
    }

    pub fn order(&mut self, first: usize, then: usize) {
        self.edges.push((first, then));
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty() || !self.described_steps.is_empty()
    }
}

impl Target {
    /// Where the object is in the state, if it is stored.
    pub fn slot(&self) -> Slot {
        Slot::current(self.address.clone())
    }

    fn placeholders<'p>(&'p self, placeholders: &'p Placeholders) -> Vec<&'p Placeholder> {
        match &self.source {
            Source::Stored => Vec::new(),
            Source::Described(value) => placeholders.in_value(value),
            Source::Imported(id) => placeholders.in_text(id).collect(),
        }
    }

    /// The new objects whose ids it holds.
    pub fn prerequisites(&self, placeholders: &Placeholders) -> BTreeSet<ResourceInstance> {
        self.placeholders(placeholders)
            .into_iter()
            .map(|placeholder| placeholder.address.clone())
            .collect()
    }
}

impl Op {
    /// The objects that it reads or writes, besides those of planned changes.
    pub fn targets(&self) -> Vec<&Target> {
        match self {
            Self::Apply(apply) => apply.takes_over.iter().collect(),
            Self::Create { target, .. }
            | Self::Destroy(target)
            | Self::Patch { target, .. }
            | Self::Refresh(target)
            | Self::Await(Await { target, .. }) => vec![target],
            Self::Rebind { stores, .. } => stores.iter().collect(),
            Self::Delete { .. } | Self::Checkpoint | Self::Pause(_) | Self::Barrier => Vec::new(),
        }
    }

    /// The new objects whose ids it needs.
    pub fn prerequisites<'p>(
        &'p self,
        placeholders: &'p Placeholders,
    ) -> Vec<&'p ResourceInstance> {
        let mut found = Vec::new();
        for target in self.targets() {
            found.extend(target.placeholders(placeholders));
        }
        if let Self::Await(Await {
            until: Condition::Includes(value),
            ..
        }) = self
        {
            found.extend(placeholders.in_value(value));
        }
        for edit in if let Self::Patch { edits, .. } = self {
            edits.as_slice()
        } else {
            &[]
        } {
            match edit {
                Edit::Set { value, .. } => found.extend(placeholders.in_value(value)),
                Edit::Replace { old, new, .. } => found.extend(
                    [old, new]
                        .into_iter()
                        .flat_map(|id| placeholders.in_text(id)),
                ),
                Edit::Exchange { removed, added, .. } => {
                    found.extend(
                        removed
                            .iter()
                            .chain(added)
                            .flat_map(|id| placeholders.in_text(id)),
                    );
                }
            }
        }
        let mut addresses: Vec<&ResourceInstance> = found
            .into_iter()
            .map(|placeholder| &placeholder.address)
            .collect();
        addresses.sort();
        addresses.dedup();
        addresses
    }
}
