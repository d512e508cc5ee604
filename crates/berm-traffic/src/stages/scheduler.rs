//! One attempt to sort actions into stages, each as large as is safe.

use super::action::{Action, Capacity, Layer, StageKind};
use super::check::{Checker, Violations, as_judged};
use super::paths::PathChecker;
use super::stage::{Schedule, Stage};
use super::uses::UseChecker;
use crate::{Claim, Fact};
use foldhash::{HashMap, HashMapExt, HashSet};
use std::collections::{BTreeMap, BTreeSet};

/// A stage that is still unsafe after so many culprits are taken out is given up.
const MAX_SHRINKS: usize = 24;

pub struct Attempt {
    pub schedule: Schedule,
    pub flaws: Flaws,
    /// The additions through which the actions would have opened something that were left when no stage was safe.
    pub suspects: BTreeSet<usize>,
}

/// The worse kind comes first.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flaws {
    forced_stages: usize,
    forgets_strangers: bool,
}

pub struct Scheduler<'a> {
    checker: Checker<'a>,
    /// `None` if no action changes a path.
    paths: Option<PathChecker<'a>>,
    uses: UseChecker<'a>,
    actions: &'a [Action],
    /// As they are after the stages so far.
    capacities: Vec<Capacity>,
    pending: BTreeSet<usize>,
    /// The additions that wait until nothing else can be done.
    postponed: BTreeSet<usize>,
    schedule: Schedule,
}

