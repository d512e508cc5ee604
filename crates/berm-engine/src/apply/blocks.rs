//! Expands the resource blocks again, and checks that they have the instances that were planned.

use super::context::ApplyContext;
use crate::eval::{Each, Frame, Subject};
use crate::object::decode_stored;
use crate::resource_context::{ResourceContext, keep_surplus};
use crate::schedule::each;
use crate::{Failed, Outcome};
use berm_address::{BlockSet, Mode};
use berm_config::{Node, NodeId};
use berm_plan::{Action, Change, PlanMode};
use berm_state::Slot;
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

pub(super) struct Blocks<'a> {
    context: &'a ApplyContext<'a>,
    /// By node, whether its objects are stored as `create_before_destroy`.
    create_first: Vec<bool>,
    expanded: RefCell<HashMap<NodeId, Rc<ExpandedBlock<'a>>>>,
}

/// What all instances of a block share.
pub(super) struct ExpandedBlock<'a> {
    pub resource: ResourceContext<'a>,
    pub dependencies: BlockSet,
    pub create_before_destroy: bool,
}

impl<'a> Blocks<'a> {
    pub fn new(context: &'a ApplyContext<'a>) -> Self {
        Self {
            context,
            create_first: context.walk.engine.graph.create_before_destroy(|_| true),
            expanded: RefCell::default(),
        }
    }

    /// Expands a block, and gives each instance that does not change its value. The others get theirs when they are
    /// applied.
    pub fn expand(&self, node: &'a Node) -> Outcome {
        let plan = self.context.plan;
        let resource = ResourceContext::of_node(self.context.walk, node)?;
        each(resource.expand_all()?, |(frame, each)| {
            self.set_unchanged(&resource, node, &frame, &each)
        })?;
        // Instances that a narrowed plan leaves out still exist, and references must see them.
        if !self.plans_every_instance() && plan.mode != PlanMode::Destroy {
            keep_surplus(&resource, &plan.prior_state, |slot| {
                self.context.change(slot).is_some()
            });
        }
        let block = ExpandedBlock {
            dependencies: resource.dependencies(),
            create_before_destroy: self.create_first.get(node.id.index()) == Some(&true),
            resource,
        };
        self.expanded.borrow_mut().insert(node.id, Rc::new(block));
        Ok(())
    }

    fn plans_every_instance(&self) -> bool {
        let plan = self.context.plan;
        plan.mode == PlanMode::Normal && !plan.is_narrowed()
    }

    fn set_unchanged(
        &self,
        resource: &ResourceContext,
        node: &Node,
        frame: &Frame,
        each: &Each,
    ) -> Outcome {
        let walk = self.context.walk;
        let plan = self.context.plan;
        let slot = resource.slot(frame, each);
        let change = self.context.change(&slot);
        let value = match (change, plan.prior_state.current(&slot.address)) {
            (Some(change), _) if change.action == Action::NoOp => change.after.clone(),
            // A provider may be configured from an object that is about to go.
            (Some(change), _) if plan.mode == PlanMode::Destroy => change.before.clone(),
            // An object in a cycle is updated only at its completion, and the rest of the cycle needs its id before.
            (Some(change), _) if change.action == Action::Update && node.split.is_some() => {
                frame.set_instance(&resource.name, &each.key, change.after.clone());
                return Ok(());
            }
            // Its own task gives it its value.
            (Some(change), _) if change.action != Action::Delete => return Ok(()),
            (None, Some(stored)) => decode_stored(&resource.schema, stored),
            // The plan destroys this instance, or has never seen it.
            _ if self.plans_every_instance() => return Err(unstable_expansion(resource, &slot)),
            _ => return Ok(()),
        };
        frame.set_instance(&resource.name, &each.key, value.clone());
        let was_planned = change.is_some() || resource.name.mode == Mode::Data;
        let has_conditions = resource.block().is_some_and(|block| block.has_conditions());
        if was_planned && has_conditions && plan.mode == PlanMode::Normal {
            let subject = Subject::instance(node, frame, &slot.address);
            let scope = walk.scope(frame, each);
            walk.checks.check_preconditions(&subject, &scope)?;
            walk.checks.check_postconditions(&subject, &scope, &value)?;
        }
        Ok(())
    }

    /// The expanded block of a change, with the provider instance that the plan has for it.
    pub async fn block_of(&self, node: &Node, change: &Change) -> Outcome<Rc<ExpandedBlock<'a>>> {
        let block = self.expanded.borrow().get(&node.id).cloned();
        let block = self
            .context
            .walk
            .require(block, "a block changes before it is expanded")?;
        let slot = change.slot();
        let bound = block.resource.bind_key(&slot, &change.provider.key).await?;
        Ok(match bound {
            Cow::Borrowed(_) => block.clone(),
            Cow::Owned(resource) => Rc::new(ExpandedBlock {
                resource,
                dependencies: block.dependencies.clone(),
                create_before_destroy: block.create_before_destroy,
            }),
        })
    }
}

/// The frame and the repetition of a planned instance.
pub(super) fn locate(resource: &ResourceContext, slot: &Slot) -> Outcome<(Arc<Frame>, Each)> {
    if let Some(frame) = resource.walk.root.descend(&slot.address.resource.module)
        && let Some(expansion) = frame.expansion(&resource.name)
        && let Some(each) = expansion.instance(&slot.address.key)
    {
        return Ok((frame, each));
    }
    Err(unstable_expansion(resource, slot))
}

fn unstable_expansion(resource: &ResourceContext, slot: &Slot) -> Failed {
    let detail =
        "Its count or for_each gives other instances now than in the plan. Make a new plan.";
    resource.fail(slot, "The plan no longer fits the configuration", detail)
}
