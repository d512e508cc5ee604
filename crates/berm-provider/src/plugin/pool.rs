//! The processes and the schemas of one provider.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use berm_address::ProviderSource;
use berm_cache::Cache;
use futures::FutureExt;
use futures::future::join_all;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::description::Description;
use super::launch::{Launch, cannot_start, in_time};
use super::schema_cache::SchemaCache;
use super::valid_configs::ValidConfigs;
use super::{Log, Origin, Result, Task, cut_short, locked, task};
use crate::{ProviderDiagnostic, Schemas};

pub struct Pool {
    pub(super) source: ProviderSource,
    pub(super) runtime: Handle,
    pub(super) valid_configs: ValidConfigs,
    origin: Origin,
    cache: Cache,
    log: Option<Log>,
    schemas: Mutex<Option<Task<Arc<Schemas>>>>,
    launches: Mutex<Launches>,
}

#[derive(Default)]
struct Launches {
    all: Vec<Arc<Launch>>,
    /// Those of `all` that nobody has taken.
    idle: VecDeque<Arc<Launch>>,
    /// Whether one more is fetching the schemas, after which it is idle.
    is_lent: bool,
    /// Rises at each shutdown, so that work begun before it starts no process after it.
    era: u64,
}

impl Pool {
    pub fn new(
        source: ProviderSource,
        origin: Origin,
        cache: Cache,
        log: Option<Log>,
        runtime: Handle,
    ) -> Arc<Self> {
        Arc::new(Self {
            valid_configs: ValidConfigs::default(),
            source,
            runtime,
            origin,
            cache,
            log,
            schemas: Mutex::default(),
            launches: Mutex::default(),
        })
    }

    pub fn schemas(self: &Arc<Self>) -> Task<Arc<Schemas>> {
        let era = self.era();
        locked(&self.schemas)
            .get_or_insert_with(|| task(&self.runtime, self.clone().load_schemas(era)))
            .clone()
    }

    pub fn prestart(self: &Arc<Self>, count: usize) {
        let mut launches = locked(&self.launches);
        // A failure comes again, and is reported, when the process is needed.
        while launches.idle.len() + usize::from(launches.is_lent) < count
            && let Ok(launch) = self.launch(&mut launches)
        {
            launches.idle.push_back(launch);
        }
        drop(launches);
        drop(self.schemas());
    }

    pub fn runs_same_binary(&self, other: &Self) -> bool {
        matches!((&self.origin, &other.origin), (Origin::Binary(own), Origin::Binary(others)) if own == others)
    }

    pub(super) fn era(&self) -> u64 {
        locked(&self.launches).era
    }

    pub(super) fn take(&self, era: u64) -> Result<Arc<Launch>> {
        self.take_from(&mut locked(&self.launches), era)
    }

    fn lend(&self, era: u64) -> Result<Arc<Launch>> {
        let mut launches = locked(&self.launches);
        self.take_from(&mut launches, era)
            .inspect(|_| launches.is_lent = true)
    }

    fn take_from(&self, launches: &mut Launches, era: u64) -> Result<Arc<Launch>> {
        if launches.era != era {
            return Err(ProviderDiagnostic::error(
                "Provider was shut down",
                format!("{} is not running.", self.source),
            ));
        }
        launches
            .idle
            .pop_front()
            .map_or_else(|| self.launch(launches), Ok)
    }

    fn launch(&self, launches: &mut Launches) -> Result<Arc<Launch>> {
        let launch = Arc::new(Launch::begin(
            &self.source,
            &self.origin,
            self.log.clone(),
            &self.runtime,
        )?);
        launches.all.push(launch.clone());
        Ok(launch)
    }

    async fn load_schemas(self: Arc<Self>, era: u64) -> Result<Arc<Schemas>> {
        let pool = self.clone();
        let (cache, cached) = spawn_blocking(move || pool.look_up())
            .await
            .map_err(cut_short)?;
        if let Some(schemas) = cached {
            return Ok(Arc::new(schemas));
        }
        let description = self.describe(era).await?;
        let schemas = spawn_blocking(move || cache.admit(description))
            .await
            .map_err(cut_short)?;
        schemas.map(Arc::new).map_err(|cause| {
            ProviderDiagnostic::error(
                "Invalid provider schema",
                format!("{} has a fault: {cause}.", self.source),
            )
        })
    }

    fn look_up(&self) -> (SchemaCache, Option<Schemas>) {
        let binary = match &self.origin {
            Origin::Binary(path) => Some(path.as_path()),
            Origin::Reattached(_) | Origin::Missing => None,
        };
        let cache = SchemaCache::new(self.cache.clone(), binary, std::env::vars_os());
        let cached = cache.look_up();
        (cache, cached)
    }

    /// Borrows a process, which then goes to the next `take`.
    async fn describe(&self, era: u64) -> Result<Description> {
        let launch = self.lend(era)?;
        let fetched = in_time(Description::fetch(&*launch.connection().await?)).await;
        let description =
            fetched.map_err(|cause| cannot_start(&self.source, &format!("{cause}.")))??;
        launch.described.store(true, Ordering::Relaxed);
        let mut launches = locked(&self.launches);
        if launches.era == era {
            launches.idle.push_front(launch);
            launches.is_lent = false;
        }
        Ok(description)
    }

    pub async fn stop(&self) {
        let all = locked(&self.launches).all.clone();
        join_all(all.iter().map(|launch| launch.stop())).await;
    }

    pub async fn shutdown(&self) {
        let all = {
            let mut launches = locked(&self.launches);
            launches.era += 1;
            launches.is_lent = false;
            launches.idle.drain(..).for_each(|launch| launch.kill());
            launches.all.clone()
        };
        locked(&self.schemas)
            .take_if(|schemas| !matches!(schemas.clone().now_or_never(), Some(Ok(_))));
        join_all(all.iter().map(|launch| launch.close())).await;
    }

    pub fn kill(&self) {
        let mut launches = locked(&self.launches);
        launches.era += 1;
        launches.all.iter().for_each(|launch| launch.kill());
    }

    #[cfg(test)]
    pub(super) fn launched(&self) -> Vec<bool> {
        locked(&self.launches)
            .all
            .iter()
            .map(|launch| launch.described.load(Ordering::Relaxed))
            .collect()
    }
}
