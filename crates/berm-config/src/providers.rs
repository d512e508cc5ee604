//! Which provider configuration each resource uses, and which providers a configuration needs.

use crate::{Config, Module, ModuleCall, PassedProvider, ProviderBlock, ProviderName};
use berm_address::{ModulePath, ProviderConfig, ProviderSource};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_syntax::Expr;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What picks an instance of a provider block that has `for_each`.
#[derive(Clone, Debug)]
pub struct ProviderKey {
    pub expr: Expr,
    /// The module whose call holds `expr`. `None` if the resource block does.
    pub call: Option<ModulePath>,
}

impl Config {
    /// Follows `name` up through the module calls to the block that configures it. The root module has an empty
    /// default configuration for every provider, so only an alias can be missing.
    pub fn resolve_provider(
        &self,
        path: &ModulePath,
        name: &ProviderName,
    ) -> Option<ProviderConfig> {
        self.trace_provider(path, name).map(|(address, _)| address)
    }

    /// The provider block that `name` stands for in a module, with the key of the call that passes one instance of the block.
    pub(crate) fn trace_provider(
        &self,
        path: &ModulePath,
        name: &ProviderName,
    ) -> Option<(ProviderConfig, Option<ProviderKey>)> {
        let source = self.module(path)?.provider_source(&name.local);
        let mut wanted = ProviderConfig::new(path.clone(), source, name.alias.clone());
        let mut key = None;
        loop {
            let block = self.provider_block(&wanted);
            let Some((parent, _)) = wanted.module.parent() else {
                let declared = |module: &Arc<Module>| declares_alias(module, &wanted);
                let found = block.is_some()
                    || wanted.alias.is_none()
                    || self.module(&wanted.module).is_some_and(declared);
                return found.then_some((wanted, key));
            };
            let module = self.module(&wanted.module)?;
            let passed = self.call(&wanted.module)?.providers.iter().find(|passed| {
                passed.inside.alias == wanted.alias
                    && module.provider_source(&passed.inside.local) == wanted.source
            });
            wanted.alias = match (block, passed) {
                (Some(block), Some(_)) if !block.is_empty() => return Some((wanted, key)),
                (_, Some(passed)) => {
                    key = passed.key.clone().map(|expr| ProviderKey {
                        expr,
                        call: Some(wanted.module.clone()),
                    });
                    passed.outside.alias.clone()
                }
                (Some(_), None) => return Some((wanted, key)),
                (None, None) if wanted.alias.is_none() => None,
                (None, None) => return None,
            };
            wanted.module = parent;
        }
    }

    /// The configuration that now stands for one that the state names.
    pub fn resolve_stored_provider(&self, stored: &ProviderConfig) -> Option<ProviderConfig> {
        let stored = ProviderConfig {
            source: self.current_source(&stored.source),
            ..stored.clone()
        };
        (self.provider_block(&stored).is_some()
            || (stored.module.is_root() && stored.alias.is_none()))
        .then_some(stored)
    }

    /// State that OpenTofu wrote names its own registry for sources that the configuration gives without a host.
    pub fn current_source(&self, stored: &ProviderSource) -> ProviderSource {
        let required = |module: &Arc<Module>| {
            module
                .settings
                .required_providers
                .values()
                .any(|required| required.source == *stored)
        };
        if &*stored.host == ProviderSource::OPENTOFU_HOST
            && !self.modules().any(|(_, module)| required(module))
        {
            return ProviderSource {
                host: ProviderSource::DEFAULT_HOST.into(),
                ..stored.clone()
            };
        }
        stored.clone()
    }

    pub fn provider_block(&self, address: &ProviderConfig) -> Option<&Arc<ProviderBlock>> {
        let module = self.module(&address.module)?;
        let matches = |name: &ProviderName| {
            name.alias == address.alias && module.provider_source(&name.local) == address.source
        };
        module.providers.values().find(|block| matches(&block.name))
    }

    /// Whether the block has `for_each`.
    pub fn is_repeated(&self, address: &ProviderConfig) -> bool {
        self.provider_block(address)
            .is_some_and(|block| !block.repetition.is_single())
    }

    /// Every provider that is named or used, with the version constraints on it.
    pub fn requirements(&self) -> BTreeMap<ProviderSource, Vec<String>> {
        let mut all: BTreeMap<ProviderSource, Vec<String>> = BTreeMap::new();
        for (_, module) in self.modules() {
            for (source, version) in module.requirements() {
                let versions = all.entry(source).or_default();
                versions.extend(
                    version
                        .map(|version| version.to_string())
                        .filter(|new| !versions.contains(new)),
                );
            }
        }
        all
    }

