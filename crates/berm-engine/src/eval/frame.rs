//! The values of one instance of a module. Each is built once and then shared.

use super::{Each, Expansion};
use berm_address::{InstanceKey, ModuleInstance, Resource, ResourceInstance, ResourceName, Target};
use berm_config::{Config, Module, NodeKind};
use berm_value::{Fields, Str, Type, Value};
use parking_lot::RwLock;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock, Weak};

pub(crate) struct Frame {
    pub address: ModuleInstance,
    pub module: Arc<Module>,
    /// `path.module`.
    pub folder: Value,
    pub(super) caller: Weak<Frame>,
    /// Of the call that made this instance.
    pub(super) each: Each,
    pub(super) variables: RwLock<HashMap<Str, Value>>,
    pub(super) locals: RwLock<HashMap<Str, Value>>,
    pub(super) outputs: RwLock<HashMap<Str, Value>>,
    resources: RwLock<HashMap<ResourceName, Instances<Value>>>,
    calls: RwLock<HashMap<Str, Instances<Arc<Frame>>>>,
}

struct Instances<T> {
    expansion: Expansion,
    /// The type of one instance.
    ty: Type,
    by_key: BTreeMap<InstanceKey, T>,
    whole: OnceLock<Value>,
}

impl Frame {
    /// A frame with no caller and no values.
    pub fn detached(config: &Config, address: ModuleInstance) -> Arc<Self> {
        Self::new(config, address, Weak::new(), Each::default())
    }

    pub(super) fn new(
        config: &Config,
        address: ModuleInstance,
        caller: Weak<Frame>,
        each: Each,
    ) -> Arc<Self> {
        let path = address.path();
        let module = config.module(&path).cloned().unwrap_or_default();
        let folder = Value::string(
            config
                .location(&path)
                .map_or(".".into(), |location| location.folder.to_string_lossy()),
        );
        Arc::new(Self {
            address,
            module,
            folder,
            caller,
            each,
            variables: RwLock::default(),
            locals: RwLock::default(),
            outputs: RwLock::default(),
            resources: RwLock::default(),
            calls: RwLock::default(),
        })
    }

    pub fn resource(&self, name: &ResourceName) -> Resource {
        Resource {
            module: self.address.clone(),
            name: name.clone(),
        }
    }

    /// The calling module, and what `each` and `count` give in the call.
    pub fn caller(&self) -> Option<(Arc<Frame>, &Each)> {
        Some((self.caller.upgrade()?, &self.each))
    }

    /// Makes a variable, local or output unknown if it has no value.
    pub fn declare_unknown(&self, node: &NodeKind) {
        let (values, name) = match node {
            NodeKind::Variable(variable) => (&self.variables, &variable.name),
            NodeKind::Local(local) => (&self.locals, &local.name),
            NodeKind::Output(output) => (&self.outputs, &output.name),
            _ => return,
        };
        values
            .write()
            .entry(name.clone())
            .or_insert_with(Value::dynamic);
    }

    pub fn output(&self, name: &str) -> Option<Value> {
        self.outputs.read().get(name).cloned()
    }

    /// Takes over the value of a variable, a local value or an output, if `other` knows it wholly.
    pub fn adopt(&self, other: &Frame, node: &NodeKind) {
        let (name, own, theirs) = match node {
            NodeKind::Variable(variable) => (&variable.name, &self.variables, &other.variables),
            NodeKind::Local(local) => (&local.name, &self.locals, &other.locals),
            NodeKind::Output(output) => (&output.name, &self.outputs, &other.outputs),
            _ => return,
        };
        if let Some(value) = theirs
            .read()
            .get(name)
            .filter(|value| value.is_wholly_known())
        {
            own.write().insert(name.clone(), value.clone());
        }
    }

    pub fn declare_resource(&self, name: &ResourceName, expansion: Expansion, ty: Type) {
        self.resources.write().insert(
            name.clone(),
            Instances {
                expansion,
                ty,
                by_key: BTreeMap::new(),
                whole: OnceLock::new(),
            },
        );
    }

    pub fn expansion(&self, name: &ResourceName) -> Option<Expansion> {
        Some(self.resources.read().get(name)?.expansion.clone())
    }

    pub fn set_instance(&self, name: &ResourceName, key: &InstanceKey, value: Value) {
        if let Some(resource) = self.resources.write().get_mut(name) {
            resource.by_key.insert(key.clone(), value);
            resource.whole.take();
        }
    }

    pub fn instance(&self, name: &ResourceName, key: &InstanceKey) -> Option<Value> {
        self.resources.read().get(name)?.by_key.get(key).cloned()
    }

