//! The addresses of providers and of their configurations.

use crate::{AddressError, InstanceKey, ModuleInstance, ModulePath, Part, Str, parts};
use std::fmt;
use std::str::FromStr;

/// Where a provider comes from: `registry.terraform.io/hashicorp/aws`. Always in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderSource {
    pub host: Str,
    pub namespace: Str,
    pub name: Str,
}

impl ProviderSource {
    pub const DEFAULT_HOST: &str = "registry.terraform.io";
    pub const OPENTOFU_HOST: &str = "registry.opentofu.org";

    /// The provider that a local name means when no `required_providers` entry says otherwise.
    pub fn implied(name: &str) -> Self {
        if name == "terraform" {
            return Self::builtin();
        }
        Self {
            host: Self::DEFAULT_HOST.into(),
            namespace: "hashicorp".into(),
            name: name.to_lowercase().into(),
        }
    }

    pub fn builtin() -> Self {
        Self {
            host: "terraform.io".into(),
            namespace: "builtin".into(),
            name: "terraform".into(),
        }
    }

    pub fn is_builtin(&self) -> bool {
        &*self.host == "terraform.io" && &*self.namespace == "builtin"
    }

    /// Whether this is HashiCorp's provider of that name or OpenTofu's build of it, and no fork.
    pub fn is_official(&self, name: &str) -> bool {
        &*self.name == name && matches!(&*self.namespace, "hashicorp" | "opentofu")
    }

    /// The source without the default host.
    pub fn short(&self) -> String {
        if &*self.host == Self::DEFAULT_HOST {
            format!("{}/{}", self.namespace, self.name)
        } else {
            self.to_string()
        }
    }
}

impl fmt::Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

impl FromStr for ProviderSource {
    type Err = AddressError;

    /// The parts become folder names, so only letters, digits and a few marks pass.
    fn from_str(text: &str) -> Result<Self, AddressError> {
        let lower = text.to_lowercase();
        let only = |part: &str, marks: &str| {
            !part.is_empty()
                && part
                    .chars()
                    .all(|c| c.is_alphanumeric() || marks.contains(c))
        };
        let valid = |host: &str, namespace: &str, name: &str| {
            (only(host, "-.:")
                && !host.starts_with('.')
                && only(namespace, "-_")
                && only(name, "-_"))
            .then(|| Self {
                host: host.into(),
                namespace: namespace.into(),
                name: name.into(),
            })
        };
        match *lower.split('/').collect::<Vec<_>>() {
            [name] => valid(Self::DEFAULT_HOST, "hashicorp", name),
            [namespace, name] => valid(Self::DEFAULT_HOST, namespace, name),
            [host, namespace, name] => valid(host, namespace, name),
            _ => None,
        }
        .ok_or_else(|| {
            AddressError::new("a provider is written as [HOST/]NAMESPACE/NAME").within(text)
        })
    }
}

/// A `provider` block, or with a key one of its instances:
/// `module.m.provider["registry.terraform.io/hashicorp/aws"].alias["key"]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderConfig {
    pub module: ModulePath,
    pub source: ProviderSource,
    pub alias: Option<Str>,
    pub key: InstanceKey,
}

impl ProviderConfig {
    pub fn new(module: ModulePath, source: ProviderSource, alias: Option<Str>) -> Self {
        Self {
            module,
            source,
            alias,
            key: InstanceKey::None,
        }
    }

    pub fn with_key(&self, key: InstanceKey) -> Self {
        Self {
            key,
            ..self.clone()
        }
    }

    /// The block that this is an instance of.
    pub fn block(&self) -> Self {
        self.with_key(InstanceKey::None)
    }
}

impl fmt::Display for ProviderConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.unkeyed().write_prefix(f)?;
        write!(f, "provider[\"{}\"]", self.source)?;
        self.alias
            .iter()
            .try_for_each(|alias| write!(f, ".{alias}{}", self.key))
    }
}

impl FromStr for ProviderConfig {
    type Err = AddressError;

    /// Reads the form of a state, and also `provider.aws.alias`, which Terraform 0.12 wrote.
    fn from_str(text: &str) -> Result<Self, AddressError> {
        parts::parse(text, |parts| {
            let malformed =
                || AddressError::new("expected provider[\"SOURCE\"], with an optional alias");
            let (module, rest) = ModuleInstance::take(parts);
            let (source, rest) = match rest {
                [Part::Name(word), source, rest @ ..] if &**word == "provider" => match source {
                    Part::Key(InstanceKey::Str(source)) => (source.parse()?, rest),
                    Part::Name(name) => (ProviderSource::implied(name).to_string().parse()?, rest),
                    Part::Key(_) => return Err(malformed()),
                },
                _ => return Err(malformed()),
            };
            let (alias, key) = match rest {
                [] => (None, InstanceKey::None),
                [Part::Name(alias)] => (Some(alias.clone()), InstanceKey::None),
                [Part::Name(alias), Part::Key(key)] => (Some(alias.clone()), key.clone()),
                _ => return Err(malformed()),
            };
            Ok(Self {
                module: module.path(),
                source,
                alias,
                key,
            })
        })
    }
}
