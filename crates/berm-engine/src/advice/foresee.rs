//! Follows the ids of objects that do not exist yet through the configuration.
//!
//! An unknown value has no identity, so a plan cannot tell which new group a new rule is for. The configuration is
//! therefore evaluated again, with a placeholder for each new id. An expression could also look into an id, as
//! `sort` does. So it is done twice with placeholders that differ in every way, and only what agrees is kept.

use super::{Foresight, IdPrefix};
use crate::eval::{Each, Frame, Phase, Walk, evaluate_node};
use crate::object::decode_stored;
use crate::resource_context::ResourceContext;
use crate::{EngineContext, Outcome, Variables};
use berm_address::ResourceInstance;
use berm_config::{Graph, Node, NodeId, NodeKind};
use berm_plan::{Action, Change, Placeholders, Plan, PlanMode};
use berm_value::schema::Block;
use berm_value::{Str, Type, Value, View};
use foldhash::{HashMap, HashMapExt, HashSet};
use std::sync::Arc;

/// Some attributes of an object, by name.
type Attributes = Vec<(Str, Value)>;

/// The values of one evaluation's placeholders.
type Ids<'p> = HashMap<&'p ResourceInstance, Attributes>;

const LAST_NUMBER: u32 = 999_999_999;
/// The second placeholder keeps the prefix, which expressions and the advisor may rely on, and differs after it.
const OTHER_MARK: &str = "~other~";

/// Evaluates only what the changes that are `wanted` need.
pub(super) fn foresee(
    engine: &EngineContext<'_>,
    plan: &Plan,
    variables: &Variables,
    wanted: &dyn Fn(&Change) -> bool,
    id_prefix: IdPrefix,
) -> Foresight {
    let open: Vec<&Change> = plan
        .changes
        .iter()
        .filter(|change| change.deposed.is_none() && !change.after.is_wholly_known())
        .collect();
    let mut roots = Vec::new();
    for change in open.iter().filter(|change| wanted(change)) {
        if let Some(id) = engine.graph.resource(&change.address.config()) {
            // A block in a cycle has all its arguments only at its completion.
            let split = engine.graph.node(id).split.as_ref();
            roots.push(split.map_or(id, |split| split.completion));
        }
    }
    let mut foresight = Foresight::default();
    if roots.is_empty() {
        return foresight;
    }
    let (first, second) = make_up_ids(&open, id_prefix, &mut foresight.placeholders);
    let needed = engine.graph.closure(roots);
    let changes = needed_changes(&engine.graph, plan, &needed);
    let evaluate = |ids| {
        // This phase has a plan's unknown `timestamp()`, and tolerates missing objects.
        let walk = Walk::new(
            engine,
            Phase::Plan(PlanMode::RefreshOnly),
            variables,
            Some(&plan.timestamp),
        );
        Evaluation {
            walk: &walk,
            plan,
            changes: &changes,
            ids,
            foreseen: HashMap::new(),
        }
        .run(&needed)
    };
    let ours = evaluate(&first);
    let theirs = evaluate(&second);
    let outcomes = berm_parallel::ahead(&open, |change| {
        let ours = ours.get(&change.address)?;
        let theirs = theirs.get(&change.address)?;
        let settled = ours
            .iter()
            .zip(theirs)
            .map(|((name, ours), (_, theirs))| (name.clone(), agreed(ours, &respell(theirs))));
        Some(replacing(&change.after, settled))
    });
    for (change, outcome) in outcomes {
        if let Some(outcome) = outcome {
            foresight.values.insert(change.address.clone(), outcome);
        }
    }
    foresight
}

/// Adds a placeholder for each id of a new object, and gives their values in the first evaluation and in the second.
fn make_up_ids<'p>(
    open: &[&'p Change],
    id_prefix: IdPrefix,
    placeholders: &mut Placeholders,
) -> (Ids<'p>, Ids<'p>) {
    let mut first = Ids::new();
    let mut second = Ids::new();
    for change in open.iter().filter(|change| change.action.creates()) {
        for (name, value) in change.after.as_fields().into_iter().flatten() {
            if value.is_known() || value.ty() != Type::String {
                continue;
            }
            let Some(prefix) = id_prefix(&change.address.resource.name, name) else {
                continue;
            };
            let (number, text) = placeholders.add(change.address.clone(), name, prefix);
            // The second evaluation counts down, so that its ids also sort the other way.
            let other = Placeholders::spell(OTHER_MARK, LAST_NUMBER - number);
            for (ids, text) in [
                (&mut first, text),
                (&mut second, format!("{prefix}{other}").into()),
            ] {
                let attributes = ids.entry(&change.address).or_default();
                attributes.push((name.clone(), Value::string(text)));
            }
        }
    }
    (first, second)
}

