//! Finds the changes that a reference to a resource can see.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use berm_address::{ConfigResource, InstanceKey, Resource, ResourceInstance};
use berm_plan::{Action, Change, Plan};
use berm_value::{Str, Value};

use crate::uses::{Select, part};

/// The changes that alter an object: the plan's own, and then the drift that it leaves as it is.
pub(crate) struct Changes<'a> {
    pub all: Vec<&'a Change>,
    pub planned: usize,
    pub drift: HashMap<&'a ResourceInstance, &'a Change>,
    pub by_address: HashMap<&'a ResourceInstance, usize>,
    by_resource: HashMap<&'a Resource, Vec<usize>>,
    by_block: HashMap<ConfigResource, Vec<usize>>,
    seen: HashMap<(Named, Vec<Select>), Option<Rc<Seen>>>,
}

/// The instances that a reference may mean.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Named {
    Instance(ResourceInstance),
    Resource(Resource),
    /// In any instance of its module.
    Block(ConfigResource),
}

/// The changes in which the part that a reference names is not the same. There is at least one.
#[derive(Default)]
pub(crate) struct Seen {
    pub members: Vec<usize>,
    /// The members in which that part is not yet known.
    pub unknown: BTreeSet<usize>,
    /// The unknown member with each key.
    pub by_key: HashMap<InstanceKey, usize>,
    /// The member whose part loses or gains each string.
    pub by_text: HashMap<String, usize>,
    pub attribute: Option<Str>,
    /// Whether the reference names one attribute of one instance.
    pub is_exact: bool,
}

impl<'a> Changes<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let acts = |change: &&Change| change.action != Action::NoOp && change.deposed.is_none();
        let mut all: Vec<&Change> = plan.changes.iter().filter(acts).collect();
        let planned = all.len();
        let mut by_address: HashMap<_, _> = all
            .iter()
            .enumerate()
            .map(|(at, change)| (&change.address, at))
            .collect();
        for change in plan.drift.iter().filter(acts) {
            by_address.entry(&change.address).or_insert_with(|| {
                all.push(change);
                all.len() - 1
            });
        }
        let mut by_resource: HashMap<_, Vec<usize>> = HashMap::new();
        let mut by_block: HashMap<_, Vec<usize>> = HashMap::new();
        for (at, change) in all.iter().enumerate() {
            by_resource
                .entry(&change.address.resource)
                .or_default()
                .push(at);
            by_block
                .entry(change.address.config())
                .or_default()
                .push(at);
        }
        let drift = plan
            .drift
            .iter()
            .filter(acts)
            .map(|change| (&change.address, change))
            .collect();
        Self {
            all,
            planned,
            drift,
            by_address,
            by_resource,
            by_block,
            seen: HashMap::new(),
        }
    }

    /// `at` must come from these changes.
    pub fn get(&self, at: usize) -> &'a Change {
        self.all[at]
    }

    pub fn seen(&mut self, named: Named, path: &[Select]) -> Option<Rc<Seen>> {
        let key = (named, path.to_vec());
        if let Some(seen) = self.seen.get(&key) {
            return seen.clone();
        }
        let seen = Some(self.compare(&key.0, path))
            .filter(|seen| !seen.members.is_empty())
            .map(Rc::new);
        self.seen.insert(key, seen.clone());
        seen
    }

    fn compare(&self, named: &Named, path: &[Select]) -> Seen {
        let candidates = match named {
            Named::Instance(address) => self.by_address.get(address).map(std::slice::from_ref),
            Named::Resource(resource) => self.by_resource.get(resource).map(Vec::as_slice),
            Named::Block(block) => self.by_block.get(block).map(Vec::as_slice),
        };
        let attribute = path.first().and_then(Select::name).cloned();
        let is_exact = matches!(named, Named::Instance(_))
            && attribute.is_some()
            && !path.contains(&Select::Any);
        let mut seen = Seen {
            attribute,
            is_exact,
            ..Seen::default()
        };
        for &at in candidates.unwrap_or_default() {
            let change = self.get(at);
            let before = part(&change.before, path);
            let after = part(&change.after, path);
            // What a data source held before is not stored, so only what is unknown shows that it matters.
            let is_unknown = after.is_some_and(|after| !after.is_wholly_known());
            if before == after || change.action == Action::Read && !is_unknown {
                continue;
            }
            seen.members.push(at);
            seen.by_text.extend(
                differing_texts(before, after)
                    .into_iter()
                    .map(|text| (text.to_owned(), at)),
            );
            if is_unknown {
                seen.unknown.insert(at);
                seen.by_key.insert(change.address.key.clone(), at);
            }
        }
        seen
    }
}

/// The strings that only one of the two values holds, the old ones first.
pub(crate) fn differing_texts<'v>(
    before: Option<&'v Value>,
    after: Option<&'v Value>,
) -> Vec<&'v str> {
    let [old, new] = [before, after].map(|side| side.map(texts).unwrap_or_default());
    old.difference(&new)
        .chain(new.difference(&old))
        .copied()
        .collect()
}

fn texts(value: &Value) -> BTreeSet<&str> {
    let mut found = BTreeSet::new();
    let mut queue = vec![value];
    while let Some(value) = queue.pop() {
        found.extend(value.as_str().filter(|text| !text.is_empty()));
        queue.extend(value.children().map(|(_, child)| child));
    }
    found
}
