//! A deterministic simulation of applies that are cut off. `docs/concepts/durability.md` says what it covers.
//!
//! `BERM_SIMULATION=SCHEDULES[,FIRST_SEED]` sets how many schedules are run.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod adapter;
mod cloud;
mod computed_blocks;
mod design;
mod disk;
mod machine;
mod prefetch;
mod refusals;

use berm_address::ProviderSource;
use berm_provider::{Catalog, Schemas};
use berm_state::{Attributes, Loaded, State};
use berm_value::json;
use cloud::{Cloud, text};
use design::Design;
use disk::{Fault, OmittedSync};
use fastrand::Rng;
use machine::{Machine, Scene};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const FAULTS: [Fault; 4] = [
    Fault::PowerCut,
    Fault::Kill,
    Fault::DiskFull,
    Fault::OneError,
];

type Verdict<T = ()> = Result<T, String>;

#[derive(Debug, Default, PartialEq)]
struct Totals {
    seeds: usize,
    schedules: usize,
    with_results_replayed: usize,
    with_unknown_objects: usize,
    with_torn_state: usize,
    /// Schedules of one seed that end in the same state and the same world share their next apply.
    distinct_endings: usize,
}

fn require(condition: bool, problem: impl FnOnce() -> String) -> Verdict {
    if condition { Ok(()) } else { Err(problem()) }
}

fn by_id(state: &State) -> BTreeMap<String, &Attributes> {
    state
        .objects()
        .map(|(_, _, object)| (object.attributes.string("id").unwrap(), &object.attributes))
        .collect()
}

fn stored(thing: &berm_value::Value) -> Attributes {
    Attributes::Json(json::encode(thing, &thing.ty()).unwrap())
}

/// Everything acknowledged is known, and everything else that exists is named as in doubt.
fn check(scene: &Scene) -> Verdict<Loaded> {
    let loaded = scene.read()?;
    let known = by_id(&loaded.state);
    let recovery = &loaded.recovery;
    require(recovery.conflicts.is_empty(), || {
        format!("{:?} conflict with nobody's work", recovery.conflicts)
    })?;
    for (id, reported) in &scene.acknowledged {
        let holds = match (reported, scene.world.things.get(id)) {
            (None, _) => !known.contains_key(id),
            (Some(reported), Some(thing)) if reported == thing => {
                known.get(id) == Some(&&stored(thing))
            }
            // A later change that was never reported may be known or not.
            (Some(_), thing) => thing.is_none() || known.contains_key(id),
        };
        require(holds, || {
            format!("the acknowledged result for {id} is lost")
        })?;
    }
    for (id, thing) in scene
        .world
        .things
        .iter()
        .filter(|(id, _)| !known.contains_key(*id))
    {
        let is_named = recovery
            .in_doubt
            .iter()
            .any(|address| address.to_string() == text(thing, "name"));
        require(is_named, || {
            format!("{id} exists, and is neither known nor in doubt")
        })?;
    }
    Ok(loaded)
}

/// The user deletes each object in doubt. One apply must then leave exactly what the configuration asks for.
fn converge(machine: &Machine, mut scene: Scene, state: &State, random: Rng) -> Verdict {
    let known = by_id(state);
    scene.world.things.retain(|id, _| known.contains_key(id));
    let plan = machine.plan(&scene.world, state)?;
    require(machine.apply(&mut scene, &plan, random, false), || {
        "the next apply failed".into()
    })?;
    let state = check(&scene)?.state;
    let mut names: Vec<_> = scene
        .world
        .things
        .values()
        .map(|thing| text(thing, "name"))
        .collect();
    names.sort();
    require(names == machine.design.names, || {
        format!("the next apply left {names:?}")
    })?;
    require(by_id(&state).keys().eq(scene.world.things.keys()), || {
        "the state and the world differ".into()
    })?;
    require(!machine.plan(&scene.world, &state)?.has_changes(), || {
        "the next apply left changes".into()
    })
}

/// What the run under test begins with: nothing, a finished apply, or one that was itself cut off.
fn prologue(machine: &Machine, omitted: Option<OmittedSync>, random: &mut Rng) -> Verdict<Scene> {
    let mut scene = Scene::default();
    scene.disk.omitted = omitted;
    if random.u8(..8) > 0 {
        let plan = machine.plan(&scene.world, &State::default())?;
        scene.disk.fault = random
            .bool()
            .then(|| (random.usize(..40), FAULTS[random.usize(..4)]));
        let was_cut = matches!(scene.disk.fault, Some((_, Fault::PowerCut)));
        machine.apply(&mut scene, &plan, random.fork(), false);
        if was_cut {
            scene.disk.cut_power(random);
        }
    }
    Ok(scene)
}

