//! From a `State` to compact JSON, with the fields in Terraform's order.

use base64::prelude::{BASE64_STANDARD, Engine};
use berm_address::{InstanceKey, Resource};
use berm_value::{Path, Step, Value, json};

use super::fields::Builder;
use super::version::FORMAT_VERSION;
use super::{FormatError, TERRAFORM_VERSION};
use crate::{Attributes, Extra, Instance, Object, Output, ResourceState, State};

type Result<T> = std::result::Result<T, FormatError>;

pub fn state(state: &State) -> Result<String> {
    let mut outputs = Builder::default();
    for (name, stored) in &state.outputs {
        outputs.raw(
            name,
            &output(stored).map_err(|error| error.within(format_args!("output {name:?}")))?,
        );
    }
    let mut resources: Vec<_> = state.resources.iter().collect();
    resources.sort_by_cached_key(|(address, _)| address.module.to_string());
    let resources = resources
        .into_iter()
        .map(|(address, stored)| resource(address, stored));

    let mut out = Builder::default();
    out.put("version", &FORMAT_VERSION)?;
    out.put("terraform_version", &TERRAFORM_VERSION)?;
    out.put("serial", &state.serial)?;
    out.put("lineage", &state.lineage)?;
    out.raw("outputs", &outputs.finish(&Extra::new()));
    out.list("resources", &resources.collect::<Result<Vec<_>>>()?);
    out.put(
        "check_results",
        &Some(&state.check_results).filter(|results| !results.is_empty()),
    )?;
    Ok(out.finish(&state.extra))
}

pub fn output(output: &Output) -> Result<String> {
    let mut out = typed_value(&output.value)?;
    if output.sensitive {
        out.raw("sensitive", "true");
    }
    if output.hidden {
        out.raw("berm_hidden", "true");
    }
    Ok(out.finish(&Extra::new()))
}

fn typed_value(value: &Value) -> Result<Builder> {
    let ty = value.ty();
    let value = value.unmarked_deep();
    let mut out = Builder::default();
    out.raw(
        "value",
        &json::encode(&value, &ty).map_err(|error| FormatError(error.to_string()))?,
    );
    out.raw("type", &json::encode_type(&ty));
    Ok(out)
}

fn resource(address: &Resource, resource: &ResourceState) -> Result<String> {
    let mut stored = resource.instances.values().flat_map(Instance::objects);
    // OpenTofu then names the provider in each instance, and not in the resource.
    let has_keys = stored.any(|(_, object)| !object.provider_key.is_none());
    let mut objects = Vec::new();
    for (key, instance) in &resource.instances {
        for (deposed, stored) in instance.objects() {
            let mut out = Builder::default();
            match key {
                InstanceKey::None => {}
                InstanceKey::Int(index) => out.put("index_key", index)?,
                InstanceKey::Str(text) => out.put("index_key", text)?,
            }
            if has_keys {
                out.put(
                    "provider",
                    &resource.provider.with_key(stored.provider_key.clone()),
                )?;
            }
            objects.push(object_fields(out, stored, deposed.map(|key| key.as_str()))?);
        }
    }
    let mut out = Builder::default();
    if !address.module.is_root() {
        out.put("module", &address.module)?;
    }
    out.put("mode", &address.name.mode)?;
    out.put("type", &address.name.kind)?;
    out.put("name", &address.name.name)?;
    if !has_keys {
        out.put("provider", &resource.provider)?;
    }
    out.list("instances", &objects);
    Ok(out.finish(&resource.extra))
}

/// The object without its key.
pub fn object(object: &Object) -> Result<String> {
    let mut out = Builder::default();
    if !object.provider_key.is_none() {
        out.put("provider_key", &object.provider_key)?;
    }
    object_fields(out, object, None)
}

fn object_fields(mut out: Builder, object: &Object, deposed: Option<&str>) -> Result<String> {
    if object.tainted {
        out.put("status", &"tainted")?;
    }
    if let Some(key) = deposed {
        out.put("deposed", &key)?;
    }
    out.put("schema_version", &object.schema_version)?;
    match &object.attributes {
        Attributes::Json(json) => out.raw("attributes", json),
        Attributes::Flatmap(flat) => out.put("attributes_flat", flat)?,
    }
    out.list(
        "sensitive_attributes",
        &object
            .sensitive_paths
            .iter()
            .map(path)
            .collect::<Result<Vec<_>>>()?,
    );
    out.put("identity_schema_version", &object.identity_schema_version)?;
    if let Some(json) = &object.identity {
        out.raw("identity", json);
    }
    if !object.private.is_empty() {
        out.put("private", &BASE64_STANDARD.encode(&object.private))?;
    }
    let dependencies = object.whole_dependencies();
    if !dependencies.is_empty() {
        out.put("dependencies", &dependencies)?;
    }
    if !object.partial_dependencies.is_empty() {
        let names: Vec<_> = object
            .partial_dependencies
            .iter()
            .map(ToString::to_string)
            .collect();
        out.put("berm_partial_dependencies", &names)?;
    }
    if object.create_before_destroy {
        out.raw("create_before_destroy", "true");
    }
    if !object.hidden_paths.is_empty() {
        out.list(
            "berm_hidden_attributes",
            &object
                .hidden_paths
                .iter()
                .map(path)
                .collect::<Result<Vec<_>>>()?,
        );
    }
    Ok(out.finish(&object.extra))
}

fn path(path: &Path) -> Result<String> {
    let mut steps = Vec::new();
    for step in &path.0 {
        let mut out = Builder::default();
        match step {
            Step::Attr(name) => {
                out.put("type", &"get_attr")?;
                out.put("value", name)?;
            }
            Step::Index(key) => {
                out.put("type", &"index")?;
                out.raw("value", &typed_value(key)?.finish(&Extra::new()));
            }
        }
        steps.push(out.finish(&Extra::new()));
    }
    Ok(format!("[{}]", steps.join(",")))
}
