//! What to hide on screen beyond sensitive values.
//!
//! The engine marks as hidden the secrets that `terraform_data` and `terraform_remote_state` let out, and stores those
//! marks. An object that another tool stored has none, so here they are also inferred from references and from text.

use std::collections::{HashMap, HashSet};

use aho_corasick::{AhoCorasick, BuildError};
use berm_address::{ConfigResource, InstanceKey, ResourceInstance};
use berm_config::{Graph, Node, NodeId, NodeKind, Reference, ResourceBlock};
use berm_diagnostic::Span;
use berm_plan::{Plan, PlanMode};
use berm_state::{Attributes, State};
use berm_syntax::Expr;
use berm_value::{Marks, Path, Step, Str, Type, Value, json};

use crate::mirrors::Mirrors;
use crate::uses::{Argument, Select, Use};

const HOLDER: &str = "terraform_data";
const REMOTE_STATE: &str = "terraform_remote_state";
/// A shorter string is too likely to turn up by chance.
const MIN_LENGTH: usize = 4;

#[derive(Default)]
pub struct Secrets {
    /// The blocks with a sensitive `input`.
    holders: HashSet<ConfigResource>,
    /// The remote states with a secret output.
    remote_states: HashSet<ConfigResource>,
    /// Finds the strings and numbers in those inputs and outputs. An error means that there are too many to search for.
    texts: Option<Result<AhoCorasick, BuildError>>,
    /// For each block that refers to a holder's output, the attributes that do.
    arguments: HashMap<ConfigResource, HashSet<Str>>,
    outputs: HashSet<Str>,
    mirrors: Mirrors,
}

