//! `show -json` for a state, and `output -json`.

use std::collections::BTreeMap;

use berm_diagnostic::Diagnostic;
use berm_state::{Output, State, TERRAFORM_VERSION};

use super::checks::checks;
use super::modules::{ModuleTree, identify};
use super::value::sensitive_mask;
use super::{Fields, Json};
use crate::ProviderSchemas;
use crate::stored::{Stored, decode_objects};

pub fn state_json(state: &State, schemas: &ProviderSchemas) -> Result<String, Diagnostic> {
    let fields = match state_fields(state, schemas)? {
        Some(fields) => fields.nonempty("checks", checks(&state.check_results)),
        None => Fields::new().set("format_version", "1.0"),
    };
    Ok(Json::from(fields).0)
}

/// `state show -json`, for a state that holds only the object to show.
pub fn instance_json(alone: &State, schemas: &ProviderSchemas) -> Result<String, Diagnostic> {
    let found = decode_objects(alone, schemas, |_| true)?.into_iter().next();
    let fields = Fields::new()
        .set("format_version", "1.0")
        .optional("resource", found.as_ref().map(resource));
    Ok(Json::from(fields.set("diagnostics", Json("[]".to_owned()))).0)
}

/// Every output with its type, over several lines. Sensitive values are shown.
pub fn outputs_json(outputs: &BTreeMap<String, Output>) -> String {
    let output = |output: &Output| {
        Fields::new()
            .set("sensitive", output.sensitive)
            .set("type", &output.value.ty())
            .set("value", &output.value)
    };
    Json::object(outputs.iter().map(|(name, value)| (name, output(value)))).pretty()
}

/// `None` for an empty state.
pub(super) fn state_fields(
    state: &State,
    schemas: &ProviderSchemas,
) -> Result<Option<Fields>, Diagnostic> {
    if state.is_empty() {
        return Ok(None);
    }
    let mut modules = ModuleTree::default();
    for stored in decode_objects(state, schemas, |_| true)? {
        modules.add(&stored.slot.address.resource.module, resource(&stored));
    }
    let outputs = state.outputs.iter().map(
        |(
            name,
            Output {
                value, sensitive, ..
            },
        )| {
            (
                name,
                Fields::new()
                    .set("sensitive", *sensitive)
                    .set("value", value)
                    .set("type", &value.ty()),
            )
        },
    );
    let values = Fields::new()
        .nonempty("outputs", Json::object(outputs))
        .set("root_module", modules.finish(""));
    Ok(Some(
        Fields::new()
            .set("format_version", "1.0")
            .set("terraform_version", TERRAFORM_VERSION)
            .set("values", values),
    ))
}

fn resource(stored: &Stored) -> Fields {
    let Stored {
        slot,
        object,
        value,
        ..
    } = stored;
    let identity = object
        .identity
        .as_deref()
        .and_then(|text| berm_value::json::decode_implied(text).ok());
    let identity = identity.filter(|identity| !identity.is_null());
    identify(
        Fields::new().set("address", Json::of(&slot.address)),
        &slot.address,
        stored.provider,
    )
    .set("schema_version", object.schema_version)
    .nonempty("values", value)
    .set("sensitive_values", sensitive_mask(value))
    .nonempty("depends_on", Json::array(&object.whole_dependencies()))
    .nonempty("tainted", object.tainted)
    .optional("deposed_key", slot.deposed.as_ref().map(Json::of))
    .optional(
        "identity_schema_version",
        identity.as_ref().map(|_| object.identity_schema_version),
    )
    .optional("identity", identity.as_ref())
}
