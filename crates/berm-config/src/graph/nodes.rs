//! Makes a node for each block.

use super::index::Members;
use super::{Graph, Node, NodeId, NodeKind};
use crate::{Config, Module, ProviderKey, ProviderName};
use berm_address::{ConfigResource, ModulePath, ProviderConfig};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use std::collections::{BTreeMap, BTreeSet};

impl Graph {
    pub(super) fn add_nodes(
        &mut self,
        config: &Config,
        extra: &BTreeSet<ProviderConfig>,
        diagnostics: &mut Diagnostics,
    ) {
        for (path, module) in config.modules() {
            self.add_members(config, path, module);
            for check in module.checks.values() {
                self.add(path, NodeKind::Check(check.clone()));
            }
            for name in module.providers.keys() {
                if let Some(address) = config.resolve_provider(path, name) {
                    self.add_provider(&address);
                }
            }
            self.add_resources(config, path, module, diagnostics);
            for (name, action) in &module.actions {
                let provider = self.single_provider(config, path, &action.provider, &action.span);
                if let Some(provider) = diagnostics.take(provider) {
                    let id = self.add(path, NodeKind::Action(action.clone(), provider));
                    let address = ConfigResource {
                        module: path.clone(),
                        name: name.clone(),
                    };
                    self.index.actions.insert(address, id);
                }
            }
            for (name, list) in &module.lists {
                let provider = self.single_provider(config, path, &list.provider, &list.span);
                if let Some(provider) = diagnostics.take(provider) {
                    let id = self.add(path, NodeKind::List(list.clone(), provider));
                    self.index.lists.insert(name.clone(), id);
                }
            }
        }
        for address in extra {
            self.add_provider(address);
        }
    }

    /// Adds the nodes that open and close a module, and its variables, locals and outputs.
    fn add_members(&mut self, config: &Config, path: &ModulePath, module: &Module) {
        let mut members = Members::default();
        if let Some(call) = config.call(path) {
            members.expand = Some(self.add(path, NodeKind::Expand(call.clone())));
            members.close = Some(self.add(path, NodeKind::Close));
        }
        for (name, variable) in &module.variables {
            let id = self.add(path, NodeKind::Variable(variable.clone()));
            members.variables.insert(name.clone(), id);
        }
        for (name, local) in &module.locals {
            let id = self.add(path, NodeKind::Local(local.clone()));
            members.locals.insert(name.clone(), id);
        }
        for (name, output) in &module.outputs {
            let id = self.add(path, NodeKind::Output(output.clone()));
            members.outputs.insert(name.clone(), id);
        }
        self.index.modules.insert(path.clone(), members);
    }

    fn add_resources(
        &mut self,
        config: &Config,
        path: &ModulePath,
        module: &Module,
        diagnostics: &mut Diagnostics,
    ) {
        let mut resolved = BTreeMap::new();
        for (name, block) in &module.resources {
            let provider = resolved
                .entry(&block.provider)
                .or_insert_with(|| config.trace_provider(path, &block.provider));
            let Some((provider, passed_key)) = provider.clone() else {
                let detail = format!(
                    "{name} uses the provider {}, which is neither declared nor passed in.",
                    block.provider
                );
                diagnostics.push(
                    Diagnostic::error("Provider configuration not present", detail).at(&block.span),
                );
                continue;
            };
            self.add_provider(&provider);
            let id = self.add(path, NodeKind::Resource(block.clone(), provider));
            let key = block
                .provider_key
                .clone()
                .map(|expr| ProviderKey { expr, call: None })
                .or(passed_key);
            if let Some(node) = self.nodes.last_mut() {
                node.provider_key = key;
            }
            self.index.resources.insert(
                ConfigResource {
                    module: path.clone(),
                    name: name.clone(),
                },
                id,
            );
        }
    }

    /// Adds the provider of an action or a list, which cannot pick one of several instances.
    fn single_provider(
        &mut self,
        config: &Config,
        path: &ModulePath,
        name: &ProviderName,
        span: &Span,
    ) -> Result<ProviderConfig, Diagnostic> {
        let detail = match config.resolve_provider(path, name) {
            Some(provider) if !config.is_repeated(&provider) => {
                self.add_provider(&provider);
                return Ok(provider);
            }
            Some(_) => format!(
                "The provider {name} has for_each, and only resources can use such a provider."
            ),
            None => format!("The provider {name} is neither declared nor passed in."),
        };
        Err(Diagnostic::error("Provider configuration not present", detail).at(span))
    }

    fn add_provider(&mut self, address: &ProviderConfig) {
        if !self.index.providers.contains_key(address) {
            let id = self.add(&address.module, NodeKind::Provider(address.clone()));
            self.index.providers.insert(address.clone(), id);
        }
    }

    pub(super) fn add(&mut self, module: &ModulePath, kind: NodeKind) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        self.nodes.push(Node {
            id,
            module: module.clone(),
            kind,
            needs: Vec::new(),
            keyed_needs: BTreeMap::new(),
            subscripts: BTreeMap::new(),
            guards: Vec::new(),
            references: Vec::new(),
            inputs: Vec::new(),
            split: None,
            provider_key: None,
            declared: Vec::new(),
            import_needs: Vec::new(),
        });
        id
    }
}
