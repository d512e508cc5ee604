//! One provider process for each provider configuration.

use crate::reads::{Lanes, MAX_LANE_WIDTH, Priority};
use berm_address::{ProviderConfig, ProviderSource};
use berm_provider::{Catalog, ConfigValidation, FunctionError, Provider};
use berm_value::Value;
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Credentials that a provider makes when it is configured expire, often after 15 minutes. So an apply or a round takes
/// over only a process that was configured this recently.
const MAX_REUSE_AGE: Duration = Duration::from_secs(60);

/// How many objects one provider configuration works on at once, unless the user limits the whole run.
const DEFAULT_PARALLELISM: usize = 10;

pub(crate) struct Connections<'a> {
    catalog: &'a Catalog,
    parallelism: Option<usize>,
    /// What the advisor knows of each provider.
    validations: HashMap<ProviderSource, ConfigValidation>,
    runtime: Handle,
    processes: Mutex<Processes>,
    limits: Mutex<HashMap<Option<ProviderConfig>, Arc<Semaphore>>>,
    lanes: Mutex<HashMap<ProviderConfig, Arc<Lanes>>>,
}

#[derive(Default)]
struct Processes {
    /// The first process of each provider. It validates and calls functions, and the first configuration takes it.
    first: HashMap<ProviderSource, Arc<dyn Provider>>,
    taken: HashSet<ProviderSource>,
    configured: HashMap<ProviderConfig, Configured>,
}

struct Configured {
    provider: Arc<dyn Provider>,
    config: Value,
    /// By the wall clock, which also runs while the machine sleeps. `None` once the process may not be reused.
    at: Option<SystemTime>,
}

impl<'a> Connections<'a> {
    pub fn new(
        catalog: &'a Catalog,
        parallelism: Option<usize>,
        validations: HashMap<ProviderSource, ConfigValidation>,
    ) -> Self {
        let parallelism = parallelism.map(|limit| limit.clamp(1, Semaphore::MAX_PERMITS));
        Self {
            catalog,
            parallelism,
            validations,
            runtime: Handle::current(),
            processes: Mutex::default(),
            limits: Mutex::default(),
            lanes: Mutex::default(),
        }
    }

    fn start(&self, source: &ProviderSource) -> Arc<dyn Provider> {
        match self.validations.get(source) {
            Some(validation) => self.catalog.start_with(source, *validation),
            None => self.catalog.start(source),
        }
    }

    /// A process for calls that need no configuration.
    pub fn any(&self, source: &ProviderSource) -> Arc<dyn Provider> {
        self.processes
            .lock()
            .first
            .entry(source.clone())
            .or_insert_with(|| self.start(source))
            .clone()
    }

