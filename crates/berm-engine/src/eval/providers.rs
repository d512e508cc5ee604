//! Evaluates `provider` blocks and configures their processes.
//!
//! A block with `for_each` is only expanded at its node. Each of its instances is configured when something first uses it.

use super::expansion::Expander;
use super::modules::Modules;
use super::{Each, Expansion, Frame, Pinning, Surroundings};
use crate::provider_messages::translate;
use crate::report::Report;
use crate::{EngineContext, Outcome};
use berm_address::{InstanceKey, ProviderConfig};
use berm_config::{Node, NodeId, ProviderKey};
use berm_diagnostic::{Diagnostic, Source};
use berm_provider::ProviderDiagnostic;
use berm_syntax::Body;
use berm_value::{Type, Value, convert};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use tokio::sync::OnceCell;

pub(crate) struct Providers<'a> {
    engine: &'a EngineContext<'a>,
    report: Rc<Report>,
    around: Rc<Surroundings<'a>>,
    modules: Rc<Modules>,
    expander: Rc<Expander<'a>>,
    /// The blocks whose configuration a plan must be applied to know.
    unknown: RefCell<HashSet<ProviderConfig>>,
    expanded: RefCell<HashMap<ProviderConfig, Rc<ProviderInstances>>>,
}

/// The instances of a block that has `for_each`.
struct ProviderInstances {
    expansion: Expansion,
    reuse: bool,
    configured: HashMap<InstanceKey, OnceCell<ConfigureOutcome>>,
}

struct ConfigureOutcome {
    outcome: Outcome,
    /// The errors of an instance whose configuration is not known yet. They are held for each block that uses it.
    refusal: Vec<Diagnostic>,
}

impl<'a> Providers<'a> {
    pub(super) fn new(
        engine: &'a EngineContext<'a>,
        report: Rc<Report>,
        around: Rc<Surroundings<'a>>,
        modules: Rc<Modules>,
        expander: Rc<Expander<'a>>,
    ) -> Self {
        Self {
            engine,
            report,
            around,
            modules,
            expander,
            unknown: RefCell::default(),
            expanded: RefCell::default(),
        }
    }

    /// The arguments of a provider. One without a block has an empty one.
    pub fn config(&self, address: &ProviderConfig) -> Outcome<Value> {
        let schemas = self.report.ok(self.engine.schemas(&address.source))?;
        let schema = schemas.provider();
        let frame = self.modules.provider_frame(&address.module);
        let each = self.each(address).unwrap_or_default();
        let scope = self.around.scope(&frame, &each).pinning(Pinning::Nothing);
        if let Some(block) = self.engine.config.provider_block(address) {
            let decoded = berm_lang::decode(&block.body, &schema, &scope);
            return self.report.ok(decoded);
        }
        let empty = Body::empty(Source::new("", "").span());
        berm_lang::decode(&empty, &schema, &scope).map_err(|problems| {
            let causes: Vec<String> = problems.into_iter().map(|problem| problem.detail).collect();
            let detail = format!(
                "{} needs a provider block. {}",
                address.source,
                causes.join(" ")
            );
            let error = Diagnostic::error("Missing provider configuration", detail);
            self.report.fail(error)
        })
    }

    /// Configures a provider, or expands its block if that has `for_each`. With `reuse`, a process that was recently
    /// configured with the same values goes on serving.
    pub async fn configure(&self, address: &ProviderConfig, reuse: bool) -> Outcome {
        self.report.proceed()?;
        if self.has_stand_in(address) {
            return Ok(());
        }
        if self.engine.config.is_repeated(address) {
            return self.expand(address, reuse);
        }
        self.configure_process(address, reuse).await
    }

    /// Makes a provider instance ready for the block `user`. `None` if there is no such instance.
    pub async fn configure_instance(
        &self,
        address: &ProviderConfig,
        user: Option<NodeId>,
    ) -> Option<Outcome> {
        let instances = self.expanded.borrow().get(&address.block())?.clone();
        let configure = async || {
            let outcome = self.configure_process(address, instances.reuse).await;
            let refusal = match self.engine.graph.provider(address) {
                Some(node) => self.report.withdraw(node),
                None => Vec::new(),
            };
            ConfigureOutcome { outcome, refusal }
        };
        let once = instances.configured.get(&address.key)?;
        let configured = once.get_or_init(configure).await;
        let refused = self.report_or_hold(address, user, configured.refusal.clone());
        Some(refused.and(configured.outcome))
    }

    async fn configure_process(&self, address: &ProviderConfig, reuse: bool) -> Outcome {
        let connections = &self.engine.connections;
        let config = self.config(address)?;
        if reuse && config.is_wholly_known() && connections.is_reusable(address, &config) {
            return Ok(());
        }
        // Configuring may sign in, so it counts as work.
        let limit = connections.limit(address);
        let _turn = self.report.require(
            limit.acquire().await.ok(),
            "the limit on parallel work is closed",
        )?;
        let provider = connections.fresh(address, config.clone());
        self.report(address, &config, provider.validate_provider(&config).await)?;
        let problems = provider.configure(&config).await;
        let diagnostics = self.explain(address, &config, problems);
        self.report_or_hold(address, self.engine.graph.provider(address), diagnostics)
    }

