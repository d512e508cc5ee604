//! The calls with which an advisor gets its bulk answers. All go through the provider.

use crate::object::map_fields;
use async_trait::async_trait;
use berm_address::Mode;
use berm_provider::{ListRequest, Provider, RemoteObject, Reply, Schemas};
use berm_value::Value;
use std::sync::Arc;
use std::time::Duration;

/// A provider may retry a call that the service does not support for many minutes. Ordinary reads are then faster.
const TIMEOUT: Duration = Duration::from_secs(30);

/// The block on whose behalf bulk calls are made. They count against its provider's limits.
#[async_trait(?Send)]
pub(super) trait BulkCaller {
    fn provider_meta(&self) -> Option<&Value>;

    /// Waits until a call may begin. `None` if the run has stopped meanwhile.
    async fn admit<'s>(&'s self, kind: &str, arguments: &Value)
    -> Option<Box<dyn CallPermit + 's>>;
}

/// A call's place under the limits, which it holds until this is dropped.
pub(super) trait CallPermit {}

/// Every method gives `None` for any failure, and reports nothing: the user wrote no such call, and the objects that it
/// was to confirm get their ordinary reads. `arguments` is an object that may leave out what is optional.
pub struct BulkReader<'a> {
    pub(super) resource: &'a dyn BulkCaller,
    pub(super) provider: Arc<dyn Provider>,
    pub(super) schemas: &'a Schemas,
}

impl BulkReader<'_> {
    /// At most `limit` whole objects of a type.
    pub async fn list(&self, kind: &str, arguments: &Value, limit: u64) -> Option<Vec<Value>> {
        let config = &self.schemas.list(kind)?.block.coerce(arguments).ok()?;
        let request = ListRequest {
            type_name: kind,
            config,
            include_resource: true,
            limit,
        };
        let listed = self
            .call(kind, arguments, self.provider.list(request))
            .await?;
        listed.into_iter().map(|listed| listed.resource).collect()
    }

    /// Reads a data source.
    pub async fn look_up(&self, kind: &str, arguments: &Value) -> Option<Value> {
        let config = self
            .schemas
            .resource(Mode::Data, kind)?
            .block
            .coerce(arguments)
            .ok()?;
        self.call(
            kind,
            arguments,
            self.provider
                .read_data(kind, &config, self.resource.provider_meta()),
        )
        .await
    }

    /// Reads a managed object of which only `arguments` are known. All else in the result is therefore fresh.
    pub async fn read(&self, kind: &str, arguments: &Value) -> Option<Value> {
        let empty = self
            .schemas
            .resource(Mode::Managed, kind)?
            .block
            .empty_value();
        if arguments
            .as_fields()?
            .keys()
            .any(|name| empty.get(name).is_none())
        {
            return None;
        }
        let known = RemoteObject::new(map_fields(&empty, |name, unset| {
            arguments.get(name).unwrap_or(unset).clone()
        }));
        let now = self
            .call(
                kind,
                arguments,
                self.provider
                    .read(kind, &known, self.resource.provider_meta()),
            )
            .await?;
        Some(now.value)
    }

    pub fn has_data_source(&self, kind: &str) -> bool {
        self.schemas.resource(Mode::Data, kind).is_some()
    }

    async fn call<T>(
        &self,
        kind: &str,
        arguments: &Value,
        call: impl Future<Output = Reply<T>>,
    ) -> Option<T> {
        let _permit = self.resource.admit(kind, arguments).await?;
        tokio::time::timeout(TIMEOUT, call).await.ok()?.value
    }
}
