//! Finds an order in which the rules of a listener get new priorities. No two can have one at the same time.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

const LOWEST_PRIORITY: i64 = 50_000;

/// A rule's priority before the plan and after it. It has none where it does not exist.
pub struct Priorities {
    pub old: Option<i64>,
    pub new: Option<i64>,
}

#[derive(Default)]
pub struct Renumbering {
    /// The position of a rule and its next priority, one after the other. Empty if any order will do.
    pub moves: Vec<(usize, i64)>,
    /// Whether a rule that is to go passes another, so that a request may meet neither its old rule nor its new one first.
    pub is_unsafe: bool,
    /// Whether the same may happen because no priorities are free beside the rules that trade places.
    pub lacks_room: bool,
}

/// A rule that exists.
#[derive(Clone, Copy)]
struct ExistingRule {
    position: usize,
    old: i64,
    new: i64,
}

pub fn renumber(rules: &[Priorities]) -> Renumbering {
    let wanted: BTreeSet<i64> = rules.iter().filter_map(|rule| rule.new).collect();
    let held: BTreeSet<i64> = rules.iter().filter_map(|rule| rule.old).collect();
    let mut taken = &wanted | &held;
    let mut existing = Vec::new();
    for (position, rule) in rules.iter().enumerate() {
        let Some(old) = rule.old else { continue };
        // A rule that is to go stays until the new ones are there, so it may have to make way.
        let new = rule.new.unwrap_or_else(|| {
            if wanted.contains(&old) {
                aside(old, &held, &taken)
            } else {
                old
            }
        });
        taken.insert(new);
        existing.push(ExistingRule { position, old, new });
    }
    existing.sort_by_key(|rule| rule.old);
    let keeps_order = existing.is_sorted_by_key(|rule| rule.new);
    let is_unsafe = !keeps_order && rules.iter().any(|rule| rule.new.is_none());
    let moving: Vec<ExistingRule> = existing
        .iter()
        .copied()
        .filter(|rule| rule.old != rule.new)
        .collect();
    let mut lacks_room = false;
    let moves = match moving[..] {
        [] => Vec::new(),
        // Its own update does that in one call.
        [only] if !wanted.contains(&only.old) => Vec::new(),
        [_] => in_place(&moving),
        _ if keeps_order => in_place(&moving),
        _ => match through_free_stretch(&existing, &moving, &taken) {
            Some(moves) => moves,
            None => {
                lacks_room = true;
                through_any_free(&moving, &taken)
            }
        },
    };
    Renumbering {
        moves,
        is_unsafe,
        lacks_room,
    }
}

/// A free priority beside `old`. If there is one, it lies before the next rule in its direction.
fn aside(old: i64, held: &BTreeSet<i64>, taken: &BTreeSet<i64>) -> i64 {
    let is_free = |priority: &i64| !taken.contains(priority);
    let passes_none = |priority: &i64| !held.contains(priority);
    let behind = (old + 1..=LOWEST_PRIORITY)
        .take_while(passes_none)
        .find(is_free);
    let ahead = (1..old).rev().take_while(passes_none).find(is_free);
    behind
        .or(ahead)
        .or_else(|| (old..=LOWEST_PRIORITY).find(is_free))
        .or_else(|| (1..old).rev().find(is_free))
        .unwrap_or(old)
}

/// No rule passes another, as long as the one ahead in each direction moves first.
fn in_place(moving: &[ExistingRule]) -> Vec<(usize, i64)> {
    let forward = moving.iter().filter(|rule| rule.new < rule.old);
    let backward = moving.iter().rev().filter(|rule| rule.new > rule.old);
    forward
        .chain(backward)
        .map(|rule| (rule.position, rule.new))
        .collect()
}

/// Rebuilds the stretch that changes just behind itself, or else just ahead, and then moves it back.
///
/// The stretch ends as near to the new priorities as it can. Those are the same after a stop, so the next plan finds the
/// rules that are parked already where it would put them, and goes on from there.
fn through_free_stretch(
    existing: &[ExistingRule],
    moving: &[ExistingRule],
    taken: &BTreeSet<i64>,
) -> Option<Vec<(usize, i64)>> {
    let new = moving.iter().map(|rule| rule.new);
    let old = moving.iter().map(|rule| rule.old);
    let first_new = new.clone().min()?;
    let last_new = new.max()?;
    let first = first_new.min(old.clone().min()?);
    let last = last_new.max(old.max()?);
    for last in last_new..LOWEST_PRIORITY {
        if let Some(mut parked) = park(existing, first..=last, Precedence::Behind, taken) {
            // From the bottom, so that a request meets its old rule first for as long as that has not moved.
            parked.sort_by_key(|(rule, _)| std::cmp::Reverse(rule.old));
            return Some(there_and_back(&parked));
        }
    }
    for first in (1..=first_new).rev() {
        // From the top of the new order, so that a request which meets a parked rule meets its new one first.
        if let Some(parked) = park(existing, first..=last, Precedence::Ahead, taken) {
            return Some(there_and_back(&parked));
        }
    }
    None
}

#[derive(Clone, Copy)]
enum Precedence {
    Ahead,
    Behind,
}

