//! An `action` block together with its provider and schema.

use crate::Outcome;
use crate::eval::{Each, Expansion, Frame, InstanceScope, Walk, evaluate_node};
use crate::provider_messages::translate;
use berm_address::{ActionInstance, ConfigResource, InstanceKey, ProviderConfig};
use berm_config::{ActionBlock, Node, NodeKind};
use berm_diagnostic::Diagnostic;
use berm_provider::{Provider, ProviderDiagnostic, ResourceSchema};
use berm_value::{Marks, Value};
use std::sync::Arc;

pub(crate) struct DeclaredAction<'a> {
    walk: &'a Walk<'a>,
    pub node: &'a Node,
    pub block: &'a ActionBlock,
    pub provider: &'a ProviderConfig,
    pub schema: Arc<ResourceSchema>,
}

impl<'a> DeclaredAction<'a> {
    pub fn at(walk: &'a Walk<'a>, address: &ConfigResource) -> Outcome<Self> {
        let id = walk.require(walk.engine.graph.action(address), "an action has no block")?;
        Self::of_node(walk, walk.engine.graph.node(id))
    }

    pub fn of_node(walk: &'a Walk<'a>, node: &'a Node) -> Outcome<Self> {
        let NodeKind::Action(block, provider) = &node.kind else {
            return Err(walk
                .diagnostics
                .broken(&format!("{node} is taken for an action")));
        };
        let schemas = walk.ok(walk.engine.schemas(&provider.source))?;
        let kind = &block.name.kind;
        let unknown = || {
            let detail = format!(
                "The provider {} has no action of type {:?}.",
                provider.source.short(),
                &**kind
            );
            Diagnostic::error("Invalid action type", detail)
                .at(&block.span)
                .suggesting(kind, schemas.action_names())
        };
        Ok(Self {
            walk,
            node,
            block,
            provider,
            schema: walk.ok(schemas.action(kind).ok_or_else(unknown))?,
        })
    }

    pub fn address(&self, frame: &Frame, key: &InstanceKey) -> ActionInstance {
        ActionInstance(frame.resource(&self.block.name).instance(key.clone()))
    }

    /// A module instance that is gone has not been walked, so its actions are expanded only now.
    pub fn expansion(&self, frame: &Frame) -> Outcome<Expansion> {
        match frame.expansion(&self.block.scoped_name()) {
            Some(expansion) => Ok(expansion),
            None => self
                .walk
                .expander
                .expand(self.node, &self.block.repetition, None, frame),
        }
    }

    /// The arguments, with their marks. `caller` is the instance that triggers the action.
    pub fn config(&self, frame: &Frame, each: &Each, caller: Option<&Value>) -> Outcome<Value> {
        let scope = self.scope(frame, each, caller);
        let schema = &self.schema.block;
        let config = schema.mark_sensitive(&self.walk.ok(berm_lang::decode(
            &self.block.body,
            schema,
            &scope,
        ))?);
        let problems = schema
            .null_write_only(&config)
            .marked_paths(Marks::EPHEMERAL)
            .into_iter()
            .map(|path| {
                let detail =
                    format!("config{path} is stored in the plan, so it cannot be ephemeral.");
                ProviderDiagnostic::error("Invalid use of ephemeral value", detail).at(path)
            });
        self.report(&self.address(frame, &each.key), &config, problems.collect())?;
        Ok(config)
    }

    fn scope<'s>(
        &'s self,
        frame: &'s Frame,
        each: &'s Each,
        caller: Option<&'s Value>,
    ) -> InstanceScope<'s> {
        let scope = self.walk.scope(frame, each);
        caller.map_or(scope, |caller| scope.with_self(caller))
    }

    pub fn connection(&self) -> Outcome<Arc<dyn Provider>> {
        let engine = self.walk.engine;
        let stand_in = engine
            .options
            .stand_ins
            .and_then(|all| all.provider(self.provider));
        let provider = stand_in.or_else(|| engine.connections.configured(self.provider));
        self.walk
            .require(provider, "the provider of an action is not configured")
    }

    /// Places a provider's message in the block, and cuts the secrets out of it.
    pub fn explain(
        &self,
        address: &ActionInstance,
        config: &Value,
        problem: ProviderDiagnostic,
    ) -> Diagnostic {
        translate(
            problem,
            Some((&self.block.body, &self.block.span)),
            &[config],
            &self.walk.engine.secrets,
        )
        .address(address)
    }

    pub fn report(
        &self,
        address: &ActionInstance,
        config: &Value,
        problems: Vec<ProviderDiagnostic>,
    ) -> Outcome {
        self.walk.report(
            problems
                .into_iter()
                .map(|problem| self.explain(address, config, problem)),
        )
    }

    pub fn fail(&self, address: &ActionInstance, summary: &str, detail: &str) -> crate::Failed {
        self.walk.fail(
            Diagnostic::error(summary, detail)
                .at(&self.block.span)
                .address(address),
        )
    }
}

pub(crate) async fn validate_action(walk: &Walk<'_>, node: &Node) -> Outcome {
    evaluate_node(walk, node)?;
    let action = DeclaredAction::of_node(walk, node)?;
    // A module that a test overrides has no instance.
    let Some(frame) = walk.frames(&node.module).into_iter().next() else {
        return Ok(());
    };
    let config = action.config(&frame, Each::NONE, Some(&Value::dynamic()))?;
    let provider = walk.engine.connections.any(&action.provider.source);
    let problems = provider
        .validate_action(&action.block.name.kind, &config)
        .await;
    action.report(
        &action.address(&frame, &InstanceKey::None),
        &config,
        problems,
    )
}