impl Secrets {
    /// Takes objects with their marks.
    fn among<'a>(objects: impl IntoIterator<Item = (&'a ResourceInstance, &'a Value)>) -> Self {
        let mut secrets = Self::default();
        let mut texts = HashSet::new();
        for (address, object) in objects {
            if let Some(input) = secret_input(address, object) {
                secrets.holders.insert(address.config());
                gather(input, false, &mut texts);
            } else if &**address.kind() == REMOTE_STATE {
                secrets.remote_states.insert(address.config());
                // The parts of a larger output, such as a region beside a password, would hide too much that is public.
                let outputs = object.get("outputs").into_iter().flat_map(Value::children);
                texts.extend(
                    outputs
                        .filter(|(_, output)| output.marks().is_secret())
                        .filter_map(|(_, output)| text(output)),
                );
            }
        }
        texts.retain(|text| text.len() >= MIN_LENGTH);
        secrets.texts = (!texts.is_empty()).then(|| AhoCorasick::new(texts));
        secrets
    }

    /// A plan that is narrowed may lack the holder of a secret that its changes have, so the state counts too.
    pub fn of_plan(plan: &Plan) -> Self {
        let changes = plan.changes.iter().chain(&plan.drift);
        let stored = stored_holders(&plan.prior_state);
        let sides = changes
            .flat_map(|change| [&change.before, &change.after].map(|side| (&change.address, side)));
        let mut secrets = Self::among(
            sides
                .clone()
                .chain(stored.iter().map(|(address, object)| (address, object))),
        );
        secrets.mirrors.add_state(&plan.prior_state);
        for (_, side) in sides {
            secrets.mirrors.add(side);
        }
        // A destroy notes no drift, so only its network knows of a resource that has vanished.
        if plan.mode == PlanMode::Destroy
            && let Some(network) = &plan.network
        {
            secrets.mirrors.add_rules(&network.before);
        }
        secrets
    }

    pub fn of_state(state: &State) -> Self {
        let mut secrets = Self::among(
            stored_holders(state)
                .iter()
                .map(|(address, object)| (address, object)),
        );
        secrets.mirrors.add_state(state);
        secrets
    }

    /// Whether `follow_references` can find anything.
    pub fn has_holders(&self) -> bool {
        !self.holders.is_empty()
    }

    /// Follows references to find what is computed from a secret, and so no longer contains it.
    pub fn follow_references(&mut self, graph: &Graph) {
        let mut tainted = HashSet::new();
        for node in graph.in_order() {
            let targets: HashMap<&Span, NodeId> = node
                .inputs
                .iter()
                .map(|(id, used)| (&used.span, *id))
                .collect();
            let leaks = |used: &Use| {
                targets.get(&used.span).is_some_and(|id| {
                    tainted.contains(id) || self.names_a_secret(graph.node(*id), used)
                })
            };
            let in_value = |value: &Expr| {
                Use::all(|visit| value.walk(visit), &InstanceKey::None)
                    .iter()
                    .any(leaks)
            };
            let is_tainted = match &node.kind {
                NodeKind::Resource(block, _) => {
                    let names = leaking_arguments(
                        block,
                        block.repetition.expr().is_some_and(in_value),
                        &leaks,
                    );
                    self.arguments.extend(
                        node.resource()
                            .zip(Some(names).filter(|names| !names.is_empty())),
                    );
                    false
                }
                NodeKind::Local(local) => in_value(&local.value),
                NodeKind::Output(output) => in_value(&output.value),
                NodeKind::Expand(call) => call.repetition.expr().is_some_and(in_value),
                NodeKind::Variable(_) => {
                    let is_expansion =
                        |id: &&NodeId| matches!(graph.node(**id).kind, NodeKind::Expand(_));
                    node.inputs
                        .iter()
                        .filter_map(|(_, used)| Use::of_traversal(used))
                        .any(|used| leaks(&used))
                        || node
                            .needs
                            .iter()
                            .filter(is_expansion)
                            .any(|id| tainted.contains(id))
                }
                NodeKind::Close => node.needs.iter().any(|id| tainted.contains(id)),
                _ => false,
            };
            tainted.extend(is_tainted.then_some(node.id));
            if is_tainted
                && node.module.is_root()
                && let NodeKind::Output(output) = &node.kind
            {
                self.outputs.insert(output.name.clone());
            }
        }
    }

    fn names_a_secret(&self, target: &Node, used: &Use) -> bool {
        let Some((block, resource)) = target.block().zip(target.resource()) else {
            return false;
        };
        let attribute = used
            .path
            .get(usize::from(block.repetition.expr().is_some()))
            .and_then(Select::name);
        let arguments = self.arguments.get(&resource);
        let is_holder = self.holders.contains(&resource)
            || &*block.name.kind == HOLDER
                && arguments.is_some_and(|names| names.contains("input"));
        match attribute {
            Some(name) => {
                is_holder && &**name == "output"
                    || arguments.is_some_and(|names| names.contains(name))
            }
            None => is_holder || arguments.is_some(),
        }
    }

    /// The attributes in which a provider has repeated a secret without its mark.
    fn repeated_in(&self, object: &Value) -> Vec<Path> {
        let mut paths = self.mirrors.lists_in(object);
        if has_secret_in_id(object) {
            paths.push(Path(vec![Step::Attr("id".into())]));
        }
        paths
    }

    /// The object with those attributes hidden, so that what is computed from them is hidden too.
    pub fn hide_repeats(&self, object: &Value) -> Value {
        object.mark_paths(&self.repeated_in(object), Marks::HIDDEN)
    }

    /// The sides of one object, with each attribute marked that would show a secret on any of them.
    pub fn cover<const N: usize>(
        &self,
        address: &ResourceInstance,
        sides: [&Value; N],
        state: &State,
    ) -> [Value; N] {
        let mut hidden: Vec<Path> = sides.iter().flat_map(|side| hidden_paths(side)).collect();
        hidden.extend(sides.iter().flat_map(|side| self.repeated_in(side)));
        let sides = sides.map(|side| side.mark_paths(&hidden, Marks::SENSITIVE));
        if self.holders.is_empty() && self.remote_states.is_empty() {
            return sides;
        }
        let sides = sides.each_ref();
        let arguments = self.arguments.get(&address.config());
        let refers = |name: &str| arguments.is_some_and(|names| names.contains(name));
        let holds = sides
            .iter()
            .any(|side| secret_input(address, side).is_some());
        let mut dependencies = state
            .current(address)
            .into_iter()
            .flat_map(|object| &object.dependencies);
        let is_user = arguments.is_some()
            || dependencies
                .any(|block| self.holders.contains(block) || self.remote_states.contains(block));
        let is_secret = |name: &str, value: &Value| {
            let is_output = name == "output" && is_holder(address) && (holds || refers("input"));
            value.is_known()
                && !value.is_null()
                && (is_output || refers(name) || is_user && self.occurs_in(value))
        };
        let fields = sides.iter().filter_map(|side| side.as_fields()).flatten();
        let hidden: HashSet<&Str> = fields
            .filter(|(name, value)| is_secret(name, value))
            .map(|(name, _)| name)
            .collect();
        sides.map(|side| {
            let mark = |(name, value): (&Str, &Value)| {
                (
                    name.clone(),
                    value.with_marks(if hidden.contains(name) {
                        Marks::SENSITIVE
                    } else {
                        Marks::NONE
                    }),
                )
            };
            side.as_fields().map_or_else(
                || side.clone(),
                |fields| side.with_fields(fields.iter().map(mark).collect()),
            )
        })
    }

    /// Whether an output of the root module would show a secret, if it had this value.
    pub fn is_in_output(&self, name: &str, value: &Value) -> bool {
        value.is_known()
            && !value.is_null()
            && (self.outputs.contains(name)
                || self.occurs_in(value)
                || self.mirrors.is_copied_into(value))
    }

    fn occurs_in(&self, value: &Value) -> bool {
        let Some(texts) = &self.texts else {
            return false;
        };
        if value.marks().is_sensitive() {
            return false;
        }
        text(value).is_some_and(|text| texts.as_ref().map_or(true, |texts| texts.is_match(&text)))
            || value.children().any(|(_, child)| self.occurs_in(child))
    }
}

