//! Lets a caller study the draft of a plan as an advisor would, to find drift.

use crate::advice::object_reader;
use crate::plan::draft;
use crate::{Console, Draft, Engine, ObjectReader, PlanOptions};
use berm_diagnostic::Diagnostics;
use berm_state::State;

impl Engine<'_> {
    /// Hands `study` a plan that no advisor has reviewed, while its providers still run, and a console on its prior
    /// state. Gives the result with the warnings. Nothing is written.
    pub async fn inspect<T>(
        &self,
        stored: &State,
        options: PlanOptions,
        study: impl AsyncFnOnce(&Draft<'_>, &ObjectReader<'_>, &Console<'_>) -> T,
    ) -> Result<(T, Diagnostics), Diagnostics> {
        let options = PlanOptions {
            keep_providers: true,
            ..options
        };
        let (plan, configs, diagnostics) = draft(self, stored, &options).await;
        self.reads.take();
        let mut diagnostics = diagnostics.warnings()?;
        let object_reader = object_reader(self, plan.prior_state.clone(), &options.variables);
        // The plan has reported the configuration's errors. What fails only here lacks an object that is not made yet.
        let (console, _) = Console::new(self, &plan.prior_state, &options.variables).await;
        let draft = Draft {
            plan: &plan,
            stored,
            configs: &configs,
            is_refreshed: !options.skip_refresh && !options.minimal_refresh,
            revisions: &options.revisions,
            forbids_steps: false,
        };
        let result = study(&draft, &object_reader, &console).await;
        diagnostics.extend(object_reader.close().await);
        Ok((result, diagnostics.warnings()?))
    }
}
