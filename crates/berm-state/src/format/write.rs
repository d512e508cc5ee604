//! From a `State` to compact JSON. Each struct has its fields in Terraform's order.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use berm_address::{InstanceKey, Mode, ModuleInstance, ProviderConfig, Resource};
use berm_value::json::{self, TypeJson};
use berm_value::{Path, Step, Value};
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::version::FORMAT_VERSION;
use super::{FormatError, TERRAFORM_VERSION};
use crate::{Attributes, CheckResult, Extra, Instance, Object, Output, ResourceState, State};

pub fn state(state: &State) -> Result<String, FormatError> {
    let mut outputs = BTreeMap::new();
    for (name, output) in &state.outputs {
        let output = StoredOutput::new(output)
            .map_err(|error| error.within(format_args!("output {name:?}")))?;
        outputs.insert(name.as_str(), output);
    }
    let mut resources: Vec<_> = state.resources.iter().collect();
    resources.sort_by_cached_key(|(address, _)| address.module.to_string());
    let resources = resources
        .into_iter()
        .map(|(address, resource)| StoredResource::new(address, resource));
    to_text(&StoredState {
        version: FORMAT_VERSION,
        terraform_version: TERRAFORM_VERSION,
        serial: state.serial,
        lineage: &state.lineage,
        outputs,
        resources: resources.collect(),
        check_results: (!state.check_results.is_empty()).then_some(&state.check_results),
        extra: ExtraFields(&state.extra),
    })
}

pub fn output(output: &Output) -> Result<String, FormatError> {
    to_text(&StoredOutput::new(output)?)
}

/// The object as the journal holds it, without its key.
pub fn object(object: &Object) -> Result<String, FormatError> {
    let mut json = StoredObject::new(object);
    if !object.provider_key.is_none() {
        json.provider_key = Some(&object.provider_key);
    }
    to_text(&json)
}

fn to_text(json: &impl Serialize) -> Result<String, FormatError> {
    serde_json::to_string(json).map_err(|error| FormatError(error.to_string()))
}

#[derive(Serialize)]
struct StoredState<'a> {
    version: u64,
    terraform_version: &'static str,
    serial: u64,
    lineage: &'a str,
    outputs: BTreeMap<&'a str, StoredOutput>,
    resources: Vec<StoredResource<'a>>,
    check_results: Option<&'a [CheckResult]>,
    #[serde(flatten)]
    extra: ExtraFields<'a>,
}

#[derive(Serialize)]
struct StoredOutput {
    #[serde(flatten)]
    value: TypedValue,
    #[serde(skip_serializing_if = "is_false")]
    sensitive: bool,
    #[serde(skip_serializing_if = "is_false")]
    berm_hidden: bool,
}

impl StoredOutput {
    fn new(output: &Output) -> Result<Self, FormatError> {
        Ok(Self {
            value: TypedValue::new(&output.value)?,
            sensitive: output.sensitive,
            berm_hidden: output.hidden,
        })
    }
}

#[derive(Serialize)]
struct TypedValue {
    value: JsonText<String>,
    #[serde(rename = "type")]
    ty: TypeJson,
}

impl TypedValue {
    fn new(value: &Value) -> Result<Self, FormatError> {
        let ty = value.ty();
        let text = json::encode(&value.unmarked_deep(), &ty)
            .map_err(|error| FormatError(error.to_string()))?;
        Ok(Self {
            value: JsonText(text),
            ty: TypeJson(ty),
        })
    }
}

#[derive(Serialize)]
struct StoredResource<'a> {
    #[serde(skip_serializing_if = "ModuleInstance::is_root")]
    module: &'a ModuleInstance,
    mode: Mode,
    #[serde(rename = "type")]
    kind: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<&'a ProviderConfig>,
    instances: StoredInstances<'a>,
    #[serde(flatten)]
    extra: ExtraFields<'a>,
}

impl<'a> StoredResource<'a> {
    fn new(address: &'a Resource, resource: &'a ResourceState) -> Self {
        let mut objects = resource.instances.values().flat_map(Instance::objects);
        // OpenTofu then names the provider in each instance, and not in the resource.
        let has_provider_keys = objects.any(|(_, object)| !object.provider_key.is_none());
        Self {
            module: &address.module,
            mode: address.name.mode,
            kind: &address.name.kind,
            name: &address.name.name,
            provider: (!has_provider_keys).then_some(&resource.provider),
            instances: StoredInstances {
                resource,
                has_provider_keys,
            },
            extra: ExtraFields(&resource.extra),
        }
    }
}

