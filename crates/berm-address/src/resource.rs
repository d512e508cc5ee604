//! The addresses of resources, from a block's name to one instance.

use crate::{InstanceKey, ModuleInstance, ModulePath, Str};
use std::fmt;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Data,
    Ephemeral,
    Managed,
}

impl Mode {
    /// The word for the mode in state files and JSON output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Ephemeral => "ephemeral",
            Self::Managed => "managed",
        }
    }
}

/// A resource within its module: `aws_vpc.main` or `data.aws_vpc.main`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceName {
    pub mode: Mode,
    /// The resource type, such as `aws_vpc`.
    pub kind: Str,
    pub name: Str,
}

/// A resource block, over all instances of its module.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConfigResource {
    pub module: ModulePath,
    pub name: ResourceName,
}

/// A resource in one instance of its module.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    pub module: ModuleInstance,
    pub name: ResourceName,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceInstance {
    pub resource: Resource,
    pub key: InstanceKey,
}

impl Resource {
    pub fn config(&self) -> ConfigResource {
        ConfigResource {
            module: self.module.path(),
            name: self.name.clone(),
        }
    }

    pub fn instance(&self, key: InstanceKey) -> ResourceInstance {
        ResourceInstance {
            resource: self.clone(),
            key,
        }
    }
}

impl ResourceInstance {
    pub fn config(&self) -> ConfigResource {
        self.resource.config()
    }

    pub fn mode(&self) -> Mode {
        self.resource.name.mode
    }

    /// The resource type.
    pub fn kind(&self) -> &Str {
        &self.resource.name.kind
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.mode != Mode::Managed {
            write!(f, "{}.", self.mode.as_str())?;
        } else if matches!(&*self.kind, "data" | "ephemeral" | "module" | "resource") {
            f.write_str("resource.")?;
        }
        write!(f, "{}.{}", self.kind, self.name)
    }
}

impl fmt::Display for ConfigResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.unkeyed().write_prefix(f)?;
        self.name.fmt(f)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.write_prefix(f)?;
        self.name.fmt(f)
    }
}

impl fmt::Display for ResourceInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.resource, self.key)
    }
}
