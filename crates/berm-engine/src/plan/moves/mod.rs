//! Renames objects in the state before anything is planned: by `moved` blocks, and when `count` comes or goes.

mod index;
mod route;
mod statement;

use crate::Outcome;
use crate::eval::Walk;
use crate::schedule::each;
use crate::selection::Selection;
use berm_address::{
    ConfigResource, InstanceKey, ModuleInstance, ProviderSource, Resource, ResourceInstance, Target,
};
use berm_config::Repetition;
use berm_diagnostic::Diagnostic;
use berm_state::edit::{BlockMove, follow_moves};
use berm_state::{Slot, State};
use index::RouteIndex;
use route::Route;
use statement::Statement;
use std::collections::{BTreeMap, HashMap, HashSet};

/// For each instance that moved, where it was stored and by which provider.
#[derive(Default)]
pub(super) struct Moves(BTreeMap<ResourceInstance, (ResourceInstance, ProviderSource)>);

impl Moves {
    pub fn make(walk: &Walk, state: &mut State) -> Outcome<Self> {
        let statements = walk.ok(statement::in_order(walk.engine.config))?;
        let stored: HashSet<ConfigResource> =
            state.resources.keys().map(Resource::config).collect();
        let mut moves = Self::default();
        if !statements.is_empty() {
            let mut instances = RouteIndex::default();
            for (resource, objects) in &state.resources {
                for instance in objects
                    .instances
                    .keys()
                    .map(|key| resource.instance(key.clone()))
                {
                    instances.insert(&Route::of(&instance), instance);
                }
            }
            for statement in &statements {
                moves.apply(walk, statement, state, &mut instances);
            }
        }
        for (from, to) in implied(walk, &statements, &stored, state) {
            moves.relocate(walk, state, &from, &to);
        }
        // An object that a chain of moves has brought back has not moved.
        moves.0.retain(|to, (from, _)| to != from);
        // Stored dependencies order destruction, and would otherwise name addresses that are empty now.
        follow_moves(
            state,
            moves.0.iter().map(|(to, (from, _))| BlockMove {
                from: from.config(),
                to: to.config(),
                is_partial: from.key != to.key,
            }),
        );
        Ok(moves)
    }

    /// Carries out one `moved` block. `instances` holds what `state` does, before and after.
    fn apply(
        &mut self,
        walk: &Walk,
        statement: &Statement,
        state: &mut State,
        instances: &mut RouteIndex<ResourceInstance>,
    ) {
        // A place counts as taken by what was there before the statement, so this is settled before anything moves.
        let mut taken: HashMap<Route, bool> = HashMap::new();
        let mut leaving = Vec::new();
        for from in instances.overlapping(&statement.from) {
            let Some((to, place)) = statement.rewrite(&Route::of(&from)) else {
                continue;
            };
            let Some(to) = to.instance() else { continue };
            if *taken
                .entry(place)
                .or_insert_with_key(|place| !instances.overlapping(place).is_empty())
            {
                walk.note(blocked(&from, &to));
            } else {
                leaving.push((from, to));
            }
        }
        for (from, to) in leaving {
            if self.relocate(walk, state, &from, &to) {
                instances.remove(&Route::of(&from), &from);
                instances.insert(&Route::of(&to), to);
            }
        }
    }

    /// Says whether the instance has moved.
    fn relocate(
        &mut self,
        walk: &Walk,
        state: &mut State,
        from: &ResourceInstance,
        to: &ResourceInstance,
    ) -> bool {
        let Some(source) = state
            .provider(&from.resource)
            .map(|provider| provider.source.clone())
        else {
            return false;
        };
        if !state.move_instance(from, to) {
            walk.note(blocked(from, to));
            return false;
        }
        let origin = self
            .0
            .remove(from)
            .unwrap_or_else(|| (from.clone(), source));
        self.0.insert(to.clone(), origin);
        true
    }

    /// Moves objects all at once, so that each may take a place which another leaves.
    pub fn exchange(&mut self, state: &mut State, moves: &[(Slot, Slot)]) {
        let mut lifted = Vec::new();
        for (from, to) in moves {
            let Some(provider) = state.provider(&from.address.resource).cloned() else {
                continue;
            };
            let Some(object) = state.remove_object(&from.address, from.deposed.as_ref()) else {
                continue;
            };
            let earlier = if from.deposed.is_none() {
                self.0.remove(&from.address)
            } else {
                None
            };
            let origin = earlier.unwrap_or_else(|| (from.address.clone(), provider.source.clone()));
            lifted.push((to, provider, object, origin));
        }
        for (to, provider, object, origin) in lifted {
            state.set_object(&to.address, to.deposed.as_ref(), &provider, object);
            if to.deposed.is_none() && origin.0 != to.address {
                self.0.insert(to.address.clone(), origin);
            }
        }
        follow_moves(
            state,
            moves.iter().map(|(from, to)| BlockMove {
                from: from.address.config(),
                to: to.address.config(),
                is_partial: from.address.key != to.address.key,
            }),
        );
    }

