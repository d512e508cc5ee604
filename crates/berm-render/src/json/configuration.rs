//! The `configuration` of a plan's JSON: each block, with the constants and references in its arguments.

use super::expressions::{ExpressionJson, Expressions, arguments, expressions};
use super::provider_configs::{ProviderConfigJson, ProviderConfigs, provider_key};
use super::value::ValueJson;
use super::write::{Object, is_false};
use crate::ProviderSchemas;
use crate::schemas::resource_schema;
use berm_address::{Mode, ModulePath};
use berm_config::{Config, Module, ModuleCall, Repetition, ResourceBlock};
use berm_diagnostic::Diagnostic;
use berm_syntax::Traversal;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub(super) struct ConfigurationJson<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    provider_config: BTreeMap<String, ProviderConfigJson>,
    root_module: ModuleJson<'a>,
}

#[derive(Default, Serialize)]
struct ModuleJson<'a> {
    #[serde(skip_serializing_if = "Object::is_empty")]
    outputs: Object<OutputBlockJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resources: Vec<ResourceBlockJson<'a>>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    module_calls: Object<CallJson<'a>>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    variables: Object<VariableBlockJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    actions: Vec<ActionJson<'a>>,
}

#[derive(Serialize)]
struct OutputBlockJson<'a> {
    #[serde(skip_serializing_if = "is_false")]
    sensitive: bool,
    expression: ExpressionJson,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
}

#[derive(Serialize)]
struct ResourceBlockJson<'a> {
    address: String,
    mode: &'static str,
    #[serde(rename = "type")]
    kind: &'a str,
    name: &'a str,
    provider_config_key: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    provisioners: Vec<ProvisionerJson<'a>>,
    #[serde(skip_serializing_if = "Expressions::is_empty")]
    expressions: Expressions,
    schema_version: u64,
    #[serde(flatten)]
    repetition: RepetitionJson,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
}

#[derive(Serialize)]
struct ProvisionerJson<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(skip_serializing_if = "Expressions::is_empty")]
    expressions: Expressions,
}

#[derive(Serialize)]
struct CallJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<&'a str>,
    #[serde(skip_serializing_if = "Expressions::is_empty")]
    expressions: Expressions,
    #[serde(flatten)]
    repetition: RepetitionJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<ModuleJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version_constraint: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
}

#[derive(Serialize)]
struct VariableBlockJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<ValueJson<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    #[serde(skip_serializing_if = "is_false")]
    sensitive: bool,
}

#[derive(Serialize)]
struct ActionJson<'a> {
    address: String,
    #[serde(rename = "type")]
    kind: &'a str,
    name: &'a str,
    provider_config_key: String,
    #[serde(flatten)]
    repetition: RepetitionJson,
}

#[derive(Default, Serialize)]
struct RepetitionJson {
    #[serde(skip_serializing_if = "ExpressionJson::is_empty")]
    count_expression: ExpressionJson,
    #[serde(skip_serializing_if = "ExpressionJson::is_empty")]
    for_each_expression: ExpressionJson,
}

impl RepetitionJson {
    fn new(repetition: &Repetition) -> Self {
        let mut json = Self::default();
        match repetition {
            Repetition::Single => {}
            Repetition::Count(expr) => json.count_expression = ExpressionJson::new(expr),
            Repetition::ForEach(expr) => json.for_each_expression = ExpressionJson::new(expr),
        }
        json
    }
}

impl<'a> ConfigurationJson<'a> {
    pub fn new(config: &'a Config, schemas: &'a ProviderSchemas) -> Result<Self, Diagnostic> {
        let mut builder = Builder {
            config,
            schemas,
            providers: ProviderConfigs::new(config, schemas),
        };
        let root_module = builder.module(&ModulePath::root(), config.root())?;
        Ok(Self {
            provider_config: builder.providers.into_entries(),
            root_module,
        })
    }
}