/// A priority beside `stretch` for each rule that is in it or moves, in the new order. `None` if there is no room.
fn park(
    existing: &[ExistingRule],
    stretch: RangeInclusive<i64>,
    side: Precedence,
    taken: &BTreeSet<i64>,
) -> Option<Vec<(ExistingRule, i64)>> {
    let mut rules = existing.to_vec();
    rules.retain(|rule| stretch.contains(&rule.old) || rule.old != rule.new);
    rules.sort_by_key(|rule| rule.new);
    let start = match side {
        Precedence::Ahead => stretch.start() - i64::try_from(rules.len()).ok()?,
        Precedence::Behind => stretch.end() + 1,
    };
    let mut parked = Vec::new();
    for (rule, priority) in rules.into_iter().zip(start..) {
        let is_free = (1..=LOWEST_PRIORITY).contains(&priority) && !taken.contains(&priority);
        let is_parked = rule.old == priority;
        // A rule from outside the stretch could pass others on its way.
        let can_move = is_free && stretch.contains(&rule.old);
        if !is_parked && !can_move {
            return None;
        }
        parked.push((rule, priority));
    }
    Some(parked)
}

/// Parks the rules one after the other, and then gives them their new priorities.
fn there_and_back(parked: &[(ExistingRule, i64)]) -> Vec<(usize, i64)> {
    let mut moves = Vec::new();
    let mut returning = Vec::new();
    for &(rule, priority) in parked {
        if rule.old != priority {
            moves.push((rule.position, priority));
        }
        returning.push(ExistingRule {
            old: priority,
            ..rule
        });
    }
    returning.sort_by_key(|rule| rule.old);
    moves.extend(in_place(&returning));
    moves
}

/// The last resort, which passes the rules in between.
fn through_any_free(moving: &[ExistingRule], taken: &BTreeSet<i64>) -> Vec<(usize, i64)> {
    let free = (1..=LOWEST_PRIORITY).filter(|priority| !taken.contains(priority));
    let parked: Vec<(ExistingRule, i64)> = moving.iter().copied().zip(free).collect();
    there_and_back(&parked)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_request_meets_its_old_rule_or_its_new_one_and_no_priority_is_held_twice() {
        for seed in 0..1000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let count = random.usize(2..=5);
            let step = if random.bool() { 1 } else { 10 };
            let loses_a_rule = random.bool();
            let offset = if random.bool() {
                0
            } else {
                LOWEST_PRIORITY - 6 * step
            };
            let mut draw = || {
                let mut priorities: Vec<_> =
                    (1..=6).map(|number| Some(offset + number * step)).collect();
                random.shuffle(&mut priorities);
                priorities[..count].to_vec()
            };
            let old = draw();
            let mut new = draw();
            if loses_a_rule {
                new[0] = None;
            }
            let rules: Vec<_> = old
                .iter()
                .zip(&new)
                .map(|(old, new)| Priorities {
                    old: *old,
                    new: *new,
                })
                .collect();
            let Renumbering {
                moves,
                is_unsafe,
                lacks_room,
            } = renumber(&rules);
            assert!(!lacks_room, "seed {seed}");
            assert!(loses_a_rule || !is_unsafe, "seed {seed}");
            let mut now = old.clone();
            for (position, priority) in &moves {
                assert!(!now.contains(&Some(*priority)), "seed {seed}");
                assert!((1..=LOWEST_PRIORITY).contains(priority), "seed {seed}");
                now[*position] = Some(*priority);
                // A request is the set of the rules that match it.
                for request in 1..1_u32 << count {
                    let matching = (0..count).filter(|rule| request >> rule & 1 == 1);
                    let first = |priorities: &[Option<i64>]| {
                        matching
                            .clone()
                            .filter(|rule| priorities[*rule].is_some())
                            .min_by_key(|rule| priorities[*rule])
                    };
                    assert!(
                        is_unsafe || first(&now) == first(&old) || first(&now) == first(&new),
                        "seed {seed}"
                    );
                }
            }
            let left = now
                .iter()
                .zip(&new)
                .filter(|(now, new)| new.is_some() && now != new)
                .count();
            assert!(left == 0 || (moves.is_empty() && left == 1), "seed {seed}");
        }
    }

    #[test]
    fn applies_that_each_stop_after_one_move_come_to_an_end() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let count = random.usize(2..=5);
            let step = if random.bool() { 1 } else { 10 };
            let offset = if random.bool() {
                0
            } else {
                LOWEST_PRIORITY - 6 * step
            };
            let mut priorities: Vec<i64> = (1..=6).map(|number| offset + number * step).collect();
            random.shuffle(&mut priorities);
            let mut rules = Vec::new();
            for old in &priorities[..count] {
                rules.push(Priorities {
                    old: Some(*old),
                    new: None,
                });
            }
            random.shuffle(&mut priorities);
            for (rule, new) in rules.iter_mut().zip(priorities) {
                rule.new = Some(new);
            }
            let mut applies = 0;
            while let Some(&(position, priority)) = renumber(&rules).moves.first() {
                rules[position].old = Some(priority);
                applies += 1;
                assert!(applies <= 3 * count, "seed {seed}");
            }
        }
    }

    #[test]
    fn the_first_and_the_last_priority_trade_with_a_doubt() {
        let rule = |old, new| Priorities {
            old: Some(old),
            new: Some(new),
        };
        let traded = renumber(&[rule(1, LOWEST_PRIORITY), rule(LOWEST_PRIORITY, 1)]);
        assert_eq!(traded.moves, [(0, 2), (1, 3), (1, 1), (0, LOWEST_PRIORITY)]);
        assert!(traded.lacks_room);
    }

    #[test]
    fn a_rule_that_makes_way_stays_ahead_of_the_next() {
        let rule = |old, new| Priorities { old, new };
        let roomy = renumber(&[
            rule(Some(5), None),
            rule(Some(6), Some(6)),
            rule(None, Some(5)),
        ]);
        assert_eq!((roomy.moves, roomy.is_unsafe), (vec![(0, 4)], false));
        assert!(
            renumber(&[
                rule(Some(1), None),
                rule(Some(2), Some(2)),
                rule(None, Some(1))
            ])
            .is_unsafe
        );
    }
}
