//! Invokes an action.

use super::context::ApplyContext;
use super::recorder::Recorder;
use crate::Outcome;
use crate::action::DeclaredAction;
use crate::object::unfulfilled;
use berm_config::{ActionEvent, OnFailure};
use berm_diagnostic::{Diagnostic, Severity};
use berm_plan::{Event, Invocation, InvocationStage, Trigger};
use berm_state::Slot;
use berm_value::Value;

const SUPPRESSED: &str = "(output suppressed due to sensitive value in config)";

pub(super) async fn invoke(
    context: &ApplyContext<'_>,
    recorder: &Recorder<'_>,
    invocation: &Invocation,
) -> Outcome {
    let walk = context.walk;
    let address = &invocation.action;
    let action = DeclaredAction::at(walk, &address.0.config())?;
    let limit = walk.engine.connections.limit(action.provider);
    let _turn = walk.require(
        limit.acquire().await.ok(),
        "the limit on parallel work is closed",
    )?;
    walk.proceed()?;
    let config = current_arguments(context, &action, invocation)?;
    let provider = action.connection()?;
    let emit = |stage| {
        walk.engine.emit(Event::Action {
            action: address.clone(),
            trigger: invocation.trigger.clone(),
            stage,
        })
    };
    emit(InvocationStage::Started);
    let (sender, mut messages) = tokio::sync::mpsc::unbounded_channel();
    let invoking = provider.invoke_action(&action.block.name.kind, &config, sender);
    let relaying = async {
        // An action may run a program, which can print a secret in any form. So this is as with a provisioner.
        let is_suppressed = holds_secret(&config);
        if is_suppressed {
            emit(InvocationStage::Progress(SUPPRESSED.to_owned()));
        }
        while let Some(message) = messages.recv().await {
            if !is_suppressed {
                emit(InvocationStage::Progress(message));
            }
        }
    };
    let (problems, ()) = futures::join!(invoking, relaying);
    let mut diagnostics = Vec::new();
    for problem in problems {
        diagnostics.push(action.explain(address, &config, problem));
    }
    let Some(error) = diagnostics.iter().find(|problem| problem.is_error()) else {
        emit(InvocationStage::Complete);
        context.count(|tally| tally.invoked += 1);
        return walk.report(diagnostics);
    };
    let cause = format!("{}: {}", error.summary, error.detail);
    emit(InvocationStage::Failed(cause));
    report_failure(context, recorder, invocation.trigger.as_ref(), diagnostics).await
}

/// A schema marks its sensitive arguments even where they are not set, and those do not count.
fn holds_secret(value: &Value) -> bool {
    if value.is_null() {
        return false;
    }
    !value.marks().is_empty() || value.children().any(|(_, child)| holds_secret(child))
}

/// Does what the trigger's `on_failure` asks for.
async fn report_failure(
    context: &ApplyContext<'_>,
    recorder: &Recorder<'_>,
    trigger: Option<&Trigger>,
    mut diagnostics: Vec<Diagnostic>,
) -> Outcome {
    let Some(trigger) = trigger else {
        return context.walk.report(diagnostics);
    };
    if trigger.on_failure == OnFailure::Continue {
        for diagnostic in &mut diagnostics {
            diagnostic.severity = Severity::Warning;
        }
    }
    let outcome = context.walk.report(diagnostics);
    // Any other event has no new object, and an older one is not replaced for the sake of an action.
    if trigger.on_failure == OnFailure::Taint && trigger.event == ActionEvent::AfterCreate {
        recorder.taint(&trigger.resource).await?;
    }
    outcome
}

/// The configuration with the values that are now known. One that the user has not seen is refused.
fn current_arguments(
    context: &ApplyContext,
    action: &DeclaredAction,
    invocation: &Invocation,
) -> Outcome<Value> {
    let address = &invocation.action;
    let trigger = invocation.trigger.as_ref();
    // The plan holds the whole configuration for a destroy event.
    if trigger.is_some_and(|trigger| trigger.event.is_destroy()) {
        return Ok(invocation.config.clone());
    }
    let misfit =
        |detail: &str| action.fail(address, "The plan no longer fits the configuration", detail);
    let gone = || misfit("The action has other instances now than in the plan. Make a new plan.");
    let module = &address.0.resource.module;
    let frame = context.walk.root.descend(module).ok_or_else(gone)?;
    let expansion = action.expansion(&frame)?;
    let each = expansion.instance(&address.0.key).ok_or_else(gone)?;
    let caller = match trigger {
        // The instance has no value yet, so the action sees the planned one.
        Some(trigger) if trigger.event.is_before() => {
            let change = context.change(&Slot::current(trigger.resource.clone()));
            change.map(|change| change.after.clone())
        }
        Some(Trigger { resource, .. }) => frame.instance(&resource.resource.name, &resource.key),
        None => invocation
            .caller
            .as_ref()
            .map(|caller| caller.value.clone()),
    };
    let config = action.config(&frame, &each, caller.as_ref())?;
    if !config.is_wholly_known() {
        let detail = "It uses something that does not exist when it runs.";
        return Err(action.fail(address, "Configuration is still unknown", detail));
    }
    let schema = &action.schema.block;
    match unfulfilled(schema, &invocation.config, &schema.null_write_only(&config)) {
        Some(path) => Err(misfit(&format!(
            "config{path} now has another value than the plan showed. Make a new plan."
        ))),
        None => Ok(config),
    }
}
