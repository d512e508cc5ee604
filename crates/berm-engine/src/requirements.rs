//! What a configuration and a state require, which must be known before there is an engine.

use berm_address::ProviderSource;
use berm_config::Config;
use berm_diagnostic::Diagnostic;
use berm_plan::PlanMode;
use berm_state::State;
use std::collections::{BTreeMap, BTreeSet};

/// The providers of the configuration, and those of the objects in the state.
pub fn required_providers(config: &Config, state: &State) -> BTreeMap<ProviderSource, Vec<String>> {
    let mut all = config.requirements();
    let stored: BTreeSet<_> = state
        .resources
        .values()
        .map(|resource| &resource.provider.source)
        .collect();
    for source in stored {
        all.entry(config.current_source(source)).or_default();
    }
    all
}

/// Whether a `terraform_data` has a `store` block, which is its only kind of block.
pub fn declares_store(config: &Config) -> bool {
    let shape = berm_syntax::Shape::new(&[], &[("store", 0), ("dynamic", 1)]);
    let mut blocks = config
        .modules()
        .flat_map(|(_, module)| module.resources.values());
    blocks.any(|block| {
        &*block.name.kind == "terraform_data" && !block.body.partial(&shape).0.blocks.is_empty()
    })
}

/// Terraform 1.16 stores it for every `terraform_data`, if only as null.
pub fn holds_store(state: &State) -> bool {
    let resources = state
        .resources
        .iter()
        .filter(|(address, _)| &*address.name.kind == "terraform_data");
    let instances = resources.flat_map(|(_, resource)| resource.instances.values());
    instances
        .flat_map(|instance| instance.objects())
        .any(|(_, object)| object.attributes.has("store"))
}

/// An empty folder is far more often the wrong folder than a wish to destroy everything.
pub fn check_not_empty(config: &Config, mode: PlanMode) -> Result<(), Diagnostic> {
    if !config.is_empty() || mode == PlanMode::Destroy {
        return Ok(());
    }
    let detail = "This folder has no .tf files, so a plan would destroy everything.";
    Err(Diagnostic::error("No configuration files", detail).hint("If that is meant, use -destroy."))
}
