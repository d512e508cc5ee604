//! The pauses of a step that reads until a cloud shows a change.

use crate::Outcome;
use crate::eval::Walk;
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The limit before the jitter, which at most doubles a pause.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How often a pause looks for an interrupt.
const SLICE: Duration = Duration::from_millis(100);

/// Pauses that double, with jitter, from a quarter of a second to at most ten.
pub(super) struct Backoff<'a> {
    walk: &'a Walk<'a>,
    started: Instant,
    pauses: ExponentialBackoff,
}

impl<'a> Backoff<'a> {
    pub fn new(walk: &'a Walk<'a>) -> Self {
        let clock = walk.engine.clock;
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_max_delay(LONGEST_PAUSE)
            .without_max_times()
            .with_jitter();
        if let Some(seed) = clock.jitter_seed() {
            pauses = pauses.with_jitter_seed(seed);
        }
        Self {
            walk,
            started: clock.now(),
            pauses: pauses.build(),
        }
    }

    pub async fn pause(&mut self) -> Outcome {
        pause(self.walk, self.pauses.next().unwrap_or(LONGEST_PAUSE)).await
    }

    pub fn elapsed(&self) -> Duration {
        self.walk.engine.clock.now() - self.started
    }
}

/// Sleeps for `duration`. It ends early, and fails, once the user has interrupted.
pub(super) async fn pause(walk: &Walk<'_>, duration: Duration) -> Outcome {
    let clock = walk.engine.clock;
    let end = clock.now() + duration;
    while clock.now() < end {
        walk.proceed()?;
        let left = end.saturating_duration_since(clock.now());
        clock.sleep(left.min(SLICE)).await;
    }
    walk.proceed()
}
