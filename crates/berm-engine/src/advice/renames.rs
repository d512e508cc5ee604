//! Finds the objects of any provider that a plan makes again at another address, where a `moved` block would keep them.

use crate::EngineContext;
use berm_address::{InstanceKey, Mode, ProviderConfig, Resource, ResourceInstance};
use berm_diagnostic::Diagnostic;
use berm_plan::{
    Action, Change, Op, Plan, PlanMode, Reason, Relocation, Rollout, fingerprint, moved_blocks,
};
use berm_value::{Path, Str, Value};
use std::collections::{BTreeMap, HashMap, HashSet};

/// A longer list is cut off, since nobody pastes it from a terminal.
const MAX_RELOCATIONS: usize = 200;

/// The objects of one type that lose their place, and the instances that are to get an object.
#[derive(Default)]
struct Candidates<'p> {
    leaving: Vec<&'p Change>,
    arriving: Vec<&'p Change>,
}

pub(crate) fn suggest_moved_blocks(engine: &EngineContext<'_>, plan: &Plan) -> Option<Diagnostic> {
    if plan.mode != PlanMode::Normal {
        return None;
    }
    let mut relocations = Vec::new();
    for ((kind, provider), candidates) in candidates(plan) {
        if candidates.leaving.is_empty() || candidates.arriving.is_empty() {
            continue;
        }
        let Some(schema) = engine
            .schemas(&provider.source)
            .ok()
            .and_then(|all| all.resource(Mode::Managed, kind))
        else {
            continue;
        };
        let is_argument = |name: &Str| {
            &**name != "id"
                && schema
                    .block
                    .attributes
                    .get(name)
                    .is_none_or(|known| known.optional || known.required)
        };
        relocations.extend(candidates.pair(&is_argument));
    }
    drop_hopeless(&mut relocations, plan);
    if relocations.is_empty() {
        return None;
    }
    let mut detail =
        "The plan destroys or overwrites these objects, and makes one with the same arguments at \
                          another address. To keep them instead, add:\n"
            .to_owned();
    let total = relocations.len();
    relocations.truncate(MAX_RELOCATIONS);
    let blocks = moved_blocks(&relocations, &plan.changes);
    detail += &blocks;
    if total > MAX_RELOCATIONS {
        detail += &format!("\n# And {} more.", total - MAX_RELOCATIONS);
    }
    (!blocks.is_empty()).then(|| {
        Diagnostic::warning(
            "Objects may only have changed their address",
            detail.trim_end(),
        )
    })
}

/// Drops each object that would be replaced at its new address too, since it belongs to one that no block keeps.
fn drop_hopeless(relocations: &mut Vec<Relocation>, plan: &Plan) {
    if relocations.is_empty() {
        return;
    }
    let made: HashMap<&ResourceInstance, &Change> = plan
        .changes
        .iter()
        .filter(|change| change.action.creates())
        .map(|change| (&change.address, change))
        .collect();
    // What belongs to a dropped object is hopeless in its turn.
    loop {
        let kept: HashSet<&ResourceInstance> = relocations
            .iter()
            .map(|relocation| relocation.from)
            .collect();
        let mut lost_ids = HashSet::new();
        for change in &plan.changes {
            if change.action.deletes() && !kept.contains(&change.address) {
                lost_ids.extend(change.before.get("id").and_then(Value::as_str));
            }
        }
        let count = relocations.len();
        relocations.retain(|relocation| {
            made.get(relocation.to)
                .is_none_or(|change| !loses_parent(relocation.object, change, &lost_ids))
        });
        if relocations.len() == count {
            return;
        }
    }
}

/// Whether `object` names one of the `lost_ids` in an argument that `change` gives the id of a new object.
fn loses_parent(object: &Value, change: &Change, lost_ids: &HashSet<&str>) -> bool {
    let mut paths = change.replace_paths.clone();
    // A create does not show which arguments force a replacement. One that holds a single id nearly always does.
    if change.action == Action::Create {
        paths.extend(object.children().map(|(step, _)| Path(vec![step])));
    }
    paths.iter().any(|path| {
        let is_unknown = path
            .lookup(&change.after)
            .is_some_and(|new| !new.is_known());
        let old = path.lookup(object);
        let old = old.as_ref().and_then(Value::as_str);
        is_unknown && old.is_some_and(|id| lost_ids.contains(id))
    })
}

