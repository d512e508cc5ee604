//! The tree of module instances in which both a state and the planned values list their resources.

use berm_address::ModuleInstance;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

#[derive(Serialize)]
#[serde(bound = "R: Serialize")]
pub(super) struct ModuleTree<R> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resources: Vec<R>,
    #[serde(skip_serializing_if = "str::is_empty")]
    address: String,
    /// By address, in the order of its text.
    #[serde(
        skip_serializing_if = "BTreeMap::is_empty",
        serialize_with = "values_only"
    )]
    child_modules: BTreeMap<String, ModuleTree<R>>,
}

impl<R> ModuleTree<R> {
    pub fn root() -> Self {
        Self::new(String::new())
    }

    fn new(address: String) -> Self {
        Self {
            resources: Vec::new(),
            address,
            child_modules: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, module: &ModuleInstance, resource: R) {
        let mut tree = self;
        let mut address = ModuleInstance::root();
        for (call, key) in module.steps() {
            address = address.child(call.clone(), key.clone());
            let child = tree.child_modules.entry(address.to_string());
            tree = child.or_insert_with_key(|address| Self::new(address.clone()));
        }
        tree.resources.push(resource);
    }
}

fn values_only<S: Serializer>(
    map: &BTreeMap<String, impl Serialize>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(map.values())
}
