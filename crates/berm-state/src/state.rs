//! The state in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use berm_address::{
    DeposedKey, InstanceKey, ProviderConfig, ProviderSource, Resource, ResourceInstance,
};
use berm_value::Value;
use serde::{Deserialize, Serialize};

use crate::{Extra, Object};

/// The methods leave no instance without an object, and no resource without an instance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// Empty until the state is first written.
    pub lineage: String,
    pub serial: u64,
    pub outputs: BTreeMap<String, Output>,
    pub resources: BTreeMap<Resource, ResourceState>,
    pub check_results: Vec<CheckResult>,
    pub extra: Extra,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// Wholly known. Its marks are not stored.
    pub value: Value,
    pub sensitive: bool,
    /// Whether it holds a secret that Terraform does not mark.
    #[serde(default)]
    pub hidden: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceState {
    /// Without a key, since each object has its own.
    pub provider: ProviderConfig,
    pub instances: BTreeMap<InstanceKey, Instance>,
    pub extra: Extra,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    pub current: Option<Arc<Object>>,
    pub deposed: BTreeMap<DeposedKey, Arc<Object>>,
}

/// The place of one object: an instance's current one, or a deposed one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Slot {
    pub address: ResourceInstance,
    pub deposed: Option<DeposedKey>,
}

/// The outcome of the conditions of one block. The fields are named as in the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    /// `resource`, `output`, `check` or `var`.
    pub object_kind: String,
    pub config_addr: String,
    pub status: CheckStatus,
    /// `None` if the block has no instances, or they are not known.
    #[serde(default)]
    pub objects: Option<Vec<CheckObject>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckObject {
    pub object_addr: String,
    pub status: CheckStatus,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failure_messages: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Pass,
    Fail,
    Error,
    #[serde(other)]
    Unknown,
}

impl Slot {
    pub fn current(address: ResourceInstance) -> Self {
        Self {
            address,
            deposed: None,
        }
    }
}

impl std::fmt::Display for Slot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.address.fmt(f)?;
        self.deposed
            .iter()
            .try_for_each(|key| write!(f, " (deposed object {key})"))
    }
}

impl Instance {
    /// The current object, then the deposed ones.
    pub fn objects(&self) -> impl Iterator<Item = (Option<&DeposedKey>, &Arc<Object>)> {
        let current = self.current.iter().map(|object| (None, object));
        current.chain(self.deposed.iter().map(|(key, object)| (Some(key), object)))
    }

    fn is_empty(&self) -> bool {
        self.current.is_none() && self.deposed.is_empty()
    }
}

