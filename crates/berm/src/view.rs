//! How a run's plan is shown, and the flags that choose that.

use crate::run::Run;
use berm_config::{Config, Graph};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::Advisor;
use berm_plan::Plan;
use berm_render::{Origin, ProviderSchemas, Review};
use std::collections::BTreeSet;

#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct ViewFlags {
    /// Leave out the lines that report progress
    #[arg(long)]
    pub concise: bool,
    /// Show sensitive values in the text
    #[arg(long)]
    pub show_sensitive: bool,
}

impl Run<'_> {
    /// A plan that failed is shown only if it has something to show.
    pub async fn show_plan(&self, plan: &Plan) -> Result<(), Diagnostic> {
        if plan.errored && (!plan.has_changes() || self.interrupt.is_raised()) {
            return Ok(());
        }
        if self.ui.is_json() {
            self.ui.json(|stream| stream.plan(plan));
        } else {
            let schemas = self
                .providers
                .schemas(&self.config, &plan.prior_state)
                .await?;
            let show_sensitive = self.ui.view().show_sensitive;
            self.ui.text(&review(
                plan,
                &self.config,
                &schemas,
                show_sensitive,
                |review| review.text(),
            )?);
        }
        Ok(())
    }
}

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
    Graph::build(config, &BTreeSet::new(), &|name| {
        berm_aws::Aws::default().late_arguments(name)
    })
}
