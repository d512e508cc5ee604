//! The built-in provider, `terraform.io/builtin/terraform`.

mod data;
mod fields;
mod functions;
mod literal;
mod remote_state;
mod store;

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use berm_address::{Mode, ProviderSource};
use berm_state::RemoteStateReader;
use berm_value::Value;

use crate::schemas::{Lazy, unknown_type};
use crate::{
    Applied, ApplyRequest, FunctionError, ImportTarget, Imported, Lease, MoveRequest, Opened,
    PlanRequest,
};
use crate::{
    Planned, Provider, ProviderDiagnostic, RawState, RemoteObject, Reply, ResourceSchema, Schemas,
};
use fields::Result;

static SCHEMAS: LazyLock<Arc<Schemas>> = LazyLock::new(|| all_schemas(false));
static SCHEMAS_WITH_STORE: LazyLock<Arc<Schemas>> = LazyLock::new(|| all_schemas(true));

fn all_schemas(has_store: bool) -> Arc<Schemas> {
    let data_schema = move || {
        let mut schema = data::schema();
        if has_store {
            schema
                .block
                .blocks
                .insert(store::NAME.into(), store::schema());
        }
        Ok(schema)
    };
    let mut schemas = Schemas {
        functions: functions::schemas(),
        ..Schemas::default()
    };
    schemas
        .managed
        .insert(data::TYPE.to_owned(), Lazy::new(data_schema));
    schemas.data.insert(
        remote_state::TYPE.to_owned(),
        Lazy::new(|| Ok(remote_state::schema())),
    );
    schemas.capabilities.move_resource_state = true;
    Arc::new(schemas)
}

#[derive(Clone, Default)]
pub struct Builtin {
    /// Whether `terraform_data` has its `store` block. That shows as null in every object, so only a folder that uses
    /// it gets it, and the plans and states of all others stay those of Terraform 1.15.
    pub has_store: bool,
    pub remote_states: Option<Arc<dyn RemoteStateReader>>,
}

impl Builtin {
    pub fn schemas_of(&self, source: &ProviderSource) -> Result<Arc<Schemas>> {
        if *source == ProviderSource::builtin() {
            return Ok(self.schemas().clone());
        }
        Err(ProviderDiagnostic::error(
            "Unknown built-in provider",
            format!("There is no {source}."),
        ))
    }

    fn schemas(&self) -> &'static Arc<Schemas> {
        if self.has_store {
            &SCHEMAS_WITH_STORE
        } else {
            &SCHEMAS
        }
    }

    fn reader(&self) -> Result<&dyn RemoteStateReader> {
        self.remote_states.as_deref().ok_or_else(|| {
            let detail =
                "This is a fault in berm: the built-in provider was given no way to read states.";
            ProviderDiagnostic::error("Cannot read the remote state", detail)
        })
    }

    fn managed(&self, type_name: &str) -> Result<Arc<ResourceSchema>> {
        self.schemas().require(Mode::Managed, type_name)
    }
}

#[async_trait]
impl Provider for Builtin {
    async fn validate_provider(&self, _: &Value) -> Vec<ProviderDiagnostic> {
        Vec::new()
    }

    async fn validate_resource(
        &self,
        mode: Mode,
        type_name: &str,
        config: &Value,
    ) -> Vec<ProviderDiagnostic> {
        let config = config.unmarked_deep();
        let check = |_| {
            if mode == Mode::Data {
                remote_state::validate(self.reader()?, &config)
            } else {
                data::validate(&config)
            }
        };
        SCHEMAS
            .require(mode, type_name)
            .and_then(check)
            .and_then(|()| store::validate(&config))
            .err()
            .into_iter()
            .collect()
    }

    async fn configure(&self, _: &Value) -> Vec<ProviderDiagnostic> {
        Vec::new()
    }

    async fn upgrade_state(
        &self,
        type_name: &str,
        version: u64,
        state: RawState<'_>,
    ) -> Reply<Value> {
        let upgrade = |schema: Arc<ResourceSchema>| {
            ResourceSchema::check_version(type_name, version, schema.version)?;
            data::decode(state, &schema.block.ty())
        };
        self.managed(type_name).and_then(upgrade).into()
    }

    async fn upgrade_identity(&self, type_name: &str, _: u64, json: &str) -> Reply<Option<Value>> {
        let upgrade = |schema: Arc<ResourceSchema>| {
            schema
                .identity
                .as_ref()
                .map(|identity| data::decode(RawState::Json(json), &identity.block.ty()))
                .transpose()
        };
        self.managed(type_name).and_then(upgrade).into()
    }

    async fn read(
        &self,
        type_name: &str,
        current: &RemoteObject,
        _: Option<&Value>,
    ) -> Reply<RemoteObject> {
        self.managed(type_name)
            .map(|_| RemoteObject {
                value: current.value.unmarked_deep(),
                ..current.clone()
            })
            .into()
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Reply<Planned> {
        let prior = request.prior.value.unmarked_deep();
        let plan = |_| {
            store::plan(
                &prior,
                &request.config.unmarked_deep(),
                data::plan(&prior, request.proposed.unmarked_deep()),
            )
        };
        self.managed(request.type_name).and_then(plan).into()
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Reply<Applied> {
        let object = |_| {
            RemoteObject::new(store::apply(
                data::apply(request.planned.value.unmarked_deep()),
                &request.config.unmarked_deep(),
            ))
        };
        self.managed(request.type_name)
            .map(object)
            .map(|object| Applied {
                object,
                legacy_type_system: false,
            })
            .into()
    }

    async fn import(&self, type_name: &str, target: ImportTarget<'_>) -> Reply<Vec<Imported>> {
        let found = |value| {
            vec![Imported {
                type_name: type_name.to_owned(),
                object: RemoteObject::new(value),
            }]
        };
        self.managed(type_name)
            .and_then(|schema| data::import(&schema, target))
            .map(found)
            .into()
    }

    async fn move_state(&self, request: MoveRequest<'_>) -> Reply<RemoteObject> {
        self.managed(request.target_type)
            .and_then(|schema| data::adopt(&schema, request))
            .map(RemoteObject::new)
            .into()
    }

    /// This provider has no `provider_meta`, and gets the data source's address in its place.
    async fn read_data(
        &self,
        type_name: &str,
        config: &Value,
        meta: Option<&Value>,
    ) -> Reply<Value> {
        let address = meta.and_then(Value::as_str).unwrap_or_default();
        SCHEMAS
            .require(Mode::Data, type_name)
            .and_then(|_| remote_state::read(self.reader()?, config, address))
            .into()
    }

    async fn open_ephemeral(&self, type_name: &str, _: &Value) -> Reply<Opened> {
        Err(unknown_type(type_name)).into()
    }

    async fn renew_ephemeral(&self, type_name: &str, _: &[u8]) -> Reply<Lease> {
        Err(unknown_type(type_name)).into()
    }

    async fn close_ephemeral(&self, type_name: &str, _: &[u8]) -> Vec<ProviderDiagnostic> {
        vec![unknown_type(type_name)]
    }

    async fn call_function(
        &self,
        name: &str,
        arguments: &[Value],
    ) -> std::result::Result<Value, FunctionError> {
        let function = SCHEMAS.require_function(name)?;
        match function.prepare(arguments)?.as_deref() {
            Some([argument]) => functions::call(name, argument),
            _ => Ok(Value::unknown(function.returns.clone())),
        }
    }

    async fn stop(&self) {}

    async fn close(&self) {}
}
