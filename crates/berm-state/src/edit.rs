//! Finding and moving things in a state by the addresses that users write.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use berm_address::{
    ConfigResource, InstanceKey, ModuleInstance, Resource, ResourceInstance, ResourceName, Target,
};

use crate::{Object, State};

/// Objects have gone from one block to another.
pub struct BlockMove {
    pub from: ConfigResource,
    pub to: ConfigResource,
    /// Whether they went as single instances, so that `to` may hold unrelated ones too.
    pub is_partial: bool,
}

/// The instances that an address names. A module without a key stands for all its instances only at the end of
/// the address, so a command that forgets things never takes more than was spelled out.
pub fn select(state: &State, target: &Target) -> Vec<ResourceInstance> {
    state
        .instances()
        .map(|(address, ..)| address)
        .filter(|address| names(target, address))
        .collect()
}

/// Gives a module instance, a resource or a resource instance another address. An error changes nothing.
/// What depended on it depends on the new address.
pub fn relocate(state: &mut State, from: &Target, to: &Target) -> Result<(), String> {
    let source = match (from, to) {
        (Target::Module(from), Target::Module(to)) => return relocate_module(state, from, to),
        (Target::Module(_), _) => {
            return Err("a module can only be moved to the address of a module".to_owned());
        }
        (Target::Resource(resource), _) => resource.instance(InstanceKey::None),
        (Target::Instance(instance), _) => instance.clone(),
    };
    let destination = to
        .clone()
        .into_instance()
        .ok_or("the new address must name a resource, not just its module")?;
    let stored = state.resources.get(&source.resource).ok_or(ABSENT)?;
    let whole = source.key.is_none() && stored.instances.keys().any(|key| !key.is_none());
    // Every check comes before the move, so that an error changes nothing.
    check_type(&source.resource.name, &destination.resource.name)?;
    if whole && !destination.key.is_none() {
        return Err(
            "the resource has keyed instances, so name one of them, or leave out the new key"
                .to_owned(),
        );
    }
    if !whole && state.instance(&source).is_none() {
        return Err(ABSENT.to_owned());
    }
    let moved = if whole {
        state.move_resource(&source.resource, &destination.resource)
    } else {
        state.move_instance(&source, &destination)
    };
    if !moved {
        return Err(TAKEN.to_owned());
    }
    let is_partial = !source.key.is_none() || !destination.key.is_none();
    follow_moves(
        state,
        [BlockMove {
            from: source.config(),
            to: destination.config(),
            is_partial,
        }],
    );
    Ok(())
}

/// Like `relocate`, into another state. An error changes neither.
pub fn transfer(
    state: &mut State,
    from: &Target,
    other: &mut State,
    to: &Target,
) -> Result<(), String> {
    // Worked on a copy, so that an error leaves the state as it was.
    let mut rest = state.clone();
    let mut part = State::default();
    for (slot, provider, object) in state
        .objects()
        .filter(|(slot, ..)| names(from, &slot.address))
    {
        part.set_object(
            &slot.address,
            slot.deposed.as_ref(),
            provider,
            object.clone(),
        );
        rest.remove_instance(&slot.address);
    }
    if from != to || part.is_empty() {
        relocate(&mut part, from, to)?;
    }
    // Every address is checked before the first is stored, so that an error leaves `other` as it was.
    if part
        .instances()
        .any(|(address, ..)| other.instance(&address).is_some())
    {
        return Err(TAKEN.to_owned());
    }
    for (slot, provider, object) in part.objects() {
        // A resource has one provider, and the instances that are there already must keep
        // theirs.
        let provider = other
            .provider(&slot.address.resource)
            .unwrap_or(provider)
            .clone();
        other.set_object(
            &slot.address,
            slot.deposed.as_ref(),
            &provider,
            object.clone(),
        );
    }
    *state = rest;
    Ok(())
}

/// Refuses a state that cannot be a later version of the stored one.
pub fn check_successor(stored: &State, new: &State) -> Result<(), String> {
    // A stored state that is empty has nothing to lose, whatever its lineage.
    if stored.lineage != new.lineage
        && !stored.lineage.is_empty()
        && !new.lineage.is_empty()
        && !stored.is_empty()
    {
        return Err(format!(
            "its lineage is {:?}, and the stored state's is {:?}",
            new.lineage, stored.lineage
        ));
    }
    if stored.is_empty()
        || new.serial > stored.serial
        || (new.serial == stored.serial && new.same_content(stored))
    {
        return Ok(());
    }
    Err(format!(
        "its serial is {}, and must be above the stored state's {}",
        new.serial, stored.serial
    ))
}

