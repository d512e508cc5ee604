//! The `Provider` trait, spoken to a plugin.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use berm_address::Mode;
use berm_state::TERRAFORM_VERSION;
use berm_value::{Type, Value};
use tokio::sync::mpsc::UnboundedSender;

use super::codec::{
    self, CAPABILITIES, decode, encode, encode_identity, object, refuse_deferral, reply,
};
use super::connection::Connection;
use super::launch::Launch;
use super::listing::Listing;
use super::valid_configs::{ConfigValidation, ValidConfigs};
use super::wire::{self, calls};
use super::{Pool, Result, Task, task};
use crate::schemas::{unknown_action, unknown_list};
use crate::{
    Applied, ApplyRequest, FunctionError, ImportTarget, Imported, Lease, MoveRequest, Opened,
    PlanRequest,
};
use crate::{ListRequest, Listed};
use crate::{
    Planned, Provider, ProviderDiagnostic, RawState, RemoteObject, Reply, ResourceSchema, Schemas,
};

pub struct Plugin {
    pool: Arc<Pool>,
    ready: Task<Arc<Ready>>,
    configured: AtomicBool,
    valid_configs: ValidConfigs,
}

struct Ready {
    launch: Arc<Launch>,
    connection: Arc<Connection>,
    schemas: Arc<Schemas>,
}

impl Plugin {
    pub fn new(pool: Arc<Pool>, validation: ConfigValidation) -> Self {
        let schemas = pool.schemas();
        let era = pool.era();
        let lender = pool.clone();
        let ready = task(&pool.runtime, async move {
            // The schemas come first, so that a process borrowed to fetch them is back in the pool.
            let schemas = schemas.await?;
            let launch = lender.take(era)?;
            if !schemas.capabilities().get_provider_schema_optional {
                launch.describe_once().await?;
            }
            Ok(Arc::new(Ready {
                connection: launch.connection().await?,
                launch,
                schemas,
            }))
        });
        Self {
            valid_configs: pool.valid_configs.for_new_process(validation),
            pool,
            ready,
            configured: AtomicBool::new(false),
        }
    }

    async fn ready(&self) -> Result<Arc<Ready>> {
        self.ready.clone().await
    }

    async fn ready_for(
        &self,
        mode: Mode,
        type_name: &str,
    ) -> Result<(Arc<Ready>, Arc<ResourceSchema>)> {
        let ready = self.ready().await?;
        ready
            .schemas
            .require(mode, type_name)
            .map(|schema| (ready, schema))
    }
}

impl Ready {
    fn meta(&self, meta: Option<&Value>) -> Result<Option<wire::Encoded>> {
        let ty = self.schemas.provider_meta().map(|block| block.ty());
        ty.map(|ty| encode(meta.unwrap_or(&Value::null(ty.clone())), &ty))
            .transpose()
    }
}

async fn answer<T>(call: impl Future<Output = Result<Reply<T>>>) -> Reply<T> {
    call.await.unwrap_or_else(|error| Err(error).into())
}

async fn verdict(call: impl Future<Output = Result<calls::Verdict>>) -> Vec<ProviderDiagnostic> {
    call.await.map_or_else(
        |error| vec![error],
        |verdict| codec::diagnostics(verdict.diagnostics),
    )
}

fn action_request(schemas: &Schemas, type_name: &str, config: &Value) -> Result<calls::Action> {
    let schema = schemas
        .action(type_name)
        .ok_or_else(|| unknown_action(type_name))?;
    let config = Some(encode(config, &schema.block.ty())?);
    Ok(calls::Action {
        type_name: type_name.into(),
        config,
        capabilities: CAPABILITIES,
    })
}

fn signed(version: u64) -> i64 {
    i64::try_from(version).unwrap_or(i64::MAX)
}

#[async_trait]
impl Provider for Plugin {
    async fn validate_provider(&self, config: &Value) -> Vec<ProviderDiagnostic> {
        verdict(async {
            let ready = self.ready().await?;
            let schema = ready.schemas.provider();
            if self.valid_configs.contains(config, &schema.empty_value()) {
                return Ok(calls::Verdict::default());
            }
            let request = calls::ValidateProvider {
                config: Some(encode(config, &schema.ty())?),
            };
            let calls::ValidatedProvider { diagnostics } = ready
                .connection
                .call("ValidateProviderConfig", request)
                .await?;
            if diagnostics.is_empty() {
                self.valid_configs.insert(config);
            }
            Ok(calls::Verdict { diagnostics })
        })
        .await
    }

