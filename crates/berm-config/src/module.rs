//! The blocks of one folder.

use crate::files::{is_override, is_query};
use crate::overrides::{Declarations, Merged, duplicate};
use crate::{ActionBlock, ListBlock, Settings, Variable};
use crate::{
    Check, Import, ModuleCall, Moved, Output, ProviderBlock, ProviderName, Removed, ResourceBlock,
};
use berm_address::{Mode, ProviderSource, ResourceName};
use berm_diagnostic::{Diagnostic, Diagnostics, Source, Span};
use berm_syntax::{Block, Expr, Shape};
use berm_value::Str;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const TOP_LEVEL: [(&str, usize); 14] = [
    ("terraform", 0),
    ("provider", 1),
    ("variable", 1),
    ("locals", 0),
    ("output", 1),
    ("module", 1),
    ("resource", 2),
    ("data", 2),
    ("ephemeral", 2),
    ("moved", 0),
    ("removed", 0),
    ("import", 0),
    ("check", 1),
    ("action", 2),
];

const IN_QUERIES: [(&str, usize); 4] =
    [("list", 2), ("provider", 1), ("variable", 1), ("locals", 0)];

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub settings: Settings,
    pub providers: BTreeMap<ProviderName, Arc<ProviderBlock>>,
    pub variables: BTreeMap<Str, Arc<Variable>>,
    pub locals: BTreeMap<Str, Arc<Local>>,
    pub outputs: BTreeMap<Str, Arc<Output>>,
    pub calls: BTreeMap<Str, Arc<ModuleCall>>,
    pub resources: BTreeMap<ResourceName, Arc<ResourceBlock>>,
    pub checks: BTreeMap<Str, Arc<Check>>,
    pub actions: BTreeMap<ResourceName, Arc<ActionBlock>>,
    /// Empty unless the query files are loaded.
    pub lists: BTreeMap<ResourceName, Arc<ListBlock>>,
    pub moved: Vec<Moved>,
    pub removed: Vec<Removed>,
    pub imports: Vec<Import>,
}

#[derive(Debug)]
pub struct Local {
    pub name: Str,
    pub value: Expr,
    pub span: Span,
}

impl Module {
    /// `files` must be in the order of their names.
    pub(crate) fn read(files: &[Arc<Source>], diagnostics: &mut Diagnostics) -> Self {
        let mut module = Self::default();
        let mut declarations = Declarations::default();
        for overriding in [false, true] {
            for file in files
                .iter()
                .filter(|file| is_override(&file.name) == overriding)
            {
                for block in top_level_blocks(file, diagnostics) {
                    module.add(block, overriding, &mut declarations, diagnostics);
                }
            }
        }
        for merged in declarations.into_blocks() {
            module.add_named(merged, diagnostics);
        }
        module
    }

    fn add(
        &mut self,
        block: Block,
        overriding: bool,
        named: &mut Declarations,
        diagnostics: &mut Diagnostics,
    ) {
        match &*block.kind {
            "terraform" => self.settings.add(&block, overriding, diagnostics),
            "locals" => self.add_locals(&block, overriding, diagnostics),
            "moved" | "removed" | "import" | "check" if overriding => {
                let detail = format!("A {} block cannot stand in an override file.", block.kind);
                diagnostics.push(Diagnostic::error("Unsupported override", detail).at(&block.span));
            }
            "moved" => self.moved.extend(Moved::read(&block, diagnostics)),
            "removed" => self.removed.extend(Removed::read(&block, diagnostics)),
            "import" => self.imports.extend(Import::read(&block, diagnostics)),
            _ if overriding => named.apply_override(block, diagnostics),
            _ => named.declare(block, diagnostics),
        }
    }

    fn add_locals(&mut self, block: &Block, overriding: bool, diagnostics: &mut Diagnostics) {
        let (attributes, problems) = block.body.attributes();
        diagnostics.extend(problems);
        for attribute in attributes {
            let name = attribute.name;
            let span = attribute.span;
            let local = Arc::new(Local {
                name: name.clone(),
                value: attribute.expr,
                span: span.clone(),
            });
            match self.locals.insert(name.clone(), local) {
                Some(first) if !overriding => {
                    diagnostics.push(duplicate(&format!("local {name}"), &first.span, &span))
                }
                None if overriding => {
                    let detail = format!(
                        "No ordinary file declares local.{name}, so there is nothing to override."
                    );
                    diagnostics.push(
                        Diagnostic::error("Missing local value to override", detail).at(&span),
                    );
                }
                _ => {}
            }
        }
    }