/// The objects of a resource. Each is prepared only as it is written, since a state may hold very many.
struct StoredInstances<'a> {
    resource: &'a ResourceState,
    has_provider_keys: bool,
}

impl Serialize for StoredInstances<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for (key, instance) in &self.resource.instances {
            for (deposed, object) in instance.objects() {
                let mut json = StoredObject::new(object);
                json.index_key = match key {
                    InstanceKey::None => None,
                    InstanceKey::Int(index) => Some(IndexKey::Int(*index)),
                    InstanceKey::Str(text) => Some(IndexKey::Str(text)),
                };
                json.deposed = deposed.map(|key| key.as_str());
                if self.has_provider_keys {
                    json.provider =
                        Some(self.resource.provider.with_key(object.provider_key.clone()));
                }
                list.serialize_element(&json)?;
            }
        }
        list.end()
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum IndexKey<'a> {
    Int(u64),
    Str(&'a str),
}

#[derive(Serialize)]
struct StoredObject<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    index_key: Option<IndexKey<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<ProviderConfig>,
    /// Only in the journal.
    #[serde(skip_serializing_if = "Option::is_none")]
    provider_key: Option<&'a InstanceKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed: Option<&'a str>,
    schema_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    attributes: Option<JsonText<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attributes_flat: Option<&'a BTreeMap<String, String>>,
    sensitive_attributes: Vec<StoredPath<'a>>,
    identity_schema_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity: Option<JsonText<&'a str>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    private: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dependencies: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    berm_partial_dependencies: Vec<String>,
    #[serde(skip_serializing_if = "is_false")]
    create_before_destroy: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    berm_hidden_attributes: Vec<StoredPath<'a>>,
    #[serde(flatten)]
    extra: ExtraFields<'a>,
}

impl<'a> StoredObject<'a> {
    /// The object alone, without the keys that say where it belongs.
    fn new(object: &'a Object) -> Self {
        let (attributes, attributes_flat) = match &object.attributes {
            Attributes::Json(text) => (Some(JsonText(text.as_str())), None),
            Attributes::Flatmap(flat) => (None, Some(flat)),
        };
        let partial_dependencies = object.partial_dependencies.iter();
        Self {
            index_key: None,
            provider: None,
            provider_key: None,
            status: object.tainted.then_some("tainted"),
            deposed: None,
            schema_version: object.schema_version,
            attributes,
            attributes_flat,
            sensitive_attributes: object.sensitive_paths.iter().map(StoredPath).collect(),
            identity_schema_version: object.identity_schema_version,
            identity: object.identity.as_deref().map(JsonText),
            private: BASE64_STANDARD.encode(&object.private),
            dependencies: object.whole_dependencies(),
            berm_partial_dependencies: partial_dependencies.map(ToString::to_string).collect(),
            create_before_destroy: object.create_before_destroy,
            berm_hidden_attributes: object.hidden_paths.iter().map(StoredPath).collect(),
            extra: ExtraFields(&object.extra),
        }
    }
}

struct StoredPath<'a>(&'a Path);

impl Serialize for StoredPath<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(tag = "type", content = "value", rename_all = "snake_case")]
        enum StoredStep<'a> {
            GetAttr(&'a str),
            Index(TypedValue),
        }
        let Path(steps) = self.0;
        let mut list = serializer.serialize_seq(Some(steps.len()))?;
        for step in steps {
            list.serialize_element(&match step {
                Step::Attr(name) => StoredStep::GetAttr(name),
                Step::Index(key) => {
                    StoredStep::Index(TypedValue::new(key).map_err(S::Error::custom)?)
                }
            })?;
        }
        list.end()
    }
}

/// Text that is JSON already. It is checked and copied, so numbers keep every digit.
struct JsonText<T>(T);

impl<T: AsRef<str>> Serialize for JsonText<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serde_json::from_str::<&RawValue>(self.0.as_ref()) {
            Ok(json) => json.serialize(serializer),
            Err(error) => Err(S::Error::custom(format_args!("it is not JSON ({error})"))),
        }
    }
}

struct ExtraFields<'a>(&'a Extra);

impl Serialize for ExtraFields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, text)| (name, JsonText(text))))
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}
