//! Finding the schema of a resource.

use std::collections::BTreeMap;
use std::sync::Arc;

use berm_address::{ProviderSource, ResourceName};
use berm_diagnostic::Diagnostic;
use berm_provider::{ResourceSchema, Schemas};

/// The schemas of every provider that the plan, state or configuration being rendered names.
pub type ProviderSchemas = BTreeMap<ProviderSource, Arc<Schemas>>;

pub(crate) fn resource_schema(
    schemas: &ProviderSchemas,
    source: &ProviderSource,
    name: &ResourceName,
) -> Result<Arc<ResourceSchema>, Diagnostic> {
    schemas
        .get(source)
        .and_then(|schemas| schemas.resource(name.mode, &name.kind))
        .ok_or_else(|| {
            Diagnostic::error(
                "Missing schema",
                format!("The provider {source} gave no schema for {name}."),
            )
            .hint("run `berm init` to install the provider version that made it")
        })
}
