//! `required_providers` entries that use variables, and so may differ between two calls of one module.

use crate::Module;
use crate::constants::Constants;
use berm_address::ProviderSource;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_value::Str;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The source and the version constraint of each such entry, by local name.
pub type ResolvedProviders = BTreeMap<Str, (ProviderSource, Option<Str>)>;

pub(crate) fn resolve(constants: &Constants) -> Result<ResolvedProviders, Diagnostics> {
    let mut resolved = ResolvedProviders::new();
    for (name, required) in &constants.module().settings.required_providers {
        if required.pending_source.is_none() && required.pending_version.is_none() {
            continue;
        }
        let source = match &required.pending_source {
            Some(expr) => {
                let invalid = |error| {
                    Diagnostic::error("Invalid provider source", format!("{error}.")).at(&expr.span)
                };
                constants.string(expr)?.parse().map_err(invalid)?
            }
            None => required.source.clone(),
        };
        let version = match &required.pending_version {
            Some(expr) => Some(constants.string(expr)?.into()),
            None => required.version.clone(),
        };
        resolved.insert(name.clone(), (source, version));
    }
    Ok(resolved)
}

/// A copy of the module, unless there is nothing to put in.
pub(crate) fn with_resolved(module: Arc<Module>, resolved: &ResolvedProviders) -> Arc<Module> {
    if resolved.is_empty() {
        return module;
    }
    let mut module = Module::clone(&module);
    for (name, required) in &mut module.settings.required_providers {
        if let Some((source, version)) = resolved.get(name) {
            required.source = source.clone();
            required.version = version.clone();
        }
    }
    Arc::new(module)
}