    pub(crate) fn check_providers(&self, diagnostics: &mut Diagnostics) {
        for (path, module) in self.modules() {
            let used = module
                .resources
                .values()
                .map(|resource| (&resource.provider, &resource.provider_key, &resource.span));
            let passed = module.calls.values().flat_map(|call| &call.providers);
            let named =
                used.chain(passed.map(|passed| (&passed.outside, &passed.key, &passed.span)));
            diagnostics.extend(
                named.filter_map(|(name, key, span)| check_key(module, name, key.is_some(), span)),
            );
            if let Some(call) = self.call(path)
                && let Some((caller, _)) = path.parent()
            {
                for passed in &call.providers {
                    diagnostics.extend(self.check_passed(&caller, module, passed).err());
                }
                diagnostics.extend(missing_aliases(module, call));
                if module.providers.values().any(|block| !block.is_empty()) {
                    diagnostics.extend(self.repeated_caller(path));
                }
            }
        }
    }

    /// Checks one entry of the `providers` argument with which `caller` calls `module`.
    fn check_passed(
        &self,
        caller: &ModulePath,
        module: &Module,
        passed: &PassedProvider,
    ) -> Result<(), Diagnostic> {
        let error = |summary: &str, detail: String| {
            Err(Diagnostic::error(summary, detail).at(&passed.span))
        };
        let Some(outside) = self.resolve_provider(caller, &passed.outside) else {
            let detail = format!("{} is not declared.", passed.outside);
            return error("Missing provider configuration", detail);
        };
        let inside = module.provider_source(&passed.inside.local);
        if outside.source != inside {
            let detail = format!(
                "{} is {}, but the module needs {inside}.",
                passed.outside, outside.source
            );
            return error("Provider type mismatch", detail);
        }
        let own_block = module.providers.get(&passed.inside);
        if own_block.is_some_and(|block| !block.is_empty()) {
            let detail = format!("The module configures {} itself.", passed.inside);
            return error("Cannot override provider configuration", detail);
        }
        Ok(())
    }

    /// The error for a module with a provider block, if a call above it repeats or waits. Such a block is evaluated once.
    fn repeated_caller(&self, configured: &ModulePath) -> Option<Diagnostic> {
        let mut callers =
            std::iter::successors(Some(configured.clone()), |path| Some(path.parent()?.0));
        let call = callers.find_map(|path| {
            self.call(&path)
                .filter(|call| !call.repetition.is_single() || !call.depends_on.is_empty())
        })?;
        let detail = format!(
            "{configured} has its own provider block, so it cannot be called with count, for_each or depends_on."
        );
        let error = Diagnostic::error(
            "Module is incompatible with count, for_each, and depends_on",
            detail,
        );
        Some(
            error
                .at(&call.span)
                .hint("Move the provider block to the root module."),
        )
    }
}

/// A reference has a key exactly if it names a block of this module that has `for_each`.
fn check_key(
    module: &Module,
    name: &ProviderName,
    has_key: bool,
    span: &Span,
) -> Option<Diagnostic> {
    let is_repeated = module
        .providers
        .get(name)
        .is_some_and(|block| !block.repetition.is_single());
    let detail = match (is_repeated, has_key) {
        (true, false) => {
            format!("{name} has for_each, so name one of its instances, as in {name}[KEY].")
        }
        (false, true) => {
            format!("{name} is no provider block of this module with for_each, so it takes no key.")
        }
        _ => return None,
    };
    Some(Diagnostic::error("Invalid provider reference", detail).at(span))
}

fn declares_alias(module: &Module, wanted: &ProviderConfig) -> bool {
    let mut required = module.settings.required_providers.values();
    required.any(|requirement| {
        requirement.source == wanted.source
            && wanted
                .alias
                .as_ref()
                .is_some_and(|alias| requirement.aliases.contains(alias))
    })
}

/// An error for each of a module's `configuration_aliases` that its call does not pass.
fn missing_aliases(module: &Module, call: &ModuleCall) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    for (local, required) in &module.settings.required_providers {
        for alias in &required.aliases {
            let name = ProviderName {
                local: local.clone(),
                alias: Some(alias.clone()),
            };
            let is_passed = call.providers.iter().any(|passed| passed.inside == name);
            if !is_passed && !module.providers.contains_key(&name) {
                let detail =
                    format!("The module needs {name}. Pass it in the `providers` argument.");
                let error = Diagnostic::error("Missing required provider configuration", detail);
                errors.push(error.at(&call.span));
            }
        }
    }
    errors
}
