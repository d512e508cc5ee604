//! The `provider_config` of a plan's JSON: one entry for each configuration that no module inherits from another.

use super::expressions::{Expressions, expressions};
use super::version_constraint::version_constraint;
use crate::ProviderSchemas;
use berm_address::{ModulePath, ProviderSource};
use berm_config::{Config, Module, ProviderName};
use berm_value::Str;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
pub(super) struct ProviderConfigJson {
    name: Str,
    full_name: ProviderSource,
    #[serde(skip_serializing_if = "Option::is_none")]
    alias: Option<Str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    version_constraint: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    module_address: String,
    #[serde(skip_serializing_if = "Expressions::is_empty")]
    expressions: Expressions,
}

/// Entries have keys such as `module.a:aws.west`.
pub(super) struct ProviderConfigs<'a> {
    config: &'a Config,
    schemas: &'a ProviderSchemas,
    entries: BTreeMap<String, ProviderConfigJson>,
    /// For each configuration that a module inherits, the key of the entry that stands for it.
    inherited: BTreeMap<String, String>,
}

pub(super) fn provider_key(path: &ModulePath, name: &ProviderName) -> String {
    if path.is_root() {
        name.to_string()
    } else {
        format!("{path}:{name}")
    }
}

impl<'a> ProviderConfigs<'a> {
    pub fn new(config: &'a Config, schemas: &'a ProviderSchemas) -> Self {
        Self {
            config,
            schemas,
            entries: BTreeMap::new(),
            inherited: BTreeMap::new(),
        }
    }

    /// Lists the configurations of a module. Those of its caller must be listed already.
    pub fn add_module(&mut self, path: &ModulePath, module: &Module) {
        for name in self.names_in(path, module) {
            let key = provider_key(path, &name);
            if let Some(outer) = self.outer_key(path, module, &name) {
                self.inherited.insert(key, self.resolve(outer));
            } else {
                self.entries.insert(key, self.entry(path, module, &name));
            }
        }
    }

    /// The key of the entry that stands for `key`.
    pub fn resolve(&self, key: String) -> String {
        self.inherited.get(&key).cloned().unwrap_or(key)
    }

    pub fn into_entries(self) -> BTreeMap<String, ProviderConfigJson> {
        self.entries
    }

    /// Every configuration that a module requires, declares, uses or is passed.
    fn names_in(&self, path: &ModulePath, module: &Module) -> BTreeSet<ProviderName> {
        let mut names: BTreeSet<_> = module.providers.keys().cloned().collect();
        for (local, required) in &module.settings.required_providers {
            for alias in required.aliases.iter().cloned().map(Some).chain([None]) {
                names.insert(ProviderName {
                    local: local.clone(),
                    alias,
                });
            }
        }
        names.extend(
            module
                .resources
                .values()
                .map(|block| block.provider.clone()),
        );
        names.extend(module.actions.values().map(|block| block.provider.clone()));
        if let Some(call) = self.config.call(path) {
            names.extend(call.providers.iter().map(|passed| passed.inside.clone()));
        }
        names
    }

    /// The key of the caller's configuration that the module inherits as `name`.
    fn outer_key(&self, path: &ModulePath, module: &Module, name: &ProviderName) -> Option<String> {
        let (outer, _) = path.parent()?;
        let block = module.providers.get(name);
        if block.is_some_and(|block| !block.is_empty()) {
            return None;
        }
        let passed = &self.config.call(path)?.providers;
        if let Some(passed) = passed.iter().find(|passed| passed.inside == *name) {
            return Some(provider_key(&outer, &passed.outside));
        }
        // An empty block that nothing is passed for is a configuration of its own.
        if block.is_some() {
            return None;
        }
        let outer_source = self.config.module(&outer)?.provider_source(&name.local);
        if outer_source != module.provider_source(&name.local) {
            return None;
        }
        let key = provider_key(&outer, name);
        let is_listed = self.entries.contains_key(&key) || self.inherited.contains_key(&key);
        is_listed.then_some(key)
    }

    fn entry(&self, path: &ModulePath, module: &Module, name: &ProviderName) -> ProviderConfigJson {
        let source = module.provider_source(&name.local);
        let mut entry = ProviderConfigJson {
            name: name.local.clone(),
            full_name: source.clone(),
            alias: None,
            version_constraint: version_constraint(module, &source),
            module_address: path.to_string(),
            expressions: Expressions::new(),
        };
        if let Some(block) = module.providers.get(name)
            && let Some(schemas) = self.schemas.get(&source)
        {
            entry.alias = name.alias.clone();
            entry.expressions = expressions(&block.body, &schemas.provider());
        }
        entry
    }
}
