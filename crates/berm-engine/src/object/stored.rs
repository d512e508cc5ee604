//! Between an object as a provider sees it and as the state holds it.

use super::{map_fields, map_objects};
use berm_address::{ProviderConfig, ResourceInstance};
use berm_provider::{RemoteObject, ResourceSchema};
use berm_state::{Attributes, Object, State};
use berm_value::schema::{Block, Nesting};
use berm_value::{Marks, Value, ValueError, json};

/// `template` supplies what the provider knows nothing of: dependencies and flags. Unknown values become null.
pub(crate) fn to_stored(
    schema: &ResourceSchema,
    provider: &ProviderConfig,
    remote: &RemoteObject,
    template: Object,
) -> Result<Object, ValueError> {
    let value = schema
        .block
        .null_write_only(&remote.value.unknown_as_null());
    let identity = remote.identity.as_ref().zip(schema.identity.as_ref());
    Ok(Object {
        attributes: Attributes::Json(json::encode(&value, &schema.block.ty())?),
        schema_version: schema.version,
        sensitive_paths: value.marked_paths(Marks::SENSITIVE),
        hidden_paths: value.marked_paths(Marks::HIDDEN),
        private: remote.private.clone(),
        identity: identity
            .map(|(value, schema)| json::encode(&value.unknown_as_null(), &schema.block.ty()))
            .transpose()?,
        identity_schema_version: schema
            .identity
            .as_ref()
            .map_or(0, |identity| identity.version),
        provider_key: provider.key.clone(),
        ..template
    })
}

/// JSON has no way to write infinity, so such a value must be refused before anything is changed.
pub(crate) fn holds_infinity(value: &Value) -> bool {
    value.any_number(&|number| number.is_infinite())
}

/// Reads an object without asking its provider. One that another schema wrote is unknown.
pub(crate) fn decode_stored(schema: &ResourceSchema, object: &Object) -> Value {
    let value = match &object.attributes {
        Attributes::Json(text) if object.schema_version == schema.version => {
            json::decode(text, &schema.block.ty()).ok()
        }
        _ => None,
    };
    let value = value.unwrap_or_else(|| Value::unknown(schema.block.ty()));
    schema.block.mark_sensitive(&object.mark(&value))
}

/// Decodes the current object at `address`, if `state` has one.
pub(crate) fn decode_current(
    schema: &ResourceSchema,
    state: &State,
    address: &ResourceInstance,
) -> Option<Value> {
    Some(decode_stored(schema, state.current(address)?))
}

/// The legacy SDK gives null for a list or set of no blocks, where a configuration gives an empty one.
pub(crate) fn fill_empty_blocks(schema: &Block, object: &Value) -> Value {
    if schema.blocks.is_empty() {
        return object.clone();
    }
    map_fields(object, |name, value| match schema.blocks.get(name) {
        Some(nested)
            if value.is_null()
                && matches!(
                    nested.nesting,
                    Nesting::List | Nesting::Set | Nesting::Group
                ) =>
        {
            nested.empty_value()
        }
        Some(nested) => map_objects(nested.nesting, value, |object| {
            fill_empty_blocks(&nested.block, object)
        }),
        None => value.clone(),
    })
}
