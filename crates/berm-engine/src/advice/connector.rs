//! Configures providers outside any plan, for a object_reader.

use crate::console::load_instances;
use crate::eval::{Phase, Walk};
use crate::{Engine, Variables};
use async_trait::async_trait;
use berm_address::{Mode, ProviderConfig};
use berm_config::NodeKind;
use berm_diagnostic::Diagnostics;
use berm_state::State;
use std::rc::Rc;
use tokio::sync::Mutex;

/// Behind a trait, so that a object_reader can be lent for less than its engine's lifetime.
#[async_trait(?Send)]
pub(super) trait Connect {
    /// Does nothing if the provider is configured already.
    async fn connect(&self, address: &ProviderConfig) -> Diagnostics;

    /// The instances of a provider block that has `for_each`.
    async fn instances(&self, block: &ProviderConfig) -> Vec<ProviderConfig>;

    /// Closes the ephemeral resources that providers needed.
    async fn close(&self) -> Diagnostics;
}

pub(super) struct Connector<'a> {
    pub engine: &'a Engine<'a>,
    pub state: Rc<State>,
    pub variables: &'a Variables,
    /// The walks that configured providers, which may hold ephemeral resources open.
    pub walks: Mutex<Vec<Walk<'a>>>,
}

#[async_trait(?Send)]
impl Connect for Connector<'_> {
    async fn connect(&self, address: &ProviderConfig) -> Diagnostics {
        let mut walks = self.walks.lock().await;
        if self.engine.connections.configured(address).is_some() {
            return Diagnostics::new();
        }
        let walk = self.configure(address).await;
        let problems = walk.take_diagnostics();
        walks.push(walk);
        problems
    }

    async fn instances(&self, block: &ProviderConfig) -> Vec<ProviderConfig> {
        let walk = self.configure(block).await;
        let instances = Vec::from_iter(walk.instances_of_provider(block));
        self.walks.lock().await.push(walk);
        instances
    }

    async fn close(&self) -> Diagnostics {
        let mut diagnostics = Diagnostics::new();
        for walk in self.walks.lock().await.drain(..).rev() {
            walk.with_ephemerals(async {}).await;
            diagnostics.extend(walk.take_diagnostics());
        }
        diagnostics
    }
}

impl<'a> Connector<'a> {
    /// Evaluates only what the provider needs, with resources as the state has them.
    async fn configure(&self, address: &ProviderConfig) -> Walk<'a> {
        let graph = &self.engine.graph;
        let walk = Walk::new(self.engine, Phase::Inspect, self.variables, None);
        if graph.provider(address).is_none() && address.module.is_root() && address.alias.is_none()
        {
            // A default configuration that has no block and no resource has no node either.
            walk.configure(address, true).await.ok();
        }
        let needed = graph.closure(graph.provider(address));
        for node in graph
            .in_order()
            .filter(|node| needed.get(node.id.index()) == Some(&true))
        {
            let outcome = match &node.kind {
                NodeKind::Provider(provider)
                    if self.engine.connections.configured(provider).is_some() =>
                {
                    Ok(())
                }
                NodeKind::Provider(provider) if self.engine.config.is_repeated(provider) => {
                    walk.configure(provider, true).await
                }
                NodeKind::Provider(provider)
                    if walk
                        .provider_config(provider)
                        .is_ok_and(|config| config.is_wholly_known()) =>
                {
                    walk.configure(provider, true).await
                }
                NodeKind::Resource(block, _) if block.name.mode == Mode::Ephemeral => {
                    walk.open_ephemerals(node, |_, _| false).await
                }
                NodeKind::Resource(..) => load_instances(&walk, node, &self.state),
                _ => walk.evaluate(node),
            };
            if outcome.is_err() {
                break;
            }
        }
        if !address.key.is_none()
            && walk
                .provider_config(address)
                .is_ok_and(|config| config.is_wholly_known())
        {
            walk.configure_instance(address, None).await;
        }
        walk
    }
}
