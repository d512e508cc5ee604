//! Puts the steps of a rollout among the other tasks.

use super::Task;
use super::builder::Builder;
use crate::apply::untangle::Strength;
use berm_diagnostic::Diagnostic;
use berm_plan::Op;
use std::collections::HashMap;

impl Builder<'_> {
    /// A rollout's edges are never given up.
    pub(super) fn add_steps(&mut self) -> Result<(), Diagnostic> {
        let rollout = &self.plan.rollout;
        // The task with which each step begins, and that with which it ends.
        let mut spans: Vec<(usize, usize)> = Vec::new();
        let mut last = Vec::new();
        for step in &rollout.steps {
            let span = match &step.op {
                Op::Apply(apply) => {
                    let first = self.changing.get(&apply.address).copied();
                    first.map(|first| {
                        (
                            first,
                            self.completing
                                .get(&apply.address)
                                .copied()
                                .unwrap_or(first),
                        )
                    })
                }
                Op::Delete { slot, .. } => self.deleting.get(slot).map(|task| (*task, *task)),
                op => {
                    let task = self.add(Task::Step(step));
                    for provider in op
                        .targets()
                        .iter()
                        .filter_map(|target| self.graph.provider(&target.provider))
                    {
                        self.require(provider.index(), task);
                    }
                    if matches!(op, Op::Await(wait) if wait.comes_last) {
                        last.push(task);
                    }
                    Some((task, task))
                }
            };
            spans.push(span.ok_or_else(|| misfit(&step.subject))?);
        }
        for (first, then) in &rollout.edges {
            let ((_, first), (then, _)) = spans
                .get(*first)
                .zip(spans.get(*then))
                .ok_or_else(|| misfit("an edge"))?;
            self.require(*first, *then);
        }
        self.wait_for_ids(&spans);
        // An instance whose old object is released must not be stored before that, or the release would take the new.
        for (step, (release, _)) in rollout.steps.iter().zip(&spans) {
            let Op::Rebind { releases, .. } = &step.op else {
                continue;
            };
            for slot in releases.iter().filter(|slot| slot.deposed.is_none()) {
                if let Some(successor) = self.changing.get(&slot.address).copied() {
                    self.require(*release, successor);
                }
            }
        }
        self.put_last(&last);
        Ok(())
    }

    /// A step that holds the id of a new object waits until that is made, by a planned change or by another step.
    fn wait_for_ids(&mut self, spans: &[(usize, usize)]) {
        let rollout = &self.plan.rollout;
        let mut makers = HashMap::new();
        for (step, (_, end)) in rollout.steps.iter().zip(spans) {
            if let Op::Create {
                target,
                is_stored: true,
                ..
            } = &step.op
            {
                makers.insert(&target.address, *end);
            }
        }
        for (step, (start, _)) in rollout.steps.iter().zip(spans) {
            for address in step.op.prerequisites(&rollout.placeholders) {
                if let Some(maker) = makers.get(address).or(self.changing.get(address)).copied() {
                    self.require(maker, *start);
                }
            }
        }
    }

    /// Has tasks wait for every change that does not itself wait for one of them.
    fn put_last(&mut self, tasks: &[usize]) {
        if tasks.is_empty() {
            return;
        }
        let changed = self.add(Task::Barrier);
        for change in self.changing.values() {
            self.edges.push((*change, changed, Strength::Cautious));
        }
        for task in tasks {
            self.require(changed, *task);
        }
    }
}

fn misfit(subject: &str) -> Diagnostic {
    let detail =
        format!("A step is about {subject}, which the plan does not change. Make a new plan.");
    Diagnostic::error("The steps do not fit the plan", detail)
}
