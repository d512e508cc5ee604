//! What a caller can ask of the engine. Each job is in a module of its own, and works on the `EngineContext`.

use crate::apply::{apply, apply_and_settle};
use crate::generate::with_generator;
use crate::inspect::inspect;
use crate::plan::plan;
use crate::validate::validate;
use crate::{
    Clock, Console, Draft, EngineContext, EngineOptions, Generator, ObjectReader, Placeholders,
    PlanOptions, Variables,
};
use berm_address::ProviderSource;
use berm_config::{Config, Graph};
use berm_diagnostic::Diagnostics;
use berm_plan::{Plan, Tally};
use berm_provider::{Catalog, Schemas};
use berm_state::{Journal, State};
use berm_value::Value;
use std::collections::BTreeMap;
use std::sync::Arc;

pub struct Engine<'a> {
    context: EngineContext<'a>,
}

impl<'a> Engine<'a> {
    /// Builds the graph and loads the schemas, those for objects that only `state` has included.
    pub async fn new(
        config: &'a Config,
        state: &State,
        catalog: &'a Catalog,
        options: EngineOptions<'a>,
    ) -> Result<Self, Diagnostics> {
        let context = EngineContext::new(config, state, catalog, options).await?;
        Ok(Self { context })
    }

    /// Has the state name each provider as the lock file does, where that is OpenTofu's name for the same provider.
    pub fn storing_as(mut self, stored_names: BTreeMap<ProviderSource, ProviderSource>) -> Self {
        self.context.store_as(stored_names);
        self
    }

    pub fn with_clock(mut self, clock: &'a dyn Clock) -> Self {
        self.context.clock = clock;
        self
    }

    /// Has each provider configured anew when it is next needed. Call it after a wait, in which credentials may expire.
    pub fn reconfigure_providers(&self) {
        self.context.connections.forbid_reuse();
    }

    pub fn graph(&self) -> &Graph {
        &self.context.graph
    }

    /// The schemas that could be loaded.
    pub fn all_schemas(&self) -> BTreeMap<ProviderSource, Arc<Schemas>> {
        self.context.all_schemas()
    }

    /// Configures no provider and reads nothing remote.
    pub async fn validate(&self) -> Diagnostics {
        validate(&self.context).await
    }

    /// Validates, and then plans. With errors, the plan says so and holds what was found before them.
    pub async fn plan(&self, stored: &State, options: &PlanOptions) -> (Plan, Diagnostics) {
        plan(&self.context, stored, options).await
    }

    /// Applies a plan, and counts what was done. `ephemeral` gives the variables that the plan could not hold.
    pub async fn apply(
        &self,
        plan: &Plan,
        ephemeral: &Variables,
        journal: &Journal,
    ) -> (Tally, Diagnostics) {
        apply(&self.context, plan, ephemeral, journal).await
    }

    /// `apply`, which also settles the instances of `EngineOptions::in_doubt` if the plan answers for them.
    pub async fn apply_and_settle(
        &self,
        plan: &Plan,
        ephemeral: &Variables,
        journal: &Journal,
    ) -> (Tally, Diagnostics) {
        apply_and_settle(&self.context, plan, ephemeral, journal).await
    }

    /// Hands `study` a plan that no advisor has reviewed, while its providers still run, and a console on its prior
    /// state. Gives the result with the warnings. Nothing is written.
    pub async fn inspect<T>(
        &self,
        stored: &State,
        options: PlanOptions,
        study: impl AsyncFnOnce(&Draft<'_>, &ObjectReader<'_>, &Console<'_>) -> T,
    ) -> Result<(T, Diagnostics), Diagnostics> {
        inspect(&self.context, stored, options, study).await
    }

    /// The engine's configuration must include the `placeholders`. Nothing is stored or changed.
    pub async fn with_generator<T>(
        &self,
        stored: &State,
        options: &PlanOptions,
        placeholders: &Placeholders,
        work: impl AsyncFnOnce(&Generator<'_>) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        with_generator(&self.context, stored, options, placeholders, work).await
    }

    /// The values in `state`, with each object as `hide` gives it. What cannot be evaluated is reported, and the rest of
    /// the configuration stays usable.
    pub async fn stored_console(
        &'a self,
        state: &State,
        variables: &'a Variables,
        hide: &dyn Fn(&Value) -> Value,
    ) -> (Console<'a>, Diagnostics) {
        Console::stored(&self.context, state, variables, hide).await
    }

    /// The values as far as `plan` knows them, with each object as `hide` gives it. An object that the plan left out or
    /// did not reach is unknown.
    pub async fn planned_console(
        &'a self,
        plan: &Plan,
        variables: &'a Variables,
        hide: &dyn Fn(&Value) -> Value,
    ) -> Console<'a> {
        Console::planned(&self.context, plan, variables, hide).await
    }

    /// The values once `plan` has been applied, which gave `state`.
    pub async fn applied_console(
        &'a self,
        plan: &Plan,
        state: &State,
        variables: &'a Variables,
    ) -> Console<'a> {
        Console::applied(&self.context, plan, state, variables).await
    }
}
