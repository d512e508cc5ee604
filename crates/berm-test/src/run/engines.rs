//! Gives each run an engine, and ends the providers' processes when they are no longer needed.

use crate::Harness;
use crate::mock::{self, Cast, Script};
use berm_config::Config;
use berm_diagnostic::Diagnostics;
use berm_engine::{Engine, Interrupt};
use berm_state::State;
use std::cell::{Cell, RefCell};

/// Starting a provider can take longer than a run. So runs that follow each other on one configuration share an engine,
/// and with it the processes.
pub(crate) struct Engines<'a> {
    harness: &'a Harness<'a>,
    /// That of the kept engine.
    cast: &'a Cast,
    kept: RefCell<Option<Kept<'a>>>,
    busy: Cell<usize>,
}

struct Kept<'a> {
    config: &'a Config,
    is_mocked: bool,
    engine: Engine<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Run,
    /// Goes on after an interrupt.
    CleanUp,
}

impl<'a> Engines<'a> {
    pub fn new(harness: &'a Harness<'a>, cast: &'a Cast) -> Self {
        Self {
            harness,
            cast,
            kept: RefCell::default(),
            busy: Cell::default(),
        }
    }

    /// `work` also gets the warnings of the test file's providers.
    pub(super) async fn with<T>(
        &self,
        script: &Script<'_>,
        config: &'a Config,
        state: &State,
        purpose: Purpose,
        work: impl AsyncFnOnce(&Engine<'_>, Diagnostics) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        let is_mocked = mock::is_mocked(script.file, script.run, config);
        let interrupt = if purpose == Purpose::Run {
            self.harness.interrupt.clone()
        } else {
            Interrupt::default()
        };
        let perform = async |engine: &Engine<'_>, cast: &Cast| {
            let prepared = cast
                .prepare(script, engine, state, self.harness.catalog)
                .await;
            let result = async { work(engine, prepared?).await }.await;
            cast.dismiss().await;
            result
        };
        if !script.run.parallel && purpose == Purpose::Run && has_steady_providers(script) {
            let engine = match self.take_kept(config, is_mocked, state).await {
                Some(engine) => engine,
                None => {
                    self.harness
                        .engine(config, state, self.cast, is_mocked, interrupt)
                        .await?
                }
            };
            let result = perform(&engine, self.cast).await;
            self.kept.replace(Some(Kept {
                config,
                is_mocked,
                engine,
            }));
            return result;
        }
        self.busy.update(|busy| busy + 1);
        let cast = Cast::default();
        let engine = self
            .harness
            .engine(config, state, &cast, is_mocked, interrupt)
            .await;
        let result = async { perform(&engine?, &cast).await }.await;
        cast.close().await;
        self.busy.update(|busy| busy - 1);
        self.release().await;
        result
    }

    async fn take_kept(
        &self,
        config: &Config,
        is_mocked: bool,
        state: &State,
    ) -> Option<Engine<'a>> {
        let kept = self.kept.take()?;
        let known = kept.engine.graph().used_providers();
        let serves_state = state
            .resources
            .values()
            .all(|resource| known.contains(&resource.provider));
        if std::ptr::eq(kept.config, config) && kept.is_mocked == is_mocked && serves_state {
            return Some(kept.engine);
        }
        self.release().await;
        None
    }

    /// Ends every process, unless a parallel run is still at work.
    pub async fn release(&self) {
        if self.busy.get() == 0 {
            self.kept.take();
            self.cast.close().await;
            self.harness.catalog.shutdown().await;
        }
    }
}

/// Whether every provider that the engine itself configures has a block that no run can change.
fn has_steady_providers(
    &Script {
        file, run, config, ..
    }: &Script,
) -> bool {
    let given = mock::providers(file, run, config);
    config.modules().all(|(path, module)| {
        let mut changing = module
            .providers
            .values()
            .filter(|block| !block.body.traversals().is_empty());
        changing.all(|block| {
            config
                .resolve_provider(path, &block.name)
                .is_some_and(|provider| given.contains_key(&provider))
        })
    })
}
