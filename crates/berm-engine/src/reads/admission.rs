//! Holds a bulk call to the same limits as an ordinary read.

use super::pacing::{Pacer, Tokens};
use super::reader::{BulkCaller, CallPermit};
use crate::resource_context::ResourceContext;
use async_trait::async_trait;
use berm_value::Value;
use tokio::sync::OwnedSemaphorePermit;

impl CallPermit for (OwnedSemaphorePermit, Tokens<'_>) {}

#[async_trait(?Send)]
impl BulkCaller for ResourceContext<'_> {
    fn provider_meta(&self) -> Option<&Value> {
        self.meta.as_ref()
    }

    async fn admit<'s>(
        &'s self,
        kind: &str,
        arguments: &Value,
    ) -> Option<Box<dyn CallPermit + 's>> {
        let engine = self.walk.engine;
        let tokens = Pacer::take(engine, &self.provider, kind, arguments).await;
        let limit = match Pacer::limits(engine, &self.provider, kind) {
            [] => engine.connections.limit(&self.provider),
            _ => engine.connections.paced_limit(&self.provider),
        };
        let turn = limit.acquire_owned().await.ok()?;
        self.walk.proceed().ok()?;
        Some(Box::new((turn, tokens)))
    }
}
