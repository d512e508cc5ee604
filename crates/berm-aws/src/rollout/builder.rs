//! Turns the stages of a schedule into steps and edges, with the checks and pauses between them.

use super::confirm::rules_listed;
use super::context::Context;
use super::holdings::Holdings;
use super::overlaps::Overlaps;
use super::permission::{Details, Permission};
use super::work::{Milestone, Work, Worklist};
use berm_address::ResourceInstance;
use berm_plan::{Op, Rollout, Target};
use berm_traffic::{Fact, Layer, Schedule, StageKind};
use foldhash::{HashMap, HashMapExt, HashSet};
use petgraph::unionfind::UnionFind;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// AWS advises a couple of seconds between dependent calls, even once a change is listed.
const PROPAGATION: Duration = Duration::from_secs(2);

/// The work of one set of related groups, by stage.
type Component = BTreeMap<usize, Vec<usize>>;

pub struct Builder<'b> {
    context: &'b Context<'b>,
    holdings: &'b Holdings<'b>,
    list: &'b Worklist<'b>,
    rollout: Rollout,
    /// The objects to store ahead, by the new objects whose ids they hold, and the steps that wait for that.
    write_ahead: BTreeMap<BTreeSet<ResourceInstance>, (Vec<Target>, Vec<usize>)>,
    /// The steps that wait for no other.
    firsts: Vec<usize>,
}

impl<'b> Builder<'b> {
    pub fn new(
        context: &'b Context<'b>,
        holdings: &'b Holdings<'b>,
        list: &'b Worklist<'b>,
    ) -> Self {
        let rollout = Rollout {
            placeholders: list.placeholders.clone(),
            ..Rollout::default()
        };
        Self {
            context,
            holdings,
            list,
            rollout,
            write_ahead: BTreeMap::new(),
            firsts: Vec::new(),
        }
    }

    pub fn build(mut self, schedule: &Schedule, overlaps: &Overlaps) -> Rollout {
        for component in components(&self.list.works, schedule, overlaps) {
            self.add_component(&component, schedule);
        }
        // Last, since it goes before every step that waits for no other, and must know them all.
        self.add_bookkeeping();
        self.rollout
    }

