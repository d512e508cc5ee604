//! The providers that a run may use: their schemas, and their processes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use berm_address::ProviderSource;
use berm_cache::Cache;
use berm_state::RemoteStateReader;
use futures::future::join_all;
use tokio::runtime::Handle;

use crate::builtin::Builtin;
use crate::plugin::{ConfigValidation, Log, Origin, Plugin, Pool, reattached};
use crate::{Provider, ProviderDiagnostic, Schemas};

/// All start-up work runs in spawned tasks, so it goes on while the caller's thread is blocked.
///
/// Dropping the catalog kills the processes that are left, and so does berm's death.
pub struct Catalog {
    pools: BTreeMap<ProviderSource, Arc<Pool>>,
    in_process: BTreeMap<ProviderSource, (Arc<Schemas>, Arc<dyn Provider>)>,
    builtin: Builtin,
    runtime: Handle,
}

impl Catalog {
    /// Must be called inside a tokio runtime, and starts nothing. The built-in provider and those named in
    /// `TF_REATTACH_PROVIDERS` need no binary.
    pub fn new(binaries: BTreeMap<ProviderSource, PathBuf>) -> Result<Self, ProviderDiagnostic> {
        let mut origins: BTreeMap<_, _> = binaries
            .into_iter()
            .map(|(source, path)| (source, Origin::Binary(path)))
            .collect();
        origins.extend(reattached()?);
        Ok(Self::from_origins(
            origins,
            &Cache::from_env(),
            Log::from_env()?,
        ))
    }

    pub(crate) fn from_origins(
        origins: BTreeMap<ProviderSource, Origin>,
        cache: &Cache,
        log: Option<Log>,
    ) -> Self {
        let runtime = Handle::current();
        let pool = |source: &ProviderSource, origin| {
            Pool::new(
                source.clone(),
                origin,
                cache.clone(),
                log.clone(),
                runtime.clone(),
            )
        };
        let pools = origins
            .into_iter()
            .map(|(source, origin)| (source.clone(), pool(&source, origin)))
            .collect();
        Self {
            pools,
            in_process: BTreeMap::new(),
            builtin: Builtin::default(),
            runtime,
        }
    }

    /// Gives `terraform_data` its `store` block.
    pub fn offer_store(&mut self) {
        self.builtin.has_store = true;
    }

    /// Gives `terraform_remote_state` its reader. Without one, that data source fails.
    pub fn read_remote_states_with(&mut self, reader: Arc<dyn RemoteStateReader>) {
        self.builtin.remote_states = Some(reader);
    }

    /// A catalog of one provider that needs no process, and serves every configuration of `source`.
    pub fn in_process(
        source: ProviderSource,
        schemas: Schemas,
        provider: Arc<dyn Provider>,
    ) -> Self {
        let in_process = [(source, (Arc::new(schemas), provider))].into();
        Self {
            pools: BTreeMap::new(),
            in_process,
            builtin: Builtin::default(),
            runtime: Handle::current(),
        }
    }

    /// The providers that `TF_REATTACH_PROVIDERS` names, which need not be installed.
    pub fn reattached() -> Result<BTreeSet<ProviderSource>, ProviderDiagnostic> {
        Ok(reattached()?.into_keys().collect())
    }

    /// From the cache on disk if it has them, else from a process that `start` then hands out.
    pub async fn schemas(
        &self,
        source: &ProviderSource,
    ) -> Result<Arc<Schemas>, ProviderDiagnostic> {
        if source.is_builtin() {
            return self.builtin.schemas_of(source);
        }
        match self.in_process.get(source) {
            Some((schemas, _)) => Ok(schemas.clone()),
            None => self.pool(source).schemas().await,
        }
    }

    /// Begins to load the schemas, and starts processes until `count` of them wait for `start`.
    pub fn prestart(&self, source: &ProviderSource, count: usize) {
        if let Some(pool) = self.pools.get(source) {
            pool.prestart(count);
        }
    }

    /// Takes from `earlier` what it has started of the same binaries. This catalog must have started nothing yet.
    pub fn take_over(&mut self, earlier: &mut Self) {
        for (source, own) in &mut self.pools {
            let started = earlier
                .pools
                .get_mut(source)
                .filter(|started| started.runs_same_binary(own));
            started
                .into_iter()
                .for_each(|started| std::mem::swap(own, started));
        }
    }

    /// A provider that nobody has configured. Returns at once: a failure to start is the answer to its first call.
    pub fn start(&self, source: &ProviderSource) -> Arc<dyn Provider> {
        self.start_with(source, ConfigValidation::PerProcess)
    }

    /// `start`, for a caller that knows how the provider validates its configuration.
    pub fn start_with(
        &self,
        source: &ProviderSource,
        validation: ConfigValidation,
    ) -> Arc<dyn Provider> {
        if *source == ProviderSource::builtin() {
            return Arc::new(self.builtin.clone());
        }
        match self.in_process.get(source) {
            Some((_, provider)) => provider.clone(),
            None => Arc::new(Plugin::new(self.pool(source), validation)),
        }
    }

    /// Asks every started provider to end its calls in flight.
    pub async fn stop_all(&self) {
        join_all(self.pools.values().map(|pool| pool.stop())).await;
    }

    /// Ends every process, and returns when all are gone. `start` still works afterwards.
    pub async fn shutdown(&self) {
        join_all(self.pools.values().map(|pool| pool.shutdown())).await;
    }

    fn pool(&self, source: &ProviderSource) -> Arc<Pool> {
        let missing = || {
            Pool::new(
                source.clone(),
                Origin::Missing,
                Cache::default(),
                None,
                self.runtime.clone(),
            )
        };
        self.pools.get(source).cloned().unwrap_or_else(missing)
    }
}

impl Drop for Catalog {
    fn drop(&mut self) {
        self.pools.values().for_each(|pool| pool.kill());
    }
}
