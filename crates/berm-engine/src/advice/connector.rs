//! The engine's side of an `ObjectReader`, which configures providers outside any plan.

use super::foresee::foresee;
use super::object_reader::EngineAccess;
use super::{Foresight, IdPrefix, ObjectReader};
use crate::connection::Connections;
use crate::ephemeral::Ephemerals;
use crate::eval::{Phase, Walk, evaluate_node};
use crate::resource_context::load_instances;
use crate::secrets::Secrets;
use crate::{EngineContext, Variables};
use async_trait::async_trait;
use berm_address::{Mode, ProviderConfig, ProviderSource, ResourceInstance};
use berm_config::NodeKind;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::{Change, Plan};
use berm_provider::Schemas;
use berm_state::State;
use std::rc::Rc;
use std::sync::Arc;
use tokio::sync::Mutex;

pub(crate) fn object_reader<'a>(
    engine: &'a EngineContext<'a>,
    state: State,
    variables: &'a Variables,
) -> ObjectReader<'a> {
    let state = Rc::new(state);
    ObjectReader {
        config: engine.config,
        graph: &engine.graph,
        state: state.clone(),
        engine: Box::new(Connector {
            engine,
            state,
            variables,
            walks: Mutex::default(),
        }),
    }
}

struct Connector<'a> {
    engine: &'a EngineContext<'a>,
    state: Rc<State>,
    variables: &'a Variables,
    /// The walks that configured providers, each with the ephemeral resources that it holds open.
    walks: Mutex<Vec<(Walk<'a>, Ephemerals)>>,
}

#[async_trait(?Send)]
impl EngineAccess for Connector<'_> {
    fn is_in_doubt(&self, address: &ResourceInstance) -> bool {
        self.engine.options.in_doubt.contains(address)
    }

    fn is_interrupted(&self) -> bool {
        self.engine.options.interrupt.is_raised()
    }

    fn schemas(&self, source: &ProviderSource) -> Result<&Arc<Schemas>, Diagnostic> {
        self.engine.schemas(source)
    }

    fn stored_name(&self, provider: &ProviderConfig) -> ProviderConfig {
        self.engine.stored_name(provider)
    }

    fn secrets(&self) -> &Secrets {
        &self.engine.secrets
    }

    fn connections(&self) -> &Connections<'_> {
        &self.engine.connections
    }

    fn foresee(
        &self,
        plan: &Plan,
        wanted: &dyn Fn(&Change) -> bool,
        id_prefix: IdPrefix,
    ) -> Foresight {
        foresee(self.engine, plan, self.variables, wanted, id_prefix)
    }

    async fn connect(&self, address: &ProviderConfig) -> Diagnostics {
        let mut walks = self.walks.lock().await;
        if self.engine.connections.configured(address).is_some() {
            return Diagnostics::new();
        }
        let (walk, ephemerals) = self.configure(address).await;
        let problems = walk.take_diagnostics();
        walks.push((walk, ephemerals));
        problems
    }

    async fn instances(&self, block: &ProviderConfig) -> Vec<ProviderConfig> {
        let (walk, ephemerals) = self.configure(block).await;
        let instances = walk.providers.instances(block);
        self.walks.lock().await.push((walk, ephemerals));
        instances
    }

    async fn close(&self) -> Diagnostics {
        let mut diagnostics = Diagnostics::new();
        for (walk, ephemerals) in self.walks.lock().await.drain(..).rev() {
            ephemerals.close_all(&walk).await;
            diagnostics.extend(walk.take_diagnostics());
        }
        diagnostics
    }
}

impl<'a> Connector<'a> {
    /// Evaluates only what the provider needs, with resources as the state has them.
    async fn configure(&self, address: &ProviderConfig) -> (Walk<'a>, Ephemerals) {
        let graph = &self.engine.graph;
        let walk = Walk::new(self.engine, Phase::Inspect, self.variables, None);
        let ephemerals = Ephemerals::default();
        if graph.provider(address).is_none() && address.module.is_root() && address.alias.is_none()
        {
            // A default configuration that has no block and no resource has no node either.
            walk.providers.configure(address, true).await.ok();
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
                    walk.providers.configure(provider, true).await
                }
                NodeKind::Provider(provider)
                    if walk
                        .providers
                        .config(provider)
                        .is_ok_and(|config| config.is_wholly_known()) =>
                {
                    walk.providers.configure(provider, true).await
                }
                NodeKind::Resource(block, _) if block.name.mode == Mode::Ephemeral => {
                    ephemerals.open_block(&walk, node, |_, _| false).await
                }
                NodeKind::Resource(..) => load_instances(&walk, node, &self.state),
                _ => evaluate_node(&walk, node),
            };
            if outcome.is_err() {
                break;
            }
        }
        if !address.key.is_none()
            && walk
                .providers
                .config(address)
                .is_ok_and(|config| config.is_wholly_known())
        {
            walk.providers.configure_instance(address, None).await;
        }
        (walk, ephemerals)
    }
}