    pub fn origin(&self, address: &ResourceInstance) -> Option<&ResourceInstance> {
        self.0.get(address).map(|(origin, _)| origin)
    }

    /// The origin of an object that has changed type or provider, which its new provider must convert.
    pub fn conversion(
        &self,
        walk: &Walk,
        address: &ResourceInstance,
        provider: &ProviderSource,
    ) -> Option<(&ResourceInstance, ProviderSource)> {
        let (origin, source) = self.0.get(address)?;
        let source = walk.engine.config.current_source(source);
        (origin.kind() != address.kind() || source != *provider).then_some((origin, source))
    }

    /// A move that a targeted plan does not show would still be stored, so it is refused.
    pub fn check_selected(&self, walk: &Walk, selection: &Selection) -> Outcome {
        let ends = self.0.iter().flat_map(|(to, (from, _))| [from, to]);
        let remedy = |end: &ResourceInstance| {
            if selection.excludes(end) {
                format!("\n  do not exclude {}", end.resource)
            } else {
                format!("\n  add -target='{}'", end.resource)
            }
        };
        let mut missing: Vec<String> = ends
            .filter(|end| !selection.names(end))
            .map(remedy)
            .collect();
        missing.sort();
        missing.dedup();
        let detail = format!(
            "Objects have moved, and the plan must cover both ends of each move:\n{}",
            missing.concat()
        );
        walk.report(
            (!missing.is_empty()).then(|| {
                Diagnostic::error("Moved resource instances excluded by targeting", detail)
            }),
        )
    }

    /// Checks the sources of the `moved` blocks. Nothing may move away from an address that is still declared. Call
    /// once all is expanded.
    pub fn check_sources(&self, walk: &Walk) -> Outcome {
        each(
            walk.ok(statement::in_order(walk.engine.config))?,
            |statement| {
                let from = &statement.block.from;
                let declared = walk
                    .frames(statement.module)
                    .into_iter()
                    .find(|frame| frame.declares(from, statement.whole));
                let Some(frame) = declared else { return Ok(()) };
                let detail = format!(
                    "This block moves {from} away, but {} still declares it.",
                    describe(&frame.address)
                );
                Err(walk.fail(
                    Diagnostic::error("Moved object still exists", detail)
                        .at(&statement.block.span),
                ))
            },
        )
    }
}

/// A resource that gains `count` keeps its object at index 0, and one that loses it takes that object back, unless a
/// `moved` block speaks of the resource.
fn implied(
    walk: &Walk,
    explicit: &[Statement],
    stored: &HashSet<ConfigResource>,
    state: &State,
) -> Vec<(ResourceInstance, ResourceInstance)> {
    let mut named = HashSet::new();
    for statement in explicit {
        for end in [&statement.block.from, &statement.block.to]
            .into_iter()
            .filter_map(Target::resource)
        {
            named.insert(ConfigResource {
                module: statement.module.join(&end.module.path()),
                name: end.name.clone(),
            });
        }
    }
    let candidates = state.resources.iter().filter_map(|(resource, objects)| {
        let block = resource.config();
        let (from, to) = match walk.engine.config.resource(&block)?.repetition {
            Repetition::Single => (InstanceKey::Int(0), InstanceKey::None),
            Repetition::Count(_) => (InstanceKey::None, InstanceKey::Int(0)),
            Repetition::ForEach(_) => return None,
        };
        let is_implied = objects.instances.contains_key(&from)
            && stored.contains(&block)
            && !named.contains(&block);
        is_implied.then(|| (resource.instance(from), resource.instance(to)))
    });
    candidates.collect()
}

fn blocked(from: &ResourceInstance, to: &ResourceInstance) -> Diagnostic {
    let detail = format!(
        "{from} could not move to {to}, where the state already has something. It is planned at its old address."
    );
    Diagnostic::warning("Unresolved resource instance address changes", detail)
}

fn describe(module: &ModuleInstance) -> String {
    if module.is_root() {
        "the root module".to_owned()
    } else {
        module.to_string()
    }
}
