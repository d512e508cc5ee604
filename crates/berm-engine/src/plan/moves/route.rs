//! An address as a list of steps, which a `moved` block matches and rewrites.

use berm_address::{
    InstanceKey, ModuleInstance, ModulePath, Resource, ResourceInstance, ResourceName, Target,
};
use berm_value::Str;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Name {
    Module(Str),
    Resource(ResourceName),
}

/// The steps of an address. A step without a key stands for every key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Route(pub Vec<(Name, Option<InstanceKey>)>);

impl Route {
    pub fn of(instance: &ResourceInstance) -> Self {
        let modules = instance
            .resource
            .module
            .steps()
            .iter()
            .map(|(call, key)| (Name::Module(call.clone()), Some(key.clone())));
        Self(
            modules
                .chain([(
                    Name::Resource(instance.resource.name.clone()),
                    Some(instance.key.clone()),
                )])
                .collect(),
        )
    }

    pub fn endpoint(module: &ModulePath, target: &Target, whole: bool) -> Self {
        let outer = module
            .calls()
            .iter()
            .map(|call| (Name::Module(call.clone()), None));
        let inner = target
            .module()
            .steps()
            .iter()
            .map(|(call, key)| (Name::Module(call.clone()), Some(key.clone())));
        let resource = target
            .clone()
            .into_instance()
            .map(|instance| (Name::Resource(instance.resource.name), Some(instance.key)));
        let mut steps: Vec<_> = outer.chain(inner).chain(resource).collect();
        if let Some((_, key)) = steps.last_mut()
            && whole
        {
            *key = None;
        }
        Self(steps)
    }

    pub fn steps(&self) -> &[(Name, Option<InstanceKey>)] {
        &self.0
    }

    pub fn instance(&self) -> Option<ResourceInstance> {
        let ((Name::Resource(name), key), modules) = self.0.split_last()? else {
            return None;
        };
        let step = |(name, key): &(Name, Option<InstanceKey>)| match name {
            Name::Module(call) => Some((call.clone(), key.clone()?)),
            Name::Resource(_) => None,
        };
        let module = modules
            .iter()
            .map(step)
            .collect::<Option<ModuleInstance>>()?;
        Some(
            Resource {
                module,
                name: name.clone(),
            }
            .instance(key.clone()?),
        )
    }

    /// Whether something can lie at or under both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .all(|(a, b)| a.0 == b.0 && (a.1.is_none() || b.1.is_none() || a.1 == b.1))
    }

    /// Deeper is more specific, and so is a key.
    pub fn specificity(&self) -> (usize, bool) {
        (
            self.0.len(),
            self.0.last().is_some_and(|(_, key)| key.is_some()),
        )
    }

    pub fn resource_name(&self) -> Option<&ResourceName> {
        match self.0.last()? {
            (Name::Resource(name), _) => Some(name),
            _ => None,
        }
    }
}
