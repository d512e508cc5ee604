//! Makes a node for each block.

use super::index::Members;
use super::{Graph, NodeKind};
use crate::{Config, Module, ProviderKey, ProviderName};
use berm_address::{ConfigResource, ModulePath, ProviderConfig};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use std::collections::{BTreeMap, BTreeSet};

pub(super) fn add_nodes(
    graph: &mut Graph,
    config: &Config,
    extra: &BTreeSet<ProviderConfig>,
    diagnostics: &mut Diagnostics,
) {
    for (path, module) in config.modules() {
        add_members(graph, config, path, module);
        for check in module.checks.values() {
            graph.add(path, NodeKind::Check(check.clone()));
        }
        for name in module.providers.keys() {
            if let Some(address) = config.resolve_provider(path, name) {
                add_provider(graph, &address);
            }
        }
        add_resources(graph, config, path, module, diagnostics);
        for (name, action) in &module.actions {
            let provider = single_provider(graph, config, path, &action.provider, &action.span);
            if let Some(provider) = diagnostics.take(provider) {
                let id = graph.add(path, NodeKind::Action(action.clone(), provider));
                let address = ConfigResource {
                    module: path.clone(),
                    name: name.clone(),
                };
                graph.index.actions.insert(address, id);
            }
        }
        for (name, list) in &module.lists {
            let provider = single_provider(graph, config, path, &list.provider, &list.span);
            if let Some(provider) = diagnostics.take(provider) {
                let id = graph.add(path, NodeKind::List(list.clone(), provider));
                graph.index.lists.insert(name.clone(), id);
            }
        }
    }
    for address in extra {
        add_provider(graph, address);
    }
}

/// Adds the nodes that open and close a module, and its variables, locals and outputs.
fn add_members(graph: &mut Graph, config: &Config, path: &ModulePath, module: &Module) {
    let mut members = Members::default();
    if let Some(call) = config.call(path) {
        members.expand = Some(graph.add(path, NodeKind::Expand(call.clone())));
        members.close = Some(graph.add(path, NodeKind::Close));
    }
    for (name, variable) in &module.variables {
        let id = graph.add(path, NodeKind::Variable(variable.clone()));
        members.variables.insert(name.clone(), id);
    }
    for (name, local) in &module.locals {
        let id = graph.add(path, NodeKind::Local(local.clone()));
        members.locals.insert(name.clone(), id);
    }
    for (name, output) in &module.outputs {
        let id = graph.add(path, NodeKind::Output(output.clone()));
        members.outputs.insert(name.clone(), id);
    }
    graph.index.modules.insert(path.clone(), members);
}

fn add_resources(
    graph: &mut Graph,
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
        add_provider(graph, &provider);
        let id = graph.add(path, NodeKind::Resource(block.clone(), provider));
        let key = block
            .provider_key
            .clone()
            .map(|expr| ProviderKey { expr, call: None })
            .or(passed_key);
        if let Some(node) = graph.nodes.last_mut() {
            node.provider_key = key;
        }
        graph.index.resources.insert(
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
    graph: &mut Graph,
    config: &Config,
    path: &ModulePath,
    name: &ProviderName,
    span: &Span,
) -> Result<ProviderConfig, Diagnostic> {
    let detail = match config.resolve_provider(path, name) {
        Some(provider) if !config.is_repeated(&provider) => {
            add_provider(graph, &provider);
            return Ok(provider);
        }
        Some(_) => {
            format!("The provider {name} has for_each, and only resources can use such a provider.")
        }
        None => format!("The provider {name} is neither declared nor passed in."),
    };
    Err(Diagnostic::error("Provider configuration not present", detail).at(span))
}

fn add_provider(graph: &mut Graph, address: &ProviderConfig) {
    if !graph.index.providers.contains_key(address) {
        let id = graph.add(&address.module, NodeKind::Provider(address.clone()));
        graph.index.providers.insert(address.clone(), id);
    }
}
