//! What the engine may ask of a provider.

use std::collections::BTreeMap;
use std::time::SystemTime;

use async_trait::async_trait;
use berm_address::{Mode, ProviderSource};
use berm_value::{Path, Value};
use tokio::sync::mpsc::UnboundedSender;

use crate::function::FunctionError;
use crate::schemas::{unknown_action, unknown_list};
use crate::{ProviderDiagnostic, Reply};

/// One configuration of one provider.
///
/// Values may carry marks, which are stripped; answers carry none. Every value must conform to its schema.
#[async_trait]
pub trait Provider: Send + Sync {
    async fn validate_provider(&self, config: &Value) -> Vec<ProviderDiagnostic>;

    /// Validates the configuration of a managed, data or ephemeral resource. Needs no `configure`.
    async fn validate_resource(
        &self,
        mode: Mode,
        type_name: &str,
        config: &Value,
    ) -> Vec<ProviderDiagnostic>;

    /// May be called once. The configuration may hold unknown values while planning.
    async fn configure(&self, config: &Value) -> Vec<ProviderDiagnostic>;

    /// Turns stored attributes into a value of the current schema. A version newer than the schema's is an error.
    async fn upgrade_state(
        &self,
        type_name: &str,
        version: u64,
        state: RawState<'_>,
    ) -> Reply<Value>;

    /// Turns a stored identity into a value of the current identity schema; `None` if the type has none.
    async fn upgrade_identity(
        &self,
        type_name: &str,
        version: u64,
        json: &str,
    ) -> Reply<Option<Value>>;

    /// The object as it is now; its value is null if it is gone. `meta` is the module's `provider_meta` block.
    async fn read(
        &self,
        type_name: &str,
        current: &RemoteObject,
        meta: Option<&Value>,
    ) -> Reply<RemoteObject>;