    /// Starts processes, so that each of `addresses` finds one ready when it is configured.
    pub fn prestart<'p>(&self, addresses: impl IntoIterator<Item = &'p ProviderConfig>) {
        let processes = self.processes.lock();
        let mut counts = HashMap::new();
        for address in addresses
            .into_iter()
            .filter(|address| !processes.configured.contains_key(address))
        {
            *counts.entry(&address.source).or_insert(0_usize) += 1;
        }
        for (source, count) in counts {
            let has_spare =
                processes.first.contains_key(source) && !processes.taken.contains(source);
            self.catalog
                .prestart(source, count - usize::from(has_spare));
        }
    }

    /// A process that has never been configured, which from now on stands for `address`. The one before it ends.
    pub fn fresh(&self, address: &ProviderConfig, config: Value) -> Arc<dyn Provider> {
        self.release(address);
        let is_first = self.processes.lock().taken.insert(address.source.clone());
        let provider = if is_first {
            self.any(&address.source)
        } else {
            self.start(&address.source)
        };
        let configured = Configured {
            provider: provider.clone(),
            config,
            at: Some(SystemTime::now()),
        };
        self.processes
            .lock()
            .configured
            .insert(address.clone(), configured);
        provider
    }

    /// Ends the process of a configuration that has no more work. The catalog's shutdown waits for that.
    pub fn release(&self, address: &ProviderConfig) {
        let mut processes = self.processes.lock();
        let Some(Configured { provider, .. }) = processes.configured.remove(address) else {
            return;
        };
        if processes
            .first
            .get(&address.source)
            .is_some_and(|first| Arc::ptr_eq(first, &provider))
        {
            processes.first.remove(&address.source);
            processes.taken.remove(&address.source);
        }
        self.runtime.spawn(async move { provider.close().await });
    }

    pub fn configured(&self, address: &ProviderConfig) -> Option<Arc<dyn Provider>> {
        self.processes
            .lock()
            .configured
            .get(address)
            .map(|configured| configured.provider.clone())
    }

    /// The values that the process of `address` was configured with.
    pub fn config(&self, address: &ProviderConfig) -> Option<Value> {
        self.processes
            .lock()
            .configured
            .get(address)
            .map(|configured| configured.config.clone())
    }

    /// Whether the process of `address` was configured with these values, and not long ago.
    pub fn is_reusable(&self, address: &ProviderConfig, config: &Value) -> bool {
        let processes = self.processes.lock();
        let Some(configured) = processes.configured.get(address) else {
            return false;
        };
        configured.config == *config
            && configured
                .at
                .is_some_and(|at| is_recent(at, SystemTime::now()))
    }

    pub fn forbid_reuse(&self) {
        for configured in self.processes.lock().configured.values_mut() {
            configured.at = None;
        }
    }

    /// How many permits each limit has.
    pub fn width(&self) -> usize {
        self.parallelism.unwrap_or(DEFAULT_PARALLELISM)
    }

    pub fn limit(&self, address: &ProviderConfig) -> Arc<Semaphore> {
        // A limit from the user may stand for a quota that all providers draw on.
        let key = self.parallelism.is_none().then(|| address.clone());
        self.limits
            .lock()
            .entry(key)
            .or_insert_with(|| Arc::new(Semaphore::new(self.width())))
            .clone()
    }

    /// Whether the user has asked for more work at once than the default.
    pub fn is_widened(&self) -> bool {
        self.width() > DEFAULT_PARALLELISM
    }

    pub fn paced_width(&self) -> usize {
        self.parallelism.unwrap_or(MAX_LANE_WIDTH)
    }

    pub fn lanes(&self, address: &ProviderConfig) -> Arc<Lanes> {
        self.lanes
            .lock()
            .entry(address.clone())
            .or_default()
            .clone()
    }

    /// Waits until there is room for a paced read that makes so many calls.
    pub async fn paced_turn(
        &self,
        address: &ProviderConfig,
        calls: usize,
        priority: Priority,
    ) -> Option<OwnedSemaphorePermit> {
        // A limit from the user holds for paced reads too.
        if self.parallelism.is_some() {
            return self.limit(address).acquire_owned().await.ok();
        }
        self.lanes(address).turn(calls, priority).await
    }

    /// Blocks this thread, since evaluation is synchronous.
    pub fn call_function(
        &self,
        source: &ProviderSource,
        name: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, FunctionError> {
        berm_provider::block_on(
            &self.runtime,
            self.any(source).call_function(name, &arguments),
        )
        .unwrap_or_else(|error| {
            Err(FunctionError {
                argument: None,
                message: error.to_string(),
            })
        })
    }
}

/// A clock that was set back says nothing of the age.
fn is_recent(configured_at: SystemTime, now: SystemTime) -> bool {
    now.duration_since(configured_at)
        .is_ok_and(|age| age <= MAX_REUSE_AGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_recent_configuration_is_reused() {
        let minute = |count: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(60 * count);
        assert!(is_recent(minute(10), minute(11)));
        assert!(!is_recent(minute(10), minute(12)));
        assert!(!is_recent(minute(10), minute(9)));
    }
}
