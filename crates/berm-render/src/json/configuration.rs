//! The `configuration` of a plan's JSON: each block, with the constants and references in its arguments.

use std::collections::{BTreeMap, BTreeSet};

use berm_address::{Mode, ModulePath, ProviderSource};
use berm_config::{Config, Module, ModuleCall, ProviderName, Repetition, ResourceBlock};
use berm_diagnostic::Diagnostic;
use berm_syntax::Traversal;
use berm_value::Str;

use super::expressions::{arguments, expression, expressions};
use super::{Fields, Json};
use crate::ProviderSchemas;
use crate::schemas::resource_schema;

pub(super) fn configuration(
    config: &Config,
    schemas: &ProviderSchemas,
) -> Result<Fields, Diagnostic> {
    let mut writer = Writer {
        config,
        schemas,
        providers: BTreeMap::new(),
    };
    let root = writer.module(&ModulePath::root(), config.root())?;
    let providers = writer
        .providers
        .into_iter()
        .filter_map(|(key, provider)| Some((key, provider.ok()?)));
    Ok(Fields::new()
        .nonempty("provider_config", Json::object(providers))
        .set("root_module", root))
}

struct Writer<'a> {
    config: &'a Config,
    schemas: &'a ProviderSchemas,
    /// By key, such as `module.a:aws.west`: the entry, or the key of the one that the module inherits in its place.
    providers: BTreeMap<String, Result<Fields, String>>,
}

fn provider_key(path: &ModulePath, name: &ProviderName) -> String {
    if path.is_root() {
        name.to_string()
    } else {
        format!("{path}:{name}")
    }
}

impl Writer<'_> {
    fn module(&mut self, path: &ModulePath, module: &Module) -> Result<Fields, Diagnostic> {
        self.list_providers(path, module);
        let outputs = module.outputs.iter().map(|(name, output)| {
            let fields = Fields::new()
                .nonempty("sensitive", output.sensitive)
                .set("expression", expression(&output.value))
                .nonempty("depends_on", depends_on(&output.depends_on))
                .nonempty(
                    "description",
                    output.description.as_deref().unwrap_or_default(),
                );
            (name, fields)
        });
        let variables = module.variables.iter().map(|(name, variable)| {
            let fields = Fields::new()
                .optional("default", variable.default.as_ref())
                .nonempty(
                    "description",
                    variable.description.as_deref().unwrap_or_default(),
                )
                .nonempty("sensitive", variable.sensitive);
            (name, fields)
        });
        let mut resources: Vec<_> = module
            .resources
            .values()
            .filter(|block| block.name.mode != Mode::Ephemeral)
            .collect();
        resources
            .sort_by_cached_key(|block| (block.name.mode != Mode::Managed, block.name.to_string()));
        let resources: Result<Vec<_>, _> = resources
            .into_iter()
            .map(|block| self.resource(path, module, block))
            .collect();
        let actions = module.actions.values().map(|action| {
            let fields = Fields::new()
                .set("address", &format!("action.{}", action.name))
                .set("type", &action.name.kind)
                .set("name", &action.name.name)
                .set("provider_config_key", &provider_key(path, &action.provider));
            repetition(fields, &action.repetition)
        });
        let actions = Json::array(actions);
        let calls = module
            .calls
            .iter()
            .map(|(name, call)| Ok((name, self.call(&path.child(name.clone()), call)?)));
        Ok(Fields::new()
            .nonempty("outputs", Json::object(outputs))
            .nonempty("resources", Json::array(resources?))
            .nonempty(
                "module_calls",
                Json::object(calls.collect::<Result<Vec<_>, Diagnostic>>()?),
            )
            .nonempty("variables", Json::object(variables))
            .nonempty("actions", actions))
    }

    fn list_providers(&mut self, path: &ModulePath, module: &Module) {
        let required = module
            .settings
            .required_providers
            .iter()
            .flat_map(|(local, required)| {
                let aliases = required.aliases.iter().cloned().map(Some).chain([None]);
                aliases.map(|alias| ProviderName {
                    local: local.clone(),
                    alias,
                })
            });
        let passed = self
            .config
            .call(path)
            .into_iter()
            .flat_map(|call| &call.providers)
            .map(|passed| &passed.inside);
        let used = module
            .resources
            .values()
            .map(|block| &block.provider)
            .chain(module.providers.keys())
            .chain(passed);
        let used = used.chain(module.actions.values().map(|block| &block.provider));
        for name in required.chain(used.cloned()).collect::<BTreeSet<_>>() {
            let entry = self
                .inherited(path, module, &name)
                .map_or_else(|| Ok(self.provider(path, module, &name)), Err);
            self.providers.insert(provider_key(path, &name), entry);
        }
    }

    /// The key of the entry in an outer module that stands for `name`.
    fn inherited(&self, path: &ModulePath, module: &Module, name: &ProviderName) -> Option<String> {
        let (outer, _) = path.parent()?;
        if module
            .providers
            .get(name)
            .is_some_and(|block| !block.is_empty())
        {
            return None;
        }
        let key = match self
            .config
            .call(path)?
            .providers
            .iter()
            .find(|passed| passed.inside == *name)
        {
            Some(passed) => provider_key(&outer, &passed.outside),
            None if module.providers.contains_key(name) => return None,
            None if self.config.module(&outer)?.provider_source(&name.local)
                != module.provider_source(&name.local) =>
            {
                return None;
            }
            None => {
                Some(provider_key(&outer, name)).filter(|key| self.providers.contains_key(key))?
            }
        };
        Some(self.resolve(key))
    }

    fn resolve(&self, key: String) -> String {
        self.providers
            .get(&key)
            .and_then(|entry| entry.as_ref().err())
            .cloned()
            .unwrap_or(key)
    }

    fn provider(&self, path: &ModulePath, module: &Module, name: &ProviderName) -> Fields {
        let source = module.provider_source(&name.local);
        let block = module.providers.get(name).zip(self.schemas.get(&source));
        Fields::new()
            .set("name", &name.local)
            .set("full_name", Json::of(&source))
            .optional("alias", block.and(name.alias.as_ref()))
            .nonempty("version_constraint", &version_constraint(module, &source))
            .nonempty("module_address", Json::of(path))
            .nonempty(
                "expressions",
                block.map_or(Fields::new().into(), |(b, all)| {
                    expressions(&b.body, &all.provider())
                }),
            )
    }

    fn resource(
        &self,
        path: &ModulePath,
        module: &Module,
        block: &ResourceBlock,
    ) -> Result<Fields, Diagnostic> {
        let schema = resource_schema(
            self.schemas,
            &module.provider_source(&block.provider.local),
            &block.name,
        )?;
        let provisioners = block.provisioners.iter().map(|provisioner| {
            let attributes = provisioner.body.attributes().0;
            let arguments = arguments(
                attributes
                    .iter()
                    .map(|attribute| (&attribute.name, &attribute.expr)),
            );
            Fields::new()
                .set("type", &provisioner.kind)
                .nonempty("expressions", arguments)
        });
        let fields = Fields::new()
            .set("address", Json::of(&block.name))
            .set("mode", block.name.mode.as_str())
            .set("type", &block.name.kind)
            .set("name", &block.name.name)
            .set(
                "provider_config_key",
                &self.resolve(provider_key(path, &block.provider)),
            )
            .nonempty("provisioners", Json::array(provisioners))
            .nonempty("expressions", expressions(&block.body, &schema.block))
            .set("schema_version", schema.version);
        Ok(repetition(fields, &block.repetition)
            .nonempty("depends_on", depends_on(&block.depends_on)))
    }

    fn call(&mut self, path: &ModulePath, call: &ModuleCall) -> Result<Fields, Diagnostic> {
        let location = self.config.location(path);
        let module = self
            .config
            .module(path)
            .map(|module| self.module(path, module))
            .transpose()?;
        let fields = Fields::new()
            .optional(
                "source",
                call.source
                    .as_string()
                    .or(location.map(|location| &*location.source)),
            )
            .nonempty(
                "expressions",
                arguments(
                    call.arguments
                        .iter()
                        .map(|(name, argument)| (name, &argument.expr)),
                ),
            );
        Ok(repetition(fields, &call.repetition)
            .optional("module", module)
            .optional(
                "version_constraint",
                location.and_then(|location| location.version.as_ref()),
            )
            .nonempty("depends_on", depends_on(&call.depends_on)))
    }
}

