//! Evaluates `provider` blocks and configures their processes.

use super::{Frame, Phase, Pinning, Walk};
use crate::Outcome;
use crate::console::load_instances;
use crate::resource_context::translate;
use berm_address::ProviderConfig;
use berm_config::NodeId;
use berm_diagnostic::{Diagnostic, Source};
use berm_plan::Plan;
use berm_provider::ProviderDiagnostic;
use berm_syntax::Body;
use berm_value::Value;
use std::sync::Arc;

impl Walk<'_> {
    pub(super) fn provider_frame(&self, address: &ProviderConfig) -> Arc<Frame> {
        self.frames(&address.module)
            .into_iter()
            .next()
            .unwrap_or_else(|| self.root.clone())
    }

    /// A provider without a block has an empty one.
    pub fn provider_config(&self, address: &ProviderConfig) -> Outcome<Value> {
        let schema = self.ok(self.engine.schemas(&address.source))?.provider();
        let frame = self.provider_frame(address);
        let each = self.provider_each(address).unwrap_or_default();
        let scope = self.scope(&frame, &each).pinning(Pinning::Nothing);
        if let Some(block) = self.engine.config.provider_block(address) {
            return self.ok(berm_lang::decode(&block.body, &schema, &scope));
        }
        berm_lang::decode(&Body::empty(Source::new("", "").span()), &schema, &scope).map_err(
            |problems| {
                let causes: Vec<String> =
                    problems.into_iter().map(|problem| problem.detail).collect();
                let detail = format!(
                    "{} needs a provider block. {}",
                    address.source,
                    causes.join(" ")
                );
                self.fail(Diagnostic::error("Missing provider configuration", detail))
            },
        )
    }

    /// With `reuse`, a process that was recently configured with the same values goes on serving. A block with `for_each`
    /// is only expanded here.
    pub async fn configure(&self, address: &ProviderConfig, reuse: bool) -> Outcome {
        self.proceed()?;
        if self.is_stood_in_for(address) {
            return Ok(());
        }
        if self.engine.config.is_repeated(address) {
            return self.expand_provider(address, reuse);
        }
        self.configure_process(address, reuse).await
    }

    /// Configures a provider with the values that resources have before `plan` changes them.
    pub async fn configure_as_stored(&self, address: &ProviderConfig, plan: &Plan) -> Outcome {
        let graph = &self.engine.graph;
        let stored = Walk::new(
            self.engine,
            Phase::Inspect,
            self.variables,
            Some(&plan.timestamp),
        );
        let needed = graph.closure(graph.provider(address));
        let configure = async {
            for node in graph
                .in_order()
                .filter(|node| needed.get(node.id.index()) == Some(&true))
            {
                match node.block() {
                    Some(_) => load_instances(&stored, node, &plan.prior_state)?,
                    None => stored.evaluate(node)?,
                }
            }
            if !stored.is_stood_in_for(address)
                && !stored.provider_config(address)?.is_wholly_known()
            {
                let detail = format!(
                    "{address} must destroy objects first, and the state does not say where they are."
                );
                return Err(stored.fail(Diagnostic::error(
                    "Provider configuration is unknown",
                    detail,
                )));
            }
            stored.configure(address, true).await
        };
        let outcome = configure.await;
        self.report(stored.take_diagnostics()).and(outcome)
    }

    pub(super) async fn configure_process(&self, address: &ProviderConfig, reuse: bool) -> Outcome {
        let config = self.provider_config(address)?;
        if reuse
            && config.is_wholly_known()
            && self.engine.connections.is_reusable(address, &config)
        {
            return Ok(());
        }
        // Configuring may sign in, so it counts as work.
        let limit = self.engine.connections.limit(address);
        let _turn = limit.acquire().await.map_err(|_| {
            self.diagnostics
                .broken("the limit on parallel work is closed")
        })?;
        let provider = self.engine.connections.fresh(address, config.clone());
        self.report_provider(address, &config, provider.validate_provider(&config).await)?;
        let problems = provider.configure(&config).await;
        let diagnostics = self.explain_provider(address, &config, problems);
        self.report_or_hold(address, self.engine.graph.provider(address), diagnostics)
    }

    pub fn is_stood_in_for(&self, address: &ProviderConfig) -> bool {
        self.engine
            .options
            .stand_ins
            .is_some_and(|all| all.provider(&address.block()).is_some())
    }

    /// A provider whose configuration is not known yet may fail for that reason alone. So its errors are held for
    /// `node`, which the planner may defer instead.
    pub fn report_or_hold(
        &self,
        provider: &ProviderConfig,
        node: Option<NodeId>,
        diagnostics: Vec<Diagnostic>,
    ) -> Outcome {
        match node {
            Some(node)
                if !diagnostics.is_empty() && self.unsure.borrow().contains(&provider.block()) =>
            {
                self.diagnostics.hold(node, diagnostics)
            }
            _ => self.report(diagnostics),
        }
    }

    pub fn report_provider(
        &self,
        address: &ProviderConfig,
        config: &Value,
        problems: Vec<ProviderDiagnostic>,
    ) -> Outcome {
        self.report(self.explain_provider(address, config, problems))
    }

    fn explain_provider(
        &self,
        address: &ProviderConfig,
        config: &Value,
        problems: Vec<ProviderDiagnostic>,
    ) -> Vec<Diagnostic> {
        let block = self
            .engine
            .config
            .provider_block(address)
            .map(|block| (&block.body, &block.span));
        problems
            .into_iter()
            .map(|problem| translate(problem, block, &[config]).address(address))
            .collect()
    }
}
