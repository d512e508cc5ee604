//! What a run records in the journal.

use crate::{CheckResult, Object, Output, State};
use berm_address::{DeposedKey, ProviderConfig, ResourceInstance};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Intent {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Debug)]
pub enum Entry {
    /// A provider is about to be asked for a change. `SetObject`, `RemoveObject` or `Settle` for the same object is
    /// the answer. A create that never gets one is in doubt, and later runs name it, even after `finish`.
    Intend {
        address: ResourceInstance,
        deposed: Option<DeposedKey>,
        intent: Intent,
    },
    /// The provider has answered, and the state stays as it is.
    Settle {
        address: ResourceInstance,
        deposed: Option<DeposedKey>,
    },
    SetObject {
        address: ResourceInstance,
        deposed: Option<DeposedKey>,
        provider: ProviderConfig,
        object: Arc<Object>,
    },
    RemoveObject {
        address: ResourceInstance,
        deposed: Option<DeposedKey>,
    },
    /// Puts the current object aside under `key`, if there is one.
    Depose {
        address: ResourceInstance,
        key: DeposedKey,
    },
    SetOutput {
        name: String,
        output: Output,
    },
    RemoveOutput {
        name: String,
    },
    SetCheckResults(Vec<CheckResult>),
    /// Replaces the content. Also takes the lineage unless it is empty, and the serial if it is higher.
    Replace(State),
}