/// The module's constraints on a provider in their usual spelling: `>= 3.0.0, ~> 3.1`, lowest version first.
fn version_constraint(module: &Module, source: &ProviderSource) -> String {
    const OPERATORS: [&str; 8] = [">", ">=", "", "=", "~>", "<=", "<", "!="];
    let constraints: Vec<Str> = module
        .requirements()
        .filter(|(of, _)| of == source)
        .filter_map(|(_, text)| text)
        .collect();
    let terms = constraints
        .iter()
        .flat_map(|text| text.split(','))
        .map(|term| {
            let version = term
                .trim()
                .trim_start_matches(['<', '>', '=', '!', '~', ' ']);
            let operator = term.trim().strip_suffix(version).unwrap_or_default().trim();
            let (release, suffix) =
                version.split_at(version.find(['-', '+']).unwrap_or(version.len()));
            let mut numbers: Vec<u64> = release
                .split('.')
                .map(|number| number.parse().unwrap_or_default())
                .collect();
            numbers.resize(numbers.len().max(if operator == "~>" { 2 } else { 3 }), 0);
            let written = numbers
                .iter()
                .map(u64::to_string)
                .collect::<Vec<_>>()
                .join(".")
                + suffix;
            numbers.resize(3, 0);
            let text = if matches!(operator, "" | "=") {
                written
            } else {
                format!("{operator} {written}")
            };
            (
                numbers,
                OPERATORS.iter().position(|other| *other == operator),
                text,
            )
        });
    terms
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(|(_, _, text)| text)
        .collect::<Vec<_>>()
        .join(", ")
}

fn repetition(fields: Fields, repetition: &Repetition) -> Fields {
    match repetition {
        Repetition::Single => fields,
        Repetition::Count(count) => fields.nonempty("count_expression", expression(count)),
        Repetition::ForEach(for_each) => {
            fields.nonempty("for_each_expression", expression(for_each))
        }
    }
}

fn depends_on(traversals: &[Traversal]) -> Json {
    Json::array(traversals.iter().map(Json::of))
}
