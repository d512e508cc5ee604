//! The places where a test may put something else.

use berm_address::{ModuleInstance, ProviderConfig, ResourceInstance};
use berm_provider::Provider;
use berm_value::Fields;
use std::sync::Arc;

/// Stands in for providers and modules while planning and applying. Real providers still give the schemas, validate
/// and answer function calls.
pub trait StandIns {
    /// A provider that is ready for use. The configuration's own block is then neither evaluated nor configured.
    fn provider(&self, address: &ProviderConfig) -> Option<Arc<dyn Provider>>;

    /// Serves one instance in the place of its provider.
    fn resource(
        &self,
        address: &ResourceInstance,
        provider: &ProviderConfig,
    ) -> Option<Arc<dyn Provider>>;

    /// The outputs of a module instance whose content is left out. Those that are missing are null.
    fn module(&self, address: &ModuleInstance) -> Option<Fields>;
}
