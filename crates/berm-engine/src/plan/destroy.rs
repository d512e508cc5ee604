//! Which objects a destroy takes.

use super::options::PlanOptions;
use crate::EngineContext;
use crate::selection::Selection;
use berm_address::{ConfigResource, Mode, ModuleInstance};
use berm_plan::PlanMode;
use berm_state::{Slot, State};
use std::collections::{BTreeSet, HashMap, HashSet};

/// What a destroy takes. Nothing in any other mode.
pub(super) fn doomed(
    engine: &EngineContext,
    state: &State,
    options: &PlanOptions,
    selection: &Selection,
) -> BTreeSet<Slot> {
    if options.mode != PlanMode::Destroy {
        return BTreeSet::new();
    }
    let named = state
        .objects()
        .map(|(slot, ..)| slot)
        .filter(|slot| selection.names(&slot.address))
        .collect();
    // `-exclude` also spares what the spared objects need, and `-target` also takes what needs the targets.
    if options.targets.is_empty() {
        return without_dependencies_of_spared(state, named);
    }
    super::fallout::refine(
        engine,
        &options.variables,
        state,
        &options.targets,
        with_dependents(state, named),
    )
}

fn without_dependencies_of_spared(state: &State, mut doomed: BTreeSet<Slot>) -> BTreeSet<Slot> {
    loop {
        let spared = state.objects().filter(|(slot, ..)| !doomed.contains(slot));
        let needed: HashSet<_> = spared
            .flat_map(|(.., object)| &object.dependencies)
            .collect();
        let before = doomed.len();
        doomed.retain(|slot| needed.is_empty() || !needed.contains(&slot.address.config()));
        // Each object that is spared may need further ones.
        if doomed.len() == before {
            return doomed;
        }
    }
}

/// Goes by the state's account. Within one module, an object depends only on objects of its own module instance.
fn with_dependents(state: &State, mut doomed: BTreeSet<Slot>) -> BTreeSet<Slot> {
    let mut users: HashMap<ConfigResource, Vec<Slot>> = HashMap::new();
    for (slot, _, object) in state
        .objects()
        .filter(|(slot, ..)| slot.address.mode() == Mode::Managed && !doomed.contains(slot))
    {
        for dependency in object.dependencies.iter().cloned() {
            users.entry(dependency).or_default().push(slot.clone());
        }
    }
    let mut queue: Vec<Slot> = doomed.iter().cloned().collect();
    let mut visited: HashSet<(ConfigResource, ModuleInstance)> = HashSet::new();
    while let Some(slot) = queue.pop() {
        let block = slot.address.config();
        let module = &slot.address.resource.module;
        if !visited.insert((block.clone(), module.clone())) {
            continue;
        }
        let is_affected = |user: &&Slot| {
            user.address.resource.module == *module
                || user.address.resource.module.path() != block.module
        };
        queue.extend(
            users
                .get(&block)
                .into_iter()
                .flatten()
                .filter(is_affected)
                .filter(|user| doomed.insert((*user).clone()))
                .cloned(),
        );
    }
    doomed
}