    /// A null `proposed` plans a destroy, which only providers that ask for it get to see.
    async fn plan(&self, request: PlanRequest<'_>) -> Reply<Planned>;

    /// A failed apply may have both a value and errors. No value at all means that the outcome is unknown.
    async fn apply(&self, request: ApplyRequest<'_>) -> Reply<Applied>;

    /// The objects found, which still need a `read`.
    async fn import(&self, type_name: &str, target: ImportTarget<'_>) -> Reply<Vec<Imported>>;

    /// The provider's own idea of a configuration for an object; `None` if it offers none.
    async fn generate_config(&self, _type_name: &str, _state: &Value) -> Reply<Option<Value>> {
        Reply::ok(None)
    }

    /// Converts an object of another type, perhaps of another provider, to one of this provider's.
    async fn move_state(&self, request: MoveRequest<'_>) -> Reply<RemoteObject>;

    async fn read_data(
        &self,
        type_name: &str,
        config: &Value,
        meta: Option<&Value>,
    ) -> Reply<Value>;

    /// Validates the arguments of a list call. Any of the three values may be unknown or null. Needs no `configure`.
    async fn validate_list(
        &self,
        type_name: &str,
        _config: &Value,
        _include_resource: &Value,
        _limit: &Value,
    ) -> Vec<ProviderDiagnostic> {
        vec![unknown_list(type_name)]
    }

    /// The existing objects of a managed type that match a configuration, in the provider's order.
    ///
    /// An error anywhere in the provider's stream leaves the reply without a value, so a list is never cut short unseen.
    /// It may still end at `limit`.
    async fn list(&self, request: ListRequest<'_>) -> Reply<Vec<Listed>> {
        Err(unknown_list(request.type_name)).into()
    }

    /// Needs no `configure`.
    async fn validate_action(&self, type_name: &str, _config: &Value) -> Vec<ProviderDiagnostic> {
        vec![unknown_action(type_name)]
    }

    /// Lets the provider object before anything is done. The configuration may hold unknown values.
    async fn plan_action(&self, type_name: &str, _config: &Value) -> Vec<ProviderDiagnostic> {
        vec![unknown_action(type_name)]
    }

    /// Returns when the action has ended, and meanwhile sends what it says of its progress.
    async fn invoke_action(
        &self,
        type_name: &str,
        _config: &Value,
        _progress: ActionProgress,
    ) -> Vec<ProviderDiagnostic> {
        vec![unknown_action(type_name)]
    }

    async fn open_ephemeral(&self, type_name: &str, config: &Value) -> Reply<Opened>;

    async fn renew_ephemeral(&self, type_name: &str, private: &[u8]) -> Reply<Lease>;

    async fn close_ephemeral(&self, type_name: &str, private: &[u8]) -> Vec<ProviderDiagnostic>;

    /// Checks the number of arguments, converts them, and deals with nulls and unknowns. Needs no `configure`.
    /// The caller puts the arguments' marks on the result.
    async fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError>;

    /// Asks that calls in flight end soon. Their answers must still be awaited and saved.
    async fn stop(&self);

    /// Ends the process, and returns when it is gone.
    async fn close(&self);
}

/// A resource object with what travels beside it through every call.
#[derive(Clone, Debug, PartialEq)]
pub struct RemoteObject {
    pub value: Value,
    pub private: Vec<u8>,
    /// Never a null value.
    pub identity: Option<Value>,
}

impl RemoteObject {
    /// An object with no private data and no identity.
    pub fn new(value: Value) -> Self {
        Self {
            value,
            private: Vec::new(),
            identity: None,
        }
    }
}

/// Attributes as a state file holds them.
#[derive(Clone, Copy, Debug)]
pub enum RawState<'a> {
    Json(&'a str),
    Flatmap(&'a BTreeMap<String, String>),
}

#[derive(Clone, Copy, Debug)]
pub struct PlanRequest<'a> {
    pub type_name: &'a str,
    /// Has a null value for a create.
    pub prior: &'a RemoteObject,
    pub proposed: &'a Value,
    pub config: &'a Value,
    pub meta: Option<&'a Value>,
}

#[derive(Clone, Debug)]
pub struct Planned {
    pub object: RemoteObject,
    /// As the provider gave them: some may not have changed.
    pub requires_replace: Vec<Path>,
    pub legacy_type_system: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ApplyRequest<'a> {
    pub type_name: &'a str,
    pub prior: &'a Value,
    /// Has a null value for a destroy.
    pub planned: &'a RemoteObject,
    pub config: &'a Value,
    pub meta: Option<&'a Value>,
}

#[derive(Clone, Debug)]
pub struct Applied {
    pub object: RemoteObject,
    pub legacy_type_system: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum ImportTarget<'a> {
    Id(&'a str),
    Identity(&'a Value),
}

#[derive(Clone, Debug)]
pub struct Imported {
    pub type_name: String,
    pub object: RemoteObject,
}

#[derive(Clone, Copy, Debug)]
pub struct ListRequest<'a> {
    pub type_name: &'a str,
    /// Conforms to `Schemas::list`.
    pub config: &'a Value,
    /// Whether each result has the whole object, and not only its identity.
    pub include_resource: bool,
    /// The most results to take.
    pub limit: u64,
}

/// One result of a list call.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub display_name: String,
    /// Never a null value.
    pub identity: Value,
    /// Conforms to the managed type's schema. `None` unless it was asked for and given.
    pub resource: Option<Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct MoveRequest<'a> {
    pub source_provider: &'a ProviderSource,
    pub source_type: &'a str,
    pub source_version: u64,
    pub source_state: RawState<'a>,
    pub source_private: &'a [u8],
    /// The identity's schema version and JSON.
    pub source_identity: Option<(u64, &'a str)>,
    pub target_type: &'a str,
}

#[derive(Clone, Debug)]
pub struct Opened {
    pub value: Value,
    pub lease: Lease,
}

/// What renewing or closing an ephemeral resource needs.
#[derive(Clone, Debug, Default)]
pub struct Lease {
    pub private: Vec<u8>,
    pub renew_at: Option<SystemTime>,
}

impl MoveRequest<'_> {
    pub(crate) fn unsupported(&self, target: &ProviderSource) -> ProviderDiagnostic {
        let Self {
            source_type,
            source_provider,
            target_type,
            ..
        } = self;
        ProviderDiagnostic::error(
            "Cannot move between these resource types",
            format!(
                "{target} cannot turn a {source_type} of {source_provider} into a {target_type}. Forget the old \
                 object with a removed block, and import it at the new address."
            ),
        )
    }
}

/// Takes what an action says while it runs.
pub type ActionProgress = UnboundedSender<String>;
