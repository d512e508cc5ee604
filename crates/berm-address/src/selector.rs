//! What `-target` and `-exclude` select.

use crate::{
    AddressError, ConfigResource, InstanceKey, ModuleInstance, Part, Resource, ResourceInstance,
    Target, parts,
};
use std::fmt;
use std::str::FromStr;

/// What `-target` and `-exclude` take: an address in which `[*]` stands for every key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    /// Has no key where the wildcards were.
    target: Target,
    /// The positions of the module steps that have a wildcard. One past the last is the resource.
    wild: Vec<usize>,
}

impl Selector {
    pub fn module(&self) -> &ModuleInstance {
        self.target.module()
    }

    /// The block that the selector names. `None` if it names a module.
    pub fn block(&self) -> Option<ConfigResource> {
        self.target.resource().map(Resource::config)
    }

    pub fn contains(&self, instance: &ResourceInstance) -> bool {
        let module = &instance.resource.module;
        let depth = self.module().steps().len();
        let is_inside = || self.agrees(module, depth) && module.steps().len() >= depth;
        match &self.target {
            Target::Module(_) => is_inside(),
            Target::Instance(own) if own.key != instance.key => false,
            target => {
                target
                    .resource()
                    .is_some_and(|own| own.name == instance.resource.name)
                    && module.steps().len() == depth
                    && is_inside()
            }
        }
    }

    /// Whether `module` takes the same first `depth` steps, as far as it has any.
    pub fn agrees(&self, module: &ModuleInstance, depth: usize) -> bool {
        let own = self.module().steps();
        let is_open = |position: usize| {
            self.wild.contains(&position)
                || (matches!(self.target, Target::Module(_)) && position + 1 == own.len())
        };
        let mut pairs = own.iter().zip(module.steps()).take(depth).enumerate();
        pairs.all(|(position, (own, other))| {
            own.0 == other.0 && (own.1 == other.1 || (own.1.is_none() && is_open(position)))
        })
    }

    /// Whether it could name an instance of `block`, leaving all keys aside.
    pub fn touches(&self, block: &ConfigResource) -> bool {
        self.target.touches(block)
    }

    /// Whether it names a particular key anywhere.
    pub fn has_key(&self) -> bool {
        matches!(self.target, Target::Instance(_))
            || self.module().steps().iter().any(|(_, key)| !key.is_none())
    }

    /// This selector, with a wildcard on each module step that has no key.
    pub fn widened(&self) -> Self {
        let steps = self.module().steps().iter().enumerate();
        let wild = steps
            .filter(|(_, (_, key))| key.is_none())
            .map(|(position, _)| position)
            .collect();
        Self {
            target: self.target.clone(),
            wild,
        }
    }

    fn from_parts(parts: &[Part]) -> Result<Self, AddressError> {
        let mut kept = Vec::new();
        let mut wild = Vec::new();
        for (before, part) in std::iter::once(None)
            .chain(parts.iter().map(Some))
            .zip(parts)
        {
            match (before, part) {
                (Some(Part::Key(_)), Part::Key(_)) => {
                    return Err(AddressError::new("only one key may follow a name"));
                }
                (_, Part::Key(InstanceKey::None)) => wild.push(match Target::from_parts(&kept)? {
                    Target::Module(module) => module.steps().len().saturating_sub(1),
                    resource => resource.module().steps().len(),
                }),
                _ => kept.push(part.clone()),
            }
        }
        Ok(Self {
            target: Target::from_parts(&kept)?,
            wild,
        })
    }
}

impl From<Target> for Selector {
    fn from(target: Target) -> Self {
        Self {
            target,
            wild: Vec::new(),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let star = |position| {
            if self.wild.contains(&position) {
                "[*]"
            } else {
                ""
            }
        };
        let steps = self.module().steps().iter().enumerate();
        let mut names: Vec<_> = steps
            .map(|(at, (call, key))| format!("module.{call}{key}{}", star(at)))
            .collect();
        names.extend(match &self.target {
            Target::Module(_) => None,
            Target::Resource(resource) => Some(format!("{}{}", resource.name, star(names.len()))),
            Target::Instance(instance) => {
                Some(format!("{}{}", instance.resource.name, instance.key))
            }
        });
        f.write_str(&names.join("."))
    }
}

impl FromStr for Selector {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        parts::parse_with_wildcards(text, Self::from_parts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containment_follows_keys_and_wildcards() {
        for (text, instance, contained) in [
            ("module.m", "module.m[1].module.n.a.b", true),
            ("module.m[0]", "module.m[1].a.b", false),
            ("module.m.a.b", "module.m[1].a.b", false),
            ("module.m", "module.m2.a.b", false),
            ("module.m.module.n", "module.m.a.b", false),
            ("a.b", "a.b[\"k\"]", true),
            ("a.b", "data.a.b", false),
            ("a.b", "module.m.a.b", false),
            ("a.b[*]", "a.b[3]", true),
            ("a.b[\"*\"]", "a.b[\"k\"]", false),
            ("module.m[*].a.b", "module.m[1].a.b[0]", true),
            ("module.m[*].a.b[0]", "module.m[1].a.b[1]", false),
            ("module.m[*].a.b", "module.m[1].module.n.a.b", false),
            (
                "module.m[*].module.n[1]",
                "module.m[\"k\"].module.n[1].a.b",
                true,
            ),
            (
                "module.m[*].module.n[1]",
                "module.m[\"k\"].module.n[0].a.b",
                false,
            ),
        ] {
            let selector: Selector = text.parse().unwrap();
            assert_eq!(
                selector.contains(&instance.parse().unwrap()),
                contained,
                "{text} and {instance}"
            );
            assert_eq!(selector.to_string(), text);
        }
    }

    #[test]
    fn a_wildcard_stands_only_for_a_key() {
        for text in [
            "a[*].b",
            "a.*",
            "a.b[*][0]",
            "a.b[0][*]",
            "module[*].m",
            "a.b[**]",
        ] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
        assert!("a.b[*]".parse::<Target>().is_err());
    }
}
