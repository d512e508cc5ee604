//! The hooks by which the engine asks for advice on AWS.

use crate::{instance_groups, refresh, review, rules};
use async_trait::async_trait;
use berm_address::{Mode, ProviderSource, ResourceName};
use berm_diagnostic::Diagnostic;
use berm_engine::{Advisor, Draft, ObjectReader, RefreshAdvisor, Review};
use berm_provider::ConfigValidation;
use berm_value::Value;

/// The advisor for the AWS provider.
#[derive(Clone, Copy, Debug, Default)]
pub struct Aws {
    /// Takes over rules that exist already, where otherwise declaring one is an error.
    pub adopt: bool,
}

#[async_trait(?Send)]
impl Advisor for Aws {
    fn watches(&self, name: &ResourceName) -> bool {
        name.mode == Mode::Managed && name.kind.starts_with("aws_")
    }

    fn late_arguments(&self, name: &ResourceName) -> &'static [&'static str] {
        if name.mode == Mode::Managed && rules::is_group(&name.kind) {
            &rules::DIRECTIONS
        } else {
            &[]
        }
    }

    fn rewrite(
        &self,
        name: &ResourceName,
        prior: &Value,
        config: &Value,
    ) -> Option<(Value, Diagnostic)> {
        (&*name.kind == "aws_instance")
            .then(|| instance_groups::ids_as_names(prior, config))
            .flatten()
    }

    fn config_validation(&self, provider: &ProviderSource) -> ConfigValidation {
        // A fork may keep something from the call.
        if provider.is_official("aws") {
            ConfigValidation::Stateless
        } else {
            ConfigValidation::PerProcess
        }
    }

    fn refresh(&self) -> Option<&dyn RefreshAdvisor> {
        Some(&refresh::AwsRefresh)
    }

    async fn review(&self, draft: &Draft<'_>, object_reader: &ObjectReader<'_>) -> Review {
        review::review(draft, object_reader, self.adopt).await
    }
}
