//! How many paced reads one provider configuration runs at once.
//!
//! A read that makes many calls in a row decides when a refresh ends. So it has a lane of its own, and the short reads
//! are spread over the time that it takes anyway, instead of crowding it in the provider and at the service.

use super::Priority;
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The most reads that a lane runs at once. They are paced under known rate limits, which a greater number cannot break.
pub(crate) const MAX_LANE_WIDTH: usize = 100;
const MIN_LANE_WIDTH: usize = 10;
/// Each short read takes a share of these permits, which is how its lane gets narrower or wider.
const SHORT_LANE_PERMITS: u32 = 100_000;
const MAX_CALLS_OF_SHORT_READ: usize = 2;

pub(crate) struct Lanes {
    /// For long reads and urgent ones.
    express: Arc<Semaphore>,
    short: Arc<Semaphore>,
    load: Mutex<Load>,
}

#[derive(Default)]
struct Load {
    /// All that have been announced, whether done or not.
    short_reads: usize,
    /// How many blocks with long reads are being refreshed.
    long_blocks: usize,
    /// The calls of the longest read.
    most_calls: usize,
}

/// Has the short reads spread out until it is dropped.
pub(crate) struct LongBlock(Arc<Lanes>);

impl Drop for LongBlock {
    fn drop(&mut self) {
        self.0.load.lock().long_blocks -= 1;
    }
}

impl Default for Lanes {
    fn default() -> Self {
        Self {
            express: Arc::new(Semaphore::new(MAX_LANE_WIDTH)),
            short: Arc::new(Semaphore::new(SHORT_LANE_PERMITS as usize)),
            load: Mutex::default(),
        }
    }
}

impl Lanes {
    /// Announces the reads of a paced block, each of which makes so many calls. `None` if those are short.
    pub fn begin_block(self: Arc<Self>, reads: usize, calls: usize) -> Option<LongBlock> {
        let mut load = self.load.lock();
        if calls <= MAX_CALLS_OF_SHORT_READ {
            load.short_reads += reads;
            return None;
        }
        load.long_blocks += 1;
        load.most_calls = load.most_calls.max(calls);
        Some(LongBlock(self.clone()))
    }

    /// Waits until there is room for a read that makes so many calls.
    pub async fn turn(&self, calls: usize, priority: Priority) -> Option<OwnedSemaphorePermit> {
        // More reads may follow an urgent one, so it cannot be left to the end either.
        if calls > MAX_CALLS_OF_SHORT_READ || priority == Priority::Urgent {
            return self.express.clone().acquire_owned().await.ok();
        }
        let share = SHORT_LANE_PERMITS / self.short_width() as u32;
        self.short.clone().acquire_many_owned(share).await.ok()
    }

    fn short_width(&self) -> usize {
        let load = self.load.lock();
        if load.long_blocks == 0 {
            return MAX_LANE_WIDTH;
        }
        // The short reads should end a call before the long ones do.
        let rounds = load.most_calls - 1;
        let width = load.short_reads.div_ceil(rounds);
        width.clamp(MIN_LANE_WIDTH, MAX_LANE_WIDTH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    /// The turns that reads of so many calls get without waiting.
    fn fill(lanes: &Lanes, calls: usize, priority: Priority) -> Vec<OwnedSemaphorePermit> {
        std::iter::from_fn(|| lanes.turn(calls, priority).now_or_never()?).collect()
    }

    #[test]
    fn short_reads_are_spread_over_the_time_of_a_long_one() {
        for (reads, width) in [(12, 10), (120, 20), (6000, 100)] {
            let lanes = Arc::new(Lanes::default());
            assert!(lanes.clone().begin_block(reads, 2).is_none());
            assert_eq!(fill(&lanes, 1, Priority::Normal).len(), 100);

            let long_block = lanes.clone().begin_block(1, 7);
            assert_eq!(fill(&lanes, 1, Priority::Normal).len(), width);

            drop(long_block);
            assert_eq!(fill(&lanes, 1, Priority::Normal).len(), 100);
        }
    }

    #[test]
    fn long_and_urgent_reads_do_not_wait_for_short_ones() {
        let lanes = Lanes::default();
        let _short = fill(&lanes, 1, Priority::Normal);
        assert_eq!(fill(&lanes, 7, Priority::Normal).len(), 100);
        assert_eq!(fill(&lanes, 1, Priority::Urgent).len(), 100);
    }
}
