//! Times the analysis of a plan of a large network: `cargo bench -p berm-aws -- [ENDS] [CASE]`.
//!
//! The analysis is all that the advisor does with the drafts, apart from finding an order: foresight, translation, the
//! report and its warnings. The order takes the tactics and the check of each stage. The memory of both is how far the
//! process grows meanwhile, so name one case to measure that.

#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../../../berm-engine/tests/simulation/adapter.rs"]
mod adapter;
mod network;
mod provider;

use adapter::Adapter;
use async_trait::async_trait;
use berm_address::{ProviderSource, ResourceName};
use berm_aws::Aws;
use berm_config::{Config, Snapshot};
use berm_diagnostic::Diagnostic;
use berm_engine::{
    Advisor, Draft, Engine, EngineOptions, Interrupt, ObjectReader, PlanOptions, Review,
};
use berm_plan::Plan;
use berm_provider::Catalog;
use berm_state::State;
use berm_value::Value;
use network::Edit;
use provider::Echo;
use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The allocator of the `berm` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CASES: [(&str, Edit); 5] = [
    ("none", Edit::Queue),
    ("rule", Edit::Rule),
    ("swap", Edit::Swap),
    ("route", Edit::Route),
    ("new", Edit::None),
];

fn main() {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let ends: usize = arguments
        .first()
        .map_or(10_000, |ends| ends.parse().unwrap());
    let (settled, _) = plan(
        ends,
        Edit::None,
        &State::default(),
        Echo::with_known_ids(),
        None,
    );
    let count = |kind: &str| {
        settled
            .changes
            .iter()
            .filter(|change| &**change.address.kind() == kind)
            .count()
    };
    let [instances, groups, rules] = [
        "aws_instance",
        "aws_security_group",
        "aws_security_group_rule",
    ]
    .map(count);
    println!("{instances} ends, {groups} groups, {rules} rules");
    let state = provider::state_after(&settled);
    drop(settled);
    berm_profile::start();
    for (name, edit) in CASES {
        if arguments.get(1).is_some_and(|wanted| wanted != name) {
            continue;
        }
        let advisor = Timed::default();
        let stored = if edit == Edit::None {
            State::default()
        } else {
            state.clone()
        };
        let (plan, total) = plan(ends, edit, &stored, Echo::default(), Some(&advisor));
        let traffic = plan
            .network
            .map(|network| network.traffic)
            .unwrap_or_default();
        let ordering = berm_profile::finish()
            .unwrap()
            .time_in("order the network's changes");
        println!(
            "{name}: {:.2} s for the analysis and {:.2} s for the order, with {:.2} s of CPU and {} MiB; {total:.2} s \
             of CPU for the whole plan; {} steps, {} opens, {} cuts, {} interrupts, {} unchecked",
            (advisor.elapsed.get() - ordering).as_secs_f64(),
            ordering.as_secs_f64(),
            advisor.seconds.get(),
            advisor.mebibytes.get(),
            plan.rollout.steps.len(),
            traffic.opens.len(),
            traffic.cuts.len(),
            traffic.interrupts.len(),
            traffic.unchecked.len(),
        );
    }
}

/// Gives the plan, and the CPU time that it took.
fn plan(
    ends: usize,
    edit: Edit,
    state: &State,
    provider: Echo,
    advisor: Option<&dyn Advisor>,
) -> (Plan, f64) {
    let config =
        Config::from_snapshot(&Snapshot::of_file("main.tf", &network::write(ends, edit))).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let _entered = runtime.enter();
    let provider = Arc::new(Adapter(Arc::new(provider)));
    let catalog = Catalog::in_process(
        ProviderSource::implied("aws"),
        provider::schemas(),
        provider,
    );
    let options = EngineOptions {
        workspace: "default".into(),
        original_folder: ".".into(),
        parallelism: None,
        start_providers: false,
        advisor,
        stand_ins: None,
        in_doubt: Vec::new(),
        interrupt: Interrupt::default(),
        events: &drop,
    };
    let started = cpu_seconds();
    let (plan, diagnostics) = runtime.block_on(async {
        Engine::new(&config, state, &catalog, options)
            .await
            .unwrap()
            .plan(state, &PlanOptions::default())
            .await
    });
    assert!(!diagnostics.has_errors(), "{diagnostics:?}");
    (plan, cpu_seconds() - started)
}

#[derive(Default)]
struct Timed {
    advisor: Aws,
    elapsed: Cell<Duration>,
    seconds: Cell<f64>,
    mebibytes: Cell<u64>,
}

#[async_trait(?Send)]
impl Advisor for Timed {
    fn watches(&self, name: &ResourceName) -> bool {
        self.advisor.watches(name)
    }

    fn late_arguments(&self, name: &ResourceName) -> &'static [&'static str] {
        self.advisor.late_arguments(name)
    }

    fn rewrite(
        &self,
        name: &ResourceName,
        prior: &Value,
        config: &Value,
    ) -> Option<(Value, Diagnostic)> {
        self.advisor.rewrite(name, prior, config)
    }

    async fn review(&self, draft: &Draft<'_>, object_reader: &ObjectReader<'_>) -> Review {
        // This makes Linux forget the peak so far.
        std::fs::write("/proc/self/clear_refs", "5").unwrap();
        let resident = peak_mebibytes();
        let started = cpu_seconds();
        let clock = Instant::now();
        let review = self.advisor.review(draft, object_reader).await;
        self.elapsed.set(self.elapsed.get() + clock.elapsed());
        self.seconds
            .set(self.seconds.get() + cpu_seconds() - started);
        self.mebibytes
            .set(self.mebibytes.get().max(peak_mebibytes() - resident));
        review
    }
}

/// Of all threads. Only Linux tells this, and the peak of memory.
fn cpu_seconds() -> f64 {
    let statistics = std::fs::read_to_string("/proc/self/stat").unwrap();
    let ticks = statistics
        .rsplit(") ")
        .next()
        .unwrap()
        .split(' ')
        .skip(11)
        .take(2);
    ticks
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / 100.0
}

fn peak_mebibytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes: u64 = status
        .split("VmHWM:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    kibibytes / 1024
}
