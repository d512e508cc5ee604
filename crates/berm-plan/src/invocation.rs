//! An action that an apply will invoke.

use berm_address::{ActionInstance, ProviderConfig, ResourceInstance};
use berm_config::{ActionEvent, OnFailure};
use berm_value::Value;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    pub action: ActionInstance,
    pub provider: ProviderConfig,
    /// With its sensitive marks, and with null for each write-only argument.
    pub config: Value,
    /// `None` for `-invoke`.
    pub trigger: Option<Trigger>,
    /// For `-invoke` of an action that uses `caller`: the object that this stands for.
    #[serde(default)]
    pub caller: Option<Caller>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub resource: ResourceInstance,
    pub value: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trigger {
    pub resource: ResourceInstance,
    pub event: ActionEvent,
    /// Which `action_trigger` block of the resource it is, and which of that block's actions.
    pub block_index: usize,
    pub list_index: usize,
    pub on_failure: OnFailure,
}

#[derive(Clone, Debug)]
pub enum InvocationStage {
    Started,
    /// What the provider says, without the secrets of the configuration.
    Progress(String),
    Complete,
    /// With the first error.
    Failed(String),
}
