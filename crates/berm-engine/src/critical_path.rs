//! Finds the chain of tasks that decided how long a schedule took.

use berm_profile::Kind;
use std::collections::HashMap;
use std::time::Duration;

pub(crate) struct History {
    began: Duration,
    finished: HashMap<usize, Duration>,
    /// For each task, the last of those that it had to wait for.
    released_by: HashMap<usize, usize>,
    last: Option<usize>,
}

impl History {
    /// An empty history of tasks. `None` unless a profile is being recorded.
    pub fn begin() -> Option<Self> {
        Some(Self {
            began: berm_profile::now()?,
            finished: HashMap::new(),
            released_by: HashMap::new(),
            last: None,
        })
    }

    pub fn finish(&mut self, task: usize) {
        self.finished
            .extend(berm_profile::now().map(|now| (task, now)));
        self.last = Some(task);
    }

    pub fn release(&mut self, task: usize, by: usize) {
        self.released_by.insert(task, by);
    }

    /// Gives the profile the chain of tasks that ended last. Each link lasts from the end of the one before, so it
    /// includes the wait for a turn at its provider.
    pub fn record_critical_path(self, name: impl Fn(usize) -> Option<String>) {
        for task in std::iter::successors(self.last, |task| self.released_by.get(task).copied()) {
            let start = self
                .released_by
                .get(&task)
                .and_then(|before| self.finished.get(before))
                .unwrap_or(&self.began);
            if let Some((name, end)) = name(task).zip(self.finished.get(&task)) {
                berm_profile::record(Kind::Critical, name, *start, *end);
            }
        }
    }
}
