//! Makes a provider of what a simulation defines: managed resources and data sources, and nothing else.

use async_trait::async_trait;
use berm_address::Mode;
use berm_provider::{
    Applied, ApplyRequest, FunctionError, ImportTarget, Imported, Lease, MoveRequest, Opened,
    PlanRequest, Planned, Provider, ProviderDiagnostic, RawState, RemoteObject, Reply,
};
use berm_value::{Type, Value, json};
use std::sync::Arc;

#[async_trait]
pub trait Simulated: Send + Sync {
    fn type_of(&self, kind: &str) -> Type;

    /// Sees each resource configuration that is validated. All of them pass.
    fn validate(&self, _config: &Value) {}

    async fn read(&self, kind: &str, current: &RemoteObject) -> Reply<RemoteObject>;

    /// Why a configuration that has passed its validation cannot be planned.
    fn refusal(&self, _config: &Value) -> Option<ProviderDiagnostic> {
        None
    }

    fn plan(&self, request: PlanRequest<'_>) -> Planned;

    async fn apply(&self, request: ApplyRequest<'_>) -> Reply<Applied>;

    fn import(&self, kind: &str, _id: &str) -> Value {
        unreachable!("nothing imports {kind}")
    }

    async fn read_data(&self, kind: &str, _config: &Value) -> Reply<Value> {
        unreachable!("there is no data source {kind}")
    }
}

pub struct Adapter<T>(pub Arc<T>);

#[async_trait]
impl<T: Simulated> Provider for Adapter<T> {
    async fn upgrade_state(&self, kind: &str, _: u64, state: RawState<'_>) -> Reply<Value> {
        let RawState::Json(state) = state else {
            unreachable!("berm writes no flat attributes")
        };
        Reply::ok(json::decode(state, &self.0.type_of(kind)).unwrap())
    }

    async fn read(
        &self,
        kind: &str,
        current: &RemoteObject,
        _: Option<&Value>,
    ) -> Reply<RemoteObject> {
        self.0.read(kind, current).await
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Reply<Planned> {
        if let Some(refusal) = self.0.refusal(request.config) {
            return Reply {
                value: None,
                diagnostics: vec![refusal],
            };
        }
        Reply::ok(self.0.plan(request))
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Reply<Applied> {
        self.0.apply(request).await
    }

    async fn import(&self, kind: &str, target: ImportTarget<'_>) -> Reply<Vec<Imported>> {
        let ImportTarget::Id(id) = target else {
            unreachable!("no type has an identity")
        };
        Reply::ok(vec![Imported {
            type_name: kind.to_owned(),
            object: RemoteObject::new(self.0.import(kind, id)),
        }])
    }

    async fn read_data(&self, kind: &str, config: &Value, _: Option<&Value>) -> Reply<Value> {
        self.0.read_data(kind, config).await
    }

    async fn validate_provider(&self, _: &Value) -> Vec<ProviderDiagnostic> {
        Vec::new()
    }

    async fn validate_resource(&self, _: Mode, _: &str, config: &Value) -> Vec<ProviderDiagnostic> {
        self.0.validate(config);
        Vec::new()
    }

    async fn configure(&self, _: &Value) -> Vec<ProviderDiagnostic> {
        Vec::new()
    }

    async fn upgrade_identity(&self, _: &str, _: u64, _: &str) -> Reply<Option<Value>> {
        Reply::ok(None)
    }

    async fn move_state(&self, _: MoveRequest<'_>) -> Reply<RemoteObject> {
        unreachable!("no configuration moves an object to another type")
    }

    async fn open_ephemeral(&self, _: &str, _: &Value) -> Reply<Opened> {
        unreachable!("there is no ephemeral resource")
    }

    async fn renew_ephemeral(&self, _: &str, _: &[u8]) -> Reply<Lease> {
        unreachable!("there is no ephemeral resource")
    }

    async fn close_ephemeral(&self, _: &str, _: &[u8]) -> Vec<ProviderDiagnostic> {
        unreachable!("there is no ephemeral resource")
    }

    async fn call_function(&self, _: &str, _: &[Value]) -> Result<Value, FunctionError> {
        unreachable!("there is no function")
    }

    async fn stop(&self) {}

    async fn close(&self) {}
}
