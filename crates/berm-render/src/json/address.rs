//! The ways in which the formats name a resource instance.

use berm_address::{InstanceKey, ModuleInstance, ProviderSource, ResourceInstance};
use berm_value::Str;
use serde::Serialize;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum KeyJson {
    Index(u64),
    Name(String),
}

impl KeyJson {
    pub fn of(key: &InstanceKey) -> Option<Self> {
        match key {
            InstanceKey::None => None,
            InstanceKey::Int(index) => Some(Self::Index(*index)),
            InstanceKey::Str(name) => Some(Self::Name(name.to_string())),
        }
    }
}

/// The fields that name an instance within its module, in a plan or a state.
#[derive(Serialize)]
pub(super) struct LocalName {
    mode: &'static str,
    #[serde(rename = "type")]
    kind: Str,
    name: Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<KeyJson>,
    provider_name: String,
}

impl LocalName {
    pub fn new(address: &ResourceInstance, provider: &ProviderSource) -> Self {
        Self {
            mode: address.mode().as_str(),
            kind: address.kind().clone(),
            name: address.resource.name.name.clone(),
            index: KeyJson::of(&address.key),
            provider_name: provider.to_string(),
        }
    }
}

/// An instance, as the messages of the stream name it.
#[derive(Serialize)]
pub(super) struct ResourceAddress<'a> {
    addr: &'a ResourceInstance,
    module: &'a ModuleInstance,
    resource: String,
    implied_provider: &'a str,
    resource_type: &'a str,
    resource_name: &'a str,
    resource_key: Option<KeyJson>,
}

impl<'a> ResourceAddress<'a> {
    pub fn new(address: &'a ResourceInstance) -> Self {
        Self {
            addr: address,
            module: &address.resource.module,
            resource: format!("{}{}", address.resource.name, address.key),
            implied_provider: implied_provider(address.kind()),
            resource_type: address.kind(),
            resource_name: &address.resource.name.name,
            resource_key: KeyJson::of(&address.key),
        }
    }
}

/// `aws` for `aws_vpc`.
pub(super) fn implied_provider(kind: &str) -> &str {
    kind.split_once('_').map_or(kind, |(provider, _)| provider)
}