impl<'a> Scheduler<'a> {
    /// The `postponed` additions wait until nothing else can be done, and are left out if they are optional.
    pub fn new(
        checker: Checker<'a>,
        [before, after, start]: [&'a [Claim]; 3],
        actions: &'a [Action],
        capacities: &[Capacity],
        postponed: &BTreeSet<usize>,
    ) -> Self {
        let has_layer = |layer: Layer| actions.iter().any(|action| action.layer == layer);
        let paths = has_layer(Layer::Paths).then(|| PathChecker::new(before, after));
        // The joint check of groups and paths holds only if both keep to the same stages.
        let is_joint =
            paths.as_ref().is_some_and(PathChecker::groups_change) && has_layer(Layer::Groups);
        let is_interlocked = is_joint || !postponed.is_empty();
        let is_dropped = |number: &usize| {
            postponed.contains(number)
                && actions
                    .get(*number)
                    .is_some_and(|action| action.is_optional)
        };
        Self {
            checker,
            paths,
            uses: UseChecker::new(before, after),
            actions,
            capacities: capacities.to_vec(),
            pending: (0..actions.len())
                .filter(|number| !is_dropped(number))
                .collect(),
            postponed: postponed.clone(),
            schedule: Schedule {
                stages: Vec::new(),
                is_interlocked,
                forgets_residents: false,
                overfull: Vec::new(),
                end: start.to_vec(),
            },
        }
    }

    pub fn run(mut self) -> Result<Attempt, Vec<usize>> {
        let mut flaws = Flaws::default();
        let mut suspects = BTreeSet::new();
        while !self.pending.is_empty() {
            // Facts go as late as they can. That keeps the traffic of any member, whatever groups it combines.
            if [StageKind::Widen, StageKind::Switch]
                .into_iter()
                .any(|kind| self.try_stage(kind))
            {
                continue;
            }
            // A removal must not overtake an addition that is only postponed, and may be its
            // successor.
            if self.postponed.is_empty() && self.try_stage(StageKind::Narrow) {
                continue;
            }
            if self.resume_postponed() {
                continue;
            }
            // An addition that AWS refuses stops the apply and cuts nothing, so that risk is the first to take.
            if self.exceed_quotas() {
                continue;
            }
            // What only a made-up member rules out is no reason to cut the traffic of a real one.
            if self
                .paths
                .as_mut()
                .is_some_and(PathChecker::forget_residents)
            {
                continue;
            }
            // What holds up a path or a service is no reason to promise less for the groups.
            if self.force_beyond_groups() || self.drop_optional() {
                continue;
            }
            // Noted before the promise is weakened, so that another attempt can postpone them.
            suspects.extend(self.leaky_additions());
            // A safe order for the known members is better than a forced one for all.
            if self.checker.forget_strangers() {
                flaws.forgets_strangers = true;
                continue;
            }
            self.force_stage().ok_or_else(|| self.cycle())?;
            flaws.forced_stages += 1;
        }
        self.schedule.forgets_residents = self.paths.is_some_and(|paths| !paths.has_residents());
        Ok(Attempt {
            schedule: self.schedule,
            flaws,
            suspects,
        })
    }

    /// Lets the postponed additions go ahead, unless a removal may still clear the way for a switch. Returns whether
    /// anything has changed.
    fn resume_postponed(&mut self) -> bool {
        if self.postponed.is_empty() {
            return false;
        }
        let pending = self.numbered(&self.pending);
        let has_switch = pending
            .iter()
            .any(|(_, action)| action.kind == StageKind::Switch && !action.adds.is_empty());
        if !(has_switch && self.try_stage(StageKind::Narrow)) {
            self.postponed.clear();
        }
        true
    }

    /// The additions of earlier stages through which the switches that are ready would open something.
    fn leaky_additions(&self) -> BTreeSet<usize> {
        let leaking = self
            .checker
            .check(&self.during(&self.ready(StageKind::Switch)))
            .leaking;
        let widenings = self
            .schedule
            .stages
            .iter()
            .filter(|stage| stage.kind == StageKind::Widen);
        let done = self.numbered(
            &widenings
                .flat_map(|stage| &stage.actions)
                .copied()
                .collect(),
        );
        let is_leaky = |action: &Action| {
            action
                .adds
                .iter()
                .any(|claim| matches!(claim.fact, Fact::Rule(_)) && leaking.contains(&claim.fact))
        };
        done.into_iter()
            .filter(|(_, action)| is_leaky(action))
            .map(|(number, _)| number)
            .collect()
    }

    fn numbered(&self, numbers: &BTreeSet<usize>) -> Vec<(usize, &'a Action)> {
        numbers
            .iter()
            .filter_map(|number| Some((*number, self.actions.get(*number)?)))
            .collect()
    }

    /// The pending actions of a kind whose needs are met, by earlier stages or by one another.
    fn ready(&self, kind: StageKind) -> BTreeSet<usize> {
        let pending = self.numbered(&self.pending).into_iter();
        let of_kind = pending
            .filter(|(number, action)| action.kind == kind && !self.postponed.contains(number));
        self.without_waiting(of_kind.map(|(number, _)| number).collect())
    }

    /// As many of the actions as there is room for. They run in any order, so none counts on room that another makes.
    fn fitting(&self, stage: &BTreeSet<usize>) -> BTreeSet<usize> {
        let mut rooms: Vec<i64> = self
            .capacities
            .iter()
            .map(|capacity| capacity.room)
            .collect();
        let mut fitting = BTreeSet::new();
        for (number, action) in self.numbered(stage) {
            let demands = demands(action);
            if demands
                .iter()
                .all(|(quota, demand)| rooms.get(*quota).is_none_or(|room| room >= demand))
            {
                for (quota, demand) in demands {
                    rooms
                        .get_mut(quota)
                        .into_iter()
                        .for_each(|room| *room -= demand);
                }
                fitting.insert(number);
            }
        }
        self.without_waiting(fitting)
    }

    /// Lifts the default quotas that hold an action up. Returns whether there were any.
    fn exceed_quotas(&mut self) -> bool {
        let known = self.schedule.overfull.len();
        let waiting = &self.ready(StageKind::Widen) | &self.ready(StageKind::Switch);
        for (quota, demand) in self
            .numbered(&waiting)
            .into_iter()
            .flat_map(|(_, action)| demands(action))
        {
            if let Some(capacity) = self.capacities.get_mut(quota)
                // A firm limit, such as a prefix list's size, is known not to have been raised.
                && !capacity.is_firm
                && capacity.room < demand
            {
                capacity.room = i64::MAX / 2;
                self.schedule.overfull.push(quota);
            }
        }
        self.schedule.overfull.len() > known
    }

    fn without_waiting(&self, mut stage: BTreeSet<usize>) -> BTreeSet<usize> {
        // An action that is taken out may provide for another, so this runs until none goes.
        loop {
            let later = self.numbered(&(&self.pending - &stage));
            let outstanding: HashSet<usize> = later
                .iter()
                .flat_map(|(_, action)| &action.provides)
                .copied()
                .collect();
            let size = stage.len();
            for (number, action) in self.numbered(&stage) {
                if action.needs.iter().any(|need| outstanding.contains(need)) {
                    stage.remove(&number);
                }
            }
            if stage.len() == size {
                return stage;
            }
        }
    }

    /// Adds a stage with as many of the ready actions as are safe together. Returns whether there were any.
    fn try_stage(&mut self, kind: StageKind) -> bool {
        let ready = self.fitting(&self.ready(kind));
        let mut stage = ready.clone();
        for _ in 0..MAX_SHRINKS {
            if stage.is_empty() {
                break;
            }
            let (cutting, leaking) = self.culprits(&stage);
            if cutting.is_empty() && leaking.is_empty() {
                let stage = self.safe_part(&stage);
                if stage.is_empty() {
                    break;
                }
                self.push(kind, stage, self.checker.has_strangers());
                return true;
            }
            // An action that waits for a removal must go on waiting once the stages are steps.
            self.schedule.is_interlocked |= !leaking.is_empty();
            stage = self.without_waiting(&(&stage - &cutting) - &leaking);
        }
        // Actions that are unsafe together may be safe one after the other.
        for number in ready.iter().take(MAX_SHRINKS) {
            let alone = self.without_waiting(BTreeSet::from([*number]));
            // A single action has been tried already, and `safe_part` splits paths and services.
            let is_candidate = ready.len() > 1 && self.has_layer(&alone, Layer::Groups);
            if is_candidate
                && self.culprits(&alone) == Default::default()
                && self.is_safe_beyond_groups(&alone)
            {
                self.push(kind, alone, self.checker.has_strangers());
                return true;
            }
        }
        false
    }

    fn has_layer(&self, stage: &BTreeSet<usize>, layer: Layer) -> bool {
        self.numbered(stage)
            .iter()
            .any(|(_, action)| action.layer == layer)
    }

    /// As much of a stage as is safe for paths and services.
    ///
    /// Adding a route or a deny can cut, and removing one can open, so no fact tells the culprit. Halves are tried instead.
    fn safe_part(&self, stage: &BTreeSet<usize>) -> BTreeSet<usize> {
        let mut accepted = BTreeSet::new();
        let mut untried: Vec<Vec<usize>> = vec![stage.iter().copied().collect()];
        while let Some(mut part) = untried.pop() {
            // Judged with what is accepted, since parts that are safe alone may not be so together.
            let trial = self.without_waiting(accepted.iter().chain(&part).copied().collect());
            if trial.len() == accepted.len() {
                continue;
            }
            if self.is_safe_beyond_groups(&trial) {
                accepted = trial;
            } else if part.len() > 1 {
                untried.push(part.split_off(part.len() / 2));
                untried.push(part);
            }
        }
        accepted
    }

    fn is_safe_beyond_groups(&self, stage: &BTreeSet<usize>) -> bool {
        let changes_services = self.has_layer(stage, Layer::Services);
        let changes_packets =
            self.has_layer(stage, Layer::Paths) || self.has_layer(stage, Layer::Groups);
        let paths = if changes_packets {
            self.paths.as_ref()
        } else {
            None
        };
        if !changes_services && paths.is_none() {
            return true;
        }
        let now = &self.schedule.end;
        let during = self.during(stage);
        if changes_services && !self.uses.breached_users(now, &during).is_empty() {
            return false;
        }
        paths.is_none_or(|paths| paths.is_safe(now, &during))
    }

    /// No order is safe for a path or a service. Takes the one step that makes the shortest gap, and returns whether
    /// there is one.
    fn force_beyond_groups(&mut self) -> bool {
        let of_kind = |kind: StageKind| -> Vec<(usize, &Action)> {
            let mut ready = self.numbered(&self.ready(kind));
            ready.retain(|(number, action)| {
                action.layer != Layer::Groups
                    && !self.without_waiting(BTreeSet::from([*number])).is_empty()
            });
            ready
        };
        let pending = self.numbered(&self.pending);
        let makers = pending
            .iter()
            .filter(|(_, action)| action.kind != StageKind::Narrow);
        let needed: HashSet<usize> = makers
            .flat_map(|(_, action)| &action.needs)
            .copied()
            .collect();
        // All that a successor waits for goes at once, so that those successors are made side by side.
        let mut in_the_way = of_kind(StageKind::Narrow);
        in_the_way.retain(|(_, action)| {
            action
                .provides
                .iter()
                .any(|provided| needed.contains(provided))
        });
        // Otherwise one step at a time, since the rest may be safe after it.
        let first = |kind: StageKind| (kind, of_kind(kind).into_iter().take(1).collect::<Vec<_>>());
        let choices = [
            (StageKind::Narrow, in_the_way),
            // A switch makes the shortest gap, and a gap is better than an opening.
            first(StageKind::Switch),
            first(StageKind::Narrow),
            first(StageKind::Widen),
        ];
        let Some((kind, actions)) = choices.into_iter().find(|(_, actions)| !actions.is_empty())
        else {
            return false;
        };
        let stage = actions.into_iter().map(|(number, _)| number).collect();
        self.push(kind, stage, false);
        true
    }

    /// The actions of a stage that may cut something by its groups, and those that may open something.
    fn culprits(&self, stage: &BTreeSet<usize>) -> (BTreeSet<usize>, BTreeSet<usize>) {
        if !self.has_layer(stage, Layer::Groups) {
            return Default::default();
        }
        let actions = self.numbered(stage);
        if self.checker.is_idle(
            &self.schedule.end,
            actions.iter().map(|(_, action)| *action),
        ) {
            return Default::default();
        }
        let during = self.during(stage);
        let Violations { cutting, leaking } = self.checker.check(&during);
        let mut changed_by: HashMap<Fact, Vec<usize>> = HashMap::new();
        for (number, action) in actions
            .iter()
            .filter(|(_, action)| action.layer == Layer::Groups)
        {
            for fact in action
                .adds
                .iter()
                .map(|claim| &claim.fact)
                .chain(&action.removes)
            {
                changed_by.entry(as_judged(fact)).or_default().push(*number);
            }
        }
        let blame = |facts: BTreeSet<Fact>, innocent: StageKind| {
            let blamed = facts
                .iter()
                .filter_map(|fact| changed_by.get(fact))
                .flatten()
                .copied();
            blamed
                .filter(|number| {
                    self.actions
                        .get(*number)
                        .is_some_and(|action| action.kind != innocent)
                })
                .collect()
        };
        // Adding a fact cuts nothing, and removing one opens nothing.
        (
            blame(cutting, StageKind::Widen),
            blame(leaking, StageKind::Narrow),
        )
    }

    fn drop_optional(&mut self) -> bool {
        let size = self.pending.len();
        for (number, action) in self.numbered(&self.ready(StageKind::Widen)) {
            if action.is_optional {
                self.pending.remove(&number);
            }
        }
        self.pending.len() < size
    }

    /// No order is safe. A gap is then better than an opening, and a switch makes the shortest gap.
    fn force_stage(&mut self) -> Option<()> {
        self.schedule.is_interlocked = true;
        let switches = self.fitting(&self.ready(StageKind::Switch));
        let widenings = self.fitting(&self.ready(StageKind::Widen));
        let tight_switches = self.without_waiting(&switches - &self.culprits(&switches).1);
        let narrowings = self.leaky_narrowings();
        // Where additions wait since they would open something, either may clear their way.
        let narrows_first =
            !widenings.is_empty() && self.harm(&narrowings) < self.harm(&tight_switches);
        let early_narrowings = if narrows_first {
            narrowings.clone()
        } else {
            BTreeSet::new()
        };
        let choices = [
            (StageKind::Narrow, early_narrowings),
            (StageKind::Switch, tight_switches),
            (StageKind::Narrow, narrowings),
            (StageKind::Narrow, self.ready(StageKind::Narrow)),
            (StageKind::Widen, widenings),
            (StageKind::Switch, switches),
            // What cannot fit is left for the cloud to refuse.
            (StageKind::Widen, self.ready(StageKind::Widen)),
            (StageKind::Switch, self.ready(StageKind::Switch)),
        ];
        let (kind, stage) = choices.into_iter().find(|(_, stage)| !stage.is_empty())?;
        self.push(kind, stage, false);
        Some(())
    }

    /// A measure of how much a stage cuts: the number of facts on the way of those flows.
    fn harm(&self, stage: &BTreeSet<usize>) -> usize {
        self.checker.check(&self.during(stage)).cutting.len()
    }

    /// Pending actions of which each needs the next. Every pending action needs another once no stage can be forced.
    fn cycle(&self) -> Vec<usize> {
        let pending = self.numbered(&self.pending);
        let mut path = Vec::new();
        let mut current = pending.first();
        while let Some((number, action)) = current {
            if let Some(start) = path.iter().position(|known| known == number) {
                return path.split_off(start);
            }
            path.push(*number);
            let is_needed = |other: &Action| {
                other
                    .provides
                    .iter()
                    .any(|provided| action.needs.contains(provided))
            };
            current = pending
                .iter()
                .find(|(other, provider)| other != number && is_needed(provider));
        }
        path
    }

    /// The removals of the facts through which the waiting additions and switches would open something.
    fn leaky_narrowings(&self) -> BTreeSet<usize> {
        let waiting = &self.ready(StageKind::Widen) | &self.ready(StageKind::Switch);
        let leaking = self.checker.check(&self.during(&waiting)).leaking;
        let mut stage = self.ready(StageKind::Narrow);
        for (number, action) in self.numbered(&stage) {
            if !action.removes.iter().any(|fact| leaking.contains(fact)) {
                stage.remove(&number);
            }
        }
        self.without_waiting(stage)
    }

    fn during(&self, stage: &BTreeSet<usize>) -> Vec<Claim> {
        let actions = self.numbered(stage);
        if let [(_, only)] = actions[..]
            // One atomic call has no state in between. Beside other actions, it may or may not be
            // done.
            && only.is_atomic
        {
            let mut claims = self.schedule.end.clone();
            advance(&mut claims, &actions);
            return claims;
        }
        // An interface that switches its groups has either the old or the new ones, so neither claim is in doubt.
        let in_flux = |claim: &Claim, action: &Action| match claim.fact {
            Fact::Interface(_) => claim.clone(),
            _ if action
                .meanwhile
                .iter()
                .any(|certain| certain.fact == claim.fact) =>
            {
                claim.clone()
            }
            _ => Claim {
                doubt: claim.doubt.clone().or(Some(action.activity.clone())),
                ..claim.clone()
            },
        };
        let removed: HashMap<&Fact, &Action> = actions
            .iter()
            .flat_map(|(_, action)| action.removes.iter().map(|fact| (fact, *action)))
            .collect();
        let mut claims = Vec::with_capacity(self.schedule.end.len() + 2 * actions.len());
        for claim in &self.schedule.end {
            claims.push(
                removed
                    .get(&claim.fact)
                    .map_or_else(|| claim.clone(), |action| in_flux(claim, action)),
            );
        }
        for (_, action) in actions {
            claims.extend(action.adds.iter().map(|claim| in_flux(claim, action)));
            let is_stated = |fact: &Fact| {
                action.removes.contains(fact) || action.adds.iter().any(|own| own.fact == *fact)
            };
            claims.extend(
                action
                    .meanwhile
                    .iter()
                    .filter(|claim| !is_stated(&claim.fact))
                    .cloned(),
            );
        }
        claims
    }

    fn push(&mut self, kind: StageKind, stage: BTreeSet<usize>, is_safe: bool) {
        let during = self.during(&stage);
        let actions = self.numbered(&stage);
        // Before `advance`, since a breach counts only against what held when the stage began.
        let breached_users = self.uses.breached_users(&self.schedule.end, &during);
        advance(&mut self.schedule.end, &actions);
        for (quota, load) in actions.iter().flat_map(|(_, action)| &action.loads) {
            self.capacities
                .get_mut(*quota)
                .into_iter()
                .for_each(|capacity| capacity.room -= load);
        }
        self.pending = &self.pending - &stage;
        self.schedule.stages.push(Stage {
            kind,
            actions: stage.into_iter().collect(),
            is_safe,
            breached_users,
            during,
        });
    }
}

/// Makes `claims` the network once the actions are done.
fn advance(claims: &mut Vec<Claim>, actions: &[(usize, &Action)]) {
    let removed: HashSet<&Fact> = actions
        .iter()
        .flat_map(|(_, action)| &action.removes)
        .collect();
    claims.retain(|claim| !removed.contains(&claim.fact));
    for (_, action) in actions {
        claims.extend_from_slice(&action.adds);
    }
}

/// The room that an action needs in each quota, less the room that it frees there.
fn demands(action: &Action) -> BTreeMap<usize, i64> {
    let mut demands = BTreeMap::new();
    for (quota, load) in &action.loads {
        *demands.entry(*quota).or_default() += load;
    }
    demands.retain(|_, demand| *demand > 0);
    demands
}
