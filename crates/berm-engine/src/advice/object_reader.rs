//! Lets an advisor, or a command, look at single objects through their providers, outside any plan.

use super::{Foresight, IdPrefix};
use crate::connection::Connections;
use crate::object::{decode_stored, fill_empty_blocks, to_stored};
use crate::provider_messages::translate;
use crate::secrets::Secrets;
use async_trait::async_trait;
use berm_address::{Mode, ProviderConfig, ProviderSource, ResourceInstance};
use berm_config::{Config, Graph, NodeKind};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::{Change, Plan};
use berm_provider::{ImportTarget, Provider, RemoteObject, Reply, ResourceSchema, Schemas};
use berm_state::{Object, State};
use berm_value::{Str, Value, json};
use std::rc::Rc;
use std::sync::Arc;

/// An object, and the provider configuration that reaches it.
#[derive(Clone, Debug)]
pub struct Handle {
    /// Where the state holds it, if it does.
    pub address: Option<ResourceInstance>,
    pub provider: ProviderConfig,
    pub kind: Str,
    pub object: RemoteObject,
}

impl Handle {
    pub fn value(&self) -> &Value {
        &self.object.value
    }
}

/// What an `ObjectReader` needs of the engine. Behind a trait, it can be lent for less than the engine's lifetime.
#[async_trait(?Send)]
pub(super) trait EngineAccess {
    fn is_in_doubt(&self, address: &ResourceInstance) -> bool;

    fn is_interrupted(&self) -> bool;

    fn schemas(&self, source: &ProviderSource) -> Result<&Arc<Schemas>, Diagnostic>;

    /// The provider as the state names it.
    fn stored_name(&self, provider: &ProviderConfig) -> ProviderConfig;

    fn connections(&self) -> &Connections<'_>;

    fn secrets(&self) -> &Secrets;

    fn foresee(
        &self,
        plan: &Plan,
        wanted: &dyn Fn(&Change) -> bool,
        id_prefix: IdPrefix,
    ) -> Foresight;

    /// Configures a provider, unless it is configured already.
    async fn connect(&self, address: &ProviderConfig) -> Diagnostics;

    /// The instances of a provider block that has `for_each`.
    async fn instances(&self, block: &ProviderConfig) -> Vec<ProviderConfig>;

    /// Closes the ephemeral resources that providers needed.
    async fn close(&self) -> Diagnostics;
}

pub struct ObjectReader<'a> {
    pub(super) config: &'a Config,
    pub(super) graph: &'a Graph,
    pub(super) state: Rc<State>,
    pub(super) engine: Box<dyn EngineAccess + 'a>,
}

impl<'a> ObjectReader<'a> {
    /// Closes the ephemeral resources that providers needed.
    pub async fn close(self) -> Diagnostics {
        self.engine.close().await
    }

