//! A resource block, or the stored objects of one that is gone, together with its provider and schema.

mod data;
mod diff;
mod load;
mod prefetch;
mod progress;
mod proposal;
mod surplus;

pub(crate) use data::{read, unread};
pub(crate) use diff::{diff, diff_takeover};
pub(crate) use load::{load_instances, load_with};
pub(crate) use prefetch::PrefetchedPlans;
pub(crate) use proposal::Proposal;
pub(crate) use surplus::keep_surplus;

use crate::eval::{Each, Frame, InstanceScope, Phase, Walk};
use crate::provider_messages::translate;
use crate::reads::Priority;
use crate::{Failed, Outcome};
use berm_address::{BlockSet, ConfigResource, InstanceKey, Mode, ProviderConfig, ResourceName};
use berm_config::{IgnoreChanges, Node, NodeKind, ResourceBlock};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_parallel::ahead;
use berm_plan::Operation;
use berm_profile::{Kind, Timer};
use berm_provider::{Provider, ProviderDiagnostic, Reply, ResourceSchema};
use berm_state::Slot;
use berm_value::{Marks, Value};
use progress::Progress;
use std::borrow::Cow;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

pub(crate) type Decoded = Result<Value, Diagnostics>;

/// All that a provider call about the instances of one block needs.
#[derive(Clone)]
pub(crate) struct ResourceContext<'a> {
    pub walk: &'a Walk<'a>,
    pub node: Option<&'a Node>,
    pub name: ResourceName,
    /// The block, or after `bind` one of its instances.
    pub provider: ProviderConfig,
    pub schema: Arc<ResourceSchema>,
    /// The module's `provider_meta` block.
    pub meta: Option<Value>,
    limit: Arc<Semaphore>,
    prefetched: Option<&'a PrefetchedPlans>,
}

impl<'a> ResourceContext<'a> {
    pub fn of_node(walk: &'a Walk<'a>, node: &'a Node) -> Outcome<Self> {
        let NodeKind::Resource(block, provider) = &node.kind else {
            return Err(walk
                .diagnostics
                .broken(&format!("{node} is taken for a resource")));
        };
        Self::new(
            walk,
            Some(node),
            &ConfigResource {
                module: node.module.clone(),
                name: block.name.clone(),
            },
            provider,
        )
    }

    /// Uses the block if the configuration still has it, and otherwise `stored`.
    pub fn of_stored(
        walk: &'a Walk<'a>,
        address: &ConfigResource,
        stored: &ProviderConfig,
    ) -> Outcome<Self> {
        match walk.engine.graph.resource(address) {
            Some(id) => Self::of_node(walk, walk.engine.graph.node(id)),
            None => Self::new(walk, None, address, &stored.block()),
        }
    }

    /// The context for objects that a step works on. Whatever block they have says nothing about them.
    pub fn undeclared(
        walk: &'a Walk<'a>,
        address: &ConfigResource,
        provider: &ProviderConfig,
    ) -> Outcome<Self> {
        Self::new(walk, None, address, provider)
    }

    fn new(
        walk: &'a Walk<'a>,
        node: Option<&'a Node>,
        address: &ConfigResource,
        provider: &ProviderConfig,
    ) -> Outcome<Self> {
        let ResourceName { mode, kind, .. } = &address.name;
        let schemas = walk.ok(walk.engine.schemas(&provider.source))?;
        let schema = walk.ok(schemas.resource(*mode, kind).ok_or_else(|| {
            let what = if *mode == Mode::Managed {
                "resource".to_owned()
            } else {
                format!("{} resource", mode.as_str())
            };
            let detail = format!(
                "The provider {} has no {what} of type {:?}.",
                provider.source.short(),
                &**kind
            );
            let error = Diagnostic::error("Invalid resource type", detail)
                .suggesting(kind, schemas.type_names(*mode));
            Diagnostic {
                span: node.and_then(Node::span).cloned(),
                ..error.address(address)
            }
        }))?;
        let module = walk.engine.config.module(&address.module);
        let written = module.and_then(|module| {
            module
                .settings
                .provider_meta
                .iter()
                .find(|(local, _)| module.provider_source(local) == provider.source)
        });
        let meta = written.map(|(_, body)| {
            berm_lang::decode(
                body,
                &schemas.provider_meta().unwrap_or_default(),
                &walk.scope(&walk.root, Each::NONE),
            )
        });
        let meta = walk.ok(meta.transpose())?;
        let limit = walk.engine.connections.limit(provider);
        Ok(Self {
            walk,
            node,
            name: address.name.clone(),
            provider: provider.clone(),
            schema,
            meta,
            limit,
            prefetched: None,
        })
    }

