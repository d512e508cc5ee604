//! Runs provisioners, and passes their output on as events.

use crate::Outcome;
use crate::eval::{InstanceScope, Walk};
use berm_config::Provisioner;
use berm_diagnostic::{Diagnostic, Severity};
use berm_plan::Event;
use berm_state::Slot;
use berm_value::Value;
use futures::future::{Either, select};

/// The provisioner's own arguments, and those of its connection.
pub(crate) fn provisioner_arguments(
    walk: &Walk,
    provisioner: &Provisioner,
    scope: &InstanceScope,
) -> Outcome<(Value, Option<Value>)> {
    let schema = walk.ok(berm_provision::schema(&provisioner.kind).ok_or_else(|| {
        let detail = format!(
            "There is no provisioner {:?}. berm has local-exec, remote-exec and file.",
            &*provisioner.kind
        );
        Diagnostic::error("Unknown provisioner", detail).at(&provisioner.span)
    }))?;
    let connection = provisioner
        .connection
        .as_ref()
        .map(|body| berm_lang::decode(body, berm_provision::connection_schema(), scope));
    Ok((
        walk.ok(berm_lang::decode(&provisioner.body, schema, scope))?,
        walk.ok(connection.transpose())?,
    ))
}

/// Runs provisioners in turn, until one fails that must not.
pub(super) async fn run_provisioners(
    walk: &Walk<'_>,
    slot: &Slot,
    provisioners: Vec<&Provisioner>,
    scope: &InstanceScope<'_>,
) -> Outcome {
    for provisioner in provisioners {
        // A provisioner is new work, so none starts after an interrupt.
        walk.proceed()?;
        let (config, connection) = provisioner_arguments(walk, provisioner, scope)?;
        let kind = &provisioner.kind;
        walk.engine.emit(Event::ProvisionerStarted {
            slot: slot.clone(),
            provisioner: kind.clone(),
        });
        let result = run_provisioner(walk, slot, provisioner, &config, connection.as_ref()).await;
        walk.engine.emit(Event::ProvisionerFinished {
            slot: slot.clone(),
            provisioner: kind.clone(),
            succeeded: result.is_ok(),
        });
        if let Err(cause) = result {
            let mut failure = Diagnostic::error(format!("{kind} provisioner error"), cause);
            // `report` fails only for an error, so the next provisioner then runs.
            if provisioner.continue_on_failure {
                failure.severity = Severity::Warning;
            }
            walk.report([failure.at(&provisioner.span).address(slot)])?;
        }
    }
    Ok(())
}

async fn run_provisioner(
    walk: &Walk<'_>,
    slot: &Slot,
    provisioner: &Provisioner,
    config: &Value,
    connection: Option<&Value>,
) -> Result<(), String> {
    let show = |line| {
        walk.engine.emit(Event::ProvisionerLine {
            slot: slot.clone(),
            provisioner: provisioner.kind.clone(),
            line,
        })
    };
    let (sender, mut lines) = tokio::sync::mpsc::unbounded_channel();
    let on_line = move |line: String| _ = sender.send(line);
    let running = berm_provision::run(&provisioner.kind, config, connection, &on_line);
    let mut running = std::pin::pin!(running);
    let result = loop {
        match select(running.as_mut(), std::pin::pin!(lines.recv())).await {
            Either::Left((result, _)) => break result,
            Either::Right((Some(line), _)) => show(line),
            Either::Right((None, _)) => {}
        }
    };
    // The last lines may be queued still, and often say why it failed.
    while let Ok(line) = lines.try_recv() {
        show(line);
    }
    result
}
