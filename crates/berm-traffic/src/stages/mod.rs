//! Finds an order for changes to a network that keeps the promise about traffic.
//!
//! Actions run in stages. Within a stage they run in any order, and the apply may stop at any point. So a stage is
//! judged once, with every fact that it changes in doubt, which bounds the traffic of all those states.

mod action;
mod check;
mod paths;
mod pieces;
mod residents;
mod scheduler;
mod stage;
mod strangers;
mod uses;

pub use action::{Action, Capacity, Layer, StageKind};
pub use paths::paths_need_order;
pub use stage::{Schedule, Stage};

use crate::{Claim, Id};
use check::Checker;
use scheduler::{Flaws, Scheduler};
use std::collections::{BTreeSet, VecDeque};

/// How often the search begins again, where the first order that it finds is not safe.
const MAX_ATTEMPTS: usize = 8;

/// Orders `actions`, which lead from `start` to `after`. If their needs form a cycle, the error is that.
///
/// `start` is `before`, with whatever else the apply changes in doubt. The `fully_known` groups have no members but
/// those in the claims.
pub fn schedule(
    before: &[Claim],
    after: &[Claim],
    start: Vec<Claim>,
    actions: &[Action],
    capacities: &[Capacity],
    fully_known: &BTreeSet<Id>,
) -> Result<Schedule, Vec<usize>> {
    let attempt = |postponed: &BTreeSet<usize>| {
        let checker = Checker::new(before, after, &start, actions, fully_known);
        Scheduler::new(
            checker,
            [before, after, &start],
            actions,
            capacities,
            postponed,
        )
        .run()
    };
    // An addition that is safe by itself may make a later switch open something. It is then tried after that switch.
    let mut best = attempt(&BTreeSet::new())?;
    let mut untried: VecDeque<BTreeSet<usize>> = best
        .suspects
        .iter()
        .map(|number| BTreeSet::from([*number]))
        .collect();
    untried.extend((best.suspects.len() > 1).then(|| best.suspects.clone()));
    for _ in 0..MAX_ATTEMPTS {
        if best.flaws == Flaws::default() {
            break;
        }
        let Some(postponed) = untried.pop_front() else {
            break;
        };
        // The first attempt has found an order, so one that fails here is only no better.
        let Ok(other) = attempt(&postponed) else {
            continue;
        };
        if !other.suspects.is_subset(&postponed) {
            untried.push_back(&postponed | &other.suspects);
        }
        // Only a better one replaces it: postponing has all groups keep in step.
        if other.flaws < best.flaws {
            best = other;
        }
    }
    Ok(best.schedule)
}
