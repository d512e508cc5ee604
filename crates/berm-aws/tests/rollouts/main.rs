//! A seeded simulation of rollouts on an EC2 in memory. `docs/concepts/durability.md` says what it covers.
//!
//! `BERM_SIMULATION=SCHEDULES[,FIRST_SEED[,STOPS]]` sets how many schedules are run, and how many of each seed's stops.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../../../berm-engine/tests/simulation/adapter.rs"]
mod adapter;
mod design;
/// The engine's simulation has the faults of the disk, so they are not used here.
#[allow(dead_code)]
#[path = "../../../berm-engine/tests/simulation/disk.rs"]
mod disk;
mod ec2;
mod edits;
mod explore;
mod hcl;
mod judge;
mod machine;
mod network;
mod paths;
mod promise;
mod provider;
mod time;
mod variations;

use machine::Machine;

/// The allocator of the `berm` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Debug, Default)]
struct Totals {
    seeds: u64,
    /// The seeds whose first plan is a rollout.
    with_steps: usize,
    /// Each is a whole apply, or one that stops in a scene of its own and is then resumed or reverted.
    schedules: usize,
    reverted: usize,
    applies: usize,
    /// After each, the judge has sent its packets.
    writes: usize,
    /// The applies that broke the promise as their plan had announced.
    excused: usize,
    over_quota: usize,
    /// The schedules in which routes, NAT gateways or ACLs change.
    with_paths: usize,
    /// The kills after which the user had to delete a table, an ACL or an address that berm cannot find.
    with_strays: usize,
    /// The schedules that begin with an apply under `-target`.
    targeted: usize,
}

/// Goes on after a seed has failed, prints the story of each that has, and gives its first line.
fn simulate(
    schedules: usize,
    first_seed: u64,
    stops: usize,
    is_advised: bool,
) -> (Totals, Vec<String>) {
    let mut totals = Totals::default();
    let mut failures = Vec::new();
    while totals.schedules + failures.len() < schedules {
        // The engine only hands it the closing of providers, which is dropped with it.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap();
        let _entered = runtime.enter();
        let seed = first_seed + totals.seeds;
        if let Err(story) =
            explore::explore(&Machine::new(is_advised), seed, true, stops, &mut totals)
        {
            println!("{story}");
            failures.extend(story.lines().next().map(str::to_owned));
        }
        totals.seeds += 1;
    }
    (totals, failures)
}

#[test]
fn rollouts_keep_the_promise_wherever_they_stop() {
    let setting = std::env::var("BERM_SIMULATION").unwrap_or("160,0,3".into());
    let numbers: Vec<usize> = setting
        .split(',')
        .map(|number| number.parse().unwrap())
        .collect();
    let first_seed = numbers.get(1).copied().unwrap_or(0) as u64;
    let (totals, failures) = simulate(
        numbers[0],
        first_seed,
        numbers.get(2).copied().unwrap_or(usize::MAX),
        true,
    );
    println!("{totals:?}");
    assert!(failures.is_empty(), "{failures:#?}");
}

/// Two groups exchange their addresses and a create fails; a rule must go before a move.
#[test]
fn hard_cases_need_no_excuse() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let _entered = runtime.enter();
    let mut totals = Totals::default();
    for seed in [10300, 377] {
        if let Err(story) =
            explore::explore(&Machine::new(true), seed, false, usize::MAX, &mut totals)
        {
            panic!("{story}");
        }
    }
    assert_eq!(totals.excused, 0);
}

/// After a kill, the state does not know that a route uses a new gateway, or that a subnet uses a new table.
#[test]
fn a_revert_turns_away_from_what_it_deletes() {
    for seed in [3805, 4904] {
        assert_eq!(simulate(1, seed, 8, true).1, Vec::<String>::new());
    }
}

/// After a kill, an ACL's inline list and a temporary resource both hold an entry that must go.
#[test]
fn an_entry_with_two_owners_is_deleted_once() {
    assert_eq!(simulate(1, 27105, 8, true).1, Vec::<String>::new());
}

#[test]
fn the_judge_notices_what_an_apply_without_steps_cuts() {
    let (_, failures) = simulate(20, 0, 0, false);
    assert!(
        failures
            .iter()
            .any(|failure| failure.contains("traffic is cut")),
        "{failures:?}"
    );
}
