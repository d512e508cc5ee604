//! What a plan leaves for a later round, and why.

use berm_address::{ConfigResource, ResourceInstance};
use serde::{Deserialize, Serialize};

/// A block that this plan leaves as it is, since it can be planned only once the plan is applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deferred {
    pub block: ConfigResource,
    pub reason: Deferral,
    #[serde(default)]
    pub at_risk: Vec<AtRisk>,
    /// The instances that `-replace` names. Only a later round can replace them.
    #[serde(default)]
    pub replace: Vec<ResourceInstance>,
}

impl Deferred {
    pub fn new(block: ConfigResource, reason: Deferral) -> Self {
        Self {
            block,
            reason,
            at_risk: Vec::new(),
            replace: Vec::new(),
        }
    }
}

/// An existing instance of a deferred block, which depends on an object that the plan destroys before that block's round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AtRisk {
    pub address: ResourceInstance,
    /// That object, or the first of several.
    pub depends_on: ResourceInstance,
}

/// Serialises as the `reason` of Terraform's `deferred_changes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Deferral {
    /// Its `count`, `for_each` or `enabled` is unknown, or that of a module around it.
    InstanceCountUnknown,
    ProviderConfigUnknown,
    /// It needs something that is deferred.
    DeferredPrereq,
}
