//! The planned change of one object or output.

use berm_address::{DeposedKey, ProviderConfig, ResourceInstance};
use berm_state::Slot;
use berm_value::{Path, Value};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    NoOp,
    Create,
    /// A data source that is read during the apply.
    Read,
    Update,
    DeleteThenCreate,
    CreateThenDelete,
    Delete,
    /// The object leaves the state and goes on existing.
    Forget,
}

impl Action {
    pub fn is_replace(self) -> bool {
        matches!(self, Self::DeleteThenCreate | Self::CreateThenDelete)
    }

    pub fn creates(self) -> bool {
        self == Self::Create || self.is_replace()
    }

    pub fn deletes(self) -> bool {
        self == Self::Delete || self.is_replace()
    }
}

/// Why an action was chosen. Serialises as Terraform's `action_reason`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    ReplaceBecauseTainted,
    ReplaceBecauseCannotUpdate,
    ReplaceByRequest,
    ReplaceByTriggers,
    DeleteBecauseNoResourceConfig,
    DeleteBecauseWrongRepetition,
    DeleteBecauseCountIndex,
    DeleteBecauseEachKey,
    DeleteBecauseNoModule,
    DeleteBecauseNoMoveTarget,
    ReadBecauseConfigUnknown,
    ReadBecauseDependencyPending,
    ReadBecauseCheckNested,
    DeleteBecauseEnabledFalse,
    /// Changing it in place would cut traffic that should stay.
    ReplaceToKeepTraffic,
}

/// What happens to one object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub address: ResourceInstance,
    pub deposed: Option<DeposedKey>,
    /// Where the last run stored the object, if that was elsewhere.
    pub moved_from: Option<ResourceInstance>,
    pub provider: ProviderConfig,
    pub action: Action,
    pub reason: Option<Reason>,
    /// Both values conform to the schema and carry their sensitive marks, the schema's included. Null if there is no
    /// object. Only `after` can hold unknown values.
    pub before: Value,
    pub after: Value,
    pub before_identity: Option<Value>,
    pub after_identity: Option<Value>,
    pub replace_paths: Vec<Path>,
    pub importing: Option<Importing>,
    /// Whether the id or the identity in `importing` must not be shown.
    #[serde(default)]
    pub import_is_secret: bool,
    /// Whether a `removed` block that does not set `destroy` has led to the action.
    #[serde(default)]
    pub removal_is_implied: bool,
    /// For a `Create` that replaces an object with `destroy = false`. That is `before`, and only leaves the state.
    #[serde(default)]
    pub forgets_prior: bool,
    /// What the provider wants back when it applies the change.
    pub private: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Importing {
    Id(String),
    Identity(Value),
}

impl Change {
    /// A change with no reason, move, identity or import.
    pub fn new(
        slot: Slot,
        provider: ProviderConfig,
        action: Action,
        before: Value,
        after: Value,
    ) -> Self {
        Self {
            address: slot.address,
            deposed: slot.deposed,
            moved_from: None,
            provider,
            action,
            reason: None,
            before,
            after,
            before_identity: None,
            after_identity: None,
            replace_paths: Vec::new(),
            importing: None,
            import_is_secret: false,
            removal_is_implied: false,
            forgets_prior: false,
            private: Vec::new(),
        }
    }

    pub fn slot(&self) -> Slot {
        Slot {
            address: self.address.clone(),
            deposed: self.deposed.clone(),
        }
    }

    /// Whether applying it does anything: an action, a move or an import.
    pub fn has_effect(&self) -> bool {
        self.action != Action::NoOp || self.moved_from.is_some() || self.importing.is_some()
    }
}

/// What happens to an output of the root module: `NoOp`, `Create`, `Update` or `Delete`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputChange {
    pub action: Action,
    /// Without marks. Null if there is no value.
    pub before: Value,
    pub after: Value,
    /// Whether it is sensitive before or after, which hides both values.
    pub sensitive: bool,
    /// Whether either value holds a secret that Terraform does not mark.
    #[serde(default)]
    pub hidden: bool,
}
