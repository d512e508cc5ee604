//! Format 3, which Terraform 0.7 to 0.11 wrote. Attributes stay flat until their provider upgrades them.

use std::collections::{BTreeMap, BTreeSet};

use berm_address::{
    BlockSet, ConfigResource, DeposedKey, InstanceKey, Mode, ModulePath, ProviderConfig,
    ProviderSource,
};
use berm_address::{Resource, ResourceInstance, ResourceName};
use berm_value::json;
use serde_json::value::RawValue;

use super::FormatError;
use super::fields::{Fields, Result, parse};
use crate::{Attributes, Object, Output, State};

pub const VERSION: u64 = 3;

/// Stands for a value that a failed apply never learned.
const UNKNOWN: &str = "74D93920-ED26-11E3-AC10-0800200C9A66";

struct Module<'a> {
    path: ModulePath,
    resources: Vec<(ResourceInstance, &'a RawValue)>,
    depends_on: Vec<String>,
}

pub fn state(mut fields: Fields) -> Result<State> {
    let lineage = fields.or_default("lineage")?;
    let serial = fields.or_default("serial")?;
    let mut state = State {
        lineage,
        serial,
        ..State::default()
    };
    let mut modules = Vec::new();
    for json in fields.or_default::<Vec<&RawValue>>("modules")? {
        modules.push(
            module(&mut state, json.get()).map_err(|error| error.within("the list of modules"))?,
        );
    }
    let all = modules
        .iter()
        .flat_map(|module| &module.resources)
        .map(|(address, _)| address.config())
        .collect();
    for module in &modules {
        for (address, json) in &module.resources {
            resource(&mut state, address, json.get(), module, &all)
                .map_err(|error| error.within(address))?;
        }
    }
    Ok(state)
}

/// Reads one module of a legacy state. Only the root module's outputs are kept.
fn module<'a>(state: &mut State, json: &'a str) -> Result<Module<'a>> {
    let mut fields = Fields::parse(json)?;
    let names: Vec<String> = fields.required("path")?;
    let path = names.iter().skip(1).fold(ModulePath::root(), |path, name| {
        path.child(name.as_str().into())
    });
    let outputs: BTreeMap<String, &RawValue> = fields.or_default("outputs")?;
    if path.is_root() {
        for (name, json) in outputs {
            let output = output(json.get())
                .map_err(|error| error.within(format_args!("output {name:?}")))?;
            state.outputs.insert(name, output);
        }
    }
    let resources = fields
        .or_default::<BTreeMap<String, &RawValue>>("resources")?
        .into_iter();
    let resources = resources
        .map(|(key, json)| Ok((address(&path, &key)?, json)))
        .collect::<Result<_>>()?;
    Ok(Module {
        resources,
        depends_on: fields.or_default("depends_on")?,
        path,
    })
}

fn output(json: &str) -> Result<Output> {
    let mut fields = Fields::parse(json)?;
    let value = json::decode_implied(fields.raw("value").unwrap_or("null"));
    let value = value.map_err(|_| FormatError("the value is not valid".to_owned()))?;
    Ok(Output {
        value,
        sensitive: fields.or_default("sensitive")?,
        hidden: false,
    })
}

/// The resource that `[data.]TYPE.NAME` at the start of `text` names, and what follows.
fn resource_name(text: &str) -> Option<(ResourceName, Option<&str>)> {
    let (mode, text) = text
        .strip_prefix("data.")
        .map_or((Mode::Managed, text), |rest| (Mode::Data, rest));
    let mut parts = text.splitn(3, '.');
    Some((
        ResourceName {
            mode,
            kind: parts.next()?.into(),
            name: parts.next()?.into(),
        },
        parts.next(),
    ))
}

fn address(module: &ModulePath, key: &str) -> Result<ResourceInstance> {
    let invalid = || {
        FormatError(format!(
            "{key:?} in {:?} is not a valid address today",
            module.calls()
        ))
    };
    let (name, index) = resource_name(key).ok_or_else(invalid)?;
    let resource = Resource {
        module: module.unkeyed(),
        name,
    };
    if !parse::<Resource>(resource.to_string()).is_ok_and(|read| read == resource) {
        return Err(invalid());
    }
    let key = index.map(|index| index.parse().map(InstanceKey::Int).map_err(|_| invalid()));
    Ok(resource.instance(key.transpose()?.unwrap_or(InstanceKey::None)))
}

fn resource(
    state: &mut State,
    address: &ResourceInstance,
    json: &str,
    module: &Module,
    all: &BTreeSet<ConfigResource>,
) -> Result<()> {
    let mut fields = Fields::parse(json)?;
    let provider = provider(&fields.or_default::<String>("provider")?, address.kind())?;
    let named: Vec<String> = fields.or_default("depends_on")?;
    let caller = module
        .path
        .parent()
        .map(|(caller, _)| caller)
        .unwrap_or_else(ModulePath::root);
    let own = named
        .iter()
        .flat_map(|name| dependencies(name, &module.path, all));
    let inherited = module
        .depends_on
        .iter()
        .flat_map(|name| dependencies(name, &caller, all));
    let dependencies: BlockSet = own
        .chain(inherited)
        .filter(|other| *other != address.config())
        .collect();
    let deposed: Vec<&RawValue> = fields.or_default("deposed")?;
    let keys = (1_u32..).map(|number| parse::<DeposedKey>(format!("{number:08x}")).map(Some));
    let current = fields
        .optional::<&RawValue>("primary")?
        .map(|json| (Ok(None), json));
    for (key, json) in current.into_iter().chain(keys.zip(deposed)) {
        if let Some(object) = object(json.get())? {
            let object = Object {
                dependencies: dependencies.clone(),
                ..object
            };
            state.set_object(address, key?.as_ref(), &provider, object);
        }
    }
    Ok(())
}

