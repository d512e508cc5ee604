//! Applies one pair of configurations, stops that apply at its steps, and resumes or reverts each time.

use crate::design::{Design, OUTSIDERS, inventory};
use crate::ec2::{OVER_QUOTA, RULE_QUOTA, Weather};
use crate::edits::{Pair, needs_adoption};
use crate::machine::{Circumstances, Machine, Run, Scene, errors};
use crate::network::{Interface, Network};
use crate::{Totals, hcl, promise, variations};
use berm_address::Selector;
use berm_config::{Config, Snapshot};
use berm_plan::Plan;
use fastrand::Rng;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

type Verdict<T = ()> = Result<T, String>;

/// A configuration to reach.
#[derive(Clone)]
struct Goal {
    text: String,
    config: Rc<Config>,
    network: Network,
    adopt: bool,
    targets: Vec<Selector>,
}

#[derive(Clone, Copy, Debug)]
enum Stop {
    /// After so many writes.
    Interrupt(usize),
    /// At this moment of the run.
    Kill(usize),
    KillAndLoseJournal(usize),
    RandomErrors,
    /// The account allows only so many rules more than the fuller of the two configurations has.
    Quota(usize),
}

struct Explorer<'a> {
    machine: &'a Machine,
    seed: u64,
    random: Rng,
    totals: &'a mut Totals,
    /// The plans and calls that have led to the present scene.
    story: Vec<String>,
    /// Whether a plan has warned that a group needs more than the default quota. The user then has that raised.
    needs_more_room: bool,
}

/// Tries up to `max_stops` of the ways in which the apply can stop.
pub fn explore(
    machine: &Machine,
    seed: u64,
    is_varied: bool,
    max_stops: usize,
    totals: &mut Totals,
) -> Verdict {
    let mut random = Rng::with_seed(seed);
    let mut pair = Pair::random(&mut random);
    if is_varied {
        variations::vary(&mut pair, &mut random);
    }
    let first = Goal::new(&pair.first, &pair.second, &pair.outsiders);
    let second = Goal::new(&pair.second, &pair.first, &pair.outsiders);
    let mut explorer = Explorer {
        machine,
        seed,
        random,
        totals,
        story: Vec::new(),
        needs_more_room: false,
    };
    explorer
        .explore(&pair, &first, &second, max_stops)
        .map_err(|problem| {
            let story = explorer.story.join("\n");
            format!(
                "seed {seed}: {problem}\n{:?}\n{story}\n\n{}\nand then\n\n{}",
                pair.edits, first.text, second.text
            )
        })
}

impl Goal {
    fn new(design: &Design, other: &Design, outsiders: &[usize]) -> Self {
        let hcl::Files {
            root: mut text,
            modules,
        } = hcl::write(design);
        let mut snapshot = Snapshot::of_file("main.tf", &text);
        for (name, module) in modules {
            snapshot = snapshot.with_module(&name, &module);
            text += &format!("# {name}/main.tf\n{module}");
        }
        let config = Rc::new(Config::from_snapshot(&snapshot).unwrap());
        let adopt = needs_adoption(other, design);
        Self {
            text,
            config,
            network: design.network(outsiders),
            adopt,
            targets: Vec::new(),
        }
    }
}