/// Walks the module tree from its root, and lists the provider configurations on the way.
struct Builder<'a> {
    config: &'a Config,
    schemas: &'a ProviderSchemas,
    providers: ProviderConfigs<'a>,
}

impl<'a> Builder<'a> {
    fn module(
        &mut self,
        path: &ModulePath,
        module: &'a Module,
    ) -> Result<ModuleJson<'a>, Diagnostic> {
        self.providers.add_module(path, module);
        let mut json = ModuleJson::default();
        for (name, output) in &module.outputs {
            let output = OutputBlockJson {
                sensitive: output.sensitive,
                expression: ExpressionJson::new(&output.value),
                depends_on: depends_on(&output.depends_on),
                description: output.description.as_deref().unwrap_or_default(),
            };
            json.outputs.insert(name, output);
        }
        let mut blocks: Vec<_> = module.resources.values().collect();
        blocks.retain(|block| block.name.mode != Mode::Ephemeral);
        blocks
            .sort_by_cached_key(|block| (block.name.mode != Mode::Managed, block.name.to_string()));
        for block in blocks {
            json.resources.push(self.resource(path, module, block)?);
        }
        for (name, call) in &module.calls {
            let call = self.call(&path.child(name.clone()), call)?;
            json.module_calls.insert(name, call);
        }
        for (name, variable) in &module.variables {
            let variable = VariableBlockJson {
                default: variable.default.as_ref().map(ValueJson),
                description: variable.description.as_deref().unwrap_or_default(),
                sensitive: variable.sensitive,
            };
            json.variables.insert(name, variable);
        }
        for action in module.actions.values() {
            json.actions.push(ActionJson {
                address: format!("action.{}", action.name),
                kind: &action.name.kind,
                name: &action.name.name,
                provider_config_key: provider_key(path, &action.provider),
                repetition: RepetitionJson::new(&action.repetition),
            });
        }
        Ok(json)
    }

    fn resource(
        &self,
        path: &ModulePath,
        module: &Module,
        block: &'a ResourceBlock,
    ) -> Result<ResourceBlockJson<'a>, Diagnostic> {
        let source = module.provider_source(&block.provider.local);
        let schema = resource_schema(self.schemas, &source, &block.name)?;
        let mut provisioners = Vec::new();
        for provisioner in &block.provisioners {
            let (attributes, _) = provisioner.body.attributes();
            let attributes = attributes
                .iter()
                .map(|attribute| (&attribute.name, &attribute.expr));
            provisioners.push(ProvisionerJson {
                kind: &provisioner.kind,
                expressions: arguments(attributes),
            });
        }
        Ok(ResourceBlockJson {
            address: block.name.to_string(),
            mode: block.name.mode.as_str(),
            kind: &block.name.kind,
            name: &block.name.name,
            provider_config_key: self.providers.resolve(provider_key(path, &block.provider)),
            provisioners,
            expressions: expressions(&block.body, &schema.block),
            schema_version: schema.version,
            repetition: RepetitionJson::new(&block.repetition),
            depends_on: depends_on(&block.depends_on),
        })
    }

    fn call(
        &mut self,
        path: &ModulePath,
        call: &'a ModuleCall,
    ) -> Result<CallJson<'a>, Diagnostic> {
        let location = self.config.location(path);
        let installed_from = location.map(|location| &*location.source);
        let module = match self.config.module(path) {
            Some(module) => Some(self.module(path, module)?),
            None => None,
        };
        let given = call.arguments.iter();
        Ok(CallJson {
            source: call.source.as_string().or(installed_from),
            expressions: arguments(given.map(|(name, argument)| (name, &argument.expr))),
            repetition: RepetitionJson::new(&call.repetition),
            module,
            version_constraint: location.and_then(|location| location.version.as_deref()),
            depends_on: depends_on(&call.depends_on),
        })
    }
}

fn depends_on(traversals: &[Traversal]) -> Vec<String> {
    traversals.iter().map(ToString::to_string).collect()
}