/// One configuration and one order of events, with each kind of fault at each step of the disk in turn.
fn explore(machine: &Machine, mut start: Scene, random: &mut Rng, totals: &mut Totals) -> Verdict {
    let loaded = check(&start)?;
    // An object in doubt that is about to be made again must go first. The others must stay in doubt.
    let known = by_id(&loaded.state);
    start.world.things.retain(|id, thing| {
        known.contains_key(id) || !machine.design.names.contains(&text(thing, "name"))
    });
    let plan = machine.plan(&start.world, &loaded.state)?;
    let order = random.fork();
    let unlucky = random.u8(..3) == 0;
    let mut whole = start.clone();
    machine.apply(&mut whole, &plan, order.clone(), unlucky);
    let has_state_file =
        start.disk.is_durable("state") && loaded.exists && loaded.recovery == Default::default();
    let mut endings = BTreeSet::new();
    for (step, fault) in
        (start.disk.steps..=whole.disk.steps).flat_map(|step| FAULTS.map(|fault| (step, fault)))
    {
        let mut schedule = || {
            let mut scene = start.clone();
            scene.disk.fault = Some((step, fault));
            machine.apply(&mut scene, &plan, order.clone(), unlucky);
            if fault != Fault::Kill {
                scene.disk.cut_power(random);
            }
            let Loaded {
                state, recovery, ..
            } = check(&scene)?;
            totals.schedules += 1;
            totals.with_results_replayed += usize::from(recovery.replayed > 0);
            totals.with_torn_state += usize::from(recovery.is_torn);
            // A Terraform that waits for the lock has the former file open.
            let is_same_file = scene.disk.inode("state") == start.disk.inode("state");
            require(is_same_file || !has_state_file, || {
                "the state file was replaced".into()
            })?;
            let known = by_id(&state);
            totals.with_unknown_objects +=
                usize::from(scene.world.things.keys().any(|id| !known.contains_key(id)));
            let objects = state
                .objects()
                .map(|(slot, _, object)| (slot.address, slot.deposed.is_some(), object));
            let objects: BTreeSet<_> = objects.map(|object| format!("{object:?}")).collect();
            let things: Vec<_> = scene.world.things.values().map(stored).collect();
            if !endings.insert((
                objects,
                format!("{things:?} {:?} {}", recovery.in_doubt, recovery.is_torn),
            )) {
                return Ok(());
            }
            converge(machine, scene, &state, order.clone())
        };
        schedule().map_err(|problem| format!("{fault:?} at step {step}: {problem}"))?;
    }
    totals.distinct_endings += endings.len();
    Ok(())
}

fn simulate(schedules: usize, first_seed: u64, omitted: Option<OmittedSync>) -> Verdict<Totals> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let _entered = runtime.enter();
    let cloud = Arc::new(Cloud::default());
    let schemas = Schemas::default().with_managed("sim_thing", cloud::schema);
    let catalog = Catalog::in_process(
        ProviderSource::implied("sim"),
        schemas,
        Arc::new(adapter::Adapter(cloud.clone())),
    );
    let mut totals = Totals::default();
    while totals.schedules < schedules {
        let seed = first_seed + totals.seeds as u64;
        let random = &mut Rng::with_seed(seed);
        let first = Design::random(random);
        let second = Design::random(random);
        let parallelism = random.usize(1..4);
        let machine = |design| Machine {
            cloud: &cloud,
            catalog: &catalog,
            design,
            parallelism,
        };
        prologue(&machine(&first), omitted, random)
            .and_then(|scene| explore(&machine(&second), scene, random, &mut totals))
            .map_err(|problem| {
                format!(
                    "seed {seed}: {problem}\n\n{}\nand then\n\n{}",
                    first.text, second.text
                )
            })?;
        totals.seeds += 1;
    }
    Ok(totals)
}

#[test]
fn nothing_acknowledged_is_lost_and_the_next_apply_converges() {
    let setting = std::env::var("BERM_SIMULATION").unwrap_or("2000".into());
    let (schedules, seed) = setting.split_once(',').unwrap_or((&setting, "0"));
    let totals = simulate(schedules.parse().unwrap(), seed.parse().unwrap(), None)
        .unwrap_or_else(|why| panic!("{why}"));
    println!("{totals:?}");
    assert!(
        totals.with_results_replayed > 0
            && totals.with_unknown_objects > 0
            && totals.with_torn_state > 0,
        "{totals:?}"
    );
}

#[test]
fn a_seed_decides_everything() {
    assert_eq!(
        simulate(300, 7, None).unwrap(),
        simulate(300, 7, None).unwrap()
    );
}

#[test]
fn leaving_out_any_kind_of_sync_is_noticed() {
    for omitted in [
        OmittedSync::Journal,
        OmittedSync::Snapshot,
        OmittedSync::Pending,
        OmittedSync::Folder,
    ] {
        let problem = simulate(2000, 0, Some(omitted)).expect_err("a sync was left out");
        println!("{omitted:?}: {}", problem.lines().next().unwrap());
    }
}
