//! The pieces of work that an apply is made of.

use berm_address::ProviderConfig;
use berm_config::Node;
use berm_plan::{Change, Invocation, Step};

pub(in crate::apply) enum Task<'a> {
    /// Evaluates a node. For a resource, only expands it.
    Node(&'a Node),
    /// Creates, updates or reads one instance.
    Change(&'a Node, &'a Change),
    /// Gives a new object in a cycle its late arguments.
    Complete(&'a Node, &'a Change),
    Delete(&'a Change),
    Invoke(&'a Invocation),
    /// A step of the rollout that is no planned change.
    Step(&'a Step),
    /// Configures a provider from the stored objects, for destructions that must come before those are replaced.
    ConfigureAsStored(&'a ProviderConfig),
    /// Ends a provider whose work is done.
    Release(&'a ProviderConfig),
    Barrier,
}

impl Task<'_> {
    pub fn name(&self) -> Option<String> {
        match self {
            Task::Node(node) => Some(node.to_string()),
            Task::Change(_, change) | Task::Complete(_, change) => Some(change.address.to_string()),
            Task::Delete(change) => Some(format!("{} (destroy)", change.slot())),
            Task::Invoke(invocation) => Some(invocation.action.to_string()),
            Task::Step(step) => step.announcement(),
            Task::ConfigureAsStored(provider) => Some(format!("{provider} (as stored)")),
            Task::Release(_) | Task::Barrier => None,
        }
    }
}
