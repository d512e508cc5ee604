//! The objects of a state, decoded.

use std::sync::Arc;

use berm_address::ProviderSource;
use berm_diagnostic::Diagnostic;
use berm_provider::{ResourceSchema, expand_flat};
use berm_state::{Attributes, Object, Slot, State};
use berm_value::{Value, json};

use crate::ProviderSchemas;
use crate::schemas::resource_schema;

pub(crate) struct Stored<'a> {
    pub slot: Slot,
    pub provider: &'a ProviderSource,
    pub object: &'a Object,
    pub schema: Arc<ResourceSchema>,
    /// With the sensitive marks of both the state and the schema.
    pub value: Value,
}

/// The objects whose slots are `wanted`, in order of address.
pub(crate) fn decode_objects<'a>(
    state: &'a State,
    schemas: &ProviderSchemas,
    wanted: impl Fn(&Slot) -> bool,
) -> Result<Vec<Stored<'a>>, Diagnostic> {
    let objects =
        state
            .objects()
            .filter(|(slot, _, _)| wanted(slot))
            .map(|(slot, provider, object)| {
                let schema =
                    resource_schema(schemas, &provider.source, &slot.address.resource.name)?;
                let value = decode(object, &schema).map_err(|cause| {
                    Diagnostic::error(
                        "Stored object does not fit its schema",
                        format!("Cannot read {slot}: {cause}."),
                    )
                    .hint("run `berm apply -refresh-only`, so that the provider upgrades it")
                })?;
                let value = schema.block.mark_sensitive(&object.mark(&value));
                Ok(Stored {
                    slot,
                    provider: &provider.source,
                    object,
                    schema,
                    value,
                })
            });
    objects.collect()
}

fn decode(object: &Object, schema: &ResourceSchema) -> Result<Value, String> {
    match &object.attributes {
        Attributes::Json(text) => {
            json::decode(text, &schema.block.ty()).map_err(|error| error.to_string())
        }
        Attributes::Flatmap(flat) => expand_flat(flat, &schema.block.ty()).ok_or_else(|| {
            "it is in the flat form of Terraform 0.11, with values of other types".to_owned()
        }),
    }
}