impl State {
    /// Whether it has neither resources nor outputs.
    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty()
    }

    /// Whether the two differ in nothing but lineage and serial.
    pub fn same_content(&self, other: &Self) -> bool {
        (
            &self.outputs,
            &self.resources,
            &self.check_results,
            &self.extra,
        ) == (
            &other.outputs,
            &other.resources,
            &other.check_results,
            &other.extra,
        )
    }

    pub fn has_opentofu_providers(&self) -> bool {
        self.resources
            .values()
            .any(|resource| &*resource.provider.source.host == ProviderSource::OPENTOFU_HOST)
    }

    pub fn instance(&self, address: &ResourceInstance) -> Option<&Instance> {
        self.resources
            .get(&address.resource)?
            .instances
            .get(&address.key)
    }

    pub fn current(&self, address: &ResourceInstance) -> Option<&Arc<Object>> {
        self.object(address, None)
    }

    pub fn object(
        &self,
        address: &ResourceInstance,
        deposed: Option<&DeposedKey>,
    ) -> Option<&Arc<Object>> {
        let instance = self.instance(address)?;
        deposed.map_or(instance.current.as_ref(), |key| instance.deposed.get(key))
    }

    pub fn provider(&self, resource: &Resource) -> Option<&ProviderConfig> {
        Some(&self.resources.get(resource)?.provider)
    }

    pub fn instances(
        &self,
    ) -> impl Iterator<Item = (ResourceInstance, &ProviderConfig, &Instance)> {
        self.resources.iter().flat_map(|(resource, stored)| {
            stored
                .instances
                .iter()
                .map(|(key, instance)| (resource.instance(key.clone()), &stored.provider, instance))
        })
    }

    pub fn objects(&self) -> impl Iterator<Item = (Slot, &ProviderConfig, &Arc<Object>)> {
        self.instances().flat_map(|(address, provider, instance)| {
            let slot = move |key: Option<&DeposedKey>| Slot {
                address: address.clone(),
                deposed: key.cloned(),
            };
            instance
                .objects()
                .map(move |(key, object)| (slot(key), provider, object))
        })
    }

    /// Stores an object, and makes the block of `provider` the provider of the whole resource.
    pub fn set_object(
        &mut self,
        address: &ResourceInstance,
        deposed: Option<&DeposedKey>,
        provider: &ProviderConfig,
        object: impl Into<Arc<Object>>,
    ) {
        let resource = self.resource_entry(&address.resource, provider);
        resource.provider = provider.block();
        let instance = resource.instances.entry(address.key.clone()).or_default();
        match deposed {
            None => instance.current = Some(object.into()),
            Some(key) => drop(instance.deposed.insert(key.clone(), object.into())),
        }
    }

    pub fn remove_object(
        &mut self,
        address: &ResourceInstance,
        deposed: Option<&DeposedKey>,
    ) -> Option<Arc<Object>> {
        let instance = self
            .resources
            .get_mut(&address.resource)?
            .instances
            .get_mut(&address.key)?;
        let object = match deposed {
            None => instance.current.take(),
            Some(key) => instance.deposed.remove(key),
        };
        if instance.is_empty() {
            self.remove_instance(address);
        }
        object
    }

    /// Removes the current object and the deposed ones.
    pub fn remove_instance(&mut self, address: &ResourceInstance) -> Option<Instance> {
        let resource = self.resources.get_mut(&address.resource)?;
        let instance = resource.instances.remove(&address.key);
        if resource.instances.is_empty() {
            self.resources.remove(&address.resource);
        }
        instance
    }

    /// Does nothing, and says so, if `from` is absent or `to` is taken. An existing resource keeps its provider.
    pub fn move_instance(&mut self, from: &ResourceInstance, to: &ResourceInstance) -> bool {
        if self.instance(to).is_some() {
            return false;
        }
        let Some(provider) = self.provider(&from.resource).cloned() else {
            return false;
        };
        let Some(instance) = self.remove_instance(from) else {
            return false;
        };
        self.resource_entry(&to.resource, &provider)
            .instances
            .insert(to.key.clone(), instance);
        true
    }

    /// Does nothing, and says so, if `from` is absent or `to` is taken.
    pub fn move_resource(&mut self, from: &Resource, to: &Resource) -> bool {
        if self.resources.contains_key(to) {
            return false;
        }
        let Some(resource) = self.resources.remove(from) else {
            return false;
        };
        self.resources.insert(to.clone(), resource);
        true
    }

    /// Gives every resource of provider `from` to `to`, and lists them.
    pub fn replace_provider(
        &mut self,
        from: &ProviderSource,
        to: &ProviderSource,
    ) -> Vec<Resource> {
        let mut changed = Vec::new();
        for (address, resource) in self
            .resources
            .iter_mut()
            .filter(|(_, resource)| resource.provider.source == *from)
        {
            resource.provider.source = to.clone();
            changed.push(address.clone());
        }
        changed
    }

    fn resource_entry(
        &mut self,
        address: &Resource,
        provider: &ProviderConfig,
    ) -> &mut ResourceState {
        let new = || ResourceState {
            provider: provider.clone(),
            instances: BTreeMap::new(),
            extra: Extra::new(),
        };
        self.resources.entry(address.clone()).or_insert_with(new)
    }
}