/// Reads the `provider` field of a legacy resource. Before 0.11 the field had only `NAME.ALIAS`, or nothing.
fn provider(text: &str, kind: &str) -> Result<ProviderConfig> {
    if text.is_empty() {
        let source = ProviderSource::implied(kind.split('_').next().unwrap_or(kind));
        return parse(ProviderConfig::new(ModulePath::root(), source, None).to_string());
    }
    let is_address = text.starts_with("provider.") || text.starts_with("module.");
    parse(if is_address {
        text.to_owned()
    } else {
        format!("provider.{text}")
    })
}

/// The stored resources that an entry of `depends_on` stands for. A module stands for all that is in it.
fn dependencies(
    name: &str,
    module: &ModulePath,
    all: &BTreeSet<ConfigResource>,
) -> Vec<ConfigResource> {
    if let Some(call) = name
        .strip_prefix("module.")
        .and_then(|rest| rest.split('.').next())
    {
        let called = module.child(call.into());
        return all
            .iter()
            .filter(|other| called.contains(&other.module))
            .cloned()
            .collect();
    }
    let named = resource_name(name).map(|(name, _)| ConfigResource {
        module: module.clone(),
        name,
    });
    named
        .into_iter()
        .filter(|named| all.contains(named))
        .collect()
}

/// Reads one object. `None` if it has no id, which is how 0.11 recorded an object that does not exist.
fn object(json: &str) -> Result<Option<Object>> {
    let mut fields = Fields::parse(json)?;
    let id: String = fields.or_default("id")?;
    if id.is_empty() {
        return Ok(None);
    }
    let mut attributes: BTreeMap<String, String> = fields.or_default("attributes")?;
    attributes.retain(|_, value| value != UNKNOWN);
    attributes.insert("id".to_owned(), id);
    let meta: serde_json::Map<String, serde_json::Value> = fields.or_default("meta")?;
    let version = meta
        .get("schema_version")
        .map(|version| version.to_string().trim_matches('"').parse());
    let version = version
        .transpose()
        .map_err(|_| FormatError("the schema version is not a number".to_owned()))?;
    Ok(Some(Object {
        attributes: Attributes::Flatmap(attributes),
        schema_version: version.unwrap_or_default(),
        private: if meta.is_empty() {
            Vec::new()
        } else {
            serde_json::Value::Object(meta).to_string().into_bytes()
        },
        tainted: fields.or_default("tainted")?,
        ..Object::default()
    }))
}

#[cfg(test)]
mod tests {

    const WRITTEN_BY_0_11: &str = include_str!("../../fixtures/format3/terraform.tfstate");

    #[test]
    fn objects_keep_their_place_provider_and_dependencies() {
        let state = crate::decode_state(WRITTEN_BY_0_11.as_bytes()).unwrap();
        let line = |(slot, provider, object): (
            crate::Slot,
            &berm_address::ProviderConfig,
            &std::sync::Arc<crate::Object>,
        )| {
            let alias = provider.alias.iter().map(|alias| format!(" via {alias}"));
            let tainted = object.tainted.then(|| " tainted".to_owned());
            let needs = object.dependencies.iter().map(|other| format!(" <{other}"));
            format!(
                "{slot}{}",
                String::from_iter(alias.chain(tainted).chain(needs))
            )
        };
        let mut lines = Vec::from_iter(state.objects().map(line));
        lines.sort();
        let expected = [
            "data.null_data_source.seen <random_integer.port",
            "module.pool.null_resource.first <module.pool.random_shuffle.order",
            "module.pool.random_shuffle.order",
            "null_resource.last <null_resource.zone <module.pool.null_resource.first <module.pool.random_shuffle.order",
            "null_resource.only",
            "null_resource.swap (deposed object 00000001)",
            "null_resource.swap tainted",
            "null_resource.zone[0] <random_integer.port",
            "null_resource.zone[1] <random_integer.port",
            "random_integer.port via spare",
        ];
        assert_eq!(lines, expected);
        assert_eq!(
            Vec::from_iter(state.outputs.values().map(|output| output.sensitive)),
            [false, true, false]
        );
        assert_eq!(
            crate::decode_state(crate::encode_state(&state).unwrap().as_bytes()),
            Ok(state)
        );
    }

    #[test]
    fn older_spellings_and_the_schema_version_are_read() {
        let text = r#"{"version":3,"modules":[{"path":["root"],"resources":{
            "aws_eip.a":{"provider":"aws.west","primary":{"id":"e","meta":{"schema_version":"2"}}},
            "aws_eip.b":{"primary":{"id":"f"}},"aws_eip.gone":{"primary":{"id":""}}}}]}"#;
        let state = crate::decode_state(text.as_bytes()).unwrap();
        let read = state.objects().map(|(_, provider, object)| {
            (
                provider.source.short(),
                provider.alias.as_deref(),
                object.schema_version,
                object.attributes.string("id"),
            )
        });
        let expected = |alias, version, id: &str| {
            (
                "hashicorp/aws".to_owned(),
                alias,
                version,
                Some(id.to_owned()),
            )
        };
        assert_eq!(
            Vec::from_iter(read),
            [expected(Some("west"), 2, "e"), expected(None, 0, "f")]
        );
        let error = crate::decode_state(text.replace("eip.b", "eip.b.c").as_bytes()).unwrap_err();
        assert!(error.to_string().contains("aws_eip.b.c"), "{error}");
    }
}