/// The changes to the current objects of the blocks that are `needed`.
fn needed_changes<'p>(
    graph: &Graph,
    plan: &'p Plan,
    needed: &[bool],
) -> HashMap<&'p ResourceInstance, &'p Change> {
    let mut changes = HashMap::new();
    // The changes of a resource are adjacent, so its block is looked up once.
    for instances in plan
        .changes
        .chunk_by(|a, b| a.address.resource == b.address.resource)
    {
        let block = instances
            .first()
            .and_then(|change| graph.resource(&change.address.config()));
        if block.is_some_and(|block| needed.get(block.index()) == Some(&true)) {
            let current = instances.iter().filter(|change| change.deposed.is_none());
            changes.extend(current.map(|change| (&change.address, change)));
        }
    }
    changes
}

struct Evaluation<'w, 'p> {
    walk: &'w Walk<'w>,
    plan: &'p Plan,
    changes: &'w HashMap<&'p ResourceInstance, &'p Change>,
    ids: &'w Ids<'p>,
    /// The attributes of each change that the plan does not know, as this evaluation gives them.
    foreseen: HashMap<&'p ResourceInstance, Attributes>,
}

impl<'w, 'p> Evaluation<'w, 'p> {
    fn run(mut self, needed: &[bool]) -> HashMap<&'p ResourceInstance, Attributes> {
        let graph = &self.walk.engine.graph;
        let mut nodes: Vec<&Node> = graph.in_order().collect();
        nodes.retain(|node| needed.get(node.id.index()) == Some(&true));
        let used: HashSet<NodeId> = nodes
            .iter()
            .flat_map(|node| node.needs.iter().copied())
            .collect();
        for node in nodes {
            let is_used = used.contains(&node.id);
            let outcome = match &node.kind {
                NodeKind::Resource(..) => self.load(node, false, is_used),
                NodeKind::Completion(id) => self.load(graph.node(*id), true, true),
                _ => evaluate_node(self.walk, node),
            };
            // The plan has reported what is really wrong. What fails only on a placeholder is just not known.
            if outcome.is_err() {
                for frame in self.walk.frames(&node.module) {
                    frame.declare_unknown(&node.kind);
                }
            }
        }
        self.foreseen
    }

    /// Evaluates the instances of a block. One that `is_used` by another gets values for that to see.
    fn load(&mut self, node: &'w Node, is_completion: bool, is_used: bool) -> Outcome {
        let resource = ResourceContext::of_node(self.walk, node)?;
        let instances = if is_completion {
            resource.instances()
        } else {
            resource.expand_all()?
        };
        let mut open: Vec<(Arc<Frame>, Each, &'p Change)> = Vec::new();
        for (frame, each) in instances {
            let address = resource.slot(&frame, &each).address;
            let value = match self.changes.get(&address).copied() {
                Some(change) if change.after.is_wholly_known() => change.after.clone(),
                Some(change) => {
                    open.push((frame, each, change));
                    continue;
                }
                None => match self.plan.prior_state.current(&address) {
                    Some(stored) => decode_stored(&resource.schema, stored),
                    None => Value::unknown(resource.schema.block.ty()),
                },
            };
            frame.set_instance(&resource.name, &each.key, value);
        }
        let around = &*self.walk.around;
        let schema = &resource.schema.block;
        let block = resource.block();
        let configs = berm_parallel::ahead(&open, |(frame, each, _)| {
            let mut scope = around.scope(frame, each);
            if !is_completion {
                scope = scope.before_completion(node);
            }
            berm_lang::decode(&block?.body, schema, &scope).ok()
        });
        let mut decoded = Vec::new();
        for ((_, _, change), config) in configs {
            let prior = (change.action == Action::Update).then_some(&change.before);
            let config = config.map(|config| resource.advised(&change.slot(), prior, config).0);
            decoded.push((*change, config));
        }
        let ids = self.ids;
        let outcomes = berm_parallel::map(decoded.len(), decoded, |(change, config)| {
            let ids = ids.get(&change.address).map_or(&[][..], Vec::as_slice);
            let (seen, outcome) = foresee_object(schema, change, config.as_ref(), ids);
            (is_used.then(|| replacing(&change.after, seen)), outcome)
        });
        for ((frame, each, change), (seen, outcome)) in open.iter().zip(outcomes) {
            if let Some(seen) = seen {
                frame.set_instance(&resource.name, &each.key, seen);
            }
            self.foreseen.insert(&change.address, outcome);
        }
        Ok(())
    }
}

