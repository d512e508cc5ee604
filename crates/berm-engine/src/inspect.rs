//! Lets a caller study the draft of a plan as an advisor would, to find drift.

use crate::advice::object_reader;
use crate::plan::draft;
use crate::{Console, Draft, EngineContext, ObjectReader, PlanOptions};
use berm_diagnostic::Diagnostics;
use berm_state::State;
use berm_value::Value;

pub(crate) async fn inspect<T>(
    engine: &EngineContext<'_>,
    stored: &State,
    options: PlanOptions,
    study: impl AsyncFnOnce(&Draft<'_>, &ObjectReader<'_>, &Console<'_>) -> T,
) -> Result<(T, Diagnostics), Diagnostics> {
    let options = PlanOptions {
        keep_providers: true,
        ..options
    };
    let (plan, configs, diagnostics) = draft(engine, stored, &options).await;
    engine.reads.take();
    let mut diagnostics = diagnostics.warnings()?;
    let object_reader = object_reader(engine, plan.prior_state.clone(), &options.variables);
    // The plan has reported the configuration's errors. What fails only here lacks an object that is not made yet.
    let (console, _) =
        Console::stored(engine, &plan.prior_state, &options.variables, &Value::clone).await;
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
