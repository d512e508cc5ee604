//! One node of the graph.

use super::subscripts::Subscript;
use crate::{
    ActionBlock, Check, ListBlock, Local, ModuleCall, Output, ProviderKey, ResourceBlock, Variable,
};
use berm_address::{ConfigResource, InstanceKey, ModulePath, ProviderConfig};
use berm_diagnostic::Span;
use berm_syntax::Traversal;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(super) u32);

impl NodeId {
    /// The position among [`Graph::nodes`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    /// Decides the instances of the node's module.
    Expand(Arc<ModuleCall>),
    /// Waits for all that is in the node's module.
    Close,
    Variable(Arc<Variable>),
    Local(Arc<Local>),
    Output(Arc<Output>),
    Provider(ProviderConfig),
    Resource(Arc<ResourceBlock>, ProviderConfig),
    /// The second half of a resource that is in a cycle.
    Completion(NodeId),
    Check(Arc<Check>),
    /// Decides the instances of an action. What triggers it does not need it, so it may refer to that.
    Action(Arc<ActionBlock>, ProviderConfig),
    List(Arc<ListBlock>, ProviderConfig),
}

#[derive(Debug)]
pub struct Node {
    pub id: NodeId,
    pub module: ModulePath,
    pub kind: NodeKind,
    /// Without repeats.
    pub needs: Vec<NodeId>,
    /// Those among `needs` that are only ever named with a constant key, and those keys.
    pub keyed_needs: BTreeMap<NodeId, Vec<InstanceKey>>,
    /// Those among `needs` that are only ever named with a key of their resource or module, and not in `depends_on`.
    pub subscripts: BTreeMap<NodeId, Vec<Subscript>>,
    /// What `prevent_destroy` refers to.
    pub guards: Vec<NodeId>,
    /// Each reference to a resource or to a module's output.
    pub references: Vec<(NodeId, Traversal)>,
    /// Each reference that goes into the node's value or its instance keys, as opposed to one that only orders or checks.
    pub inputs: Vec<(NodeId, Traversal)>,
    pub split: Option<Split>,
    pub provider_key: Option<ProviderKey>,
    /// What `depends_on` names.
    pub(super) declared: Vec<NodeId>,
    /// Those among `needs` that only `import` blocks refer to.
    pub(super) import_needs: Vec<NodeId>,
}

impl Node {
    pub fn block(&self) -> Option<&Arc<ResourceBlock>> {
        match &self.kind {
            NodeKind::Resource(block, _) => Some(block),
            _ => None,
        }
    }

    pub fn used_provider(&self) -> Option<&ProviderConfig> {
        match &self.kind {
            NodeKind::Resource(_, provider)
            | NodeKind::Action(_, provider)
            | NodeKind::List(_, provider) => Some(provider),
            _ => None,
        }
    }

    pub fn resource(&self) -> Option<ConfigResource> {
        Some(ConfigResource {
            module: self.module.clone(),
            name: self.block()?.name.clone(),
        })
    }

    pub fn span(&self) -> Option<&Span> {
        match &self.kind {
            NodeKind::Expand(call) => Some(&call.span),
            NodeKind::Variable(variable) => Some(&variable.span),
            NodeKind::Local(local) => Some(&local.span),
            NodeKind::Output(output) => Some(&output.span),
            NodeKind::Resource(block, _) => Some(&block.span),
            NodeKind::Check(check) => Some(&check.span),
            NodeKind::Action(action, _) => Some(&action.span),
            NodeKind::List(list, _) => Some(&list.span),
            NodeKind::Close | NodeKind::Provider(_) | NodeKind::Completion(_) => None,
        }
    }

    /// The name within its module, such as `var.size`. Empty for the nodes of a module call and for providers.
    pub fn local_name(&self) -> String {
        match &self.kind {
            NodeKind::Variable(variable) => format!("var.{}", variable.name),
            NodeKind::Local(local) => format!("local.{}", local.name),
            NodeKind::Output(output) => format!("output.{}", output.name),
            NodeKind::Resource(block, _) => block.name.to_string(),
            NodeKind::Check(check) => format!("check.{}", check.name),
            NodeKind::Action(action, _) => format!("action.{}", action.name),
            NodeKind::List(list, _) => format!("list.{}", list.name),
            NodeKind::Completion(_) => "(completion)".to_owned(),
            NodeKind::Expand(_) | NodeKind::Close | NodeKind::Provider(_) => String::new(),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            NodeKind::Provider(address) => address.fmt(f),
            NodeKind::Expand(_) => write!(f, "{} (expand)", self.module),
            NodeKind::Close => write!(f, "{} (close)", self.module),
            _ if self.module.is_root() => f.write_str(&self.local_name()),
            _ => write!(f, "{}.{}", self.module, self.local_name()),
        }
    }
}

/// A resource in a cycle is two nodes. Its own leaves `arguments` out, and its completion adds them.
#[derive(Debug)]
pub struct Split {
    pub completion: NodeId,
    pub arguments: &'static [&'static str],
    /// The references in those arguments, which have no value before the completion.
    pub references: HashSet<Span>,
}
