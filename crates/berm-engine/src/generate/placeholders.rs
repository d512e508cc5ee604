//! Empty blocks for the resources that are imported and not declared, so that the configuration has a graph.

use berm_address::ConfigResource;
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_syntax::quote;
use std::collections::BTreeSet;

#[derive(Debug, Default)]
pub struct Placeholders {
    pub(super) blocks: BTreeSet<ConfigResource>,
    /// To add to the root module.
    pub text: String,
}

impl Placeholders {
    pub fn of(config: &Config) -> Result<Self, Diagnostics> {
        let mut all = Self::default();
        let mut problems = Diagnostics::new();
        for import in config
            .root()
            .imports
            .iter()
            .filter(|import| config.resource(&import.target).is_none())
        {
            let name = &import.target.name;
            if !import.target.module.is_root() {
                let detail = format!(
                    "{} is in a module, and berm writes only to the root module.",
                    import.target
                );
                let hint = format!(
                    "Import it to {name}, and then move the generated block into the module."
                );
                problems.push(
                    Diagnostic::error("Cannot generate in a module", detail)
                        .at(&import.to.span)
                        .hint(hint),
                );
            } else if let Some(provider) = &import.provider
                && config
                    .resolve_provider(&import.target.module, provider)
                    .is_none()
            {
                let detail = format!("No provider block declares {provider}.");
                problems.push(
                    Diagnostic::error("Provider configuration not present", detail)
                        .at(&import.span),
                );
            } else if all.blocks.insert(import.target.clone()) {
                let provider = import
                    .provider
                    .as_ref()
                    .map(|name| format!("provider = {name}"))
                    .unwrap_or_default();
                all.text += &format!(
                    "resource {} {} {{ {provider} }}\n",
                    quote(&name.kind),
                    quote(&name.name)
                );
            }
        }
        problems.into_result(all)
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }
}
