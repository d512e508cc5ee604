//! One pass of planning, before any advice.

use super::context::PlanContext;
use super::managed::Configs;
use super::options::PlanOptions;
use super::planner::fill_plan;
use crate::EngineContext;
use crate::eval::{Phase, Pins, Walk};
use crate::validate::validate_for_plan;
use berm_diagnostic::Diagnostics;
use berm_plan::{Plan, PlanMode};
use berm_state::State;

/// The plan, and the arguments of what the advisor watches.
pub(crate) async fn draft(
    engine: &EngineContext<'_>,
    stored: &State,
    options: &PlanOptions,
) -> (Plan, Configs, Diagnostics) {
    let mut plan = empty_plan(engine, options);
    let mut configs = Configs::new();
    // A destroy writes no value that a function gives.
    let pins = (options.mode != PlanMode::Destroy).then(|| Pins::recording(&engine.graph));
    let walk = Walk::with_pins(
        engine,
        Phase::Plan(options.mode),
        &options.variables,
        Some(&options.timestamp),
        pins,
    );
    let validation = if options.remaining.is_none() {
        validate_for_plan(engine).await
    } else {
        Diagnostics::new()
    };
    let mut state = stored.clone();
    match walk
        .report(validation)
        .and_then(|()| PlanContext::new(&walk, &mut state, options))
    {
        Ok(context) => {
            let _phase = berm_profile::time(berm_profile::Kind::Phase, "plan");
            configs = fill_plan(&context, stored, state, &mut plan).await;
        }
        Err(_) => plan.prior_state = stored.clone(),
    }
    if let Some(pins) = &walk.around.pins {
        plan.function_results = pins.results();
    }
    plan.errored = walk.has_errors();
    (plan, configs, walk.take_diagnostics())
}

fn empty_plan(engine: &EngineContext, options: &PlanOptions) -> Plan {
    let (ephemeral, lasting): (Vec<_>, Vec<_>) = engine
        .config
        .root()
        .variables
        .values()
        .partition(|variable| variable.ephemeral);
    let given = |name| options.variables.get(name);
    let values = lasting.iter().filter_map(|variable| {
        Some((
            variable.name.clone(),
            given(&variable.name).or(variable.default.as_ref())?.clone(),
        ))
    });
    let supplied = ephemeral
        .iter()
        .filter(|variable| given(&variable.name).is_some_and(|value| !value.is_null()));
    Plan {
        mode: options.mode,
        timestamp: options.timestamp.clone(),
        workspace: engine.options.workspace.clone(),
        targets: options.targets.clone(),
        excludes: options.excludes.clone(),
        round: options.remaining.clone(),
        variables: values.collect(),
        ephemeral_variables: supplied.map(|variable| variable.name.clone()).collect(),
        errored: true,
        ..Plan::default()
    }
}
