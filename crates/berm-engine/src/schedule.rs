//! Runs tasks in the order of a graph, as many at once as it allows.

use crate::Outcome;
use crate::critical_path::History;
use crate::report::Report;
use futures::StreamExt;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use std::collections::VecDeque;

/// Work that is over at once, or that has to wait for something.
pub(crate) enum Work<'a> {
    Done(Outcome),
    Pending(LocalBoxFuture<'a, Outcome>),
}

impl<'a> Work<'a> {
    pub fn pending(future: impl Future<Output = Outcome> + 'a) -> Self {
        Self::Pending(Box::pin(future))
    }
}

/// Tasks are numbered from zero. An edge to a task that does not exist is dropped.
#[derive(Default)]
pub(crate) struct Schedule {
    followers: Vec<Vec<usize>>,
    waiting_for: Vec<usize>,
}

impl Schedule {
    pub fn new(tasks: usize) -> Self {
        Self {
            followers: vec![Vec::new(); tasks],
            waiting_for: vec![0; tasks],
        }
    }

    pub fn order(&mut self, first: usize, then: usize) {
        if let (Some(followers), Some(waiting)) = (
            self.followers.get_mut(first),
            self.waiting_for.get_mut(then),
        ) {
            followers.push(then);
            *waiting += 1;
        }
    }

    /// A task that fails stops those after it, and no others. Work that has begun is always awaited.
    ///
    /// Afterwards, either every task has succeeded or `report` holds an error.
    pub async fn run<'a>(self, report: &Report, start: impl FnMut(usize) -> Work<'a>) {
        self.run_named(report, start, |_| None).await;
    }

    /// Runs the tasks, and gives a profile the critical path, with the tasks that have a name.
    pub async fn run_named<'a>(
        mut self,
        report: &Report,
        mut start: impl FnMut(usize) -> Work<'a>,
        name: impl Fn(usize) -> Option<String>,
    ) {
        let mut history = History::begin();
        let mut succeeded = vec![false; self.followers.len()];
        let unblocked = self
            .waiting_for
            .iter()
            .enumerate()
            .filter(|(_, waiting)| **waiting == 0);
        let mut ready: VecDeque<usize> = unblocked.map(|(task, _)| task).collect();
        let mut running = FuturesUnordered::new();
        loop {
            let (task, outcome) = match ready.pop_front().map(|task| (task, start(task))) {
                Some((task, Work::Done(outcome))) => (task, outcome),
                Some((task, Work::Pending(future))) => {
                    running.push(async move { (task, future.await) });
                    continue;
                }
                None => match tokio::task::unconstrained(running.next()).await {
                    Some(finished) => finished,
                    None => break,
                },
            };
            if let Some(history) = &mut history {
                history.finish(task);
            }
            if outcome.is_err() {
                continue;
            }
            if let Some(succeeded) = succeeded.get_mut(task) {
                *succeeded = true;
            }
            for follower in self.followers.get(task).into_iter().flatten() {
                let Some(waiting) = self.waiting_for.get_mut(*follower) else {
                    continue;
                };
                *waiting -= 1;
                if *waiting == 0 {
                    ready.push_back(*follower);
                    if let Some(history) = &mut history {
                        history.release(*follower, task);
                    }
                }
            }
        }
        if let Some(history) = history {
            history.record_critical_path(&name);
        }
        check_all_ran(report, &succeeded, name);
    }
}

/// Work that is left undone with no error would pass for success.
fn check_all_ran(report: &Report, succeeded: &[bool], name: impl Fn(usize) -> Option<String>) {
    if report.outcome().is_err() || !succeeded.contains(&false) {
        return;
    }
    let undone = succeeded
        .iter()
        .enumerate()
        .filter(|(_, succeeded)| !**succeeded);
    let first = undone
        .map(|(task, _)| task)
        .find_map(name)
        .unwrap_or_else(|| "a step".to_owned());
    report.broken(&format!(
        "{first} was not carried out, although nothing failed"
    ));
}

/// Runs all of `work`, at most `width` at a time, even after one has failed.
pub(crate) async fn all<F: Future<Output = Outcome>>(
    width: usize,
    work: impl IntoIterator<Item = F>,
) -> Outcome {
    let outcomes = futures::stream::iter(work).buffer_unordered(width.max(1));
    outcomes
        .fold(Ok(()), async |so_far: Outcome, outcome| so_far.and(outcome))
        .await
}

/// Runs every step, even after one has failed.
pub(crate) fn each<T>(
    items: impl IntoIterator<Item = T>,
    mut step: impl FnMut(T) -> Outcome,
) -> Outcome {
    let mut outcome = Ok(());
    for item in items {
        outcome = outcome.and(step(item));
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;
    use berm_diagnostic::Diagnostic;
    use futures::FutureExt;

    /// The tasks that started, and the details of what was reported.
    fn run(
        edges: &[(usize, usize)],
        outcome: impl Fn(&Report, usize) -> Outcome,
    ) -> (Vec<usize>, Vec<String>) {
        let mut schedule = Schedule::new(3);
        for (first, then) in edges {
            schedule.order(*first, *then);
        }
        let report = Report::default();
        let mut started = Vec::new();
        let start = |task| {
            started.push(task);
            Work::Done(outcome(&report, task))
        };
        schedule
            .run_named(&report, start, |task| Some(format!("task {task}")))
            .now_or_never()
            .unwrap();
        (
            started,
            report
                .take()
                .into_iter()
                .map(|diagnostic| diagnostic.detail)
                .collect(),
        )
    }

    #[test]
    fn a_failure_stops_only_what_follows_it() {
        let fail_first =
            |report: &Report, task| report.add((task == 0).then(|| Diagnostic::error("No", "no")));
        assert_eq!(
            run(&[(0, 1)], fail_first),
            (vec![0, 2], vec!["no".to_owned()])
        );
    }

    #[test]
    fn a_task_that_can_never_start_is_an_error() {
        let (started, details) = run(&[(1, 2), (2, 1)], |_, _| Ok(()));
        assert_eq!(started, [0]);
        assert_eq!(
            details,
            ["This is a fault in berm: task 1 was not carried out, although nothing failed."]
        );
    }

    #[test]
    fn a_failure_that_was_reported_elsewhere_is_an_error() {
        let (_, details) = run(&[], |_, _| Err(Report::default().broken("lost")));
        assert_eq!(
            details,
            ["This is a fault in berm: task 0 was not carried out, although nothing failed."]
        );
    }
}
