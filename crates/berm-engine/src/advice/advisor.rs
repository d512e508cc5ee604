//! The hooks that an advisor implements, and what a review takes and gives.

use super::ObjectReader;
use crate::RefreshAdvisor;
use crate::plan::Revisions;
use async_trait::async_trait;
use berm_address::{ProviderSource, ResourceInstance, ResourceName};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::{NetworkChange, Plan, Rollout};
use berm_provider::ConfigValidation;
use berm_state::State;
use berm_value::Value;
use std::collections::{BTreeMap, HashMap};

#[async_trait(?Send)]
pub trait Advisor {
    /// Whether such resources concern the advisor. A plan without any is not reviewed.
    fn watches(&self, name: &ResourceName) -> bool;

    /// Arguments that an object can be created without and given afterwards, if that breaks a cycle.
    fn late_arguments(&self, name: &ResourceName) -> &'static [&'static str];

    /// Another configuration for an existing object, with the warning that explains it. Must be pure.
    fn rewrite(
        &self,
        name: &ResourceName,
        prior: &Value,
        config: &Value,
    ) -> Option<(Value, Diagnostic)>;

    /// Which validations of a provider's configuration can be skipped.
    fn config_validation(&self, _provider: &ProviderSource) -> ConfigValidation {
        ConfigValidation::PerProcess
    }

    /// What makes the refresh of many objects faster.
    fn refresh(&self) -> Option<&dyn RefreshAdvisor> {
        None
    }

    /// A draft that has errors is reviewed only for revisions, which may take its errors away.
    async fn review(&self, draft: &Draft<'_>, object_reader: &ObjectReader<'_>) -> Review;
}

pub struct Draft<'a> {
    pub plan: &'a Plan,
    /// The state that the plan starts from, before any move or refresh.
    pub stored: &'a State,
    /// The arguments of each planned instance that the advisor watches.
    pub configs: &'a HashMap<ResourceInstance, Value>,
    /// Whether the stored objects were read. If not, a list that mirrors other resources may be out of date.
    pub is_refreshed: bool,
    /// What earlier reviews have asked for. This draft was made with it.
    pub revisions: &'a Revisions,
    /// Set once the steps of a review have turned out to fit into no order. The plan must then do without.
    pub forbids_steps: bool,
}

#[derive(Default)]
pub struct Review {
    pub diagnostics: Diagnostics,
    pub rollout: Rollout,
    pub network: Option<NetworkChange>,
    /// Work of which each piece would have to wait for the one before, in words. The draft is then reviewed again, with
    /// steps forbidden.
    pub cycle: Option<String>,
    /// If there are any, the draft is made again with these too, and reviewed again. The rest of the review is void.
    pub revisions: Revisions,
    /// Instances to import by id instead of creating them. They too have the draft made again.
    pub imports: BTreeMap<ResourceInstance, String>,
}
