//! Addresses in stored data.

use crate::{
    ConfigResource, DeposedKey, ModuleInstance, ModulePath, ProviderConfig, ProviderSource,
    Resource, ResourceInstance, Selector, Target,
};

/// Stores an address as its text, so that stored data does not depend on the layout of a type.
macro_rules! stored_as_text {
    ($($name:ty),*) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

stored_as_text!(
    DeposedKey,
    ModuleInstance,
    ModulePath,
    ProviderConfig,
    ProviderSource,
    ConfigResource,
    Resource,
    ResourceInstance,
    Selector,
    Target
);
