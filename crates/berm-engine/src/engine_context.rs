//! What lasts from validation to the end of the apply: the graph, the schemas and the providers' processes.

use crate::clock::{Clock, SystemClock};
use crate::connection::Connections;
use crate::eval::Frame;
use crate::interrupt::Interrupt;
use crate::reads::{Demand, Pacer, Priority, RateLimit, Tokens, Waiter};
use crate::secrets::Secrets;
use crate::{Advisor, RefreshAdvisor, StandIns};
use berm_address::{ProviderConfig, ProviderSource, ResourceInstance};
use berm_config::{Config, Graph, NodeId};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::Event;
use berm_provider::{Catalog, ProviderDiagnostic, RemoteObject, Schemas};
use berm_state::{Object, State};
use berm_value::Value;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

pub struct EngineOptions<'a> {
    pub workspace: String,
    /// `path.cwd`: where berm was started, before any `-chdir`.
    pub original_folder: std::path::PathBuf,
    /// The most objects that the whole run works on at once. Without it, each provider configuration has its own limit.
    pub parallelism: Option<usize>,
    /// Starts the processes side by side as soon as it is known that they are needed, instead of on first use.
    pub start_providers: bool,
    pub advisor: Option<&'a dyn Advisor>,
    pub stand_ins: Option<&'a dyn StandIns>,
    /// The instances whose creation an earlier run began and never heard the end of.
    pub in_doubt: Vec<ResourceInstance>,
    pub interrupt: Interrupt,
    pub events: &'a dyn Fn(Event),
}

pub(crate) struct EngineContext<'a> {
    pub config: &'a Config,
    pub graph: Graph,
    pub options: EngineOptions<'a>,
    pub connections: Connections<'a>,
    pub clock: &'a dyn Clock,
    schemas: BTreeMap<ProviderSource, Result<Arc<Schemas>, ProviderDiagnostic>>,
    stored_names: BTreeMap<ProviderSource, ProviderSource>,
    /// The configuration of each block that its provider has already found valid.
    pub validated: RefCell<HashMap<NodeId, Value>>,
    /// The arguments of each block whose reads are paced, as validation has seen them: all that varies is unknown.
    pub templates: RefCell<HashMap<NodeId, Value>>,
    /// The values of the last apply, for a test's assertions.
    pub applied: RefCell<Option<Arc<Frame>>>,
    /// What the drafts of the present plan have read, by the stored object, so that a further draft need not.
    pub reads: RefCell<HashMap<*const Object, Read>>,
    pub pacer: Pacer,
    pub secrets: Secrets,
}

#[derive(Clone)]
pub(crate) struct Read {
    /// Also keeps the key from being given to another object.
    pub stored: Arc<Object>,
    pub before: RemoteObject,
    pub now: RemoteObject,
    /// Whether `now` is only `before`, since `-minimal-refresh` has not needed the object yet.
    pub is_postponed: bool,
}

impl<'a> EngineContext<'a> {
    pub async fn new(
        config: &'a Config,
        state: &State,
        catalog: &'a Catalog,
        options: EngineOptions<'a>,
    ) -> Result<Self, Diagnostics> {
        let stored: BTreeSet<&ProviderConfig> = state
            .resources
            .values()
            .map(|resource| &resource.provider)
            .collect();
        let stored: BTreeSet<_> = stored
            .into_iter()
            .filter_map(|provider| config.resolve_stored_provider(provider))
            .collect();
        let graph = berm_config::build_graph(config, &stored, &|name| {
            options
                .advisor
                .map_or(&[], |advisor| advisor.late_arguments(name))
        })?;
        let required = config.requirements();
        let sources: BTreeSet<_> = required
            .keys()
            .chain(stored.iter().map(|provider| &provider.source))
            .collect();
        let mut validations = HashMap::new();
        if let Some(advisor) = options.advisor {
            for &source in &sources {
                validations.insert(source.clone(), advisor.config_validation(source));
            }
        }
        let connections = Connections::new(catalog, options.parallelism, validations);
        if options.start_providers {
            let used: BTreeMap<_, _> = graph
                .used_providers()
                .into_iter()
                .map(|provider| (&provider.source, provider))
                .collect();
            connections.prestart(used.into_values());
        }
        let loading = sources
            .into_iter()
            .map(async |source| (source.clone(), catalog.schemas(source).await));
        let schemas = futures::future::join_all(loading)
            .await
            .into_iter()
            .collect();
        let engine = Self {
            config,
            graph,
            options,
            connections,
            clock: &SystemClock,
            schemas,
            stored_names: BTreeMap::new(),
            validated: RefCell::default(),
            templates: RefCell::default(),
            reads: RefCell::default(),
            pacer: Pacer::default(),
            secrets: Secrets::default(),
            applied: RefCell::default(),
        };
        let problems: Diagnostics = required
            .keys()
            .filter_map(|source| engine.schemas(source).err())
            .collect();
        problems.into_result(engine)
    }

    pub fn store_as(&mut self, mut stored_names: BTreeMap<ProviderSource, ProviderSource>) {
        stored_names.retain(|source, locked_as| self.config.current_source(locked_as) == *source);
        self.stored_names = stored_names;
    }

    pub fn stored_name(&self, provider: &ProviderConfig) -> ProviderConfig {
        let source = self
            .stored_names
            .get(&provider.source)
            .unwrap_or(&provider.source)
            .clone();
        ProviderConfig {
            source,
            ..provider.clone()
        }
    }

    /// The schemas that could be loaded.
    pub fn all_schemas(&self) -> BTreeMap<ProviderSource, Arc<Schemas>> {
        self.schemas
            .iter()
            .filter_map(|(source, loaded)| Some((source.clone(), loaded.clone().ok()?)))
            .collect()
    }

    pub fn schemas(&self, source: &ProviderSource) -> Result<&Arc<Schemas>, Diagnostic> {
        match self.schemas.get(source) {
            Some(Ok(schemas)) => Ok(schemas),
            Some(Err(problem)) => Err(Diagnostic::error(&problem.summary, &problem.detail)),
            None => Err(Diagnostic::error(
                "Provider not available",
                format!("Nothing requires {source}."),
            )),
        }
    }

    /// A test's stand-ins answer for some objects, so what the real provider says of many proves nothing.
    pub fn refresh_advisor(&self) -> Option<&dyn RefreshAdvisor> {
        if self.options.stand_ins.is_some() {
            None
        } else {
            self.options.advisor?.refresh()
        }
    }

    /// The known limits on reading a type, one for each call.
    pub fn rate_limits(&self, provider: &ProviderConfig, kind: &str) -> &'static [RateLimit] {
        match self.refresh_advisor() {
            Some(advisor) => advisor.rate_limits(&provider.source, kind),
            None => &[],
        }
    }

    /// Waits until the rate limits have room for a read of `object`.
    pub async fn take_tokens(
        &self,
        provider: &ProviderConfig,
        kind: &str,
        object: &Value,
        priority: Priority,
    ) -> Option<Tokens<'_>> {
        // Whoever asks for more than the default may have had the limits raised.
        if self.connections.is_widened() {
            return None;
        }
        let demand = Demand {
            provider,
            scope: self.refresh_advisor()?.limit_scope(object),
            limits: self.rate_limits(provider, kind),
            priority,
        };
        let waiter = Waiter {
            clock: self.clock,
            interrupt: &self.options.interrupt,
            events: self.options.events,
        };
        Some(self.pacer.take(demand, waiter).await)
    }

    pub fn emit(&self, event: Event) {
        (self.options.events)(event);
    }
}
