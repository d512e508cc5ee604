//! The order of a plan in outline, block by block, for a picture. The apply itself orders single instances.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use berm_address::ConfigResource;
use berm_config::Graph;
use berm_plan::{Action, Change, Plan};

/// How many of the works that one waits for are kept.
const MAX_WAITS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkKind {
    Destroy,
    Create,
    Update,
    Read,
    /// Of objects that are `create_before_destroy`.
    DestroyAfterwards,
}

/// One thing that is done to the instances of one block.
#[derive(Clone, Debug)]
pub struct Work {
    pub block: ConfigResource,
    pub kind: WorkKind,
    pub instances: usize,
    /// The positions, in the stage before, of works that it waits for.
    pub waits_for: Vec<usize>,
}

/// The latest of some works: how many stages it takes to be done with them, and their positions in the last.
#[derive(Clone, Default)]
struct Front(usize, Vec<usize>);

impl Front {
    fn join(&mut self, other: &Front) {
        if other.0 > self.0 {
            self.clone_from(other);
        } else if other.0 == self.0 {
            self.1.extend(&other.1);
            self.1.sort_unstable();
            self.1.dedup();
            self.1.truncate(MAX_WAITS);
        }
    }
}

#[derive(Default)]
struct Tally<'a> {
    counts: BTreeMap<WorkKind, usize>,
    /// What the stored objects depend on, directly or not.
    dependencies: BTreeSet<&'a ConfigResource>,
}

#[derive(Default)]
struct Outline<'a> {
    blocks: BTreeMap<ConfigResource, Tally<'a>>,
    stages: Vec<Vec<Work>>,
    /// What has been placed so far for each block.
    done: HashMap<ConfigResource, Front>,
}

/// The work of a plan, in stages. Each piece is in the first stage in which it can start.
pub fn stages(plan: &Plan, graph: &Graph) -> Vec<Vec<Work>> {
    let mut outline = Outline::default();
    for change in plan
        .changes
        .iter()
        .filter(|change| !matches!(change.action, Action::NoOp | Action::Forget))
    {
        let stored = plan
            .prior_state
            .object(&change.address, change.deposed.as_ref());
        let tally = outline.blocks.entry(change.address.config()).or_default();
        tally
            .dependencies
            .extend(stored.into_iter().flat_map(|object| &object.dependencies));
        for kind in kinds(
            change,
            stored.is_some_and(|object| object.create_before_destroy),
        ) {
            *tally.counts.entry(*kind).or_default() += 1;
        }
    }
    outline.destroy(WorkKind::Destroy);
    outline.make(graph);
    outline.destroy(WorkKind::DestroyAfterwards);
    outline.stages
}

fn kinds(change: &Change, goes_last: bool) -> &'static [WorkKind] {
    match change.action {
        Action::Create => &[WorkKind::Create],
        Action::Update => &[WorkKind::Update],
        Action::Read => &[WorkKind::Read],
        Action::DeleteThenCreate => &[WorkKind::Destroy, WorkKind::Create],
        Action::CreateThenDelete => &[WorkKind::Create, WorkKind::DestroyAfterwards],
        Action::Delete if goes_last || change.deposed.is_some() => &[WorkKind::DestroyAfterwards],
        Action::Delete => &[WorkKind::Destroy],
        Action::NoOp | Action::Forget => &[],
    }
}

impl Outline<'_> {
    /// Places the block's work of one kind, if it has any, and returns what is done once it is.
    fn place(&mut self, block: &ConfigResource, kind: WorkKind, after: &Front) -> Option<Front> {
        let instances = *self.blocks.get(block)?.counts.get(&kind)?;
        self.stages
            .resize_with(self.stages.len().max(after.0 + 1), Vec::new);
        let stage = self.stages.get_mut(after.0)?;
        stage.push(Work {
            block: block.clone(),
            kind,
            instances,
            waits_for: after.1.clone(),
        });
        let front = Front(after.0 + 1, vec![stage.len() - 1]);
        self.done.entry(block.clone()).or_default().join(&front);
        Some(front)
    }

    /// Stored dependencies are transitive, so a block has more of them than any that it depends on.
    fn destroy(&mut self, kind: WorkKind) {
        let mut order: Vec<_> = self
            .blocks
            .iter()
            .map(|(block, entry)| (block.clone(), entry.dependencies.clone()))
            .collect();
        order.sort_by_key(|(_, dependencies)| std::cmp::Reverse(dependencies.len()));
        let mut users: HashMap<&ConfigResource, Front> = HashMap::new();
        for (block, dependencies) in &order {
            let mut after = users.remove(block).unwrap_or_default();
            after.join(self.done.get(block).unwrap_or(&Front::default()));
            self.place(block, kind, &after);
            if let Some(done) = self.done.get(block) {
                for dependency in dependencies.iter() {
                    users.entry(dependency).or_default().join(done);
                }
            }
        }
    }

    fn make(&mut self, graph: &Graph) {
        let mut fronts = HashMap::new();
        for node in graph.in_order() {
            let mut front = Front::default();
            for need in node.needs.iter().filter_map(|need| fronts.get(need)) {
                front.join(need);
            }
            if let Some(block) = node.resource() {
                let dependencies = self
                    .blocks
                    .get(&block)
                    .into_iter()
                    .flat_map(|tally| &tally.dependencies)
                    .copied();
                for dependency in dependencies.chain([&block]) {
                    if let Some(done) = self.done.get(dependency) {
                        front.join(done);
                    }
                }
                let after = front.clone();
                for kind in [WorkKind::Create, WorkKind::Update, WorkKind::Read] {
                    if let Some(done) = self.place(&block, kind, &after) {
                        front.join(&done);
                    }
                }
            }
            fronts.insert(node.id, front);
        }
    }
}