    async fn validate_resource(
        &self,
        mode: Mode,
        type_name: &str,
        config: &Value,
    ) -> Vec<ProviderDiagnostic> {
        verdict(async {
            let (ready, schema) = self.ready_for(mode, type_name).await?;
            let (method, capabilities) = match mode {
                Mode::Managed => ("ValidateResourceConfig", CAPABILITIES),
                Mode::Data => ("ValidateDataResourceConfig", None),
                Mode::Ephemeral => ("ValidateEphemeralResourceConfig", None),
            };
            let config = Some(encode(config, &schema.block.ty())?);
            ready
                .connection
                .call(
                    method,
                    calls::ValidateResource {
                        type_name: type_name.into(),
                        config,
                        capabilities,
                    },
                )
                .await
        })
        .await
    }

    async fn configure(&self, config: &Value) -> Vec<ProviderDiagnostic> {
        verdict(async {
            if self.configured.swap(true, Ordering::Relaxed) {
                let detail = format!(
                    "A process of {} takes one configuration. This is a fault in berm.",
                    self.pool.source
                );
                return Err(ProviderDiagnostic::error(
                    "Provider configured twice",
                    detail,
                ));
            }
            let ready = self.ready().await?;
            let request = calls::Configure {
                terraform_version: TERRAFORM_VERSION.into(),
                config: Some(encode(config, &ready.schemas.provider().ty())?),
                capabilities: CAPABILITIES,
            };
            ready.connection.call("ConfigureProvider", request).await
        })
        .await
    }

    async fn upgrade_state(
        &self,
        type_name: &str,
        version: u64,
        state: RawState<'_>,
    ) -> Reply<Value> {
        answer(async {
            let (ready, schema) = self.ready_for(Mode::Managed, type_name).await?;
            ResourceSchema::check_version(type_name, version, schema.version)?;
            let ty = schema.block.ty();
            let version = signed(version);
            let request = |state| calls::Upgrade {
                type_name: type_name.into(),
                version,
                stored: codec::stored(state),
            };
            let got: calls::UpgradedState = ready
                .connection
                .call("UpgradeResourceState", request(state))
                .await?;
            let upgraded = reply(got.diagnostics, || decode(got.state, &ty))?;
            let expanded = match state {
                RawState::Flatmap(flat) if upgraded.has_errors() => {
                    super::flatmap::expand(flat, &ty)
                }
                _ => None,
            };
            let Some(json) = expanded.and_then(|value| berm_value::json::encode(&value, &ty).ok())
            else {
                return Ok(upgraded);
            };
            let request = calls::Upgrade {
                type_name: type_name.into(),
                version,
                stored: codec::stored(RawState::Json(&json)),
            };
            let got: calls::UpgradedState = ready
                .connection
                .call("UpgradeResourceState", request)
                .await?;
            reply(got.diagnostics, || decode(got.state, &ty))
        })
        .await
    }

    async fn upgrade_identity(
        &self,
        type_name: &str,
        version: u64,
        json: &str,
    ) -> Reply<Option<Value>> {
        answer(async {
            let (ready, schema) = self.ready_for(Mode::Managed, type_name).await?;
            let Some(identity) = &schema.identity else {
                return Ok(Reply::ok(None));
            };
            ResourceSchema::check_version(type_name, version, identity.version)?;
            if version == identity.version
                && let Ok(value) = berm_value::json::decode(json, &identity.block.ty())
            {
                return Ok(Reply::ok(Some(value).filter(|value| !value.is_null())));
            }
            let stored = codec::stored(RawState::Json(json));
            let request = calls::Upgrade {
                type_name: type_name.into(),
                version: signed(version),
                stored,
            };
            let got: calls::UpgradedIdentity = ready
                .connection
                .call("UpgradeResourceIdentity", request)
                .await?;
            reply(got.diagnostics, || {
                codec::decode_identity(got.identity, &schema)
            })
        })
        .await
    }

