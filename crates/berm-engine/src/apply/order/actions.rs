//! Puts each action before or after the change that triggers it.

use super::Task;
use super::builder::Builder;
use crate::apply::untangle::Strength;
use berm_address::ResourceInstance;
use berm_config::{ActionEvent, NodeId};
use berm_plan::{Invocation, Trigger};
use berm_state::Slot;
use std::collections::{HashMap, HashSet};

impl<'a> Builder<'a> {
    pub(super) fn add_invocations(&mut self) {
        // The last task of each instance's event, since the actions of one event run in turn.
        let mut last: HashMap<(&ResourceInstance, &str), usize> = HashMap::new();
        // The instances with an action that reads them, which so can run only once their block is complete.
        let mut read_back = HashSet::new();
        for invocation in &self.plan.invocations {
            let Some(action) = self.graph.action(&invocation.action.0.config()) else {
                continue;
            };
            let Some(
                trigger @ Trigger {
                    resource, event, ..
                },
            ) = &invocation.trigger
            else {
                self.add_invocation(invocation, action);
                continue;
            };
            // An object that is left deposed, or handed to another owner, is not destroyed in this apply.
            let Some(change) = self.triggering_task(trigger) else {
                continue;
            };
            let task = self.add_invocation(invocation, action);
            if let Some(earlier) = last.insert((resource, event.keyword()), task) {
                self.require(earlier, task);
            }
            if event.is_before() {
                self.require(task, change);
            } else {
                self.require(change, task);
            }
            let Some(block) = self.graph.resource(&resource.config()) else {
                continue;
            };
            if !event.is_destroy() && self.graph.upstream_resources(action).contains(&block) {
                read_back.insert(resource);
            }
            match event {
                // `caller` and a precondition need the block's own references.
                ActionEvent::BeforeCreate | ActionEvent::BeforeUpdate => {
                    self.require(block.index(), task)
                }
                // What depends on the object may count on the action too, such as a migration of a new database.
                ActionEvent::AfterCreate | ActionEvent::AfterUpdate
                    if !read_back.contains(resource) =>
                {
                    self.edges
                        .push((task, self.complete(block), Strength::Cautious));
                }
                _ => {}
            }
        }
    }

    fn triggering_task(
        &self,
        Trigger {
            resource, event, ..
        }: &Trigger,
    ) -> Option<usize> {
        let task = match event {
            ActionEvent::BeforeDestroy | ActionEvent::AfterDestroy => {
                self.deleting.get(&Slot::current(resource.clone()))
            }
            ActionEvent::AfterCreate => self
                .completing
                .get(resource)
                .or(self.changing.get(resource)),
            _ => self.changing.get(resource),
        };
        task.copied()
            .filter(|task| !matches!(self.tasks.get(*task), Some(Task::Barrier)))
    }

    fn add_invocation(&mut self, invocation: &'a Invocation, action: NodeId) -> usize {
        let task = self.add(Task::Invoke(invocation));
        // The plan holds the whole configuration for a destroy event, so that needs only its provider.
        if !invocation
            .trigger
            .as_ref()
            .is_some_and(|trigger| trigger.event.is_destroy())
        {
            self.require(self.complete(action), task);
        } else if let Some(provider) = self.graph.provider(&invocation.provider) {
            self.require(provider.index(), task);
        }
        task
    }
}
