//! Invokes an action.

use super::Applier;
use crate::Outcome;
use crate::action::DeclaredAction;
use crate::object::unfulfilled;
use crate::resource_context::without_secrets;
use berm_config::{ActionEvent, OnFailure};
use berm_diagnostic::{Diagnostic, Severity};
use berm_plan::{Event, Invocation, InvocationStage, Trigger};
use berm_state::{Entry, Object, Slot};
use berm_value::Value;

impl Applier<'_> {
    pub(super) async fn invoke(&self, invocation: &Invocation) -> Outcome {
        let Invocation {
            action: address,
            trigger,
            ..
        } = invocation;
        let action = DeclaredAction::at(self.walk, &address.0.config())?;
        let limit = self.walk.engine.connections.limit(action.provider);
        let _turn = limit.acquire().await.map_err(|_| {
            self.walk
                .diagnostics
                .broken("the limit on parallel work is closed")
        })?;
        self.walk.proceed()?;
        let config = self.config_now(&action, invocation)?;
        let provider = action.connection()?;
        let emit = |stage| {
            self.walk.engine.emit(Event::Action {
                action: address.clone(),
                trigger: trigger.clone(),
                stage,
            })
        };
        emit(InvocationStage::Started);
        let (sender, mut messages) = tokio::sync::mpsc::unbounded_channel();
        let relay = async {
            while let Some(message) = messages.recv().await {
                emit(InvocationStage::Progress(without_secrets(
                    message,
                    &[&config],
                )));
            }
        };
        let (problems, ()) = futures::join!(
            provider.invoke_action(&action.block.name.kind, &config, sender),
            relay
        );
        let diagnostics: Vec<_> = problems
            .into_iter()
            .map(|problem| action.explain(address, &config, problem))
            .collect();
        let Some(error) = diagnostics.iter().find(|problem| problem.is_error()) else {
            emit(InvocationStage::Complete);
            self.count(|tally| tally.invoked += 1);
            return self.walk.report(diagnostics);
        };
        emit(InvocationStage::Failed(format!(
            "{}: {}",
            error.summary, error.detail
        )));
        match trigger {
            Some(Trigger {
                on_failure: OnFailure::Continue,
                ..
            }) => self
                .walk
                .report(diagnostics.into_iter().map(|problem| Diagnostic {
                    severity: Severity::Warning,
                    ..problem
                })),
            // Any other event has no new object, and an older one is not replaced for the sake of an action.
            Some(Trigger {
                on_failure: OnFailure::Taint,
                event: ActionEvent::AfterCreate,
                resource,
                ..
            }) => {
                let outcome = self.walk.report(diagnostics);
                let created = self.created.borrow().get(resource).cloned();
                let (provider, object) = self
                    .walk
                    .require(created, "an object to taint was not created")?;
                let object = Object {
                    tainted: true,
                    ..Object::clone(&object)
                }
                .into();
                self.save(vec![Entry::SetObject {
                    address: resource.clone(),
                    deposed: None,
                    provider,
                    object,
                }])
                .await?;
                outcome
            }
            _ => self.walk.report(diagnostics),
        }
    }

    /// The configuration with the values that are now known. One that the user has not seen is refused.
    fn config_now(&self, action: &DeclaredAction, invocation: &Invocation) -> Outcome<Value> {
        let address = &invocation.action;
        let trigger = invocation.trigger.as_ref();
        if trigger.is_some_and(|trigger| trigger.event.is_destroy()) {
            return Ok(invocation.config.clone());
        }
        let misfit = |detail: &str| {
            action.fail(address, "The plan no longer fits the configuration", detail)
        };
        let gone =
            || misfit("The action has other instances now than in the plan. Make a new plan.");
        let frame = self
            .walk
            .root
            .descend(&address.0.resource.module)
            .ok_or_else(gone)?;
        let each = action
            .expansion(&frame)?
            .instance(&address.0.key)
            .ok_or_else(gone)?;
        let caller = trigger.and_then(
            |Trigger {
                 resource, event, ..
             }| {
                if event.is_before() {
                    Some(
                        self.changes
                            .get(&Slot::current(resource.clone()))?
                            .after
                            .clone(),
                    )
                } else {
                    frame.instance(&resource.resource.name, &resource.key)
                }
            },
        );
        let config = action.config(&frame, &each, caller.as_ref())?;
        if !config.is_wholly_known() {
            return Err(action.fail(
                address,
                "Configuration is still unknown",
                "It uses something that does not exist when it runs.",
            ));
        }
        let schema = &action.schema.block;
        match unfulfilled(schema, &invocation.config, &schema.null_write_only(&config)) {
            Some(path) => Err(misfit(&format!(
                "config{path} now has another value than the plan showed. Make a new plan."
            ))),
            None => Ok(config),
        }
    }

    /// Keeps what is stored for each instance that a failed action would taint.
    pub(super) fn remember_created(&self, entries: &[Entry]) {
        for entry in entries {
            if let Entry::SetObject {
                address,
                deposed: None,
                provider,
                object,
            } = entry
                && self.taintable.contains(address)
            {
                self.created
                    .borrow_mut()
                    .insert(address.clone(), (provider.clone(), object.clone()));
            }
        }
    }
}
