//! Puts the steps of a rollout among the other tasks.

use super::Task;
use super::builder::Builder;
use berm_diagnostic::Diagnostic;
use berm_plan::{Op, Step};
use std::collections::HashMap;

/// The task with which a step begins, and that with which it ends. They differ for a new object in a cycle.
#[derive(Clone, Copy)]
struct StepTasks {
    start: usize,
    end: usize,
}

/// Adds the steps with their edges, which are never given up.
pub(super) fn add_steps(builder: &mut Builder) -> Result<(), Diagnostic> {
    let rollout = &builder.plan.rollout;
    let mut steps = Vec::new();
    for step in &rollout.steps {
        let tasks = add_step(builder, step).ok_or_else(|| misfit(&step.subject))?;
        steps.push((step, tasks));
    }
    for (first, then) in &rollout.edges {
        let (_, first) = steps.get(*first).ok_or_else(|| misfit("an edge"))?;
        let (_, then) = steps.get(*then).ok_or_else(|| misfit("an edge"))?;
        builder.require(first.end, then.start);
    }
    wait_for_ids(builder, &steps);
    release_before_storing(builder, &steps);
    put_last(builder, &steps);
    Ok(())
}

/// The tasks of a step. A planned change has its own already, and gives `None` if the plan lacks it.
fn add_step<'a>(builder: &mut Builder<'a>, step: &'a Step) -> Option<StepTasks> {
    let task = match &step.op {
        Op::Apply(apply) => {
            let start = *builder.changing.get(&apply.address)?;
            let end = *builder.completing.get(&apply.address).unwrap_or(&start);
            return Some(StepTasks { start, end });
        }
        Op::Delete { slot, .. } => *builder.deleting.get(slot)?,
        op => {
            let task = builder.add(Task::Step(step));
            for target in op.targets() {
                // A step belongs to no block, so no reference has it wait until its provider is configured.
                if let Some(provider) = builder.graph.provider(&target.provider) {
                    builder.require(provider.index(), task);
                }
            }
            task
        }
    };
    Some(StepTasks {
        start: task,
        end: task,
    })
}

/// Has a step that holds the id of a new object wait until that is made, by a planned change or by another step.
fn wait_for_ids(builder: &mut Builder, steps: &[(&Step, StepTasks)]) {
    let mut makers = HashMap::new();
    for (step, tasks) in steps {
        if let Op::Create {
            target,
            is_stored: true,
            ..
        } = &step.op
        {
            makers.insert(&target.address, tasks.end);
        }
    }
    for (step, tasks) in steps {
        for address in step.op.prerequisites(&builder.plan.rollout.placeholders) {
            if let Some(maker) = makers.get(address).or(builder.changing.get(address)) {
                builder.require(*maker, tasks.start);
            }
        }
    }
}

/// Has an instance wait for the release of its old object, which would otherwise take the new one.
fn release_before_storing(builder: &mut Builder, steps: &[(&Step, StepTasks)]) {
    for (step, tasks) in steps {
        let Op::Rebind { releases, .. } = &step.op else {
            continue;
        };
        for slot in releases {
            // A successor is stored in the current slot, so it cannot be mistaken for a deposed object.
            if slot.deposed.is_none()
                && let Some(successor) = builder.changing.get(&slot.address)
            {
                builder.require(tasks.start, *successor);
            }
        }
    }
}

/// Has the steps that come last wait for every change that does not itself wait for one of them.
fn put_last(builder: &mut Builder, steps: &[(&Step, StepTasks)]) {
    let mut last = Vec::new();
    for (step, tasks) in steps {
        if matches!(&step.op, Op::Await(wait) if wait.comes_last) {
            last.push(tasks.start);
        }
    }
    if last.is_empty() {
        return;
    }
    let all_changed = builder.add(Task::Barrier);
    let changes: Vec<usize> = builder.changing.values().copied().collect();
    for change in changes {
        // Only preferred, since a change that waits for one of these steps would close a cycle.
        builder.prefer(change, all_changed);
    }
    for task in last {
        builder.require(all_changed, task);
    }
}

fn misfit(subject: &str) -> Diagnostic {
    let detail =
        format!("A step is about {subject}, which the plan does not change. Make a new plan.");
    Diagnostic::error("The steps do not fit the plan", detail)
}