fn relocate_module(
    state: &mut State,
    from: &ModuleInstance,
    to: &ModuleInstance,
) -> Result<(), String> {
    let renamed = |old: &Resource| {
        let below: ModuleInstance = old
            .module
            .steps()
            .strip_prefix(from.steps())?
            .iter()
            .cloned()
            .collect();
        Some((
            old.clone(),
            Resource {
                module: to.join(&below),
                name: old.name.clone(),
            },
        ))
    };
    let moves: Vec<_> = state.resources.keys().filter_map(renamed).collect();
    if moves.is_empty() {
        return Err(ABSENT.to_owned());
    }
    // Every target is checked before the first move, so that an error changes nothing.
    if state
        .resources
        .keys()
        .any(|resource| resource.module == *to)
        || moves
            .iter()
            .any(|(_, new)| state.resources.contains_key(new))
    {
        return Err(TAKEN.to_owned());
    }
    for (old, new) in &moves {
        state.move_resource(old, new);
    }
    follow_moves(
        state,
        moves.iter().map(|(old, new)| BlockMove {
            from: old.config(),
            to: new.config(),
            is_partial: false,
        }),
    );
    Ok(())
}

/// Points dependencies at the blocks to which objects have just moved, so that the order of destruction survives.
/// A block that still has objects stays a dependency too.
pub fn follow_moves(state: &mut State, moves: impl IntoIterator<Item = BlockMove>) {
    let mut successors = Successors::new();
    for BlockMove {
        from,
        to,
        is_partial,
    } in moves
    {
        if from != to {
            *successors.entry(from).or_default().entry(to).or_default() |= is_partial;
        }
    }
    if successors.is_empty() {
        return;
    }
    for block in state.resources.keys().map(Resource::config) {
        if let Some(blocks) = successors.get_mut(&block) {
            blocks.insert(block, false);
        }
    }
    for (address, resource) in &mut state.resources {
        let own_block = address.config();
        let instances = resource.instances.values_mut();
        for object in instances.flat_map(|instance| {
            instance
                .current
                .iter_mut()
                .chain(instance.deposed.values_mut())
        }) {
            if object
                .dependencies
                .iter()
                .any(|block| successors.contains_key(block))
            {
                redirect_dependencies(Arc::make_mut(object), &own_block, &successors);
            }
        }
    }
}

const ABSENT: &str = "the state has nothing at the old address";
const TAKEN: &str = "the state already has something at the new address";

fn names(target: &Target, address: &ResourceInstance) -> bool {
    match target {
        Target::Module(module) => module.contains(&address.resource.module),
        Target::Resource(resource) => *resource == address.resource,
        Target::Instance(instance) => instance == address,
    }
}

fn check_type(from: &ResourceName, to: &ResourceName) -> Result<(), String> {
    if (from.mode, &from.kind) == (to.mode, &to.kind) {
        return Ok(());
    }
    Err("the two addresses are of different resource types, between which only a moved block can convert".to_owned())
}

/// For each block that objects have left, the blocks that have them now, and whether the move there was partial.
type Successors = HashMap<ConfigResource, BTreeMap<ConfigResource, bool>>;