    /// The context that looks among `plans` before it asks the provider.
    pub fn with_prefetched(self, plans: &'a PrefetchedPlans) -> Self {
        Self {
            prefetched: Some(plans),
            ..self
        }
    }

    /// The context with the provider instance that the configuration names for one of its instances.
    pub async fn bind(&self, frame: &Frame, each: &Each) -> Outcome<Cow<'_, Self>> {
        let Some(node) = self.node.filter(|node| node.provider_key.is_some()) else {
            return Ok(Cow::Borrowed(self));
        };
        let slot = self.slot(frame, each);
        let unknown = || {
            self.fail(
                &slot,
                "Invalid provider instance key",
                "The key is known only after apply.",
            )
        };
        let key = self.walk.providers.key_for(node, frame, each)?;
        self.bind_key(&slot, &key.ok_or_else(unknown)?).await
    }

    /// The context with the provider instance of this key. A declared block whose provider has one instance uses that.
    pub async fn bind_key(&self, slot: &Slot, key: &InstanceKey) -> Outcome<Cow<'_, Self>> {
        let is_single = match self.node {
            Some(node) => node.provider_key.is_none(),
            None => key.is_none() && !self.walk.engine.config.is_repeated(&self.provider),
        };
        if is_single || self.walk.providers.has_stand_in(&self.provider) {
            return Ok(Cow::Borrowed(self));
        }
        let provider = self.provider.with_key(key.clone());
        let Some(configured) = Box::pin(
            self.walk
                .providers
                .configure_instance(&provider, self.node.map(|node| node.id)),
        )
        .await
        else {
            let detail =
                format!("{slot} needs {provider}, which is not among the instances of that block.");
            let error = self.explain(
                slot,
                &[],
                ProviderDiagnostic::error("Provider instance not present", detail),
            );
            return Err(self.walk.fail(
                error.hint("Keep a key in the provider's for_each until its objects are gone."),
            ));
        };
        let limit = self.walk.engine.connections.limit(&provider);
        configured.map(|()| {
            Cow::Owned(Self {
                provider,
                limit,
                ..self.clone()
            })
        })
    }

    pub fn stored_provider(&self) -> ProviderConfig {
        self.walk.engine.stored_name(&self.provider)
    }

    pub fn kind(&self) -> &str {
        &self.name.kind
    }

    pub fn block(&self) -> Option<&'a ResourceBlock> {
        self.node?.block().map(|block| &**block)
    }

    /// The node, for work that is done only on what the configuration declares.
    pub fn declared_node(&self) -> Outcome<&'a Node> {
        self.walk.require(
            self.node,
            "a resource that is gone is taken for a declared one",
        )
    }

    pub fn declared_block(&self) -> Outcome<&'a ResourceBlock> {
        self.walk.require(
            self.block(),
            "a resource that is gone is taken for a declared one",
        )
    }

    pub fn ignored_changes(&self) -> &'a IgnoreChanges {
        static NOTHING: IgnoreChanges = IgnoreChanges::Nothing;
        self.block()
            .map_or(&NOTHING, |block| &block.lifecycle.ignore_changes)
    }

    pub fn null(&self) -> Value {
        Value::null(self.schema.block.ty())
    }

    pub fn slot(&self, frame: &Frame, each: &Each) -> Slot {
        Slot::current(frame.resource(&self.name).instance(each.key.clone()))
    }

    /// Every resource that the block needs, directly or not.
    pub fn dependencies(&self) -> BlockSet {
        let graph = &self.walk.engine.graph;
        let upstream = self.node.iter().flat_map(|node| match self.walk.phase {
            // An apply evaluates no `import` block, so what it writes does not depend on their references.
            Phase::Apply(_) => graph.upstream_resources_without_imports(node.id),
            _ => graph.upstream_resources(node.id),
        });
        upstream
            .filter_map(|id| graph.node(*id).resource())
            .collect()
    }

    /// How many instances are worth having in progress at once.
    pub fn width(&self) -> usize {
        self.walk.engine.connections.width()
    }

    /// Waits until the provider has room for one more object.
    pub async fn turn(&self, slot: &Slot) -> Outcome<(SemaphorePermit<'_>, Timer)> {
        let permit = self.limit.acquire().await.map_err(|_| {
            self.walk
                .diagnostics
                .broken("the limit on parallel work is closed")
        })?;
        self.walk
            .proceed()
            .map(|()| (permit, berm_profile::time(Kind::Instance, slot)))
    }

    /// How many calls with a known rate limit one read makes. With none, its reads are not paced.
    pub fn paced_calls(&self) -> usize {
        self.walk
            .engine
            .rate_limits(&self.provider, self.kind())
            .len()
    }

    pub fn is_paced(&self) -> bool {
        self.paced_calls() > 0
    }

    /// Waits until there is room for a read that makes so many calls with a known rate limit.
    pub async fn read_turn(
        &self,
        paced_calls: usize,
        priority: Priority,
    ) -> Outcome<OwnedSemaphorePermit> {
        // Nothing else keeps an unpaced read under its service's limits, so it gets no wide lane.
        let permit = if paced_calls == 0 {
            self.limit.clone().acquire_owned().await.ok()
        } else {
            let connections = &self.walk.engine.connections;
            connections
                .paced_turn(&self.provider, paced_calls, priority)
                .await
        };
        let permit = self
            .walk
            .require(permit, "the limit on parallel work is closed")?;
        self.walk.proceed()?;
        Ok(permit)
    }

    /// A turn under the wider limit, for a call that stays inside the provider.
    pub async fn local_turn(&self, slot: &Slot) -> Outcome<(OwnedSemaphorePermit, Timer)> {
        let connections = &self.walk.engine.connections;
        let permit = connections
            .paced_turn(&self.provider, self.paced_calls(), Priority::Normal)
            .await;
        let permit = self
            .walk
            .require(permit, "the limit on parallel work is closed")?;
        self.walk
            .proceed()
            .map(|()| (permit, berm_profile::time(Kind::Instance, slot)))
    }

    /// Announces an operation on an object.
    pub fn begin(&self, slot: &Slot, operation: Operation, object: Option<&Value>) -> Progress<'a> {
        Progress::begin(self.walk.engine, slot, operation, object)
    }

    pub fn provider(&self, slot: &Slot) -> Outcome<Arc<dyn Provider>> {
        let engine = self.walk.engine;
        let stand_in = engine.options.stand_ins.and_then(|all| {
            all.resource(&slot.address, &self.provider)
                .or_else(|| all.provider(&self.provider))
        });
        stand_in
            .or_else(|| engine.connections.configured(&self.provider))
            .ok_or_else(|| {
                let detail = format!(
                    "{} needs {}, which has not been configured.",
                    self.name, self.provider
                );
                self.walk.fail(Diagnostic::error(
                    "Provider configuration not present",
                    detail,
                ))
            })
    }

    /// Expands the block in every instance of its module, and lists the instances.
    pub fn expand_all(&self) -> Outcome<Vec<(Arc<Frame>, Each)>> {
        let node = self.declared_node()?;
        let block = self.declared_block()?;
        self.walk.proceed()?;
        self.walk.checks.note_reached(node);
        crate::schedule::each(self.walk.frames(&node.module), |frame| {
            let expansion = self.walk.expander.expand(
                node,
                &block.repetition,
                block.lifecycle.enabled.as_ref(),
                &frame,
            )?;
            frame.declare_resource(&self.name, expansion, self.schema.block.ty());
            Ok(())
        })?;
        Ok(self.instances())
    }

    /// The instances of a block that is already expanded.
    pub fn instances(&self) -> Vec<(Arc<Frame>, Each)> {
        let frames = self
            .node
            .into_iter()
            .flat_map(|node| self.walk.frames(&node.module));
        let of_frame = |frame: Arc<Frame>| {
            let instances = frame
                .expansion(&self.name)
                .map(|expansion| expansion.instances())
                .unwrap_or_default();
            instances.into_iter().map(move |each| (frame.clone(), each))
        };
        frames.flat_map(of_frame).collect()
    }

    /// The configuration as the advisor would have it for an existing object, with its warning.
    pub fn advised(
        &self,
        slot: &Slot,
        prior: Option<&Value>,
        config: Value,
    ) -> (Value, Option<Diagnostic>) {
        let advisor = self.walk.engine.options.advisor.zip(prior);
        match advisor.and_then(|(advisor, prior)| advisor.rewrite(&self.name, prior, &config)) {
            Some((config, warning)) => (
                config,
                Some(Diagnostic {
                    span: self.node.and_then(Node::span).cloned(),
                    ..warning.address(slot)
                }),
            ),
            None => (config, None),
        }
    }

    /// The block's arguments. Only a write-only one, or one of an ephemeral resource, may be ephemeral.
    pub fn config(&self, slot: &Slot, scope: &InstanceScope) -> Outcome<Value> {
        let block = self.declared_block()?;
        self.accept(
            slot,
            berm_lang::decode(&block.body, &self.schema.block, scope),
        )
    }

    /// Each instance with its arguments, for `accept`. They are evaluated on all cores, if `wanted`.
    pub fn with_configs<'i>(
        &'i self,
        instances: &'i [(Arc<Frame>, Each)],
        wanted: bool,
    ) -> impl Iterator<Item = (&'i (Arc<Frame>, Each), Option<Decoded>)> {
        let around = &*self.walk.around;
        let schema = &self.schema.block;
        let block = if wanted { self.block() } else { None };
        ahead(instances, move |(frame, each)| {
            Some(berm_lang::decode(
                &block?.body,
                schema,
                &around.scope(frame, each),
            ))
        })
    }

    pub fn accept(&self, slot: &Slot, decoded: Decoded) -> Outcome<Value> {
        let config = self.walk.ok(decoded)?;
        if self.name.mode != Mode::Ephemeral && config.deep_marks().is_ephemeral() {
            let stored = self.schema.block.null_write_only(&config);
            let problems = stored
                .marked_paths(Marks::EPHEMERAL)
                .into_iter()
                .map(|path| {
                    let detail = format!(
                        "{}{path} is stored in the state, so it cannot be ephemeral.",
                        self.name
                    );
                    ProviderDiagnostic::error("Invalid use of ephemeral value", detail).at(path)
                });
            self.report(slot, &[], problems.collect())?;
        }
        Ok(config)
    }

    /// Whether `config` is the last that the provider has passed for this block.
    pub fn is_known_valid(&self, config: &Value) -> bool {
        let validated = self.walk.engine.validated.borrow();
        self.node
            .is_some_and(|node| validated.get(&node.id) == Some(config))
    }

    /// Has the provider check `config`, unless it has passed this very value before.
    pub async fn validate(&self, slot: &Slot, config: &Value) -> Outcome {
        let engine = self.walk.engine;
        let id = self.declared_node()?.id;
        let is_prefetched = self
            .prefetched
            .is_some_and(|plans| plans.is_valid(slot, config));
        if is_prefetched || self.is_known_valid(config) {
            return Ok(());
        }
        let provider = engine
            .connections
            .configured(&self.provider)
            .unwrap_or_else(|| engine.connections.any(&self.provider.source));
        let problems = provider
            .validate_resource(self.name.mode, self.kind(), config)
            .await;
        let diagnostics = self.explain_all(slot, &[config], problems);
        self.merge_repeats_in_plan(&diagnostics);
        self.walk.report(diagnostics)?;
        if config.is_wholly_known() {
            engine.validated.borrow_mut().insert(id, config.clone());
        }
        Ok(())
    }

    /// `value`, secret where `model` is and where the schema says so.
    pub fn mark_like(&self, value: &Value, model: &Value) -> Value {
        self.schema
            .block
            .mark_sensitive(&value.with_secrets_of(model))
    }

    /// Turns a provider's message into a diagnostic. `sent` holds the values that the provider got, whose secrets are
    /// cut out of its messages with the rest of the run's.
    pub fn explain(&self, slot: &Slot, sent: &[&Value], problem: ProviderDiagnostic) -> Diagnostic {
        let sent: Vec<Value> = sent
            .iter()
            .map(|value| self.schema.block.mark_sensitive(value))
            .collect();
        let block = self.block().map(|block| (&block.body, &block.span));
        let sent: Vec<&Value> = sent.iter().collect();
        translate(problem, block, &sent, &self.walk.engine.secrets).address(slot)
    }

    fn explain_all(
        &self,
        slot: &Slot,
        sent: &[&Value],
        problems: Vec<ProviderDiagnostic>,
    ) -> Vec<Diagnostic> {
        problems
            .into_iter()
            .map(|problem| self.explain(slot, sent, problem))
            .collect()
    }

    /// As in Terraform, a plan reports one mistake in a block once, and an apply names every instance that it has left
    /// undone.
    fn merge_repeats_in_plan(&self, diagnostics: &[Diagnostic]) {
        if !matches!(self.walk.phase, Phase::Apply(_)) {
            self.walk.diagnostics.merge_repeats_of(diagnostics);
        }
    }

    pub fn report(
        &self,
        slot: &Slot,
        sent: &[&Value],
        problems: Vec<ProviderDiagnostic>,
    ) -> Outcome {
        self.walk.report(self.explain_all(slot, sent, problems))
    }

    pub fn answer<T>(&self, slot: &Slot, sent: &[&Value], reply: Reply<T>) -> Outcome<T> {
        let diagnostics = self.explain_all(slot, sent, reply.diagnostics);
        self.answer_with(slot, reply.value, diagnostics)
    }

    /// `answer` for the plan of the block's arguments, which a provider may refuse alike for each instance.
    pub fn answer_to_proposal<T>(
        &self,
        slot: &Slot,
        sent: &[&Value],
        reply: Reply<T>,
    ) -> Outcome<T> {
        let diagnostics = self.explain_all(slot, sent, reply.diagnostics);
        self.merge_repeats_in_plan(&diagnostics);
        self.answer_with(slot, reply.value, diagnostics)
    }

    fn answer_with<T>(
        &self,
        slot: &Slot,
        value: Option<T>,
        diagnostics: Vec<Diagnostic>,
    ) -> Outcome<T> {
        self.walk.providers.report_or_hold(
            &self.provider,
            self.node.map(|node| node.id),
            diagnostics,
        )?;
        self.answered(slot, value, Ok(()))
    }

    /// The value of a reply whose diagnostics had `outcome`. Only an error can explain why there is none.
    pub fn answered<T>(&self, slot: &Slot, value: Option<T>, outcome: Outcome) -> Outcome<T> {
        if let Some(value) = value {
            return Ok(value);
        }
        outcome?;
        Err(self.fail(
            slot,
            "Provider gave no answer",
            "The call had neither a result nor an error.",
        ))
    }

    pub fn fail(&self, slot: &Slot, summary: &str, detail: impl Into<String>) -> Failed {
        self.walk
            .fail(self.explain(slot, &[], ProviderDiagnostic::error(summary, detail)))
    }
}
