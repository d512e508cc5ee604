//! How many paced reads one provider configuration runs at once.
//!
//! A read that makes many calls in a row decides when a refresh ends. So it has a lane of its own, and the short reads
//! are spread over the time that it takes anyway, instead of crowding it in the provider and at the service.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How many reads each lane runs at once. They are paced under known rate limits, which a greater number cannot break.
pub(crate) const LANE_WIDTH: usize = 100;
/// The permits that a short read takes beside long ones, so that only 20 run at once.
const PERMITS_BESIDE_LONG_READS: u32 = 5;
const MAX_CALLS_OF_SHORT_READ: usize = 2;

pub(crate) struct Lanes {
    long: Arc<Semaphore>,
    short: Arc<Semaphore>,
    /// How many blocks with long reads are being refreshed.
    long_blocks: AtomicUsize,
}

/// Narrows the lane of the short reads until it is dropped.
pub(crate) struct LongBlock(Arc<Lanes>);

impl Drop for LongBlock {
    fn drop(&mut self) {
        self.0.long_blocks.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Default for Lanes {
    fn default() -> Self {
        Self {
            long: Arc::new(Semaphore::new(LANE_WIDTH)),
            short: Arc::new(Semaphore::new(LANE_WIDTH)),
            long_blocks: AtomicUsize::new(0),
        }
    }
}

impl Lanes {
    /// Announces the refresh of a block, each of whose reads makes so many calls. `None` if those are short.
    pub fn begin_block(self: Arc<Self>, calls: usize) -> Option<LongBlock> {
        if calls <= MAX_CALLS_OF_SHORT_READ {
            return None;
        }
        self.long_blocks.fetch_add(1, Ordering::Relaxed);
        Some(LongBlock(self))
    }

    /// Waits until there is room for a read that makes so many calls.
    pub async fn turn(&self, calls: usize) -> Option<OwnedSemaphorePermit> {
        let (lane, permits) = if calls > MAX_CALLS_OF_SHORT_READ {
            (&self.long, 1)
        } else if self.long_blocks.load(Ordering::Relaxed) > 0 {
            (&self.short, PERMITS_BESIDE_LONG_READS)
        } else {
            (&self.short, 1)
        };
        lane.clone().acquire_many_owned(permits).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    /// The turns that reads of so many calls get without waiting.
    fn fill(lanes: &Lanes, calls: usize) -> Vec<OwnedSemaphorePermit> {
        std::iter::from_fn(|| lanes.turn(calls).now_or_never()?).collect()
    }

    #[test]
    fn short_reads_make_way_only_while_long_ones_are_due() {
        let lanes = Arc::new(Lanes::default());
        assert!(lanes.clone().begin_block(2).is_none());
        assert_eq!(fill(&lanes, 1).len(), 100);

        let long_block = lanes.clone().begin_block(7);
        let short = fill(&lanes, 1);
        assert_eq!(short.len(), 20);
        assert_eq!(fill(&lanes, 7).len(), 100);

        drop(long_block);
        drop(short);
        assert_eq!(fill(&lanes, 1).len(), 100);
    }
}
