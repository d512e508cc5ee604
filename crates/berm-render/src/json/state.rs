//! `show -json` for a state, and `output -json`.

use super::address::LocalName;
use super::changes::identity_json;
use super::checks::{CheckJson, checks};
use super::modules::ModuleTree;
use super::value::{Mask, ValueJson};
use super::write::{Object, compact, is_false, pretty};
use crate::ProviderSchemas;
use crate::stored::{Stored, decode_objects};
use berm_address::{DeposedKey, ResourceInstance};
use berm_diagnostic::Diagnostic;
use berm_state::{Output, State, TERRAFORM_VERSION};
use berm_value::Value;
use berm_value::json::TypeJson;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

const FORMAT_VERSION: &str = "1.0";

pub fn state_json(state: &State, schemas: &ProviderSchemas) -> Result<String, Diagnostic> {
    let Some(mut json) = StateJson::new(state, schemas)? else {
        return Ok(compact(&BTreeMap::from([(
            "format_version",
            FORMAT_VERSION,
        )])));
    };
    json.checks = checks(&state.check_results);
    Ok(compact(&json))
}

/// `state show -json`, for a state that holds only the object to show.
pub fn instance_json(alone: &State, schemas: &ProviderSchemas) -> Result<String, Diagnostic> {
    #[derive(Serialize)]
    struct InstanceJson<'a> {
        format_version: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        resource: Option<StoredResource<'a>>,
        diagnostics: [(); 0],
    }
    let found = decode_objects(alone, schemas, |_| true)?.into_iter().next();
    Ok(compact(&InstanceJson {
        format_version: FORMAT_VERSION,
        resource: found.map(StoredResource::new).transpose()?,
        diagnostics: [],
    }))
}

/// Every output with its type, over several lines. Sensitive values are shown.
pub fn outputs_json(outputs: &BTreeMap<String, Output>) -> String {
    let mut json = Object::default();
    for (name, output) in outputs {
        json.insert(name, OutputJson::revealed(output));
    }
    pretty(&json)
}

/// An output, as `output -json` and the stream have it.
#[derive(Serialize)]
pub(super) struct OutputJson<'a> {
    sensitive: bool,
    #[serde(rename = "type")]
    ty: TypeJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<ValueJson<'a>>,
}

impl<'a> OutputJson<'a> {
    fn revealed(output: &'a Output) -> Self {
        Self {
            sensitive: output.sensitive,
            ty: TypeJson(output.value.ty()),
            value: Some(ValueJson(&output.value)),
        }
    }

    /// An output without its value, if that is sensitive.
    pub fn redacted(output: &'a Output) -> Self {
        let mut json = Self::revealed(output);
        if output.sensitive {
            json.value = None;
        }
        json
    }
}

#[derive(Serialize)]
pub(super) struct StateJson<'a> {
    format_version: &'static str,
    terraform_version: &'static str,
    values: StateValues<'a>,
    /// A plan lists the checks itself, and leaves them out of its prior state.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    checks: Vec<CheckJson<'a>>,
}

#[derive(Serialize)]
struct StateValues<'a> {
    #[serde(skip_serializing_if = "Object::is_empty")]
    outputs: Object<StoredOutput<'a>>,
    root_module: ModuleTree<StoredResource<'a>>,
}

#[derive(Serialize)]
struct StoredOutput<'a> {
    sensitive: bool,
    value: ValueJson<'a>,
    #[serde(rename = "type")]
    ty: TypeJson,
}

impl<'a> StateJson<'a> {
    /// `None` for an empty state.
    pub fn new(state: &'a State, schemas: &ProviderSchemas) -> Result<Option<Self>, Diagnostic> {
        if state.is_empty() {
            return Ok(None);
        }
        let mut root_module = ModuleTree::root();
        for stored in decode_objects(state, schemas, |_| true)? {
            let module = stored.slot.address.resource.module.clone();
            root_module.add(&module, StoredResource::new(stored)?);
        }
        let mut outputs = Object::default();
        for (name, output) in &state.outputs {
            let output = StoredOutput {
                sensitive: output.sensitive,
                value: ValueJson(&output.value),
                ty: TypeJson(output.value.ty()),
            };
            outputs.insert(name, output);
        }
        Ok(Some(Self {
            format_version: FORMAT_VERSION,
            terraform_version: TERRAFORM_VERSION,
            values: StateValues {
                outputs,
                root_module,
            },
            checks: Vec::new(),
        }))
    }
}

/// A decoded object, which owns the values that its JSON borrows.
struct StoredResource<'a> {
    stored: Stored<'a>,
    identity: Option<Value>,
}

impl<'a> StoredResource<'a> {
    fn new(stored: Stored<'a>) -> Result<Self, Diagnostic> {
        let identity = stored.object.identity.as_deref();
        let identity = identity.map(berm_value::json::decode_implied).transpose();
        let identity = identity.map_err(|error| {
            let detail = format!("Cannot read the identity of {}: {error}.", stored.slot);
            Diagnostic::error("Invalid stored identity", detail)
        })?;
        Ok(Self { stored, identity })
    }
}

#[derive(Serialize)]
struct ResourceJson<'a> {
    address: &'a ResourceInstance,
    #[serde(flatten)]
    name: LocalName,
    schema_version: u64,
    #[serde(skip_serializing_if = "ValueJson::is_empty_object")]
    values: ValueJson<'a>,
    sensitive_values: Mask<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
    #[serde(skip_serializing_if = "is_false")]
    tainted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed_key: Option<&'a DeposedKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity_schema_version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity: Option<ValueJson<'a>>,
}

impl Serialize for StoredResource<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Stored {
            slot,
            object,
            value,
            ..
        } = &self.stored;
        let identity = identity_json(self.identity.as_ref());
        let json = ResourceJson {
            address: &slot.address,
            name: LocalName::new(&slot.address, self.stored.provider),
            schema_version: object.schema_version,
            values: ValueJson(value),
            sensitive_values: Mask::sensitive(value),
            depends_on: object.whole_dependencies(),
            tainted: object.tainted,
            deposed_key: slot.deposed.as_ref(),
            identity_schema_version: identity.is_some().then_some(object.identity_schema_version),
            identity,
        };
        json.serialize(serializer)
    }
}