    /// Adds the stages of one component, each after the one before.
    fn add_component(&mut self, component: &Component, schedule: &Schedule) {
        let works = &self.list.works;
        let of_stage = |numbers: &[usize]| -> Vec<&'b Work> {
            numbers
                .iter()
                .filter_map(|number| works.get(*number))
                .collect()
        };
        let everything: Vec<&Work> = component
            .values()
            .flat_map(|numbers| of_stage(numbers))
            .collect();
        let mut checks = DueChecks {
            // A saved plan is checked only against the state, so even rules that exist are asked
            // for.
            relied_on: self.kept_rules(&everything),
            has_unconfirmed_rules: true,
            has_unconfirmed_paths: !self.list.path_checks.is_empty(),
            has_unsaved_group: false,
        };
        let mut previous: Option<usize> = None;
        // How long the stage before takes to have its effect, if it has one.
        let mut unsettled: Option<Duration> = None;
        // Whether a rule, an entry or a membership that has gone may still be in force.
        let mut is_lingering = false;
        let mut is_gap = false;
        for (position, numbers) in component {
            // Each stage lists its checks, its pause, its work, and then the groups that this frees.
            let round = 4 * position + 1;
            let stage = schedule.stages.get(*position);
            let kind = stage.map_or(StageKind::Narrow, |stage| stage.kind);
            let works = of_stage(numbers);
            let mut gate = self.add_checks(round, previous, kind, &works, &mut checks);
            // A gap must end as soon as it can.
            let is_in_gap = is_gap && works.iter().all(|work| work.layer != Layer::Groups);
            // Together with what lingers, a new rule may open what neither allows alone.
            let may_open =
                is_lingering && !is_gap && works.iter().any(|work| !work.grants.is_empty());
            if let Some(delay) = unsettled
                && !is_in_gap
                && (may_cut(kind, &works) || may_open || schedule.is_interlocked)
            {
                let subject = format!("{} seconds for that to take effect", delay.as_secs());
                gate = Some(self.after(gate, round + 1, Op::Pause(delay), &subject));
                unsettled = None;
                is_lingering = false;
            }
            is_lingering |= works
                .iter()
                .any(|work| work.layer == Layer::Groups && !work.removes.is_empty());
            // A stage that changes nothing, and so has not waited, leaves the wait to the next.
            unsettled = time_to_settle(&works).or(unsettled);
            // Additions that follow a forced stage are still a part of its gap.
            is_gap = stage.is_some_and(|stage| !stage.is_safe)
                || (is_in_gap && kind == StageKind::Widen);
            previous = Some(self.add_stage(round + 2, gate, &works));
            for work in works {
                checks.note(work);
            }
        }
    }

    /// Adds the checks that are due before a stage, and gives the step that the stage waits for.
    fn add_checks(
        &mut self,
        round: usize,
        mut gate: Option<usize>,
        kind: StageKind,
        works: &[&Work],
        checks: &mut DueChecks,
    ) -> Option<usize> {
        // Nothing is taken away until AWS lists what carries its traffic from then on.
        if may_cut(kind, works) {
            if checks.has_unconfirmed_rules {
                gate = Some(self.confirm(round, gate, &checks.relied_on));
                checks.has_unconfirmed_rules = false;
            }
            if checks.has_unconfirmed_paths && works.iter().any(|work| work.layer == Layer::Paths) {
                gate = Some(self.confirm_paths(round, gate));
                checks.has_unconfirmed_paths = false;
            }
        }
        // A group that has members can no longer be told from someone else's by its name.
        if kind == StageKind::Switch && checks.has_unsaved_group {
            gate = Some(self.after(gate, round, Op::Checkpoint, ""));
            checks.has_unsaved_group = false;
        }
        gate
    }

    /// The declared rules that exist already in the groups whose rules the work changes.
    fn kept_rules(&self, works: &[&Work]) -> BTreeMap<&'b Permission, &'b Details> {
        let changed = works.iter().flat_map(|work| {
            work.grants
                .iter()
                .map(|(permission, _)| permission)
                .chain(&work.revokes)
        });
        let groups: HashSet<&str> = changed
            .map(|permission| permission.group.as_str())
            .collect();
        let wanted = groups
            .into_iter()
            .flat_map(|group| self.holdings.wanted_in(group));
        wanted
            .filter(|(permission, _)| self.holdings.existing.contains_key(permission))
            .filter(|(permission, _)| !self.holdings.unconfirmed.contains(permission))
            .map(|(permission, wish)| (permission, &wish.details))
            .collect()
    }

    /// Adds a step that waits for `gate`, and gives its number.
    fn after(&mut self, gate: Option<usize>, round: usize, op: Op, subject: &str) -> usize {
        let step = self.rollout.add(round, op, subject);
        match gate {
            Some(gate) => self.rollout.order(gate, step),
            None => self.firsts.push(step),
        }
        step
    }

    fn confirm(
        &mut self,
        round: usize,
        gate: Option<usize>,
        rules: &BTreeMap<&Permission, &Details>,
    ) -> usize {
        let mut by_group: BTreeMap<&str, Vec<(&Permission, &Details)>> = BTreeMap::new();
        for (permission, details) in rules {
            by_group
                .entry(&permission.group)
                .or_default()
                .push((permission, details));
        }
        let confirmed = self.after(gate, round, Op::Barrier, "");
        for (group, rules) in by_group {
            let name = self.list.placeholders.describe(self.list.name(group));
            if let Some(op) = rules_listed(self.context, group, &name, &rules) {
                let step = self.after(gate, round, op, "AWS lists the rules that stay");
                self.rollout.order(step, confirmed);
            }
        }
        confirmed
    }

    fn confirm_paths(&mut self, round: usize, gate: Option<usize>) -> usize {
        let confirmed = self.after(gate, round, Op::Barrier, "");
        for op in &self.list.path_checks {
            let subject = "AWS lists the routes and entries that stay";
            let step = self.after(gate, round, op.clone(), subject);
            self.rollout.order(step, confirmed);
        }
        confirmed
    }

    /// Adds the work of a stage, and gives the step that ends it.
    fn add_stage(&mut self, round: usize, gate: Option<usize>, works: &[&'b Work]) -> usize {
        let end = self.after(gate, round, Op::Barrier, "");
        let mut providers: HashMap<&Milestone, Vec<usize>> = HashMap::new();
        let mut spans = Vec::new();
        for work in in_order_of_needs(works) {
            let deletes_group = work
                .provides
                .iter()
                .any(|milestone| matches!(milestone, Milestone::Deleted(_)));
            let round = round + usize::from(deletes_group);
            let mut steps = Vec::new();
            for (op, subject) in &work.steps {
                steps.push(self.after(steps.last().copied().or(gate), round, op.clone(), subject));
            }
            let Some((first, last)) = steps.first().copied().zip(steps.last().copied()) else {
                continue;
            };
            self.rollout.order(last, end);
            // These keep their usual place, so the step only marks the moment when each is done.
            for slot in &work.waits_for {
                let destruction = self.rollout.add(
                    round,
                    Op::Delete {
                        slot: slot.clone(),
                        is_held: false,
                    },
                    "",
                );
                self.rollout.order(destruction, first);
            }
            for target in &work.stored_ahead {
                let (stores, waiting) = self
                    .write_ahead
                    .entry(target.prerequisites(&self.list.placeholders))
                    .or_default();
                stores.push(target.clone());
                waiting.push(first);
            }
            for milestone in work
                .provides
                .iter()
                // The engine follows references by itself.
                .filter(|milestone| !matches!(milestone, Milestone::Block(_)))
            {
                providers.entry(milestone).or_default().push(last);
            }
            spans.push((first, work));
        }
        let mut barriers: HashMap<&Milestone, usize> = HashMap::new();
        for (first, work) in spans {
            for milestone in work
                .needs
                .iter()
                // Work that waited for its own milestone would never start.
                .filter(|milestone| !work.provides.contains(milestone))
            {
                let Some(steps) = providers.get(milestone) else {
                    continue;
                };
                // One barrier for each milestone, in place of an edge for each pair of steps.
                let barrier = *barriers.entry(milestone).or_insert_with(|| {
                    let barrier = self.rollout.add(round, Op::Barrier, "");
                    for step in steps {
                        self.rollout.order(*step, barrier);
                    }
                    barrier
                });
                self.rollout.order(barrier, first);
            }
        }
        end
    }

    /// Puts into the state, and sees uploaded, what a later run must find whatever becomes of this one.
    fn add_bookkeeping(&mut self) {
        let Worklist {
            stores, releases, ..
        } = self.list;
        if !stores.is_empty() || !releases.is_empty() {
            let names: Vec<String> = releases
                .iter()
                .filter(|slot| !super::is_temporary(&slot.address))
                .map(ToString::to_string)
                .collect();
            let rebind = Op::Rebind {
                stores: stores.clone(),
                releases: releases.clone(),
            };
            let rebind = self
                .rollout
                .add(0, rebind, berm_plan::list_subjects(&names));
            // No write starts before the state has the new owners, so that any stop leaves them
            // known.
            let saved = self.after(Some(rebind), 0, Op::Checkpoint, "");
            for step in std::mem::take(&mut self.firsts) {
                self.rollout.order(saved, step);
            }
        }
        for (stores, waiting) in std::mem::take(&mut self.write_ahead).into_values() {
            let stored = self.rollout.add(
                0,
                Op::Rebind {
                    stores,
                    releases: Vec::new(),
                },
                "",
            );
            let saved = self.after(Some(stored), 0, Op::Checkpoint, "");
            for step in waiting {
                self.rollout.order(saved, step);
            }
        }
    }
}