    /// Evaluates the `for_each` of a block. Does nothing for a block without one.
    pub fn expand(&self, address: &ProviderConfig, reuse: bool) -> Outcome {
        let block = self.engine.config.provider_block(address);
        let Some(for_each) = block.and_then(|block| block.repetition.expr()) else {
            return Ok(());
        };
        let frame = self.modules.provider_frame(&address.module);
        let expansion = self.expander.expand_now(for_each, &frame)?;
        let mut configured = HashMap::new();
        for each in expansion.instances() {
            configured.insert(each.key, OnceCell::new());
        }
        let instances = Rc::new(ProviderInstances {
            expansion,
            reuse,
            configured,
        });
        self.expanded
            .borrow_mut()
            .insert(address.clone(), instances);
        Ok(())
    }

    /// The instances of a block that is expanded, and otherwise the block itself.
    pub fn instances(&self, block: &ProviderConfig) -> Vec<ProviderConfig> {
        let expanded = self.expanded.borrow();
        let Some(instances) = expanded.get(block) else {
            return vec![block.clone()];
        };
        let instances = instances.expansion.instances().into_iter();
        instances.map(|each| block.with_key(each.key)).collect()
    }

    fn each(&self, address: &ProviderConfig) -> Option<Each> {
        let expanded = self.expanded.borrow();
        let instances = expanded.get(&address.block())?;
        instances.expansion.instance(&address.key)
    }

    /// The key of the provider instance that an instance of `node` names. `None` if it is not known.
    pub fn key_for(&self, node: &Node, frame: &Frame, each: &Each) -> Outcome<Option<InstanceKey>> {
        let Some(key) = &node.provider_key else {
            return Ok(Some(InstanceKey::None));
        };
        let value = self.evaluate_key(key, frame, each)?;
        match convert(&value, &Type::String) {
            Ok(text) if !text.is_null() && text.marks().in_language().is_empty() => {
                Ok(text.as_str().map(|text| InstanceKey::Str(text.into())))
            }
            _ => {
                let detail = "The key must be a string, and neither sensitive nor ephemeral.";
                let error = Diagnostic::error("Invalid provider instance key", detail);
                Err(self.report.fail(error.at(&key.expr.span)))
            }
        }
    }

    /// Evaluates a key where it is written, which for one in `providers` is the module that makes that call.
    fn evaluate_key(&self, key: &ProviderKey, frame: &Frame, each: &Each) -> Outcome<Value> {
        let evaluate = |frame, each| {
            let scope = self.around.scope(frame, each);
            self.report.ok(berm_lang::evaluate(&key.expr, &scope))
        };
        let Some(call) = &key.call else {
            return evaluate(frame, each);
        };
        let (caller, each) = self
            .report
            .require(frame.caller(), "a provider key belongs to no module call")?;
        if frame.address.path() == *call {
            evaluate(&caller, each)
        } else {
            self.evaluate_key(key, &caller, each)
        }
    }

    /// Whether a test's mock takes the place of the provider.
    pub fn has_stand_in(&self, address: &ProviderConfig) -> bool {
        let stand_ins = self.engine.options.stand_ins;
        stand_ins.is_some_and(|stand_ins| stand_ins.provider(&address.block()).is_some())
    }

    /// Notes that the configuration of a block is known only after apply.
    pub fn mark_unknown(&self, block: &ProviderConfig) {
        self.unknown.borrow_mut().insert(block.clone());
    }

    pub fn is_unknown(&self, block: &ProviderConfig) -> bool {
        self.unknown.borrow().contains(block)
    }

    /// Reports what a provider has said. One whose configuration is not known yet may fail for that reason alone, so its
    /// errors are held for `node`, which the planner may defer instead.
    pub fn report_or_hold(
        &self,
        provider: &ProviderConfig,
        node: Option<NodeId>,
        diagnostics: Vec<Diagnostic>,
    ) -> Outcome {
        match node {
            Some(node) if !diagnostics.is_empty() && self.is_unknown(&provider.block()) => {
                self.report.hold(node, diagnostics)
            }
            _ => self.report.add(diagnostics),
        }
    }

    /// Reports what a provider has said of its own configuration.
    pub fn report(
        &self,
        address: &ProviderConfig,
        config: &Value,
        problems: Vec<ProviderDiagnostic>,
    ) -> Outcome {
        self.report.add(self.explain(address, config, problems))
    }

    fn explain(
        &self,
        address: &ProviderConfig,
        config: &Value,
        problems: Vec<ProviderDiagnostic>,
    ) -> Vec<Diagnostic> {
        let block = self.engine.config.provider_block(address);
        let block = block.map(|block| (&block.body, &block.span));
        problems
            .into_iter()
            .map(|problem| {
                translate(problem, block, &[config], &self.engine.secrets).address(address)
            })
            .collect()
    }
}
