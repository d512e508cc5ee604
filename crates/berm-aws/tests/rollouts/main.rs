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

/// Each of these seeds has shown a fault, with so many stops.
#[test]
fn faults_that_were_found_stay_mended() {
    let seeds = [
        (
            3805,
            8,
            "a revert deletes a gateway that a route still uses",
        ),
        (4904, 8, "a revert deletes a table that a subnet still uses"),
        (27105, 8, "an entry with two owners is deleted twice"),
        (
            20103,
            8,
            "a subnet keeps the ACL that a cut-off create gave it",
        ),
        (
            40020,
            8,
            "a subnet keeps the table that a cut-off create gave it",
        ),
        (
            42331,
            8,
            "a gateway whose create was cut off keeps its address",
        ),
        (27106, 8, "a swap into a module cannot be resumed"),
        (41674, 8, "a rule is added to a group that is gone"),
        (41000, 8, "a step waits for a rule that only the state has"),
        (
            42423,
            8,
            "a temporary attachment ends a membership that stays",
        ),
        (
            51867,
            8,
            "a held group is deleted while another that goes names it",
        ),
        (
            53390,
            8,
            "a new rule and an old route open a way for an unknown member",
        ),
        (
            53467,
            8,
            "groups that list each other are not replaced together",
        ),
        (
            100563,
            8,
            "a member that the target leaves out stays in the stand-in",
        ),
        (
            102150,
            8,
            "under a target, a found group keeps the rule that AWS gave it",
        ),
        (
            103213,
            8,
            "a group whose create was cut off stays, where no order is safe",
        ),
        (
            105348,
            8,
            "under a target, a step waits for a rule that names a deleted group",
        ),
        (
            200070,
            usize::MAX,
            "under a target, a copied rule loses its owner",
        ),
        (
            500212,
            usize::MAX,
            "under a target, a stored rule of a deleted group is copied",
        ),
        (
            110110,
            0,
            "a new rule meets an entry that is still in force",
        ),
        (
            302740,
            8,
            "the end of an old rule takes its successor out of the state",
        ),
        (
            303746,
            8,
            "a revert deletes a gateway before a temporary route to it",
        ),
        (42310, 8, "a route to a deleted gateway is taken to work"),
        (
            40178,
            0,
            "a subnet turns to a table whose routes are not in force",
        ),
        (
            803601,
            1,
            "a range that is admitted anyway hides an opening for an unknown member",
        ),
        (
            809335,
            0,
            "a group in a ring is made before what its peer refers to",
        ),
        (
            1001116,
            0,
            "a member that moves meets an unknown one through a rule that is yet to go",
        ),
        (
            1002955,
            1,
            "a tainted attachment is detached and attached again",
        ),
        (
            1012757,
            0,
            "a new rule admits unknown members whom an entry is yet to shut out",
        ),
        (600425, 0, "a twin repeats a rule that is changed in place"),
        (40354, 0, "a rule that is handed on keeps its description"),
        (41032, 0, "an entry of a prefix list is taken out twice"),
        (41493, 0, "a group is deleted while a held group names it"),
    ];
    for (seed, stops, fault) in seeds {
        assert_eq!(
            simulate(1, seed, stops, true).1,
            Vec::<String>::new(),
            "{fault}"
        );
    }
}

/// A resumed rollout needs a rule that would open something only for members which the new group does not have.
#[test]
fn a_group_without_unknown_members_needs_no_excuse() {
    let (totals, failures) = simulate(1, 40441, 8, true);
    assert_eq!((totals.excused, failures), (0, Vec::new()));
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