/// The attributes of a change that the plan does not know: as other expressions see them, and as the change leaves them.
fn foresee_object(
    schema: &Block,
    change: &Change,
    config: Option<&Value>,
    ids: &[(Str, Value)],
) -> (Attributes, Attributes) {
    let mut seen = Vec::new();
    let mut outcome = Vec::new();
    for (name, planned) in change.after.as_fields().into_iter().flatten() {
        if planned.is_wholly_known() {
            continue;
        }
        let written = config.and_then(|config| config.get(name));
        let id = ids.iter().find(|(attribute, _)| attribute == name);
        let is_argument = schema
            .attributes
            .get(name)
            .is_none_or(|known| known.optional || known.required);
        let (visible, result) = match (written, id) {
            (Some(written), _) if !is_unset(written) => (written.clone(), written.clone()),
            (None, _) if is_argument && &**name != "id" => (planned.clone(), planned.clone()),
            (_, Some((_, id))) => (id.clone(), id.clone()),
            (_, None) if change.action == Action::Update => (
                planned.clone(),
                change.before.get(name).unwrap_or(planned).clone(),
            ),
            (_, None) => (planned.clone(), Value::null(planned.ty())),
        };
        seen.push((name.clone(), visible));
        outcome.push((name.clone(), result.with_marks(planned.marks())));
    }
    (seen, outcome)
}

/// The object with other values of some attributes.
fn replacing(object: &Value, attributes: impl IntoIterator<Item = (Str, Value)>) -> Value {
    let mut fields = object.as_fields().cloned().unwrap_or_default();
    for (name, value) in attributes {
        fields.insert(name, value);
    }
    Value::object(fields)
}

/// Whether nothing is written: an argument is then null, and a nested block an empty list.
fn is_unset(written: &Value) -> bool {
    written.is_null() || written.as_seq().is_some_and(<[Value]>::is_empty)
}

/// The second evaluation's value, with the placeholders of the first.
fn respell(value: &Value) -> Value {
    let Some(text) = value.as_str() else {
        return value.map_children(respell);
    };
    let mut respelled = None;
    for number in Placeholders::numbers(text) {
        if let Some(first) = LAST_NUMBER.checked_sub(number) {
            let so_far = respelled.as_deref().unwrap_or(text);
            respelled = Some(so_far.replace(
                &Placeholders::spell(OTHER_MARK, number),
                &Placeholders::spell("", first),
            ));
        }
    }
    respelled.map_or_else(
        || value.clone(),
        |text| Value::string(text).with_marks(value.marks()),
    )
}

/// `first`, and unknown wherever `second` differs from it.
fn agreed(first: &Value, second: &Value) -> Value {
    if first == second {
        return first.clone();
    }
    match (first.view(), second.view()) {
        (View::Object(ours), View::Object(theirs)) => {
            let field = |(name, value): (&Str, &Value)| {
                (
                    name.clone(),
                    theirs
                        .get(name)
                        .map_or_else(|| value.clone(), |other| agreed(value, other)),
                )
            };
            first.with_fields(ours.iter().map(field).collect())
        }
        (View::List(ours), View::List(theirs)) if ours.len() == theirs.len() => {
            let items = ours
                .iter()
                .zip(theirs)
                .map(|(value, other)| agreed(value, other));
            first.with_items(items.collect())
        }
        // The items of a set come in an order of their own, so only those that both have are sure.
        (View::Set(ours), View::Set(theirs)) if ours.len() == theirs.len() => {
            let item = |value: &Value| {
                if theirs
                    .iter()
                    .any(|other| same_but_for_unknowns(value, other))
                {
                    value.clone()
                } else {
                    Value::unknown(value.ty())
                }
            };
            first.with_items(ours.iter().map(item).collect())
        }
        _ => Value::unknown(first.ty()).with_marks(first.marks()),
    }
}

fn same_but_for_unknowns(a: &Value, b: &Value) -> bool {
    a == b || (!a.is_wholly_known() && a.unknown_as_null() == b.unknown_as_null())
}