fn redirect_dependencies(object: &mut Object, own_block: &ConfigResource, successors: &Successors) {
    let mut whole = BTreeSet::new();
    let mut partial = BTreeSet::new();
    for old in &object.dependencies {
        let unmoved = BTreeMap::from([(old.clone(), false)]);
        for (new, is_partial) in successors.get(old).unwrap_or(&unmoved) {
            // An object may have joined the block of one that it depended on, and no block waits for itself.
            if new == own_block {
                continue;
            }
            if *is_partial || object.partial_dependencies.contains(old) {
                partial.insert(new.clone());
            } else {
                whole.insert(new.clone());
            }
        }
    }
    object.dependencies = whole.union(&partial).cloned().collect();
    object.partial_dependencies = partial.difference(&whole).cloned().collect();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Object;

    const BEFORE: [&str; 4] = ["t.a[0]", "t.a[1]", "t.b", "module.m[0].module.n.t.c"];

    fn state() -> State {
        let mut state = State::default();
        for address in BEFORE {
            state.set_object(
                &address.parse().unwrap(),
                None,
                &"provider[\"t\"]".parse().unwrap(),
                Object::default(),
            );
        }
        state
    }

    fn listed(addresses: impl IntoIterator<Item = ResourceInstance>) -> String {
        addresses
            .into_iter()
            .map(|address| address.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn addresses_select_what_they_spell_out() {
        let cases = [
            ("t.a", "t.a[0] t.a[1]"),
            ("t.a[1]", "t.a[1]"),
            ("module.m", BEFORE[3]),
            ("module.m.module.n", ""),
        ];
        for (target, expected) in cases {
            assert_eq!(listed(select(&state(), &target.parse().unwrap())), expected);
        }
    }

    #[test]
    fn a_move_happens_whole_or_not_at_all() {
        let cases = [
            (
                "t.a",
                "t.z",
                Ok("t.b t.z[0] t.z[1] module.m[0].module.n.t.c"),
            ),
            (
                "t.b",
                "t.a[2]",
                Ok("t.a[0] t.a[1] t.a[2] module.m[0].module.n.t.c"),
            ),
            (
                "module.m[0]",
                "module.x",
                Ok("t.a[0] t.a[1] t.b module.x.module.n.t.c"),
            ),
            ("t.a", "t.b", Err("already")),
            ("t.a[0]", "t.a[1]", Err("already")),
            ("module.m[0]", "module.m[0]", Err("already")),
            ("t.a", "t.z[0]", Err("keyed")),
            ("t.a[2]", "t.z", Err("nothing")),
            ("module.m", "module.x", Err("nothing")),
            ("t.b", "u.b", Err("types")),
            ("t.b", "data.t.b", Err("types")),
            ("t.b", "module.x", Err("module")),
        ];
        for (from, to, expected) in cases {
            let mut moved = state();
            match (
                relocate(&mut moved, &from.parse().unwrap(), &to.parse().unwrap()),
                expected,
            ) {
                (Ok(()), Ok(expected)) => assert_eq!(
                    listed(moved.instances().map(|(address, ..)| address)),
                    expected
                ),
                (Err(message), Err(word)) => {
                    assert!(message.contains(word) && moved == state(), "{message}")
                }
                other => panic!("{from} to {to}: {other:?}"),
            }
        }
    }

    #[test]
    fn dependencies_follow_what_moves() {
        let cases = [
            ("t.b", "t.z", "t.a t.z module.m.module.n.t.c", ""),
            ("t.b", "t.z[\"k\"]", "t.a t.z module.m.module.n.t.c", "t.z"),
            ("t.a[0]", "t.z", "t.a t.b t.z module.m.module.n.t.c", "t.z"),
            ("t.b", "t.a[7]", "t.a module.m.module.n.t.c", ""),
            ("t.b", "t.user[1]", "t.a module.m.module.n.t.c", ""),
            (
                "module.m[0]",
                "module.x",
                "t.a t.b module.x.module.n.t.c",
                "",
            ),
        ];
        let blocks = |list: &str| -> berm_address::BlockSet {
            list.split_whitespace()
                .map(|block| block.parse().unwrap())
                .collect()
        };
        let user: ResourceInstance = "t.user[0]".parse().unwrap();
        for (from, to, expected, partial) in cases {
            let mut state = state();
            let object = Object {
                dependencies: blocks("t.a t.b module.m.module.n.t.c"),
                ..Object::default()
            };
            state.set_object(&user, None, &"provider[\"t\"]".parse().unwrap(), object);
            relocate(&mut state, &from.parse().unwrap(), &to.parse().unwrap()).unwrap();
            let stored =
                crate::decode_state(&crate::Encryption::default().encode(&state).unwrap()).unwrap();
            let object = stored.current(&user).unwrap();
            assert_eq!(object.dependencies, blocks(expected), "{from} to {to}");
            assert_eq!(
                object.partial_dependencies,
                blocks(partial),
                "{from} to {to}"
            );
        }
    }

    #[test]
    fn only_a_later_state_of_the_same_lineage_succeeds_another() {
        let stored = State {
            lineage: "a".into(),
            serial: 2,
            ..state()
        };
        let empty = |lineage: &str, serial| State {
            lineage: lineage.into(),
            serial,
            ..State::default()
        };
        let candidates = [
            empty("a", 3),
            stored.clone(),
            empty("a", 2),
            empty("a", 1),
            empty("b", 3),
        ];
        assert_eq!(
            candidates.map(|new| check_successor(&stored, &new).is_ok()),
            [true, true, false, false, false]
        );
        assert_eq!(check_successor(&empty("b", 9), &stored), Ok(()));
    }
}