/// Providers make many an id of the object's arguments, and do not mark it where one of those is sensitive.
fn has_secret_in_id(object: &Value) -> bool {
    let Some(id) = object.get("id").and_then(Value::as_str) else {
        return false;
    };
    let secrets = object
        .children()
        .filter(|(_, attribute)| attribute.marks().is_secret());
    secrets
        .filter_map(|(_, attribute)| attribute.as_str())
        .any(|secret| secret.len() >= MIN_LENGTH && id.contains(secret))
}

/// The hidden paths that have something to show, since an unknown or null value gives nothing away.
fn hidden_paths(object: &Value) -> Vec<Path> {
    let mut paths = object.marked_paths(Marks::HIDDEN);
    paths.retain(|path| {
        path.lookup(object)
            .is_none_or(|part| part.is_known() && !part.is_null())
    });
    paths
}

/// The holders and the remote states that have secrets, with their marks.
fn stored_holders(state: &State) -> Vec<(ResourceInstance, Value)> {
    let object_type = |strings: &[&str], others: &[&str]| {
        let strings = strings.iter().map(|name| (Str::from(*name), Type::String));
        Type::object(strings.chain(others.iter().map(|name| (Str::from(*name), Type::Dynamic))))
    };
    let holder_type = object_type(&["id"], &["input", "output", "triggers_replace"]);
    let remote_state_type = object_type(
        &["backend", "workspace"],
        &["config", "defaults", "outputs"],
    );
    let mut found = Vec::new();
    for (slot, _, object) in state.objects() {
        let ty = match &**slot.address.kind() {
            HOLDER if !object.sensitive_paths.is_empty() => &holder_type,
            REMOTE_STATE if !object.hidden_paths.is_empty() => &remote_state_type,
            _ => continue,
        };
        // An object that does not fit its type is reported by whatever plans or shows it.
        if let Attributes::Json(text) = &object.attributes
            && let Ok(value) = json::decode(text, ty)
        {
            found.push((slot.address, object.mark(&value)));
        }
    }
    found
}

fn is_holder(address: &ResourceInstance) -> bool {
    &**address.kind() == HOLDER
}

fn secret_input<'v>(address: &ResourceInstance, object: &'v Value) -> Option<&'v Value> {
    is_holder(address)
        .then(|| object.get("input"))?
        .filter(|input| input.deep_marks().is_sensitive())
}

/// `by_each` says that `each.value` may hold a secret.
fn leaking_arguments(
    block: &ResourceBlock,
    by_each: bool,
    leaks: &dyn Fn(&Use) -> bool,
) -> HashSet<Str> {
    let mut names: HashSet<Str> = block.body.names().into_iter().collect();
    names.retain(|name| {
        let uses = Use::all(
            |visit| {
                Argument::of(&block.body, name)
                    .iter()
                    .for_each(|argument| argument.walk(visit))
            },
            &InstanceKey::None,
        );
        uses.iter()
            .any(|used| leaks(used) || by_each && used.reference == Reference::EachValue)
    });
    names
}

fn gather(value: &Value, is_inside: bool, texts: &mut HashSet<String>) {
    let is_secret = is_inside || value.marks().is_sensitive();
    if is_secret {
        texts.extend(text(value));
    }
    value
        .children()
        .for_each(|(_, child)| gather(child, is_secret, texts));
}

/// A string or a number, as it is shown.
fn text(value: &Value) -> Option<String> {
    value
        .as_str()
        .map(str::to_owned)
        .or_else(|| value.as_number().map(ToString::to_string))
}
