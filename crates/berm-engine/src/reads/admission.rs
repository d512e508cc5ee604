//! Holds a bulk call to the same limits as an ordinary read.

use super::pacing::{Priority, Tokens};
use super::reader::{BulkCaller, CallPermit};
use crate::resource_context::ResourceContext;
use async_trait::async_trait;
use berm_value::Value;
use tokio::sync::OwnedSemaphorePermit;

impl CallPermit for (OwnedSemaphorePermit, Option<Tokens<'_>>) {}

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
        let provider = &self.provider;
        let tokens = engine
            .take_tokens(provider, kind, arguments, Priority::Urgent)
            .await;
        let paced_calls = engine.rate_limits(provider, kind).len();
        let turn = self.read_turn(paced_calls, Priority::Urgent).await.ok()?;
        Some(Box::new((turn, tokens)))
    }
}
