//! `terraform_data`: a resource that exists only in the state.

use berm_address::ProviderSource;
use berm_value::schema::{Attribute, Block};
use berm_value::{Type, Value, json};

use super::fields::{Result, attribute, field, with_field};
use crate::{
    IdentitySchema, ImportTarget, MoveRequest, Planned, ProviderDiagnostic, RawState, RemoteObject,
    ResourceSchema,
};

pub const TYPE: &str = "terraform_data";

pub fn schema() -> ResourceSchema {
    let block = Block::of([
        ("id", Attribute::computed(Type::String)),
        ("input", Attribute::optional(Type::Dynamic)),
        ("output", Attribute::computed(Type::Dynamic)),
        ("triggers_replace", Attribute::optional(Type::Dynamic)),
    ]);
    let block = Block {
        copy: Some(("input".into(), "output".into())),
        ..block
    };
    let identity = IdentitySchema {
        version: 0,
        block: Block::of([("id", Attribute::required(Type::String))]),
    };
    ResourceSchema {
        version: 0,
        block,
        identity: Some(identity),
    }
}

pub fn validate(config: &Value) -> Result<()> {
    let Some(name) = ["id", "output"]
        .into_iter()
        .find(|name| !field(config, name).is_null())
    else {
        return Ok(());
    };
    let detail = format!("The provider computes {name:?}, so the configuration cannot set it.");
    Err(ProviderDiagnostic::error("Read-only attribute", detail).at(attribute(name)))
}

pub fn decode(state: RawState, ty: &Type) -> Result<Value> {
    let unreadable =
        |cause: String| ProviderDiagnostic::error("Unreadable object in the state", cause);
    match state {
        RawState::Json(text) => {
            json::decode(text, ty).map_err(|error| unreadable(error.to_string()))
        }
        RawState::Flatmap(_) => Err(unreadable(
            "It has the flat form of Terraform 0.11. Refresh it first.".to_owned(),
        )),
    }
}

/// A whole number beyond its precision, such as `pow(2, 60)`, is stored with other digits than it has. That is no change.
fn keep_if_stored_alike(prior: &Value, proposed: Value, name: &str) -> Value {
    let old = field(prior, name);
    let new = field(&proposed, name);
    let stored = |value: &Value| json::encode(value, &Type::Dynamic).ok();
    let alike = !old.is_null()
        && old != new
        && new.changes_when_sent()
        && stored(&new).is_some_and(|text| stored(&old) == Some(text));
    if alike {
        with_field(&proposed, name, old)
    } else {
        proposed
    }
}

pub fn plan(prior: &Value, proposed: Value) -> Planned {
    let proposed = keep_if_stored_alike(
        prior,
        keep_if_stored_alike(prior, proposed, "input"),
        "triggers_replace",
    );
    let changed = |name| field(prior, name) != field(&proposed, name);
    let replaced = !prior.is_null() && !proposed.is_null() && changed("triggers_replace");
    let input = field(&proposed, "input");
    let value = if proposed.is_null() {
        proposed
    } else if prior.is_null() || replaced {
        let output = if input.is_null() {
            input
        } else {
            Value::unknown(input.ty())
        };
        with_field(
            &with_field(&proposed, "output", output),
            "id",
            Value::unknown(Type::String),
        )
    } else if changed("input") {
        with_field(&proposed, "output", Value::unknown(input.ty()))
    } else {
        proposed
    };
    let requires_replace = replaced
        .then(|| attribute("triggers_replace"))
        .into_iter()
        .collect();
    Planned {
        object: RemoteObject::new(value),
        requires_replace,
        legacy_type_system: false,
    }
}

pub fn apply(mut planned: Value) -> Value {
    if !field(&planned, "output").is_known() {
        planned = with_field(&planned, "output", field(&planned, "input"));
    }
    if !field(&planned, "id").is_known() {
        planned = with_field(
            &planned,
            "id",
            Value::string(uuid::Uuid::new_v4().to_string()),
        );
    }
    planned
}

pub fn import(schema: &ResourceSchema, target: ImportTarget) -> Result<Value> {
    let id = match target {
        ImportTarget::Id(id) => Value::string(id),
        ImportTarget::Identity(identity) => field(identity, "id").unmarked(),
    };
    if id.as_str().is_none() {
        return Err(ProviderDiagnostic::error(
            "Invalid identity",
            "The identity of a terraform_data needs an id.",
        ));
    }
    Ok(with_field(&schema.block.empty_value(), "id", id))
}

/// Takes over a `null_resource`, whose triggers become `triggers_replace`.
pub fn adopt(schema: &ResourceSchema, request: MoveRequest) -> Result<Value> {
    let source = request.source_provider;
    if (&*source.namespace, &*source.name, request.source_type)
        != ("hashicorp", "null", "null_resource")
    {
        return Err(request.unsupported(&ProviderSource::builtin()));
    }
    let ty = Type::object([
        ("id".into(), Type::String),
        ("triggers".into(), Type::map(Type::String)),
    ]);
    let old = decode(request.source_state, &ty)?;
    let new = with_field(&schema.block.empty_value(), "id", field(&old, "id"));
    // An object, as the braces in the new configuration will give, so that the move alone replaces nothing.
    Ok(match field(&old, "triggers").as_fields() {
        Some(triggers) => with_field(&new, "triggers_replace", Value::object(triggers.clone())),
        None => new,
    })
}