    async fn read(
        &self,
        type_name: &str,
        current: &RemoteObject,
        meta: Option<&Value>,
    ) -> Reply<RemoteObject> {
        answer(async {
            let (ready, schema) = self.ready_for(Mode::Managed, type_name).await?;
            let request = calls::Read {
                type_name: type_name.into(),
                state: Some(encode(&current.value, &schema.block.ty())?),
                private: current.private.clone(),
                meta: ready.meta(meta)?,
                capabilities: CAPABILITIES,
                identity: encode_identity(current.identity.as_ref(), &schema)?,
            };
            let got: calls::WasRead = ready.connection.call("ReadResource", request).await?;
            refuse_deferral(got.deferred)?;
            reply(got.diagnostics, || {
                object(&schema, got.state, got.private, got.identity)
            })
        })
        .await
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Reply<Planned> {
        let PlanRequest {
            type_name,
            prior,
            proposed,
            config,
            meta,
        } = request;
        answer(async {
            let (ready, schema) = self.ready_for(Mode::Managed, type_name).await?;
            let ty = schema.block.ty();
            if proposed.is_null() && !ready.schemas.capabilities().plan_destroy {
                let object = RemoteObject {
                    value: Value::null(ty),
                    ..prior.clone()
                };
                return Ok(Reply::ok(Planned {
                    object,
                    requires_replace: Vec::new(),
                    legacy_type_system: false,
                }));
            }
            let request = calls::Plan {
                type_name: type_name.into(),
                prior: Some(encode(&prior.value, &ty)?),
                proposed: Some(encode(proposed, &ty)?),
                config: Some(encode(config, &ty)?),
                private: prior.private.clone(),
                meta: ready.meta(meta)?,
                capabilities: CAPABILITIES,
                identity: encode_identity(prior.identity.as_ref(), &schema)?,
            };
            let got: calls::Planned = ready.connection.call("PlanResourceChange", request).await?;
            refuse_deferral(got.deferred)?;
            reply(got.diagnostics, || {
                Ok(Planned {
                    object: object(&schema, got.state, got.private, got.identity)?,
                    requires_replace: got.requires_replace.into_iter().map(codec::path).collect(),
                    legacy_type_system: got.legacy_type_system,
                })
            })
        })
        .await
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Reply<Applied> {
        let ApplyRequest {
            type_name,
            prior,
            planned,
            config,
            meta,
        } = request;
        answer(async {
            let (ready, schema) = self.ready_for(Mode::Managed, type_name).await?;
            let ty = schema.block.ty();
            let request = calls::Apply {
                type_name: type_name.into(),
                prior: Some(encode(prior, &ty)?),
                planned: Some(encode(&planned.value, &ty)?),
                config: Some(encode(config, &ty)?),
                private: planned.private.clone(),
                meta: ready.meta(meta)?,
                identity: encode_identity(planned.identity.as_ref(), &schema)?,
            };
            let got: calls::Applied = ready
                .connection
                .call("ApplyResourceChange", request)
                .await?;
            let mut diagnostics = codec::diagnostics(got.diagnostics);
            // A bad identity is no reason to forget the object.
            let identity = codec::decode_identity(got.identity, &schema)
                .map_err(|error| diagnostics.push(error));
            let value = decode(got.state, &ty)
                .map_err(|error| diagnostics.push(error))
                .ok();
            let object = value.map(|value| RemoteObject {
                value,
                private: got.private,
                identity: identity.ok().flatten(),
            });
            Ok(Reply {
                value: object.map(|object| Applied {
                    object,
                    legacy_type_system: got.legacy_type_system,
                }),
                diagnostics,
            })
        })
        .await
    }

    async fn import(&self, type_name: &str, target: ImportTarget<'_>) -> Reply<Vec<Imported>> {
        answer(async {
            let (ready, schema) = self.ready_for(Mode::Managed, type_name).await?;
            let (id, identity) = match target {
                ImportTarget::Id(id) => (id.to_owned(), None),
                ImportTarget::Identity(_) if schema.identity.is_none() => {
                    let detail = format!("{type_name} has no identity. Import it by its id.");
                    return Err(ProviderDiagnostic::error(
                        "Cannot import by identity",
                        detail,
                    ));
                }
                ImportTarget::Identity(identity) => {
                    (String::new(), encode_identity(Some(identity), &schema)?)
                }
            };
            let request = calls::Import {
                type_name: type_name.into(),
                id,
                capabilities: CAPABILITIES,
                identity,
            };
            let got: calls::Imported = ready
                .connection
                .call("ImportResourceState", request)
                .await?;
            refuse_deferral(got.deferred)?;
            let imported = |found: calls::ImportedObject| {
                let schema = ready.schemas.require(Mode::Managed, &found.type_name)?;
                let object = object(&schema, found.state, found.private, found.identity)?;
                Ok(Imported {
                    type_name: found.type_name,
                    object,
                })
            };
            reply(got.diagnostics, || {
                got.objects.into_iter().map(imported).collect()
            })
        })
        .await
    }

    async fn generate_config(&self, type_name: &str, state: &Value) -> Reply<Option<Value>> {
        answer(async {
            let (ready, schema) = self.ready_for(Mode::Managed, type_name).await?;
            if !ready.schemas.capabilities().generate_resource_config {
                return Ok(Reply::ok(None));
            }
            let ty = schema.block.ty();
            let request = calls::Generate {
                type_name: type_name.into(),
                state: Some(encode(state, &ty)?),
            };
            let got: calls::Generated = ready
                .connection
                .call("GenerateResourceConfig", request)
                .await?;
            reply(got.diagnostics, || {
                Ok(Some(decode(got.config, &ty)?).filter(|config| !config.is_null()))
            })
        })
        .await
    }

    async fn move_state(&self, request: MoveRequest<'_>) -> Reply<RemoteObject> {
        answer(async {
            let (ready, schema) = self.ready_for(Mode::Managed, request.target_type).await?;
            if !ready.schemas.capabilities().move_resource_state {
                return Err(request.unsupported(&self.pool.source));
            }
            let request = calls::Move {
                source_provider: request.source_provider.to_string(),
                source_type: request.source_type.into(),
                source_version: signed(request.source_version),
                source_state: codec::stored(request.source_state),
                target_type: request.target_type.into(),
                source_private: request.source_private.into(),
                source_identity: request
                    .source_identity
                    .and_then(|(_, json)| codec::stored(RawState::Json(json))),
                source_identity_version: request
                    .source_identity
                    .map_or(0, |(version, _)| signed(version)),
            };
            let got: calls::Moved = ready.connection.call("MoveResourceState", request).await?;
            reply(got.diagnostics, || {
                object(&schema, got.state, got.private, got.identity)
            })
        })
        .await
    }

    async fn read_data(
        &self,
        type_name: &str,
        config: &Value,
        meta: Option<&Value>,
    ) -> Reply<Value> {
        answer(async {
            let (ready, schema) = self.ready_for(Mode::Data, type_name).await?;
            let config = Some(encode(config, &schema.block.ty())?);
            let meta = ready.meta(meta)?;
            let request = calls::ReadData {
                type_name: type_name.into(),
                config,
                meta,
                capabilities: CAPABILITIES,
            };
            let got: calls::DataRead = ready.connection.call("ReadDataSource", request).await?;
            refuse_deferral(got.deferred)?;
            reply(got.diagnostics, || decode(got.state, &schema.block.ty()))
        })
        .await
    }

    async fn validate_list(
        &self,
        type_name: &str,
        config: &Value,
        include_resource: &Value,
        limit: &Value,
    ) -> Vec<ProviderDiagnostic> {
        verdict(async {
            let ready = self.ready().await?;
            let schema = ready
                .schemas
                .list(type_name)
                .ok_or_else(|| unknown_list(type_name))?;
            let request = calls::ValidateList {
                type_name: type_name.into(),
                config: Some(encode(config, &schema.block.ty())?),
                include_resource: Some(encode(include_resource, &Type::Bool)?),
                limit: Some(encode(limit, &Type::Number)?),
            };
            ready
                .connection
                .call("ValidateListResourceConfig", request)
                .await
        })
        .await
    }

    async fn list(&self, request: ListRequest<'_>) -> Reply<Vec<Listed>> {
        let ListRequest {
            type_name,
            config,
            include_resource,
            limit,
        } = request;
        answer(async {
            let ready = self.ready().await?;
            let arguments = ready
                .schemas
                .list(type_name)
                .ok_or_else(|| unknown_list(type_name))?;
            let schema = ready.schemas.require(Mode::Managed, type_name)?;
            let config = Some(encode(config, &arguments.block.ty())?);
            let call = calls::List {
                type_name: type_name.into(),
                config,
                include_resource,
                limit: signed(limit),
            };
            let mut listing = Listing::new(&schema, include_resource, limit);
            ready
                .connection
                .stream("ListResource", call, |event| listing.take(event))
                .await?;
            Ok(listing.finish())
        })
        .await
    }

    async fn validate_action(&self, type_name: &str, config: &Value) -> Vec<ProviderDiagnostic> {
        verdict(async {
            let ready = self.ready().await?;
            let request = calls::Action {
                capabilities: None,
                ..action_request(&ready.schemas, type_name, config)?
            };
            ready.connection.call("ValidateActionConfig", request).await
        })
        .await
    }

    async fn plan_action(&self, type_name: &str, config: &Value) -> Vec<ProviderDiagnostic> {
        verdict(async {
            let ready = self.ready().await?;
            ready
                .connection
                .call(
                    "PlanAction",
                    action_request(&ready.schemas, type_name, config)?,
                )
                .await
        })
        .await
    }

    async fn invoke_action(
        &self,
        type_name: &str,
        config: &Value,
        progress: UnboundedSender<String>,
    ) -> Vec<ProviderDiagnostic> {
        verdict(async {
            let ready = self.ready().await?;
            let mut completed = None;
            let take = |event: calls::ActionEvent| {
                if let Some(calls::ActionProgress { message }) = event.progress {
                    progress.send(message).ok();
                }
                completed = event.completed;
                if completed.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            ready.connection.stream("InvokeAction", action_request(&ready.schemas, type_name, config)?, take).await?;
            let detail = "The provider stopped before it said how the action ended. It may have taken effect.";
            completed.ok_or_else(|| ProviderDiagnostic::error("Provider gave no answer", detail))
        })
        .await
    }

    async fn open_ephemeral(&self, type_name: &str, config: &Value) -> Reply<Opened> {
        answer(async {
            let (ready, schema) = self.ready_for(Mode::Ephemeral, type_name).await?;
            let config = Some(encode(config, &schema.block.ty())?);
            let request = calls::Open {
                type_name: type_name.into(),
                config,
                capabilities: CAPABILITIES,
            };
            let got: calls::Opened = ready
                .connection
                .call("OpenEphemeralResource", request)
                .await?;
            refuse_deferral(got.deferred)?;
            let lease = codec::lease(got.private, got.renew_at);
            reply(got.diagnostics, || {
                Ok(Opened {
                    value: decode(got.result, &schema.block.ty())?,
                    lease,
                })
            })
        })
        .await
    }

    async fn renew_ephemeral(&self, type_name: &str, private: &[u8]) -> Reply<Lease> {
        answer(async {
            let request = calls::Held {
                type_name: type_name.into(),
                private: private.into(),
            };
            let got: calls::Renewed = self
                .ready()
                .await?
                .connection
                .call("RenewEphemeralResource", request)
                .await?;
            reply(got.diagnostics, || {
                Ok(codec::lease(got.private, got.renew_at))
            })
        })
        .await
    }

    async fn close_ephemeral(&self, type_name: &str, private: &[u8]) -> Vec<ProviderDiagnostic> {
        let request = calls::Held {
            type_name: type_name.into(),
            private: private.into(),
        };
        verdict(async {
            self.ready()
                .await?
                .connection
                .call("CloseEphemeralResource", request)
                .await
        })
        .await
    }

    async fn call_function(
        &self,
        name: &str,
        arguments: &[Value],
    ) -> std::result::Result<Value, FunctionError> {
        let ready = self.ready().await?;
        let function = ready.schemas.require_function(name)?;
        let Some(arguments) = function.prepare(arguments)? else {
            return Ok(Value::unknown(function.returns.clone()));
        };
        let arguments = arguments
            .iter()
            .zip(function.each_parameter())
            .map(|(value, it)| encode(value, &it.ty));
        let request = calls::Call {
            name: name.into(),
            arguments: arguments.collect::<Result<_>>()?,
        };
        let got: calls::Called = ready.connection.call("CallFunction", request).await?;
        match got.error {
            Some(error) => Err(FunctionError {
                argument: error.argument.and_then(|n| n.try_into().ok()),
                message: error.text,
            }),
            None => Ok(decode(got.result, &function.returns)?),
        }
    }

    async fn stop(&self) {
        if let Some(Ok(ready)) = self.ready.peek() {
            ready.launch.stop().await;
        }
    }

    async fn close(&self) {
        if let Ok(ready) = self.ready().await {
            ready.launch.close().await;
        }
    }
}
