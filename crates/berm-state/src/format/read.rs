//! From the text of a state file to a `State`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use berm_address::{
    BlockSet, DeposedKey, InstanceKey, Mode, ProviderConfig, Resource, ResourceName,
};
use berm_value::{Path, Step, Value, json};
use serde_json::value::RawValue;

use super::fields::{Fields, Result, parse};
use super::version::FORMAT_VERSION;
use super::{FormatError, NO_CIPHER, legacy, text};
use crate::{Attributes, Object, Output, Slot, State};

pub fn state(json: &str) -> Result<State> {
    let mut fields = Fields::parse(json)?;
    if check_version(&mut fields)? == legacy::VERSION {
        return legacy::state(fields);
    }
    let mut state = State {
        lineage: fields.or_default("lineage")?,
        serial: fields.or_default("serial")?,
        check_results: fields.or_default("check_results")?,
        ..State::default()
    };
    for (name, json) in fields.or_default::<BTreeMap<String, &RawValue>>("outputs")? {
        let output =
            output(json.get()).map_err(|error| error.within(format_args!("output {name:?}")))?;
        state.outputs.insert(name, output);
    }
    for (index, json) in fields
        .or_default::<Vec<&RawValue>>("resources")?
        .into_iter()
        .enumerate()
    {
        let mut fields =
            Fields::parse(json.get()).map_err(|error| error.within("the list of resources"))?;
        let address = address(&mut fields)
            .map_err(|error| error.within(format_args!("resource {}", index + 1)))?;
        resource(&mut state, &address, fields).map_err(|error| error.within(&address))?;
    }
    state.extra = fields.rest();
    Ok(state)
}

fn check_version(fields: &mut Fields) -> Result<u64> {
    if fields.raw("encrypted_data").is_some() {
        return Err(FormatError(NO_CIPHER.to_owned()));
    }
    let version: u64 = fields.required("version")?;
    let writer: String = fields.or_default("terraform_version")?;
    let way_out = match version.cmp(&FORMAT_VERSION) {
        std::cmp::Ordering::Equal => return Ok(version),
        _ if version == legacy::VERSION => return Ok(version),
        std::cmp::Ordering::Less => "run `terraform refresh` once to upgrade it",
        std::cmp::Ordering::Greater => "use the tool that wrote it, or a later berm",
    };
    Err(FormatError(format!(
        "it has format version {version}, from release {writer:?}, and berm reads versions 3 and {FORMAT_VERSION}; {way_out}"
    )))
}

pub fn output(json: &str) -> Result<Output> {
    let mut fields = Fields::parse(json)?;
    Ok(Output {
        value: typed_value(&mut fields)?,
        sensitive: fields.or_default("sensitive")?,
        hidden: fields.or_default("berm_hidden")?,
    })
}

fn typed_value(fields: &mut Fields) -> Result<Value> {
    let ty: &RawValue = fields.required("type")?;
    let ty =
        json::decode_type(ty.get()).map_err(|_| FormatError("the type is not valid".to_owned()))?;
    let value = json::decode(fields.raw("value").unwrap_or("null"), &ty);
    value.map_err(|_| FormatError("the value does not fit its type".to_owned()))
}

fn address(fields: &mut Fields) -> Result<Resource> {
    let mode: Mode = fields.required("mode")?;
    let name = ResourceName {
        mode,
        kind: fields.required("type")?,
        name: fields.required("name")?,
    };
    let resource = Resource {
        module: parse(fields.or_default("module")?)?,
        name,
    };
    // Plans and journals store addresses as text, so each must read back.
    if mode == Mode::Ephemeral || parse::<Resource>(resource.to_string())? != resource {
        return Err(FormatError(format!(
            "{resource} is not the address of a stored resource"
        )));
    }
    Ok(resource)
}

