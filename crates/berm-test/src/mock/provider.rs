//! A provider that makes up its answers, and touches nothing.

use super::fill::{Fill, Seed};
use async_trait::async_trait;
use berm_address::Mode;
use berm_diagnostic::Span;
use berm_provider::{ActionProgress, ResourceSchema, Schemas};
use berm_provider::{
    Applied, ApplyRequest, FunctionError, ImportTarget, Imported, Lease, MoveRequest, Opened,
};
use berm_provider::{
    PlanRequest, Planned, Provider, ProviderDiagnostic, RawState, RemoteObject, Reply,
};
use berm_value::Value;
use std::sync::Arc;

/// A mock or an override, with its values evaluated.
#[derive(Clone, Default)]
pub(super) struct Canned {
    pub values: Option<(Value, Span)>,
    pub during_plan: bool,
}

/// Serves one instance. The real provider still validates and answers function calls.
pub(super) struct Mock {
    pub schemas: Arc<Schemas>,
    pub canned: Canned,
    /// Only an override says what an imported object is like.
    pub can_import: bool,
    pub seed: Seed,
}

impl Mock {
    fn schema(&self, mode: Mode, kind: &str) -> Result<Arc<ResourceSchema>, ProviderDiagnostic> {
        self.schemas
            .resource(mode, kind)
            .ok_or_else(|| cannot(&format!("serve the unknown type {kind}")))
    }

    fn fill(
        &self,
        fill: Fill,
        mode: Mode,
        kind: &str,
        object: &Value,
    ) -> Result<Value, ProviderDiagnostic> {
        let values = if fill == Fill::Later {
            None
        } else {
            self.canned.values.as_ref()
        };
        let (given, span) = values.map(|(value, span)| (value, span)).unzip();
        fill.object(
            &self.schema(mode, kind)?.block,
            &object.unmarked_deep(),
            given,
            self.seed,
        )
        .map_err(|error| {
            let place = span
                .map(|span| format!(" in {} line {}", span.source.name, span.line()))
                .unwrap_or_default();
            ProviderDiagnostic::error(
                "Failed to compute attribute",
                format!("The values{place} do not suit {kind}: {error}."),
            )
        })
    }
}

fn cannot(what: &str) -> ProviderDiagnostic {
    ProviderDiagnostic::error(
        "Unsupported use of a mock",
        format!("A mock cannot {what}."),
    )
}

#[async_trait]
impl Provider for Mock {
    async fn validate_provider(&self, _: &Value) -> Vec<ProviderDiagnostic> {
        Vec::new()
    }

    async fn validate_resource(&self, _: Mode, _: &str, _: &Value) -> Vec<ProviderDiagnostic> {
        Vec::new()
    }

    async fn configure(&self, _: &Value) -> Vec<ProviderDiagnostic> {
        Vec::new()
    }

    async fn upgrade_state(&self, kind: &str, _: u64, state: RawState<'_>) -> Reply<Value> {
        let decode = |schema: Arc<ResourceSchema>| match state {
            RawState::Json(text) => berm_value::json::decode(text, &schema.block.ty()).ok(),
            RawState::Flatmap(_) => None,
        };
        self.schema(Mode::Managed, kind)
            .and_then(|schema| decode(schema).ok_or_else(|| cannot("upgrade an object")))
            .into()
    }

    async fn upgrade_identity(&self, _: &str, _: u64, _: &str) -> Reply<Option<Value>> {
        Reply::ok(None)
    }

    async fn read(
        &self,
        _: &str,
        current: &RemoteObject,
        _: Option<&Value>,
    ) -> Reply<RemoteObject> {
        Reply::ok(RemoteObject {
            value: current.value.unmarked_deep(),
            ..current.clone()
        })
    }

    /// An existing object keeps its computed values, and no change of an argument replaces it.
    async fn plan(&self, request: PlanRequest<'_>) -> Reply<Planned> {
        let fill = if self.canned.during_plan {
            Fill::Nulls
        } else {
            Fill::Later
        };
        let value = if request.prior.value.is_null() {
            self.fill(fill, Mode::Managed, request.type_name, request.config)
        } else {
            Ok(request.proposed.unmarked_deep())
        };
        let planned = |value| Planned {
            object: RemoteObject::new(value),
            requires_replace: Vec::new(),
            legacy_type_system: true,
        };
        value.map(planned).into()
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Reply<Applied> {
        let value = self.fill(
            Fill::Unknowns,
            Mode::Managed,
            request.type_name,
            &request.planned.value,
        );
        value
            .map(|value| Applied {
                object: RemoteObject::new(value),
                legacy_type_system: true,
            })
            .into()
    }

    async fn import(&self, kind: &str, _: ImportTarget<'_>) -> Reply<Vec<Imported>> {
        if !self.can_import {
            return Err(cannot(
                "import an object, unless an override_resource block has it as its target",
            ))
            .into();
        }
        let schema = self.schema(Mode::Managed, kind);
        let value = schema.and_then(|schema| {
            self.fill(
                Fill::Nulls,
                Mode::Managed,
                kind,
                &schema.block.empty_value(),
            )
        });
        value
            .map(|value| {
                vec![Imported {
                    type_name: kind.to_owned(),
                    object: RemoteObject::new(value),
                }]
            })
            .into()
    }

    async fn move_state(&self, _: MoveRequest<'_>) -> Reply<RemoteObject> {
        Err(cannot("move an object to another type")).into()
    }

    async fn read_data(&self, kind: &str, config: &Value, _: Option<&Value>) -> Reply<Value> {
        self.fill(Fill::Nulls, Mode::Data, kind, config).into()
    }

    async fn validate_action(&self, _: &str, _: &Value) -> Vec<ProviderDiagnostic> {
        Vec::new()
    }

    async fn plan_action(&self, _: &str, _: &Value) -> Vec<ProviderDiagnostic> {
        Vec::new()
    }

    async fn invoke_action(
        &self,
        _: &str,
        _: &Value,
        _: ActionProgress,
    ) -> Vec<ProviderDiagnostic> {
        Vec::new()
    }

    async fn open_ephemeral(&self, kind: &str, config: &Value) -> Reply<Opened> {
        self.fill(Fill::Nulls, Mode::Ephemeral, kind, config)
            .map(|value| Opened {
                value,
                lease: Lease::default(),
            })
            .into()
    }

    async fn renew_ephemeral(&self, _: &str, _: &[u8]) -> Reply<Lease> {
        Reply::ok(Lease::default())
    }

    async fn close_ephemeral(&self, _: &str, _: &[u8]) -> Vec<ProviderDiagnostic> {
        Vec::new()
    }

    async fn call_function(&self, _: &str, _: &[Value]) -> Result<Value, FunctionError> {
        Err(cannot("call a function").into())
    }

    async fn stop(&self) {}

    async fn close(&self) {}
}
