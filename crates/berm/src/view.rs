//! Writes a plan for people, with the causes that its configuration gives.

use berm_config::{Config, Graph};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::Advisor;
use berm_plan::Plan;
use berm_render::{Origin, ProviderSchemas, Review};
use std::collections::BTreeSet;

/// Writes a plan in one of the forms for people. `config` is the one that it was made from.
pub fn review(
    plan: &Plan,
    config: &Config,
    schemas: &ProviderSchemas,
    show_sensitive: bool,
    write: fn(&Review) -> Result<String, Diagnostic>,
) -> Result<String, Diagnostic> {
    let origin = Origin {
        config,
        graph: &|| graph(config).ok(),
    };
    write(
        &Review::new(plan, schemas, Some(origin))
            .show_sensitive(show_sensitive)
            .by(crate::name::product()),
    )
}

/// The graph of a configuration, with no state and no provider at hand.
pub fn graph(config: &Config) -> Result<Graph, Diagnostics> {
    berm_config::build_graph(config, &BTreeSet::new(), &|name| {
        berm_aws::Aws::default().late_arguments(name)
    })
}