    fn add_named(&mut self, Merged { block, lifecycle }: Merged, diagnostics: &mut Diagnostics) {
        let mode = match &*block.kind {
            "resource" => Mode::Managed,
            "data" => Mode::Data,
            "ephemeral" => Mode::Ephemeral,
            "variable" => {
                return file(
                    &mut self.variables,
                    Variable::read(&block, diagnostics),
                    |variable| &variable.name,
                );
            }
            "output" => {
                return file(
                    &mut self.outputs,
                    Output::read(&block, diagnostics),
                    |output| &output.name,
                );
            }
            "module" => {
                return file(
                    &mut self.calls,
                    ModuleCall::read(&block, diagnostics),
                    |call| &call.name,
                );
            }
            "action" => {
                return file(
                    &mut self.actions,
                    ActionBlock::read(&block, diagnostics),
                    |action| &action.name,
                );
            }
            "list" => {
                return file(
                    &mut self.lists,
                    ListBlock::read(&block, diagnostics),
                    |list| &list.name,
                );
            }
            "provider" => {
                return file(
                    &mut self.providers,
                    ProviderBlock::read(&block, diagnostics),
                    |provider| &provider.name,
                );
            }
            _ => {
                let (check, data) = Check::read(&block, diagnostics).unzip();
                file(&mut self.checks, check, |check| &check.name);
                return self.add_resource(data.flatten(), diagnostics);
            }
        };
        let resource = ResourceBlock::read(&block, lifecycle, mode, diagnostics);
        self.add_resource(resource, diagnostics);
    }

    fn add_resource(&mut self, resource: Option<ResourceBlock>, diagnostics: &mut Diagnostics) {
        if let Some(resource) = &resource
            && let Some(first) = self.resources.get(&resource.name)
        {
            diagnostics.push(duplicate(
                &resource.name.to_string(),
                &first.span,
                &resource.span,
            ));
        }
        file(&mut self.resources, resource, |resource| &resource.name);
    }

    /// The providers that some resource block uses.
    pub fn used_sources(&self) -> BTreeSet<ProviderSource> {
        let names: BTreeSet<_> = self
            .resources
            .values()
            .map(|block| &block.provider.local)
            .collect();
        names
            .into_iter()
            .map(|name| self.provider_source(name))
            .collect()
    }

    /// The provider that a local name stands for in this module.
    pub fn provider_source(&self, local: &str) -> ProviderSource {
        let required = self.settings.required_providers.get(local);
        required.map_or_else(
            || ProviderSource::implied(local),
            |required| required.source.clone(),
        )
    }

    /// The providers that this module names or uses, each with any version constraint.
    pub fn requirements(&self) -> impl Iterator<Item = (ProviderSource, Option<Str>)> {
        let required = self
            .settings
            .required_providers
            .values()
            .map(|required| (required.source.clone(), required.version.clone()));
        let configured = self.providers.values().map(|provider| {
            (
                self.provider_source(&provider.name.local),
                provider.version.clone(),
            )
        });
        let used = self
            .resources
            .values()
            .map(|resource| (self.provider_source(&resource.provider.local), None));
        let called = self
            .actions
            .values()
            .map(|action| &action.provider)
            .chain(self.lists.values().map(|list| &list.provider));
        let called = called.map(|name| (self.provider_source(&name.local), None));
        let undeclared = self.imports.iter().filter(|import| {
            import.target.module.is_root() && !self.resources.contains_key(&import.target.name)
        });
        let imported = undeclared.map(|import| {
            let name = import
                .provider
                .clone()
                .unwrap_or_else(|| ProviderName::implied(&import.target.name.kind));
            (self.provider_source(&name.local), None)
        });
        required
            .chain(configured)
            .chain(used)
            .chain(called)
            .chain(imported)
    }
}

fn file<K: Ord + Clone, T>(map: &mut BTreeMap<K, Arc<T>>, item: Option<T>, name: fn(&T) -> &K) {
    map.extend(item.map(|item| (name(&item).clone(), Arc::new(item))));
}

fn top_level_blocks(file: &Arc<Source>, diagnostics: &mut Diagnostics) -> Vec<Block> {
    let (body, problems) = crate::files::parse(file);
    let broken = problems.has_errors();
    diagnostics.extend(problems);
    if broken {
        return Vec::new();
    }
    let kinds = if is_query(&file.name) {
        IN_QUERIES.as_slice()
    } else {
        &TOP_LEVEL
    };
    let (content, problems) = body.content(&Shape::new(&[], kinds));
    diagnostics.extend(problems);
    content.blocks
}
