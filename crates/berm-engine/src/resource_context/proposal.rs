//! Builds the request that has a provider plan one object.

use super::ResourceContext;
use crate::object::{ignore_changes, proposed};
use berm_provider::{PlanRequest, RemoteObject};
use berm_value::Value;

/// The values of a request. A prefetched plan serves only an equal request, so the two must be built by the same code.
pub(crate) struct Proposal<'a> {
    resource: &'a ResourceContext<'a>,
    prior: &'a RemoteObject,
    pub config: Value,
    proposed: Value,
}

impl<'a> Proposal<'a> {
    /// Proposes a block's arguments, with its `ignore_changes` applied.
    pub fn of_block(
        resource: &'a ResourceContext<'a>,
        prior: &'a RemoteObject,
        arguments: &Value,
    ) -> Self {
        let schema = &resource.schema.block;
        let config = ignore_changes(resource.ignored_changes(), schema, &prior.value, arguments);
        Self::new(resource, prior, config)
    }

    /// Proposes `config` as it is.
    pub fn new(resource: &'a ResourceContext<'a>, prior: &'a RemoteObject, config: Value) -> Self {
        Self {
            resource,
            prior,
            proposed: proposed(&resource.schema.block, &prior.value, &config),
            config,
        }
    }

    pub fn request(&self) -> PlanRequest<'_> {
        PlanRequest {
            type_name: self.resource.kind(),
            prior: self.prior,
            proposed: &self.proposed,
            config: &self.config,
            meta: self.resource.meta.as_ref(),
        }
    }
}