/// What the stages of a component have so far left to confirm or to save.
struct DueChecks<'b> {
    /// The rules that must be there by now.
    relied_on: BTreeMap<&'b Permission, &'b Details>,
    has_unconfirmed_rules: bool,
    has_unconfirmed_paths: bool,
    has_unsaved_group: bool,
}

impl<'b> DueChecks<'b> {
    /// Takes in work that has got its steps.
    fn note(&mut self, work: &'b Work) {
        for (permission, details) in &work.grants {
            self.relied_on.insert(permission, details);
            self.has_unconfirmed_rules = true;
        }
        for claim in &work.adds {
            if matches!(claim.fact, Fact::Object { .. }) {
                self.has_unsaved_group = true;
            }
        }
        for permission in &work.revokes {
            self.relied_on.remove(permission);
        }
        for milestone in &work.provides {
            if let Milestone::Deleted(group) = milestone {
                self.relied_on
                    .retain(|permission, _| permission.group != *group);
            }
        }
    }
}

/// Whether a stage may cut traffic.
fn may_cut(kind: StageKind, works: &[&Work]) -> bool {
    works.iter().any(|work| {
        // A new route or ACL entry can cut as much as a removal.
        let can_narrow = kind != StageKind::Widen || work.layer == Layer::Paths;
        (can_narrow && work.changes_facts()) || work.deletes_path()
    })
}