    /// All instances as one value. One that has no value is unknown if a later index has one, and otherwise left out.
    pub(super) fn resource_value(&self, name: &ResourceName) -> Option<Value> {
        let resources = self.resources.read();
        let Instances {
            expansion,
            ty,
            by_key,
            whole,
        } = resources.get(name)?;
        let at = |key| {
            by_key
                .get(&key)
                .cloned()
                .unwrap_or_else(|| Value::unknown(ty.clone()))
        };
        let build = || match (&expansion, by_key.keys().next_back()) {
            (Expansion::Disabled, _) => Value::null(ty.clone()),
            (Expansion::Single, _) => at(InstanceKey::None),
            (Expansion::Count(_), Some(InstanceKey::Int(last))) => {
                Value::tuple((0..=*last).map(InstanceKey::Int).map(at).collect())
            }
            (Expansion::Count(0), _) => Value::tuple(Vec::new()),
            (Expansion::ForEach(entries), last) if entries.is_empty() || last.is_some() => {
                Value::object(named(by_key, Value::clone))
            }
            _ => Value::dynamic(),
        };
        Some(whole.get_or_init(build).clone())
    }

    pub(super) fn declare_call(
        &self,
        name: &Str,
        expansion: Expansion,
        ty: Type,
        children: &[Arc<Frame>],
    ) {
        let by_key = children
            .iter()
            .map(|child| (child.each.key.clone(), child.clone()))
            .collect();
        self.calls.write().insert(
            name.clone(),
            Instances {
                expansion,
                ty,
                by_key,
                whole: OnceLock::new(),
            },
        );
    }

    pub fn child(&self, call: &str, key: &InstanceKey) -> Option<Arc<Frame>> {
        let calls = self.calls.read();
        let call = calls
            .get(call)
            .filter(|call| !matches!(call.expansion, Expansion::Unknown))?;
        call.by_key.get(key).cloned()
    }

    /// All instances of a module as one value: a list or map if every output has a type, else a tuple or object.
    /// May be asked for only when the module is complete.
    pub(super) fn call_value(&self, name: &str) -> Option<Value> {
        let calls = self.calls.read();
        let Instances {
            expansion,
            ty,
            by_key,
            whole,
        } = calls.get(name)?;
        let outputs = |child: &Arc<Frame>| Value::object(child.outputs.read().clone());
        let build = || match (&expansion, ty.has_dynamic()) {
            (Expansion::Single, _) => by_key.values().next().map_or_else(Value::dynamic, outputs),
            (Expansion::Count(_), true) => Value::tuple(by_key.values().map(outputs).collect()),
            (Expansion::Count(_), false) => {
                Value::list(ty.clone(), by_key.values().map(outputs).collect())
            }
            (Expansion::ForEach(_), true) => Value::object(named(by_key, outputs)),
            (Expansion::ForEach(_), false) => Value::map(ty.clone(), named(by_key, outputs)),
            (Expansion::Disabled, _) => Value::null(ty.clone()),
            (Expansion::Unknown, _) => Value::dynamic(),
        };
        Some(whole.get_or_init(build).clone())
    }

    /// The frame at `path` below this one.
    pub fn descend(self: &Arc<Self>, path: &ModuleInstance) -> Option<Arc<Frame>> {
        path.steps()
            .iter()
            .try_fold(self.clone(), |frame, (call, key)| frame.child(call, key))
    }

    pub fn declares_instance(self: &Arc<Self>, instance: &ResourceInstance) -> bool {
        let expansion = self
            .descend(&instance.resource.module)
            .and_then(|frame| frame.expansion(&instance.resource.name));
        expansion.is_some_and(|expansion| expansion.instance(&instance.key).is_some())
    }

    /// Whether the configuration, as far as it was expanded, has exactly this object. With `any_key`, whether it has
    /// the block.
    pub fn declares(self: &Arc<Self>, target: &Target, any_key: bool) -> bool {
        let (resource, key) = match target {
            Target::Module(module) if any_key => {
                let caller = module.parent().and_then(|caller| self.descend(&caller));
                return caller
                    .zip(module.steps().last())
                    .is_some_and(|(caller, (call, _))| caller.module.calls.contains_key(call));
            }
            Target::Module(module) => return self.descend(module).is_some(),
            Target::Resource(resource) => (resource, &InstanceKey::None),
            Target::Instance(instance) => (&instance.resource, &instance.key),
        };
        let Some(frame) = self.descend(&resource.module) else {
            return false;
        };
        let has_key = || {
            frame
                .expansion(&resource.name)
                .is_some_and(|expansion| expansion.instance(key).is_some())
        };
        if any_key {
            frame.module.resources.contains_key(&resource.name)
        } else {
            has_key()
        }
    }
}

fn named<T>(by_key: &BTreeMap<InstanceKey, T>, value: impl Fn(&T) -> Value) -> Fields {
    let entry = |(key, item): (&InstanceKey, &T)| match key {
        InstanceKey::Str(name) => Some((name.clone(), value(item))),
        _ => None,
    };
    by_key.iter().filter_map(entry).collect()
}
