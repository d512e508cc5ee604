//! The plan as a whole.

use crate::{
    Action, Change, Deferred, FunctionResults, NetworkChange, OutputChange, Rollout,
    SavedDiagnostic, Tally,
};
use crate::{Invocation, Listing};
use berm_address::{ConfigResource, Mode, ProviderSource, ResourceInstance, Selector};
use berm_config::Snapshot;
use berm_state::{CheckResult, State};
use berm_value::{Path, Str, Value};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PlanMode {
    #[default]
    Normal,
    Destroy,
    RefreshOnly,
}

/// All that an apply needs besides the providers. It never holds an ephemeral value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub mode: PlanMode,
    /// In RFC 3339 form.
    pub timestamp: String,
    pub workspace: String,
    pub targets: Vec<Selector>,
    #[serde(default)]
    pub excludes: Vec<Selector>,
    /// The root module's variables as they were given, or their defaults. Without marks.
    pub variables: BTreeMap<Str, Value>,
    /// The ephemeral variables that had a value, which the apply must be given again.
    pub ephemeral_variables: BTreeSet<Str>,
    /// The stored state after moves, upgrades, refreshes, reads and imports. It keeps the stored lineage and serial.
    pub prior_state: State,
    /// One for each object that was planned, `NoOp` included, in order of address. A data source has one only if it is
    /// read during the apply.
    pub changes: Vec<Change>,
    /// Those of each instance are in the order in which they run.
    #[serde(default)]
    pub invocations: Vec<Invocation>,
    /// Only a query has these.
    #[serde(skip)]
    pub listings: Vec<Listing>,
    /// The blocks that are left for a later round, in order of address.
    #[serde(default)]
    pub deferred: Vec<Deferred>,
    /// The outputs that need a deferred block. Applying the plan leaves them as they are stored.
    #[serde(default)]
    pub deferred_outputs: Vec<Str>,
    /// In a later round, the blocks that it is about. Such a plan is never saved.
    #[serde(skip)]
    pub round: Option<BTreeSet<ConfigResource>>,
    /// The data sources that a destroy takes out of the state.
    pub dropped_data: Vec<ResourceInstance>,
    /// What the refresh found: `Update` or `Delete`. In a refresh-only plan also `NoOp`, for an object that only moved.
    pub drift: Vec<Change>,
    pub outputs: BTreeMap<Str, OutputChange>,
    /// Whether it was made with an advisor, which its apply must then have too.
    #[serde(default)]
    pub is_advised: bool,
    #[serde(default)]
    pub rollout: Rollout,
    /// `None` if no advisor has judged the plan's effect on traffic.
    #[serde(default)]
    pub network: Option<NetworkChange>,
    #[serde(default)]
    pub function_results: FunctionResults,
    pub checks: Vec<CheckResult>,
    /// The attributes of other resources that feed a planned change. Drift elsewhere is not worth showing.
    pub relevant_attributes: Vec<(ResourceInstance, Path)>,
    /// Whether planning failed. Such a plan shows how far it got, and cannot be applied.
    pub errored: bool,
    /// The warnings and errors of the run that saved the plan. Empty until then.
    #[serde(default)]
    pub diagnostics: Vec<SavedDiagnostic>,
    /// A digest of the stored state that the plan starts from. Any other state makes the plan stale.
    pub state_digest: String,
    /// The backend and the place in it. Two empty states have the same digest, and so has a copy. Older plans lack it.
    #[serde(default)]
    pub state_location: Option<String>,
    pub configuration: Snapshot,
    /// The version of each provider that made the plan.
    pub provider_versions: BTreeMap<ProviderSource, String>,
}

impl Plan {
    /// Whether there is something to approve.
    pub fn has_changes(&self) -> bool {
        self.changes.iter().any(Change::has_effect)
            || !self.invocations.is_empty()
            || self.rollout.has_steps()
            || !self.deferred.is_empty()
            || self
                .outputs
                .values()
                .any(|output| output.action != Action::NoOp)
            || (self.mode == PlanMode::RefreshOnly && !self.drift.is_empty())
    }

    /// Whether it was made with `-invoke`, and so does nothing else.
    pub fn only_invokes(&self) -> bool {
        self.invocations
            .iter()
            .any(|invocation| invocation.trigger.is_none())
    }

    /// Whether applying it leaves nothing more to do.
    pub fn is_complete(&self) -> bool {
        !self.errored && !self.is_narrowed() && self.deferred.is_empty()
    }

    /// Whether `-target` or `-exclude` may have left something out.
    pub fn is_narrowed(&self) -> bool {
        !self.targets.is_empty() || !self.excludes.is_empty()
    }

    /// The blocks that the objects of deferred blocks depend on.
    pub fn still_used(&self) -> BTreeSet<ConfigResource> {
        let deferred: BTreeSet<_> = self
            .deferred
            .iter()
            .map(|deferred| &deferred.block)
            .collect();
        if deferred.is_empty() {
            return Default::default();
        }
        let resources = self.prior_state.resources.iter();
        let waiting = resources.filter(|(resource, _)| deferred.contains(&resource.config()));
        let objects = waiting.flat_map(|(_, stored)| {
            stored
                .instances
                .values()
                .flat_map(|instance| instance.objects())
        });
        objects
            .flat_map(|(_, object)| object.dependencies.iter().cloned())
            .collect()
    }

    pub fn tally(&self) -> Tally {
        let managed = || {
            self.changes
                .iter()
                .filter(|change| change.address.mode() == Mode::Managed)
        };
        let count = |test: fn(&Change) -> bool| managed().filter(|change| test(change)).count();
        Tally {
            imported: count(|change| change.importing.is_some()),
            added: count(|change| change.action.creates()),
            changed: count(|change| change.action == Action::Update),
            destroyed: count(|change| change.action.deletes()),
            forgotten: count(|change| change.action == Action::Forget || change.forgets_prior),
            invoked: self.invocations.len(),
        }
    }
}
