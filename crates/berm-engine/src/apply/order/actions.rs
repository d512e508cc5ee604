//! Puts each action before or after the change that triggers it.

use super::Task;
use super::builder::Builder;
use berm_address::ResourceInstance;
use berm_config::{ActionEvent, NodeId};
use berm_plan::{Invocation, Trigger};
use berm_state::Slot;
use std::collections::{HashMap, HashSet};

pub(super) fn add_invocations(builder: &mut Builder) {
    let graph = builder.graph;
    // The last task of each instance's event, since the actions of one event run in turn.
    let mut last: HashMap<(&ResourceInstance, &str), usize> = HashMap::new();
    // The instances with an action that reads them, which so can run only once their block is complete.
    let mut read_back = HashSet::new();
    for invocation in &builder.plan.invocations {
        let Some(action) = graph.action(&invocation.action.0.config()) else {
            continue;
        };
        let Some(trigger) = &invocation.trigger else {
            add_invocation(builder, invocation, action);
            continue;
        };
        // An object that is left deposed, or handed to another owner, is not destroyed in this apply.
        let Some(change) = triggering_task(builder, trigger) else {
            continue;
        };
        let Trigger {
            resource, event, ..
        } = trigger;
        let task = add_invocation(builder, invocation, action);
        if let Some(earlier) = last.insert((resource, event.keyword()), task) {
            builder.require(earlier, task);
        }
        if event.is_before() {
            builder.require(task, change);
        } else {
            builder.require(change, task);
        }
        let Some(block) = graph.resource(&resource.config()) else {
            continue;
        };
        if !event.is_destroy() && graph.upstream_resources(action).contains(&block) {
            read_back.insert(resource);
        }
        match event {
            // `caller` and a precondition need the block's own references.
            ActionEvent::BeforeCreate | ActionEvent::BeforeUpdate => {
                builder.require(block.index(), task)
            }
            // What depends on the object may count on the action too, such as a migration of a new database.
            ActionEvent::AfterCreate | ActionEvent::AfterUpdate
                if !read_back.contains(resource) =>
            {
                builder.prefer(task, builder.complete(block));
            }
            _ => {}
        }
    }
}

/// The task whose event a trigger names, unless the apply leaves that out.
fn triggering_task(builder: &Builder, trigger: &Trigger) -> Option<usize> {
    let resource = &trigger.resource;
    let task = match trigger.event {
        ActionEvent::BeforeDestroy | ActionEvent::AfterDestroy => {
            builder.deleting.get(&Slot::current(resource.clone()))
        }
        // An object in a cycle is whole only with its late arguments.
        ActionEvent::AfterCreate if builder.completing.contains_key(resource) => {
            builder.completing.get(resource)
        }
        _ => builder.changing.get(resource),
    };
    let task = *task?;
    let is_skipped = matches!(builder.tasks.get(task), Some(Task::Barrier));
    (!is_skipped).then_some(task)
}

fn add_invocation<'a>(
    builder: &mut Builder<'a>,
    invocation: &'a Invocation,
    action: NodeId,
) -> usize {
    let task = builder.add(Task::Invoke(invocation));
    let trigger = invocation.trigger.as_ref();
    if !trigger.is_some_and(|trigger| trigger.event.is_destroy()) {
        builder.require(builder.complete(action), task);
    } else if let Some(provider) = builder.graph.provider(&invocation.provider) {
        // The plan holds the whole configuration for a destroy event, so that needs only its provider.
        builder.require(provider.index(), task);
    }
    task
}
