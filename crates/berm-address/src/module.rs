//! The addresses of modules and of their instances.

use crate::parts::{self, optional_key};
use crate::{AddressError, InstanceKey, Part, Str};
use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

/// A module in the configuration: the names of the calls that lead to it. The root prints as nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModulePath(Arc<[Str]>);

impl ModulePath {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn calls(&self) -> &[Str] {
        &self.0
    }

    pub fn child(&self, call: Str) -> Self {
        self.0.iter().cloned().chain([call]).collect()
    }

    pub fn join(&self, relative: &Self) -> Self {
        self.0.iter().chain(relative.calls()).cloned().collect()
    }

    /// The calling module and the name of the call.
    pub fn parent(&self) -> Option<(Self, &Str)> {
        self.0
            .split_last()
            .map(|(call, rest)| (Self(rest.into()), call))
    }

    /// Whether `other` is this module or lies beneath it.
    pub fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    /// How many first calls the two have in common.
    pub fn shared_depth(&self, other: &Self) -> usize {
        self.0
            .iter()
            .zip(other.calls())
            .take_while(|(own, other)| own == other)
            .count()
    }

    /// The instance that has no key at any level.
    pub fn unkeyed(&self) -> ModuleInstance {
        self.0
            .iter()
            .map(|call| (call.clone(), InstanceKey::None))
            .collect()
    }
}

impl FromIterator<Str> for ModulePath {
    fn from_iter<I: IntoIterator<Item = Str>>(calls: I) -> Self {
        Self(calls.into_iter().collect())
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.unkeyed().fmt(f)
    }
}

impl FromStr for ModulePath {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        Ok(text.parse::<ModuleInstance>()?.path())
    }
}

/// One instance of a module. Shallower instances sort first, as in Terraform's listings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModuleInstance(Arc<[(Str, InstanceKey)]>);

impl ModuleInstance {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn steps(&self) -> &[(Str, InstanceKey)] {
        &self.0
    }

    pub fn child(&self, call: Str, key: InstanceKey) -> Self {
        self.0.iter().cloned().chain([(call, key)]).collect()
    }

    pub fn join(&self, relative: &Self) -> Self {
        self.0.iter().chain(relative.steps()).cloned().collect()
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.split_last().map(|(_, rest)| Self(rest.into()))
    }

    pub fn path(&self) -> ModulePath {
        self.0.iter().map(|(call, _)| call.clone()).collect()
    }

    /// Whether `other` is this instance or lies beneath it. A last step without a key stands for every key.
    pub fn contains(&self, other: &Self) -> bool {
        let Some(((call, key), above)) = self.0.split_last() else {
            return true;
        };
        other.0.starts_with(above)
            && other
                .0
                .get(above.len())
                .is_some_and(|step| step.0 == *call && (key.is_none() || step.1 == *key))
    }

    /// Takes all leading `module.NAME[KEY]` steps off `parts`.
    pub(crate) fn take(mut parts: &[Part]) -> (Self, &[Part]) {
        let mut steps = Vec::new();
        while let [Part::Name(word), Part::Name(call), rest @ ..] = parts
            && &**word == "module"
        {
            let (key, rest) = optional_key(rest);
            steps.push((call.clone(), key));
            parts = rest;
        }
        (Self(steps.into()), parts)
    }

    /// Writes the address and a dot, or nothing for the root.
    pub(crate) fn write_prefix(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|(call, key)| write!(f, "module.{call}{key}."))
    }
}

impl FromIterator<(Str, InstanceKey)> for ModuleInstance {
    fn from_iter<I: IntoIterator<Item = (Str, InstanceKey)>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl Ord for ModuleInstance {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0
            .len()
            .cmp(&other.0.len())
            .then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for ModuleInstance {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for ModuleInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, (call, key)) in self.0.iter().enumerate() {
            write!(f, "{}module.{call}{key}", if depth == 0 { "" } else { "." })?;
        }
        Ok(())
    }
}

impl FromStr for ModuleInstance {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        parts::parse(text, |parts| match Self::take(parts) {
            (module, []) => Ok(module),
            _ => Err(AddressError::new("a module is written as module.NAME")),
        })
    }
}
