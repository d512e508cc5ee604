//! Runs the real engine, advisor and journal on one thread, against the EC2 in memory.

use crate::adapter::Adapter;
use crate::disk::{MemoryDisk, Platter};
use crate::ec2::{Ec2, Version, Weather};
use crate::network::Network;
use crate::provider::{AwsProvider, schemas};
use crate::time::Time;
use berm_address::{ProviderSource, ResourceInstance, Selector};
use berm_aws::Aws;
use berm_config::Config;
use berm_diagnostic::Diagnostics;
use berm_engine::{Engine, EngineOptions, Interrupt, PlanOptions};
use berm_plan::Plan;
use berm_provider::Catalog;
use berm_state::{Disk, Entry, Journal, Loaded, LockRequest, Session, StateFile};
use fastrand::Rng;
use futures::FutureExt;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

/// The state file, like a remote state, lags behind the journal by this much.
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(1);

/// All that outlasts a run. Reads have caught up by the time of the next.
#[derive(Clone, Default)]
pub struct Scene {
    disk: Platter,
    pub network: Arc<Network>,
    loaded: OnceCell<Loaded>,
}

impl Scene {
    fn new(disk: &MemoryDisk, network: Arc<Network>) -> Self {
        Self {
            disk: disk.platter().clone(),
            network,
            loaded: OnceCell::new(),
        }
    }

    pub fn load(&self) -> &Loaded {
        self.loaded.get_or_init(|| {
            open(&MemoryDisk::new(self.disk.clone()), false)
                .loaded()
                .clone()
        })
    }

    /// As another runner finds it.
    pub fn without_journal(&self) -> Self {
        let disk = MemoryDisk::new(self.disk.clone());
        disk.remove(Path::new("state.journal")).ok();
        Self::new(&disk, self.network.clone())
    }
}

fn open(disk: &MemoryDisk, is_locked: bool) -> Session {
    let request = is_locked.then(|| LockRequest {
        operation: "simulation".into(),
        timeout: Duration::ZERO,
    });
    berm_state::open_on(
        StateFile::new("state"),
        Arc::new(disk.clone()),
        request.as_ref(),
    )
    .now_or_never()
    .unwrap()
    .unwrap()
}

/// What decides the course of one apply.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances {
    pub weather: Weather,
    pub parallelism: usize,
    pub seed: u64,
    /// The user interrupts once EC2 has taken so many writes.
    pub interrupt_after: Option<usize>,
}

pub struct Run {
    pub end: Scene,
    pub errors: Vec<String>,
    pub versions: Vec<Version>,
    /// What a kill would have left after each write to EC2 or to the disk, with the number of writes to EC2 so far.
    pub moments: Vec<(usize, Scene)>,
}

pub struct Machine {
    provider: Arc<AwsProvider>,
    catalog: Catalog,
    pub is_advised: bool,
}

impl Machine {
    pub fn new(is_advised: bool) -> Self {
        let provider = Arc::new(AwsProvider::default());
        let catalog = Catalog::in_process(
            ProviderSource::implied("aws"),
            schemas::all(),
            Arc::new(Adapter(provider.clone())),
        );
        Self {
            provider,
            catalog,
            is_advised,
        }
    }

    fn connect(&self, scene: &Scene, weather: Weather, seed: u64) -> Arc<Ec2> {
        let ec2 = Arc::new(Ec2::new(
            scene.network.clone(),
            weather,
            Rng::with_seed(seed),
        ));
        self.provider.connect(ec2.clone());
        ec2
    }