/// How long the work of a stage takes to have its effect. `None` if it has none.
fn time_to_settle(works: &[&Work]) -> Option<Duration> {
    let changing = works.iter().filter(|work| {
        work.changes_facts() || (work.layer == Layer::Groups && work.has_unknown_effect())
    });
    changing
        .map(|work| work.settles.unwrap_or(PROPAGATION))
        .max()
}

/// The work of one stage, each piece after those that it waits for, so that the steps read as they run.
fn in_order_of_needs<'w>(works: &[&'w Work]) -> Vec<&'w Work> {
    let mut ordered = Vec::new();
    let mut waiting = works.to_vec();
    while !waiting.is_empty() {
        let outstanding: HashSet<&Milestone> =
            waiting.iter().flat_map(|work| &work.provides).collect();
        let is_held_up = |work: &&Work| {
            work.needs
                .iter()
                .any(|need| outstanding.contains(need) && !work.provides.contains(need))
        };
        let (held_up, ready): (Vec<&Work>, Vec<&Work>) =
            waiting.iter().copied().partition(is_held_up);
        // Instances of blocks that refer to each other's neighbours only seem to wait in a circle.
        if ready.is_empty() {
            ordered.extend(held_up);
            break;
        }
        ordered.extend(ready);
        waiting = held_up;
    }
    ordered
}

/// The sets of work that need an order. What is left out is safe whenever it happens, and gets no steps.
fn components(works: &[Work], schedule: &Schedule, overlaps: &Overlaps) -> Vec<Component> {
    let mut sets = UnionFind::<usize>::new(works.len());
    let mut by_link: HashMap<&str, usize> = HashMap::new();
    let mut by_milestone: HashMap<&Milestone, usize> = HashMap::new();
    let needed: HashSet<&Milestone> = works.iter().flat_map(|work| &work.needs).collect();
    let provided: HashSet<&Milestone> = works.iter().flat_map(|work| &work.provides).collect();
    for (number, work) in works.iter().enumerate() {
        let mut links: Vec<&str> = work.links.iter().map(String::as_str).collect();
        while let Some(link) = links.pop() {
            if !by_link.contains_key(link) {
                links.extend(overlaps.brought_by(link));
            }
            sets.union(number, *by_link.entry(link).or_insert(number));
        }
        for milestone in work.provides.iter().chain(&work.needs) {
            if !matches!(milestone, Milestone::Block(_))
                && needed.contains(milestone)
                && provided.contains(milestone)
            {
                sets.union(number, *by_milestone.entry(milestone).or_insert(number));
            }
        }
        // Some work waits for other work that no link ties it to, so all must keep in step.
        if schedule.is_interlocked {
            sets.union(number, 0);
        }
    }
    let scheduled: HashSet<usize> = schedule
        .stages
        .iter()
        .flat_map(|stage| &stage.actions)
        .copied()
        .collect();
    let dropped = works
        .iter()
        .enumerate()
        .filter(|(number, _)| !scheduled.contains(number));
    // The schedule has dropped these optional rules, so their removal would find nothing.
    let never_added: HashSet<&Permission> = dropped
        .flat_map(|(_, work)| &work.grants)
        .map(|(permission, _)| permission)
        .collect();
    let mut components: BTreeMap<usize, Component> = BTreeMap::new();
    for (position, stage) in schedule.stages.iter().enumerate() {
        for number in &stage.actions {
            if works.get(*number).is_some_and(|work| {
                !work
                    .revokes
                    .iter()
                    .any(|permission| never_added.contains(permission))
            }) {
                components
                    .entry(sets.find(*number))
                    .or_default()
                    .entry(position)
                    .or_default()
                    .push(*number);
            }
        }
    }
    let needs_order = |component: &Component| {
        let works_of = |numbers: &Vec<usize>| {
            numbers
                .iter()
                .filter_map(|number| works.get(*number))
                .collect::<Vec<_>>()
        };
        let stages: Vec<Vec<&Work>> = component.values().map(works_of).collect();
        let changing = stages.iter().filter(|works| {
            works
                .iter()
                .any(|work| work.changes_facts() || work.has_unknown_effect())
        });
        // What changes in a single stage is safe in any order, as that stage was judged.
        changing.count() > 1 || stages.iter().flatten().any(|work| work.is_required)
    };
    components.into_values().filter(needs_order).collect()
}
