//! Everything that a provider says about itself, decoded one type at a time.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use berm_address::Mode;
use berm_value::schema::Block;

use crate::function::FunctionError;
use crate::{FunctionSchema, ProviderDiagnostic};

#[derive(Debug, Default)]
pub struct ResourceSchema {
    pub version: u64,
    pub block: Block,
    pub identity: Option<IdentitySchema>,
}

#[derive(Debug, Default)]
pub struct IdentitySchema {
    pub version: u64,
    /// An attribute is `required` if an import by identity must give it, and `optional` otherwise.
    pub block: Block,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub plan_destroy: bool,
    pub get_provider_schema_optional: bool,
    pub move_resource_state: bool,
    pub generate_resource_config: bool,
}

/// A schema that is decoded when first asked for.
pub(crate) struct Lazy {
    decode: Box<dyn Fn() -> Result<ResourceSchema, String> + Send + Sync>,
    decoded: OnceLock<Result<Arc<ResourceSchema>, String>>,
}

impl Lazy {
    pub fn new(
        decode: impl Fn() -> Result<ResourceSchema, String> + Send + Sync + 'static,
    ) -> Self {
        Self {
            decode: Box::new(decode),
            decoded: OnceLock::new(),
        }
    }

    fn get(&self) -> &Result<Arc<ResourceSchema>, String> {
        self.decoded.get_or_init(|| (self.decode)().map(Arc::new))
    }
}

#[derive(Default)]
pub struct Schemas {
    pub(crate) provider: Arc<Block>,
    pub(crate) provider_meta: Option<Arc<Block>>,
    pub(crate) managed: BTreeMap<String, Lazy>,
    pub(crate) data: BTreeMap<String, Lazy>,
    pub(crate) ephemeral: BTreeMap<String, Lazy>,
    pub(crate) lists: BTreeMap<String, Lazy>,
    pub(crate) actions: BTreeMap<String, Lazy>,
    pub(crate) functions: BTreeMap<String, FunctionSchema>,
    pub(crate) capabilities: Capabilities,
}

impl Schemas {
    /// For a provider that runs in this process.
    pub fn with_managed(
        mut self,
        type_name: &str,
        schema: impl Fn() -> ResourceSchema + Send + Sync + 'static,
    ) -> Self {
        self.managed
            .insert(type_name.to_owned(), Lazy::new(move || Ok(schema())));
        self
    }

    pub fn with_data(
        mut self,
        type_name: &str,
        schema: impl Fn() -> ResourceSchema + Send + Sync + 'static,
    ) -> Self {
        self.data
            .insert(type_name.to_owned(), Lazy::new(move || Ok(schema())));
        self
    }

    /// The schema of the `provider` block.
    pub fn provider(&self) -> Arc<Block> {
        self.provider.clone()
    }

    /// The schema of the `provider_meta` block, if the provider takes one.
    pub fn provider_meta(&self) -> Option<Arc<Block>> {
        self.provider_meta.clone()
    }

    pub fn resource(&self, mode: Mode, type_name: &str) -> Option<Arc<ResourceSchema>> {
        self.types(mode)
            .get(type_name)?
            .get()
            .as_ref()
            .ok()
            .cloned()
    }

    /// In alphabetical order.
    pub fn type_names(&self, mode: Mode) -> impl Iterator<Item = &str> {
        self.types(mode).keys().map(String::as_str)
    }

    /// The schema of the arguments that a list of this managed type takes.
    pub fn list(&self, type_name: &str) -> Option<Arc<ResourceSchema>> {
        self.lists.get(type_name)?.get().as_ref().ok().cloned()
    }

    /// The managed types that can be listed, in alphabetical order.
    pub fn list_names(&self) -> impl Iterator<Item = &str> {
        self.lists.keys().map(String::as_str)
    }

    /// The schema of an action's `config` block.
    pub fn action(&self, type_name: &str) -> Option<Arc<ResourceSchema>> {
        self.actions.get(type_name)?.get().as_ref().ok().cloned()
    }

    /// In alphabetical order.
    pub fn action_names(&self) -> impl Iterator<Item = &str> {
        self.actions.keys().map(String::as_str)
    }

    pub fn functions(&self) -> &BTreeMap<String, FunctionSchema> {
        &self.functions
    }

    pub fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    pub(crate) fn require(
        &self,
        mode: Mode,
        type_name: &str,
    ) -> Result<Arc<ResourceSchema>, ProviderDiagnostic> {
        self.resource(mode, type_name)
            .ok_or_else(|| unknown_type(type_name))
    }

    /// Decodes every type and keeps none. After this has passed, `resource` fails only for an unknown name.
    pub(crate) fn check(&self) -> Result<(), String> {
        let tables = [
            &self.managed,
            &self.data,
            &self.ephemeral,
            &self.lists,
            &self.actions,
        ];
        let all: Vec<_> = tables.into_iter().flatten().collect();
        let decoded = berm_parallel::map(all.len(), all, |(name, lazy)| match (lazy.decode)() {
            Ok(_) => Ok(()),
            Err(problem) => Err(format!("{name}: {problem}")),
        });
        decoded.into_iter().collect()
    }

    fn types(&self, mode: Mode) -> &BTreeMap<String, Lazy> {
        match mode {
            Mode::Managed => &self.managed,
            Mode::Data => &self.data,
            Mode::Ephemeral => &self.ephemeral,
        }
    }
}

impl ResourceSchema {
    /// Refuses state that a later release of the provider wrote.
    pub(crate) fn check_version(
        type_name: &str,
        stored: u64,
        current: u64,
    ) -> Result<(), ProviderDiagnostic> {
        if stored <= current {
            return Ok(());
        }
        Err(ProviderDiagnostic::error(
            "State written by a newer provider",
            format!(
                "This {type_name} is stored with schema version {stored}, and the selected provider knows only up to \
                 {current}. Select the newer provider again, with `berm init -upgrade`."
            ),
        ))
    }
}

pub(crate) fn unknown_type(type_name: &str) -> ProviderDiagnostic {
    ProviderDiagnostic::error(
        "Unknown resource type",
        format!("The provider has no type named {type_name:?}."),
    )
}

pub(crate) fn unknown_action(type_name: &str) -> ProviderDiagnostic {
    ProviderDiagnostic::error(
        "Unknown action type",
        format!("The provider has no action named {type_name:?}."),
    )
}

pub(crate) fn unknown_list(type_name: &str) -> ProviderDiagnostic {
    ProviderDiagnostic::error(
        "Unknown list type",
        format!("The provider cannot list objects of type {type_name:?}."),
    )
}

impl Schemas {
    pub(crate) fn require_function(&self, name: &str) -> Result<&FunctionSchema, FunctionError> {
        self.functions
            .get(name)
            .ok_or_else(|| FunctionError::new(format!("the provider has no function {name:?}")))
    }
}