impl Explorer<'_> {
    fn explore(&mut self, pair: &Pair, first: &Goal, second: &Goal, max_stops: usize) -> Verdict {
        let start = self.set_up(pair, first)?;
        let plan = self.plan(second, &start)?;
        self.totals.with_steps += usize::from(plan.rollout.has_steps());
        let circumstances = self.circumstances();
        let whole = self.apply(second, &plan, &start, circumstances)?;
        self.check_end(second, &whole)?;
        self.totals.schedules += 1;

        let mut stops = vec![
            Stop::RandomErrors,
            Stop::RandomErrors,
            Stop::Quota(0),
            Stop::Quota(1),
        ];
        stops.extend((1..whole.versions.len()).map(Stop::Interrupt));
        stops.extend(
            (0..whole.moments.len())
                .flat_map(|moment| [Stop::Kill(moment), Stop::KillAndLoseJournal(moment)]),
        );
        self.random.shuffle(&mut stops);
        let mut endings = HashSet::new();
        let told = self.story.len();
        for stop in stops {
            if endings.len() >= max_stops {
                break;
            }
            self.story.truncate(told);
            let mut altered = circumstances;
            match stop {
                Stop::Interrupt(writes) => altered.interrupt_after = Some(writes),
                Stop::RandomErrors => {
                    altered.weather.error_percent = 10;
                    altered.seed = self.random.u64(..);
                }
                Stop::Quota(spare) => {
                    altered.weather.rule_quota = first
                        .network
                        .greatest_load()
                        .max(second.network.greatest_load())
                        + spare;
                }
                Stop::Kill(_) | Stop::KillAndLoseJournal(_) => {}
            }
            let (writes, scene) = match stop {
                Stop::Kill(moment) => whole.moments[moment].clone(),
                Stop::KillAndLoseJournal(moment) => (
                    whole.moments[moment].0,
                    whole.moments[moment].1.without_journal(),
                ),
                _ => {
                    let run = self
                        .apply(second, &plan, &start, altered)
                        .map_err(|why| format!("{stop:?}: {why}"))?;
                    self.totals.over_quota +=
                        usize::from(run.errors.iter().any(|error| error.starts_with(OVER_QUOTA)));
                    (run.versions.len() - 1, run.end)
                }
            };
            let reverts = pair.can_revert() && self.random.bool();
            if !endings.insert((ending(&scene), reverts)) {
                continue;
            }
            let next = if reverts { "revert" } else { "resume" };
            self.story.push(format!(
                "== {stop:?} after {writes} writes, and then {next}"
            ));
            let goal = if reverts { first } else { second };
            self.recover(goal, scene)
                .map_err(|why| format!("{stop:?}, {next}: {why}"))?;
            self.totals.schedules += 1;
            self.totals.reverted += usize::from(reverts);
        }
        if pair.first.paths.is_some() {
            self.totals.with_paths += 1 + endings.len();
        }
        if pair.is_swap() && max_stops > 0 {
            self.story.truncate(told);
            self.explore_target(pair, first, second, &start, max_stops == usize::MAX)
                .map_err(|why| format!("with a target: {why}"))?;
        }
        Ok(())
    }

    /// A swap under `-target` changes no traffic, whether it runs whole or is killed and run again.
    fn explore_target(
        &mut self,
        pair: &Pair,
        first: &Goal,
        second: &Goal,
        start: &Scene,
        kills_everywhere: bool,
    ) -> Verdict {
        let design = &pair.second;
        let replaced = design
            .groups
            .iter()
            .filter(|(key, group)| pair.first.groups[key] != **group);
        let mut addresses: Vec<String> = replaced
            .map(|(key, _)| hcl::group_address(design, *key))
            .collect();
        addresses.push(hcl::member_address(design, 0));
        let address = self.random.choice(addresses).unwrap();
        self.story.push(format!("== with the target {address}"));
        let targeted = Goal {
            targets: vec![address.parse().unwrap()],
            ..second.clone()
        };
        let whole = self.run_through(&targeted, start)?;
        let state = &whole.end.load().state;
        if let Some((slot, ..)) = state
            .objects()
            .find(|(slot, ..)| slot.address.to_string().contains("__berm"))
        {
            return Err(format!("the state keeps {slot}"));
        }
        let mut ends = vec![(whole.end.clone(), self.story.clone())];
        let mut kills = Vec::from_iter(self.random.choice(&whole.moments));
        if kills_everywhere {
            kills = whole.moments.iter().collect();
        }
        let told = self.story.len();
        for (writes, scene) in kills {
            self.story.truncate(told);
            self.story.push(format!(
                "== killed after {writes} writes, and run again with the target"
            ));
            let end = self.run_through(&targeted, &scene.without_journal())?.end;
            ends.push((end, self.story.clone()));
        }
        for (scene, story) in ends {
            self.story = story;
            let reverts = self.random.bool();
            self.story.push(format!(
                "== and then {} without it",
                if reverts { "revert" } else { "resume" }
            ));
            self.recover(if reverts { first } else { second }, scene)?;
            self.totals.schedules += 1;
            self.totals.targeted += 1;
            self.totals.reverted += usize::from(reverts);
        }
        Ok(())
    }

    /// One ordinary plan and apply, which must succeed.
    fn run_through(&mut self, goal: &Goal, scene: &Scene) -> Verdict<Run> {
        let plan = self.plan(goal, scene)?;
        let circumstances = self.circumstances();
        let run = self.apply(goal, &plan, scene, circumstances)?;
        if run.errors.is_empty() {
            Ok(run)
        } else {
            Err(format!("the apply failed: {:?}", run.errors))
        }
    }

    fn set_up(&mut self, pair: &Pair, first: &Goal) -> Verdict<Scene> {
        let mut empty = Scene::default();
        Arc::make_mut(&mut empty.network).has_paths = pair.first.paths.is_some();
        let plan = self.plan(first, &empty)?;
        let calm = Circumstances {
            weather: Weather::CALM,
            ..self.circumstances()
        };
        let Run {
            end: mut scene,
            errors,
            ..
        } = self.machine.apply(&first.config, &plan, &empty, calm);
        if !errors.is_empty() {
            return Err(format!("the first apply failed: {errors:?}"));
        }
        let network = Arc::make_mut(&mut scene.network);
        network.has_ipv6 = pair.first.has_ipv6;
        for (key, address) in pair.outsiders.iter().zip(OUTSIDERS) {
            let named = network
                .groups
                .iter()
                .filter(|(_, group)| group.name.starts_with(&pair.first.groups[key].name));
            let interface = Interface {
                address: address.into(),
                groups: named.map(|(id, _)| id.clone()).collect(),
            };
            let id = network.new_id("eni");
            network.interfaces.insert(id, interface);
        }
        self.story = vec![format!("{:?}\n{:?}", network.groups, network.interfaces)];
        if network.has_paths {
            self.story.push(format!("{:?}", network.paths));
        }
        Ok(scene)
    }

    fn circumstances(&mut self) -> Circumstances {
        let rule_quota = if self.needs_more_room {
            10 * RULE_QUOTA
        } else {
            RULE_QUOTA
        };
        Circumstances {
            weather: Weather {
                rule_quota,
                ..Weather::random(&mut self.random)
            },
            parallelism: [1, 3, 10, 10][self.random.usize(..4)],
            seed: self.random.u64(..),
            interrupt_after: None,
        }
    }

    fn plan(&mut self, goal: &Goal, scene: &Scene) -> Verdict<Plan> {
        let (plan, diagnostics) = self
            .machine
            .plan(&goal.config, goal.adopt, &goal.targets, scene);
        self.needs_more_room |= diagnostics
            .iter()
            .any(|warning| warning.summary.contains("may be no room"));
        self.story.push("-- plan".into());
        for change in plan.changes.iter().filter(|change| change.has_effect()) {
            let id = change
                .before
                .get("id")
                .and_then(berm_value::Value::as_str)
                .unwrap_or_default();
            let origin = change
                .moved_from
                .as_ref()
                .map(|from| format!("from {from}"))
                .unwrap_or_default();
            self.story.push(format!(
                "  {:?} {} {id} {origin}",
                change.action,
                change.slot()
            ));
        }
        for step in &plan.rollout.steps {
            self.story.extend(
                step.announcement()
                    .map(|words| format!("  {}. {words}", step.round)),
            );
        }
        for diagnostic in diagnostics.iter() {
            self.story.push(format!(
                "  ! {}: {}",
                diagnostic.summary,
                diagnostic.detail.replace('\n', " ")
            ));
        }
        if diagnostics.has_errors() {
            Err(format!("the plan failed: {:?}", errors(&diagnostics)))
        } else {
            Ok(plan)
        }
    }

    fn apply(
        &mut self,
        goal: &Goal,
        plan: &Plan,
        scene: &Scene,
        circumstances: Circumstances,
    ) -> Verdict<Run> {
        let run = self.machine.apply(&goal.config, plan, scene, circumstances);
        self.story.push(format!("-- apply in {circumstances:?}"));
        for (number, version) in run.versions.iter().enumerate().skip(1) {
            self.story
                .push(format!("  {number} at {:?}: {}", version.at, version.call));
        }
        self.totals.applies += 1;
        self.totals.writes += run.versions.len() - 1;
        if let Some(breach) = promise::check(plan, &run.versions, &goal.network)? {
            println!(
                "In seed {}, as the plan has announced, {breach}\n{}",
                self.seed,
                self.story.join("\n")
            );
            self.totals.excused += 1;
        }
        Ok(run)
    }

    /// One ordinary plan and apply must reach the goal.
    fn recover(&mut self, goal: &Goal, mut scene: Scene) -> Verdict {
        self.totals.with_strays += usize::from(delete_strays(&mut scene));
        let run = self.run_through(goal, &scene)?;
        self.check_end(goal, &run)
    }

    fn check_end(&mut self, goal: &Goal, run: &Run) -> Verdict {
        if !run.errors.is_empty() {
            return Err(format!("the apply failed: {:?}", run.errors));
        }
        let mut surplus = inventory(&run.end.network);
        let mut missing = Vec::new();
        for line in inventory(&goal.network) {
            match surplus.iter().position(|found| *found == line) {
                Some(position) => drop(surplus.remove(position)),
                None => missing.push(line),
            }
        }
        if !surplus.is_empty() || !missing.is_empty() {
            return Err(format!(
                "EC2 ends wrong: it has {surplus:?} and lacks {missing:?}"
            ));
        }
        // That also shows that the state has no temporary object, since no block declares one.
        if self.plan(goal, &run.end)?.has_changes() {
            return Err("the next plan has changes".into());
        }
        Ok(())
    }
}

/// Acts as the user must where a kill has cut off the create of something without a name. Returns whether it had.
fn delete_strays(scene: &mut Scene) -> bool {
    if !scene.network.has_paths {
        return false;
    }
    let known: HashSet<String> = scene
        .load()
        .state
        .objects()
        .filter_map(|(_, _, object)| object.attributes.string("id"))
        .collect();
    let paths = &mut Arc::make_mut(&mut scene.network).paths;
    let mut strays = paths.objects.clone();
    strays.retain(|id| !known.contains(id));
    for id in &strays {
        // One that is in use stays, and fails the schedule.
        paths.delete(id).ok();
    }
    !strays.is_empty()
}

/// What tells two stops apart.
fn ending(scene: &Scene) -> (Arc<Network>, String) {
    let loaded = scene.load();
    let objects: Vec<_> = loaded
        .state
        .objects()
        .map(|(slot, _, object)| (slot.address, object.attributes.string("id")))
        .collect();
    (
        scene.network.clone(),
        format!("{objects:?} {:?}", loaded.recovery.in_doubt),
    )
}
