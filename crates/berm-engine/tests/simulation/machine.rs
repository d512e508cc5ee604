//! Runs the real engine and journal on one thread, in an order that a seed decides.

use crate::cloud::{Cloud, Luck, World, text};
use crate::design::Design;
use crate::disk::{MemoryDisk, Platter};
use berm_engine::{Engine, EngineOptions, Interrupt, PlanOptions};
use berm_plan::{Event, Operation, Plan};
use berm_provider::Catalog;
use berm_state::{Loaded, LockRequest, Session, State, StateFile};
use fastrand::Rng;
use futures::FutureExt;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// All that outlasts a run.
#[derive(Clone, Default)]
pub struct Scene {
    pub disk: Platter,
    pub world: World,
    /// By id, each object as it was when the engine reported it complete. `None` if it was reported destroyed.
    pub acknowledged: BTreeMap<String, Option<berm_value::Value>>,
}

pub struct Machine<'a> {
    pub cloud: &'a Cloud,
    pub catalog: &'a Catalog,
    pub design: &'a Design,
    pub parallelism: usize,
}

fn now<T>(work: impl Future<Output = T>) -> T {
    work.now_or_never().expect("only changes and commits wait")
}

pub fn open(disk: &MemoryDisk, locked: bool) -> berm_state::Result<Session> {
    let request = locked.then(|| LockRequest {
        operation: "simulation".into(),
        timeout: Duration::ZERO,
    });
    now(berm_state::open_on(
        StateFile::new("state"),
        Arc::new(disk.clone()),
        request.as_ref(),
    ))
}

impl Scene {
    pub fn read(&self) -> Result<Loaded, String> {
        let session =
            open(&MemoryDisk::new(self.disk.clone()), false).map_err(|error| error.to_string())?;
        Ok(session.loaded().clone())
    }
}

impl Machine<'_> {
    fn engine<'a>(
        &'a self,
        state: &State,
        interrupt: Interrupt,
        events: &'a dyn Fn(Event),
    ) -> Engine<'a> {
        let options = EngineOptions {
            workspace: "default".into(),
            original_folder: ".".into(),
            parallelism: Some(self.parallelism),
            start_providers: false,
            advisor: None,
            stand_ins: None,
            in_doubt: Vec::new(),
            interrupt,
            events,
        };
        now(Engine::new(
            &self.design.config,
            state,
            self.catalog,
            options,
        ))
        .unwrap()
    }

    pub fn plan(&self, world: &World, state: &State) -> Result<Plan, String> {
        *self.cloud.world() = world.clone();
        let (plan, diagnostics) = now(self
            .engine(state, Interrupt::default(), &drop)
            .plan(state, &PlanOptions::default()));
        if diagnostics.has_errors() {
            Err(format!("planning failed: {diagnostics:?}"))
        } else {
            Ok(plan)
        }
    }

    /// Applies until the end or the disk's fault, and says whether all went well. If `unlucky`, providers also fail
    /// and the user interrupts. The doubts of earlier runs are kept.
    pub fn apply(&self, scene: &mut Scene, plan: &Plan, mut random: Rng, unlucky: bool) -> bool {
        *self.cloud.world() = scene.world.clone();
        let disk = MemoryDisk::new(scene.disk.clone());
        let acknowledged = RefCell::new(&mut scene.acknowledged);
        let targets = RefCell::new(BTreeMap::new());
        let events = |event| match event {
            Event::Started {
                slot,
                operation: Operation::Delete,
                id: Some((_, id)),
            } => {
                targets.borrow_mut().insert(slot, id);
            }
            Event::Finished {
                slot,
                operation,
                id,
                ..
            } => {
                let id = if operation == Operation::Delete {
                    targets.borrow()[&slot].clone()
                } else {
                    id.unwrap().1
                };
                let thing = self.cloud.world().things.get(&id).cloned();
                assert!(
                    thing
                        .iter()
                        .all(|thing| text(thing, "name") == slot.address.to_string())
                );
                acknowledged.borrow_mut().insert(id, thing);
            }
            _ => {}
        };
        let mut run = || {
            let (journal, mut queue) =
                berm_state::Journal::begin_with_queue(open(&disk, true).ok()?).ok()?;
            let interrupt = Interrupt::default();
            let engine = self.engine(&plan.prior_state, interrupt.clone(), &events);
            let mut work = std::pin::pin!(async {
                let (_, diagnostics) = engine.apply(plan, &BTreeMap::new(), &journal).await;
                journal.finish().await.is_ok() && !diagnostics.has_errors()
            });
            for _ in 0..100_000 {
                if disk.platter().is_dead() {
                    return None;
                }
                if let Poll::Ready(succeeded) =
                    work.as_mut().poll(&mut Context::from_waker(Waker::noop()))
                {
                    return Some(succeeded);
                }
                let mut waiting = self.cloud.waiting.lock().unwrap();
                match random.u8(..100) {
                    0 if unlucky => interrupt.raise(),
                    1..10 => queue.snapshot(),
                    10..70 if !waiting.is_empty() => {
                        let luck = match random.usize(..12) {
                            0 if unlucky => Luck::Error,
                            1 if unlucky => Luck::Silence,
                            _ => Luck::Good,
                        };
                        let call = random.usize(..waiting.len());
                        waiting.remove(call).send(luck).ok();
                    }
                    _ => queue.commit(),
                }
            }
            panic!("the apply never ends");
        };
        let succeeded = run().unwrap_or(false);
        self.cloud.waiting.lock().unwrap().clear();
        (scene.disk, scene.world) = (disk.platter().clone(), self.cloud.world().clone());
        scene.disk.fault = None;
        succeeded
    }
}