fn resource(state: &mut State, address: &Resource, mut fields: Fields) -> Result<()> {
    let shared: Option<ProviderConfig> = fields.optional("provider")?.map(parse).transpose()?;
    for json in fields.or_default::<Vec<&RawValue>>("instances")? {
        let mut fields = Fields::parse(json.get())?;
        let key = instance_key(fields.optional("index_key")?)?;
        let deposed = fields
            .optional::<String>("deposed")?
            .filter(|key| !key.is_empty());
        let slot = Slot {
            address: address.instance(key),
            deposed: deposed.map(parse::<DeposedKey>).transpose()?,
        };
        if state.object(&slot.address, slot.deposed.as_ref()).is_some() {
            return Err(FormatError(format!("{slot} is stored twice")));
        }
        let provider = fields
            .optional("provider")?
            .map(parse)
            .transpose()?
            .or_else(|| shared.clone());
        let provider =
            provider.ok_or_else(|| FormatError("the field \"provider\" is missing".to_owned()))?;
        if state
            .provider(address)
            .is_some_and(|earlier| *earlier != provider.block())
        {
            return Err(FormatError(
                "the instances name different provider blocks".to_owned(),
            ));
        }
        let object = Object {
            provider_key: provider.key.clone(),
            ..object_fields(fields)?
        };
        state.set_object(&slot.address, slot.deposed.as_ref(), &provider, object);
    }
    // Terraform 0.12 wrote the kind of key here, which goes stale when the keys change.
    fields.raw("each");
    if let Some(resource) = state.resources.get_mut(address) {
        resource.extra = fields.rest();
    }
    Ok(())
}

fn instance_key(key: Option<serde_json::Value>) -> Result<InstanceKey> {
    match key {
        None => Ok(InstanceKey::None),
        Some(serde_json::Value::String(text)) => Ok(InstanceKey::Str(text.into())),
        Some(other) => (other.as_u64().map(InstanceKey::Int)).ok_or_else(|| {
            FormatError("an index_key is neither a string nor a whole number".to_owned())
        }),
    }
}

pub fn object(json: &str) -> Result<Object> {
    object_fields(Fields::parse(json)?)
}

fn object_fields(mut fields: Fields) -> Result<Object> {
    let attributes = match (
        fields.raw("attributes"),
        fields.optional("attributes_flat")?,
    ) {
        (Some(json), _) if json.starts_with('{') => Attributes::Json(text::compact(json)),
        (Some(_), _) => {
            return Err(FormatError(
                "the attributes are not a JSON object".to_owned(),
            ));
        }
        (None, Some(flat)) => Attributes::Flatmap(flat),
        (None, None) => Attributes::default(),
    };
    let tainted = match fields.or_default::<String>("status")?.as_str() {
        "" => false,
        "tainted" => true,
        other => return Err(FormatError(format!("the status {other:?} is not known"))),
    };
    let private = BASE64_STANDARD.decode(fields.or_default::<String>("private")?);
    let paths: Vec<Vec<&RawValue>> = fields.or_default("sensitive_attributes")?;
    let hidden: Vec<Vec<&RawValue>> = fields.or_default("berm_hidden_attributes")?;
    let dependencies = blocks(&mut fields, "dependencies")?;
    let partial_dependencies = blocks(&mut fields, "berm_partial_dependencies")?;
    Ok(Object {
        attributes,
        tainted,
        provider_key: fields.or_default("provider_key")?,
        schema_version: fields.or_default("schema_version")?,
        sensitive_paths: paths
            .iter()
            .map(|steps| path(steps))
            .collect::<Result<_>>()?,
        hidden_paths: hidden
            .iter()
            .map(|steps| path(steps))
            .collect::<Result<_>>()?,
        private: private.map_err(|_| FormatError("the private data is not base64".to_owned()))?,
        identity: fields.raw("identity").map(text::compact),
        identity_schema_version: fields.or_default("identity_schema_version")?,
        dependencies: dependencies.union(&partial_dependencies),
        partial_dependencies: partial_dependencies.difference(&dependencies),
        create_before_destroy: fields.or_default("create_before_destroy")?,
        extra: fields.rest(),
    })
}

fn blocks(fields: &mut Fields, name: &str) -> Result<BlockSet> {
    BlockSet::parse(&fields.or_default::<Vec<String>>(name)?)
        .map_err(|error| FormatError(error.to_string()))
}

fn path(steps: &[&RawValue]) -> Result<Path> {
    let step = |json: &&RawValue| {
        let mut fields = Fields::parse(json.get())?;
        match fields.required::<String>("type")?.as_str() {
            "get_attr" => Ok(Step::Attr(fields.required("value")?)),
            "index" => Ok(Step::Index(typed_value(&mut Fields::parse(
                fields.required::<&RawValue>("value")?.get(),
            )?)?)),
            other => Err(FormatError(format!(
                "a sensitive path has a step of the unknown type {other:?}"
            ))),
        }
    };
    steps.iter().map(step).collect::<Result<_>>().map(Path)
}