fn candidates(plan: &Plan) -> BTreeMap<(&str, &ProviderConfig), Candidates<'_>> {
    let mut handed_on = HashSet::new();
    for step in &plan.rollout.steps {
        if let Op::Rebind { releases, .. } = &step.op {
            handed_on.extend(releases.iter().map(|slot| &slot.address));
        }
    }
    let is_plain = |change: &&Change| {
        // Steps keep these already, or have made them for a while.
        if handed_on.contains(&change.address)
            || change
                .address
                .resource
                .name
                .name
                .contains(Rollout::TEMPORARY_MARK)
        {
            return false;
        }
        // An object that is tainted, or that the user wants replaced, is meant to be made again.
        let is_forced =
            change.action.is_replace() && change.reason != Some(Reason::ReplaceBecauseCannotUpdate);
        !is_forced
            && change.deposed.is_none()
            && change.moved_from.is_none()
            && change.address.mode() == Mode::Managed
    };
    let mut resized: HashSet<&Resource> = HashSet::new();
    let mut by_kind: BTreeMap<_, Candidates> = BTreeMap::new();
    for change in plan.changes.iter().filter(is_plain) {
        if !matches!(change.action, Action::Create | Action::Delete) {
            continue;
        }
        let candidates = by_kind
            .entry((&**change.address.kind(), &change.provider))
            .or_default();
        let side = if change.action == Action::Create {
            &mut candidates.arriving
        } else {
            &mut candidates.leaving
        };
        side.push(change);
        if matches!(change.address.key, InstanceKey::Int(_)) {
            resized.insert(&change.address.resource);
        }
    }
    // In a list that has grown or shrunk, each instance may get the arguments of a neighbour.
    for change in plan.changes.iter().filter(is_plain) {
        if (change.action == Action::Update || change.action.is_replace())
            && resized.contains(&change.address.resource)
        {
            let candidates = by_kind
                .entry((&**change.address.kind(), &change.provider))
                .or_default();
            candidates.leaving.push(change);
            candidates.arriving.push(change);
        }
    }
    by_kind
}

impl<'p> Candidates<'p> {
    /// The pairs in which each has no other match. An argument that is known only after apply counts as the same.
    fn pair(&self, is_argument: &dyn Fn(&Str) -> bool) -> Vec<Relocation<'p>> {
        let mut by_known: BTreeMap<Vec<&Str>, Vec<&Change>> = BTreeMap::new();
        for change in &self.arriving {
            let fields = change.after.as_fields().into_iter().flatten();
            let known = fields.filter(|(name, value)| is_argument(name) && value.is_wholly_known());
            by_known
                .entry(known.map(|(name, _)| name).collect())
                .or_default()
                .push(change);
        }
        let mut relocations = Vec::new();
        let mut taken = HashSet::new();
        for (names, arriving) in by_known {
            let spell = |object: &Value| -> Vec<Option<String>> {
                names
                    .iter()
                    .map(|name| object.get(name).and_then(fingerprint))
                    .collect()
            };
            let mut alike: HashMap<_, Candidates> = HashMap::new();
            for change in &arriving {
                alike
                    .entry(spell(&change.after))
                    .or_default()
                    .arriving
                    .push(change);
            }
            for change in &self.leaving {
                if let Some(matches) = alike.get_mut(&spell(&change.before)) {
                    matches.leaving.push(change);
                }
            }
            for (from, to) in alike.values().flat_map(Candidates::unambiguous) {
                if from.address != to.address && taken.insert(&from.address) {
                    relocations.push(Relocation {
                        from: &from.address,
                        to: &to.address,
                        object: &from.before,
                    });
                }
            }
        }
        relocations.sort_by_key(|relocation| relocation.from);
        relocations
    }

    /// Of several that are alike, as in a module with a new name, those with the same name and key belong together.
    fn unambiguous(&self) -> Vec<(&'p Change, &'p Change)> {
        if let ([from], [to]) = (&self.leaving[..], &self.arriving[..]) {
            return vec![(from, to)];
        }
        let mut by_name: HashMap<_, Candidates> = HashMap::new();
        let is_one_block = |changes: &[&Change]| {
            changes
                .windows(2)
                .all(|pair| matches!(pair, [a, b] if a.address.resource == b.address.resource))
        };
        let ignores_names = is_one_block(&self.leaving) && is_one_block(&self.arriving);
        let name = |change: &'p Change| {
            (
                (!ignores_names).then_some(&change.address.resource.name),
                &change.address.key,
            )
        };
        for change in &self.leaving {
            by_name
                .entry(name(change))
                .or_default()
                .leaving
                .push(change);
        }
        for change in &self.arriving {
            by_name
                .entry(name(change))
                .or_default()
                .arriving
                .push(change);
        }
        let mut pairs = Vec::new();
        for matches in by_name.values() {
            if let ([from], [to]) = (&matches.leaving[..], &matches.arriving[..]) {
                pairs.push((*from, *to));
            }
        }
        pairs
    }
}
