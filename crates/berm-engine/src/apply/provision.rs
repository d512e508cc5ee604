//! Runs provisioners, and passes their output on as events.

use super::Applier;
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

impl Applier<'_> {
    pub(super) async fn provision(
        &self,
        slot: &Slot,
        provisioners: Vec<&Provisioner>,
        scope: &InstanceScope<'_>,
    ) -> Outcome {
        for provisioner in provisioners {
            self.walk.proceed()?;
            let (config, connection) = provisioner_arguments(self.walk, provisioner, scope)?;
            let engine = self.walk.engine;
            let kind = &provisioner.kind;
            engine.emit(Event::ProvisionerStarted {
                slot: slot.clone(),
                provisioner: kind.clone(),
            });
            let result = self
                .run_provisioner(slot, provisioner, &config, connection.as_ref())
                .await;
            engine.emit(Event::ProvisionerFinished {
                slot: slot.clone(),
                provisioner: kind.clone(),
                succeeded: result.is_ok(),
            });
            let severity = if provisioner.continue_on_failure {
                Severity::Warning
            } else {
                Severity::Error
            };
            let failure = result
                .err()
                .map(|cause| Diagnostic::error(format!("{kind} provisioner error"), cause));
            self.walk.report(failure.map(|failure| Diagnostic {
                severity,
                ..failure.at(&provisioner.span).address(slot)
            }))?;
        }
        Ok(())
    }

    async fn run_provisioner(
        &self,
        slot: &Slot,
        provisioner: &Provisioner,
        config: &Value,
        connection: Option<&Value>,
    ) -> Result<(), String> {
        let show = |line| {
            self.walk.engine.emit(Event::ProvisionerLine {
                slot: slot.clone(),
                provisioner: provisioner.kind.clone(),
                line,
            })
        };
        let (sender, mut lines) = tokio::sync::mpsc::unbounded_channel();
        let on_line = move |line: String| _ = sender.send(line);
        let mut running = std::pin::pin!(berm_provision::run(
            &provisioner.kind,
            config,
            connection,
            &on_line
        ));
        let result = loop {
            match select(running.as_mut(), std::pin::pin!(lines.recv())).await {
                Either::Left((result, _)) => break result,
                Either::Right((line, _)) => line.into_iter().for_each(show),
            }
        };
        std::iter::from_fn(|| lines.try_recv().ok()).for_each(show);
        result
    }
}