    fn options<'a>(&self, advisor: &'a Aws, loaded: &Loaded) -> EngineOptions<'a> {
        EngineOptions {
            workspace: "default".into(),
            original_folder: ".".into(),
            parallelism: None,
            start_providers: false,
            advisor: if self.is_advised { Some(advisor) } else { None },
            stand_ins: None,
            in_doubt: loaded.recovery.in_doubt.clone(),
            interrupt: Interrupt::default(),
            events: &drop,
        }
    }

    pub fn plan(
        &self,
        config: &Config,
        adopt: bool,
        targets: &[Selector],
        scene: &Scene,
    ) -> (Plan, Diagnostics) {
        let ec2 = self.connect(scene, Weather::CALM, 0);
        let advisor = Aws { adopt };
        let loaded = scene.load();
        let planning = async {
            let engine = Engine::new(
                config,
                &loaded.state,
                &self.catalog,
                self.options(&advisor, loaded),
            )
            .await;
            let options = PlanOptions {
                targets: targets.to_vec(),
                ..PlanOptions::default()
            };
            let engine = engine.unwrap().with_clock(&ec2.time);
            engine.plan(&loaded.state, &options).await
        };
        drive(planning, &ec2.time, || {})
    }

    /// The plan is applied as a saved one is, by an engine that has not made it.
    pub fn apply(
        &self,
        config: &Config,
        plan: &Plan,
        scene: &Scene,
        circumstances: Circumstances,
    ) -> Run {
        let ec2 = self.connect(scene, circumstances.weather, circumstances.seed);
        let disk = MemoryDisk::new(scene.disk.clone());
        let session = open(&disk, true);
        let advisor = Aws::default();
        let parallelism = Some(circumstances.parallelism);
        let options = EngineOptions {
            parallelism,
            ..self.options(&advisor, session.loaded())
        };
        let interrupt = options.interrupt.clone();
        let in_doubt = options.in_doubt.clone();
        let (journal, mut queue) = berm_state::Journal::begin_with_queue(session).unwrap();
        let applying = async {
            let engine = Engine::new(config, &plan.prior_state, &self.catalog, options)
                .await
                .unwrap();
            apply_and_settle(&engine.with_clock(&ec2.time), plan, &journal, &in_doubt).await
        };
        let now = || Scene::new(&disk, ec2.latest());
        let mut moments = Vec::new();
        let mut progress = (0, 0);
        let mut snapshot_due = SNAPSHOT_INTERVAL;
        let diagnostics = drive(applying, &ec2.time, || {
            if circumstances
                .interrupt_after
                .is_some_and(|writes| ec2.writes() >= writes)
            {
                interrupt.raise();
            }
            if ec2.time.elapsed() >= snapshot_due {
                queue.snapshot();
                snapshot_due = ec2.time.elapsed() + SNAPSHOT_INTERVAL;
            }
            // Once before the commit, so that a kill can lose an answer that has arrived.
            for is_committed in [false, true] {
                if is_committed {
                    queue.commit();
                }
                let reached = (ec2.writes(), disk.platter().steps);
                if std::mem::replace(&mut progress, reached) != reached {
                    moments.push((ec2.writes(), now()));
                }
            }
        });
        Run {
            end: now(),
            errors: errors(&diagnostics),
            versions: ec2.versions(),
            moments,
        }
    }
}

pub fn errors(diagnostics: &Diagnostics) -> Vec<String> {
    let errors = diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.is_error());
    errors
        .map(|error| format!("{}: {} {:?}", error.summary, error.detail, error.address))
        .collect()
}

/// Ends the doubts of earlier runs when the `apply` command does.
async fn apply_and_settle(
    engine: &Engine<'_>,
    plan: &Plan,
    journal: &Journal,
    in_doubt: &[ResourceInstance],
) -> Diagnostics {
    let settled = || {
        in_doubt.iter().map(|address| Entry::Settle {
            address: address.clone(),
            deposed: None,
        })
    };
    if !in_doubt.is_empty() && !plan.rollout.has_steps() {
        journal
            .record(
                [Entry::Replace(plan.prior_state.clone())]
                    .into_iter()
                    .chain(settled())
                    .collect(),
            )
            .await
            .unwrap();
    }
    let (_, diagnostics) = engine.apply(plan, &BTreeMap::new(), journal).await;
    if !in_doubt.is_empty() && plan.rollout.has_steps() && !diagnostics.has_errors() {
        journal.record(settled().collect()).await.unwrap();
    }
    journal.finish().await.unwrap();
    diagnostics
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Polls `work` to its end. `between` runs whenever it waits, and time passes only if that does not help.
fn drive<T>(work: impl Future<Output = T>, time: &Time, mut between: impl FnMut()) -> T {
    let woken = Arc::new(Woken(AtomicBool::new(false)));
    let waker = Waker::from(woken.clone());
    let mut work = Box::pin(work);
    loop {
        if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            return result;
        }
        between();
        while !woken.0.swap(false, Ordering::Relaxed) {
            assert!(time.advance(), "the run waits for nothing");
        }
    }
}