    pub fn config(&self) -> &'a Config {
        self.config
    }

    pub fn graph(&self) -> &'a Graph {
        self.graph
    }

    /// Whether an earlier run was cut off while it created this instance.
    pub fn is_in_doubt(&self, address: &ResourceInstance) -> bool {
        self.engine.is_in_doubt(address)
    }

    /// Fails once the user has interrupted the run.
    pub fn proceed(&self) -> Result<(), Diagnostic> {
        let detail = "berm stopped early, and has changed nothing.";
        if self.engine.is_interrupted() {
            Err(Diagnostic::error("Interrupted", detail))
        } else {
            Ok(())
        }
    }

    pub fn schema(
        &self,
        provider: &ProviderConfig,
        mode: Mode,
        kind: &str,
    ) -> Result<Arc<ResourceSchema>, Diagnostic> {
        let missing = || {
            Diagnostic::error(
                "Invalid resource type",
                format!("This version of {} has no {kind}.", provider.source.short()),
            )
        };
        self.engine
            .schemas(&provider.source)?
            .resource(mode, kind)
            .ok_or_else(missing)
    }

    /// The current objects of the managed resources whose type is `wanted`, as the state has them.
    pub fn stored(&self, wanted: impl Fn(&str) -> bool) -> Vec<Handle> {
        let state = &self.state;
        let resources = state.resources.iter().filter(|(resource, _)| {
            resource.name.mode == Mode::Managed && wanted(&resource.name.kind)
        });
        let addresses = resources.flat_map(|(resource, stored)| {
            stored
                .instances
                .keys()
                .map(|key| resource.instance(key.clone()))
        });
        addresses.filter_map(|address| self.at(&address)).collect()
    }

    pub fn at(&self, address: &ResourceInstance) -> Option<Handle> {
        self.in_state(&self.state, address)
    }

    /// The object that another state of the same configuration has at `address`.
    pub fn in_state(&self, state: &State, address: &ResourceInstance) -> Option<Handle> {
        let stored = state.current(address)?;
        let provider = self
            .config
            .resolve_stored_provider(state.provider(&address.resource)?)?;
        let provider = if self.config().is_repeated(&provider) {
            provider.with_key(stored.provider_key.clone())
        } else {
            provider
        };
        let schema = self
            .schema(&provider, address.mode(), address.kind())
            .ok()?;
        let identity = stored.identity.as_ref().zip(schema.identity.as_ref());
        let identity =
            identity.and_then(|(text, schema)| json::decode(text, &schema.block.ty()).ok());
        let object = RemoteObject {
            value: decode_stored(&schema, stored),
            private: stored.private.clone(),
            identity,
        };
        Some(Handle {
            address: Some(address.clone()),
            provider,
            kind: address.kind().clone(),
            object,
        })
    }

    /// The outcomes of the `wanted` changes, with placeholders for the ids of new objects.
    pub fn foresee(
        &self,
        plan: &Plan,
        wanted: &dyn Fn(&Change) -> bool,
        id_prefix: IdPrefix,
    ) -> Foresight {
        self.engine.foresee(plan, wanted, id_prefix)
    }

    /// An object with these attributes, as a state holds it. The others are left for its provider to read.
    pub fn to_stored(
        &self,
        provider: &ProviderConfig,
        kind: &str,
        attributes: &Value,
    ) -> Result<(ProviderConfig, Arc<Object>), Diagnostic> {
        let schema = self.schema(provider, Mode::Managed, kind)?;
        let object = RemoteObject::new(coerce(&schema, kind, attributes)?);
        let unfit =
            |error| Diagnostic::error("Cannot store the object", format!("{kind}: {error}."));
        let stored = to_stored(&schema, provider, &object, Object::default()).map_err(unfit)?;
        Ok((self.engine.stored_name(provider), Arc::new(stored)))
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        self.engine.secrets()
    }

    /// Reads a data source. `arguments` is an object that may leave out what is optional.
    pub async fn look_up(
        &self,
        provider: &ProviderConfig,
        kind: &str,
        arguments: &Value,
    ) -> Result<Value, Diagnostics> {
        let config = coerce(&*self.schema(provider, Mode::Data, kind)?, kind, arguments)?;
        let (process, _turn) = self.turn(provider).await?;
        answer(
            kind,
            &[],
            self.secrets(),
            process.read_data(kind, &config, None).await,
        )
    }

    /// Imports and reads an object without storing it. `None` if there is no such object.
    pub async fn fetch(
        &self,
        provider: &ProviderConfig,
        kind: &str,
        target: ImportTarget<'_>,
    ) -> Result<Option<Handle>, Diagnostics> {
        let (process, turn) = self.turn(provider).await?;
        let found = answer(
            kind,
            &[],
            self.secrets(),
            process.import(kind, target).await,
        )?
        .into_iter()
        .find(|imported| imported.type_name == kind);
        drop(turn);
        let Some(found) = found else { return Ok(None) };
        self.read(&Handle {
            address: None,
            provider: provider.clone(),
            kind: kind.into(),
            object: found.object,
        })
        .await
    }

    /// The object as it is now, or `None` if it is gone. The state stays as it is.
    pub async fn read(&self, handle: &Handle) -> Result<Option<Handle>, Diagnostics> {
        let (process, _turn) = self.turn(&handle.provider).await?;
        let now = answer(
            &handle.kind,
            &[handle.value()],
            self.secrets(),
            process.read(&handle.kind, &handle.object, None).await,
        )?;
        if now.value.is_null() {
            Ok(None)
        } else {
            Ok(Some(self.with_object(handle, now)?))
        }
    }

    fn with_object(&self, handle: &Handle, mut object: RemoteObject) -> Result<Handle, Diagnostic> {
        let schema = &self
            .schema(&handle.provider, Mode::Managed, &handle.kind)?
            .block;
        let value = fill_empty_blocks(
            schema,
            &schema.null_write_only(&object.value.unknown_as_null()),
        );
        object.value = schema.mark_sensitive(&value.with_secrets_of(handle.value()));
        Ok(Handle {
            object,
            ..handle.clone()
        })
    }

    /// The configured process, and a place among the calls that it may have in flight.
    pub async fn turn(
        &self,
        address: &ProviderConfig,
    ) -> Result<(Arc<dyn Provider>, impl Drop + use<>), Diagnostics> {
        self.proceed()?;
        self.engine.connect(address).await.into_result(())?;
        let absent = || {
            Diagnostic::error(
                "Provider configuration not present",
                format!("{address} cannot be configured yet."),
            )
        };
        let connections = self.engine.connections();
        let process = connections.configured(address).ok_or_else(absent)?;
        let turn = connections.limit(address).acquire_owned().await;
        Ok((process, turn.map_err(|_| absent())?))
    }

    /// Every provider configuration of `source`, with one for each instance of a block that has `for_each`.
    pub async fn providers(&self, source: &ProviderSource) -> Vec<ProviderConfig> {
        let mut all = Vec::new();
        for node in self.graph().nodes() {
            match &node.kind {
                NodeKind::Provider(block) if block.source != *source => {}
                NodeKind::Provider(block) if self.config().is_repeated(block) => {
                    all.extend(self.engine.instances(block).await);
                }
                NodeKind::Provider(block) => all.push(block.clone()),
                _ => {}
            }
        }
        all
    }
}

fn coerce(schema: &ResourceSchema, kind: &str, arguments: &Value) -> Result<Value, Diagnostic> {
    let unfit = |error| {
        Diagnostic::error(
            "Unexpected provider schema",
            format!("{kind} does not take berm's arguments: {error}."),
        )
    };
    schema.block.coerce(arguments).map_err(unfit)
}

/// Warnings are dropped: they concern a call that the user did not write.
fn answer<T>(
    kind: &str,
    sent: &[&Value],
    secrets: &Secrets,
    reply: Reply<T>,
) -> Result<T, Diagnostics> {
    let errors = reply
        .diagnostics
        .into_iter()
        .filter(|problem| problem.is_error());
    let errors: Diagnostics = errors
        .map(|problem| translate(problem, None, sent, secrets).address(kind))
        .collect();
    let nothing = || {
        Diagnostic::error(
            "Provider gave no answer",
            "The call had neither a result nor an error.",
        )
        .into()
    };
    errors.into_result(reply.value)?.ok_or_else(nothing)
}
