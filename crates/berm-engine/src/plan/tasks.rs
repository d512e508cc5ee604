//! The tasks of a plan, and the order between them.

use super::context::PlanContext;
use super::stored_block::StoredBlock;
use crate::schedule::Schedule;
use berm_address::ProviderConfig;
use berm_config::Node;
use std::collections::BTreeMap;

pub(super) enum Task<'a> {
    Node(&'a Node),
    Refresh(&'a StoredBlock),
    /// Ends a provider, after the nodes that use it.
    Release(&'a ProviderConfig, &'a [usize]),
}

impl Task<'_> {
    /// The task's name in the profile.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Node(node) => Some(node.to_string()),
            Self::Refresh(block) => Some(format!("{} (refresh)", block.address)),
            Self::Release(..) => None,
        }
    }
}

/// The schedule numbers the tasks as the list does. Nodes come first, and follow the configuration's references.
pub(super) fn schedule_tasks<'a>(
    context: &'a PlanContext,
    users: &'a BTreeMap<&ProviderConfig, Vec<usize>>,
) -> (Vec<Task<'a>>, Schedule) {
    let graph = &context.walk.engine.graph;
    let mut schedule = context.walk.schedule(context.stored.len() + users.len());
    let mut tasks: Vec<Task> = graph.nodes().iter().map(Task::Node).collect();
    let first_release = tasks.len() + context.stored.len();
    let releases: BTreeMap<_, _> = users.keys().copied().zip(first_release..).collect();
    for block in context.stored.values() {
        let refresh = tasks.len();
        tasks.push(Task::Refresh(block));
        // A refresh runs ahead of the managed resources that its block refers to, since it needs none of their values.
        if let Some(provider) = &block.provider {
            if let Some(id) = graph.provider(provider) {
                schedule.order(id.index(), refresh);
            }
            if let Some(release) = releases.get(provider) {
                schedule.order(refresh, *release);
            }
        }
        for id in &block.read_after {
            schedule.order(id.index(), refresh);
        }
        // A block is planned against its refreshed objects.
        if let Some(id) = block.node {
            schedule.order(refresh, id.index());
        }
    }
    for (provider, nodes) in users {
        for node in nodes {
            schedule.order(*node, tasks.len());
        }
        tasks.push(Task::Release(provider, nodes));
    }
    (tasks, schedule)
}
