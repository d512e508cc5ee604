//! An address that may name a module, a resource or an instance.

use crate::parts::{self, optional_key};
use crate::{AddressError, ConfigResource, InstanceKey, Mode, ModuleInstance, Part};
use crate::{Resource, ResourceInstance, ResourceName};
use std::fmt;
use std::str::FromStr;

/// An address as a user writes it: a module, a whole resource or one instance.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    Module(ModuleInstance),
    Resource(Resource),
    /// Always has a key.
    Instance(ResourceInstance),
}

impl Target {
    pub fn from_parts(parts: &[Part]) -> Result<Self, AddressError> {
        let (module, rest) = ModuleInstance::take(parts);
        let (mode, rest) = match rest {
            [] if !module.is_root() => return Ok(Self::Module(module)),
            [Part::Name(word), rest @ ..] if &**word == "data" => (Mode::Data, rest),
            [Part::Name(word), rest @ ..] if &**word == "ephemeral" => (Mode::Ephemeral, rest),
            [Part::Name(word), rest @ ..] if &**word == "resource" => (Mode::Managed, rest),
            rest => (Mode::Managed, rest),
        };
        let [Part::Name(kind), Part::Name(name), rest @ ..] = rest else {
            return Err(AddressError::new(
                "a resource is written as TYPE.NAME and a module as module.NAME",
            ));
        };
        let resource = Resource {
            module,
            name: ResourceName {
                mode,
                kind: kind.clone(),
                name: name.clone(),
            },
        };
        match optional_key(rest) {
            (InstanceKey::None, []) => Ok(Self::Resource(resource)),
            (key, []) => Ok(Self::Instance(ResourceInstance { resource, key })),
            _ => Err(AddressError::new(
                "only one key may follow the name of a resource",
            )),
        }
    }

    /// Reads a resource without a key as its keyless instance.
    pub fn into_instance(self) -> Option<ResourceInstance> {
        match self {
            Self::Module(_) => None,
            Self::Resource(resource) => Some(ResourceInstance {
                resource,
                key: InstanceKey::None,
            }),
            Self::Instance(instance) => Some(instance),
        }
    }

    pub fn module(&self) -> &ModuleInstance {
        match self {
            Self::Module(module) => module,
            Self::Resource(resource) => &resource.module,
            Self::Instance(instance) => &instance.resource.module,
        }
    }

    pub fn resource(&self) -> Option<&Resource> {
        match self {
            Self::Module(_) => None,
            Self::Resource(resource) => Some(resource),
            Self::Instance(instance) => Some(&instance.resource),
        }
    }

    pub fn contains(&self, instance: &ResourceInstance) -> bool {
        match self {
            Self::Module(module) => module.contains(&instance.resource.module),
            Self::Resource(resource) => *resource == instance.resource,
            Self::Instance(own) => own == instance,
        }
    }

    /// Whether the target could name an instance of `block`, leaving all keys aside.
    pub fn touches(&self, block: &ConfigResource) -> bool {
        match self.resource() {
            Some(resource) => resource.config() == *block,
            None => self.module().path().contains(&block.module),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(module) => module.fmt(f),
            Self::Resource(resource) => resource.fmt(f),
            Self::Instance(instance) => instance.fmt(f),
        }
    }
}

impl FromStr for Target {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        parts::parse(text, Self::from_parts)
    }
}

impl FromStr for ResourceInstance {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        text.parse::<Target>()?.into_instance().ok_or_else(|| {
            AddressError::new("it names a module where a resource is needed").within(text)
        })
    }
}

impl FromStr for Resource {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        match text.parse()? {
            Target::Resource(resource) => Ok(resource),
            _ => Err(AddressError::new("expected a resource without a key").within(text)),
        }
    }
}

impl FromStr for ConfigResource {
    type Err = AddressError;

    /// Keys are dropped: old state files list dependencies with them.
    fn from_str(text: &str) -> Result<Self, AddressError> {
        Ok(text.parse::<ResourceInstance>()?.config())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn containment_follows_keys() {
        for (target, instance, contained) in [
            ("module.m", "module.m[1].module.n.a.b", true),
            ("module.m[0]", "module.m[1].a.b", false),
            ("module.m.a.b", "module.m[1].a.b", false),
            ("module.m", "module.m2.a.b", false),
            ("a.b", "a.b[\"k\"]", true),
            ("a.b", "data.a.b", false),
        ] {
            let target: Target = target.parse().unwrap();
            assert_eq!(
                target.contains(&instance.parse().unwrap()),
                contained,
                "{target} and {instance}"
            );
        }
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for text in [
            "",
            "a",
            "a.b[k]",
            "a.b[0][1]",
            "a.b.c",
            "data.a",
            "a.b[\"x",
            "module",
            "a..b",
        ] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn any_key_survives_printing(key in "([$%{}\"\\\\\n ]|\\PC|\\p{Cc}){0,12}") {
            let instance = "module.m.a.b".parse::<Resource>().unwrap().instance(InstanceKey::Str(key.into()));
            prop_assert_eq!(instance.to_string().parse::<ResourceInstance>().unwrap(), instance);
        }
    }
}
