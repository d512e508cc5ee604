//! Holds reads back so that they stay under a service's rate limits, instead of being refused and retried.

use super::RateLimit;
use crate::clock::Clock;
use crate::interrupt::Interrupt;
use berm_address::ProviderConfig;
use berm_plan::{Event, RefreshEvent};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

/// The user is told of a limit once reads have waited this long for it.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(1);
/// No sleep is shorter, so that rounding cannot make a wait spin.
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(crate) struct Pacer {
    buckets: RefCell<HashMap<BucketKey, Rc<SharedBucket>>>,
    /// How many reads wait for tokens or hold them.
    reads: Cell<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    Normal,
    /// Many objects wait for this one read, so it passes the normal ones.
    Urgent,
}

/// One read that asks to begin.
pub(crate) struct Demand<'d> {
    pub provider: &'d ProviderConfig,
    /// Reads of one provider configuration share a bucket if they have this in common.
    pub scope: &'d str,
    /// One for each call.
    pub limits: &'static [RateLimit],
    pub priority: Priority,
}

/// What a read needs in order to wait.
#[derive(Clone, Copy)]
pub(crate) struct Waiter<'a> {
    pub clock: &'a dyn Clock,
    pub interrupt: &'a Interrupt,
    pub events: &'a dyn Fn(Event),
}

#[derive(PartialEq, Eq, Hash)]
struct BucketKey {
    provider: ProviderConfig,
    scope: String,
    limit: &'static str,
}

struct SharedBucket {
    bucket: RefCell<Bucket>,
    /// Held by the first normal read, so that at most one of them is ahead of an urgent one in `line`.
    normal_line: Mutex<()>,
    /// Held by the first read in line, which is the only one that sleeps.
    line: Mutex<()>,
    waited: Cell<Duration>,
}

/// Stands for the calls of one read, until it is dropped.
pub(crate) struct Tokens<'a> {
    pacer: &'a Pacer,
    clock: &'a dyn Clock,
    held: Vec<(Rc<SharedBucket>, u32)>,
}

impl Drop for Tokens<'_> {
    fn drop(&mut self) {
        self.pacer.reads.update(|reads| reads - 1);
        for (shared, calls) in &self.held {
            shared.bucket.borrow_mut().finish(*calls, self.clock.now());
        }
    }
}

impl Pacer {
    /// Waits until every limit has room for the read, or the run is interrupted.
    pub async fn take<'a>(&'a self, demand: Demand<'_>, waiter: Waiter<'a>) -> Tokens<'a> {
        self.reads.update(|reads| reads + 1);
        let mut tokens = Tokens {
            pacer: self,
            clock: waiter.clock,
            held: Vec::new(),
        };
        // Every read takes its tokens in the order of the names, so no two wait for each other.
        let mut wanted: BTreeMap<&str, (RateLimit, u32)> = BTreeMap::new();
        for limit in demand.limits {
            wanted.entry(limit.name).or_insert((*limit, 0)).1 += 1;
        }
        for (limit, calls) in wanted.into_values() {
            let key = BucketKey {
                provider: demand.provider.clone(),
                scope: demand.scope.to_owned(),
                limit: limit.name,
            };
            let shared = self.bucket(key, limit, waiter.clock.now());
            shared.begin(waiter, limit, calls, demand.priority).await;
            tokens.held.push((shared, calls));
        }
        tokens
    }

    /// Whether a paced read is under way, or held back.
    pub fn has_reads(&self) -> bool {
        self.reads.get() > 0
    }

    fn bucket(&self, key: BucketKey, limit: RateLimit, now: Instant) -> Rc<SharedBucket> {
        let new = || {
            let bucket = RefCell::new(Bucket::full(limit, now));
            Rc::new(SharedBucket {
                bucket,
                normal_line: Mutex::new(()),
                line: Mutex::new(()),
                waited: Cell::default(),
            })
        };
        self.buckets
            .borrow_mut()
            .entry(key)
            .or_insert_with(new)
            .clone()
    }
}

impl SharedBucket {
    async fn begin(&self, waiter: Waiter<'_>, limit: RateLimit, calls: u32, priority: Priority) {
        let _first_normal = match priority {
            Priority::Normal => Some(self.normal_line.lock().await),
            Priority::Urgent => None,
        };
        let _first_in_line = self.line.lock().await;
        while !waiter.interrupt.is_raised() {
            let Some(wait) = self.bucket.borrow().wait_for(calls, waiter.clock.now()) else {
                break;
            };
            let waited = self.waited.replace(self.waited.get() + wait);
            if waited < NOTICEABLE_WAIT && self.waited.get() >= NOTICEABLE_WAIT {
                let event = RefreshEvent::Throttled {
                    limit: limit.name,
                    per_second: limit.per_second,
                };
                (waiter.events)(Event::Refresh(event));
            }
            waiter.clock.sleep(wait).await;
        }
        self.bucket.borrow_mut().in_flight += calls;
    }
}

/// A lower bound on the service's own bucket.
///
/// A call arrives at some unknown time between the start and the end of its read. So its token is set aside at the
/// start, and leaves the bucket only at the end: a full bucket loses what flows in, and must not be credited for that.
struct Bucket {
    limit: RateLimit,
    level: f64,
    measured: Instant,
    in_flight: u32,
}

impl Bucket {
    fn full(limit: RateLimit, now: Instant) -> Self {
        Self {
            limit,
            level: f64::from(limit.burst),
            measured: now,
            in_flight: 0,
        }
    }

    fn level_at(&self, now: Instant) -> f64 {
        let inflow = now.saturating_duration_since(self.measured).as_secs_f64()
            * f64::from(self.limit.per_second);
        f64::min(self.level + inflow, f64::from(self.limit.burst))
    }

    /// `None` if the calls may begin now. Otherwise the least time after which to ask again.
    fn wait_for(&self, calls: u32, now: Instant) -> Option<Duration> {
        // More calls than the bucket holds begin when it is full, or they never would.
        let missing = f64::from(calls.min(self.limit.burst) + self.in_flight) - self.level_at(now);
        if missing <= 0.0 {
            return None;
        }
        let wait = Duration::from_secs_f64(missing / f64::from(self.limit.per_second.max(1)));
        Some(wait.max(SHORTEST_SLEEP))
    }

    fn finish(&mut self, calls: u32, now: Instant) {
        self.level = self.level_at(now) - f64::from(calls);
        self.measured = now;
        self.in_flight -= calls;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: RateLimit = RateLimit {
        name: "test",
        burst: 100,
        per_second: 20,
    };

    /// Sends 300 reads as early as the bucket lets them go. Gives the millisecond at which each call arrives.
    fn arrivals(random: &mut fastrand::Rng, slowest: u64) -> Vec<u64> {
        let start = Instant::now();
        let mut bucket = Bucket::full(LIMIT, start);
        let mut arrivals = Vec::new();
        let mut ends = Vec::new();
        let mut tick = 0;
        while arrivals.len() < 300 {
            let now = start + Duration::from_millis(tick);
            for _ in ends.extract_if(.., |end| *end <= tick) {
                bucket.finish(1, now);
            }
            while arrivals.len() < 300 && bucket.wait_for(1, now).is_none() {
                bucket.in_flight += 1;
                let arrival = tick + random.u64(0..=slowest);
                arrivals.push(arrival);
                ends.push(arrival + random.u64(0..=slowest));
            }
            tick += 1;
        }
        arrivals.sort_unstable();
        arrivals
    }

    #[test]
    fn no_call_is_refused_however_late_it_arrives() {
        for seed in 0..12 {
            let mut random = fastrand::Rng::with_seed(seed);
            // In thousandths of a token.
            let mut level = 100_000;
            let mut previous = 0;
            for arrival in arrivals(&mut random, 4_u64.pow(seed as u32 % 7)) {
                level = u64::min(100_000, level + 20 * (arrival - previous));
                assert!(level >= 1000, "seed {seed}: refused at {arrival} ms");
                level -= 1000;
                previous = arrival;
            }
        }
    }

    /// A clock on which every sleep ends at once, after the other reads have had a turn.
    struct SkippingClock(Cell<Instant>);

    #[async_trait::async_trait(?Send)]
    impl Clock for SkippingClock {
        fn now(&self) -> Instant {
            self.0.get()
        }

        async fn sleep(&self, duration: Duration) {
            tokio::task::yield_now().await;
            self.0.set(self.0.get() + duration);
        }
    }

    #[tokio::test]
    async fn an_urgent_read_waits_for_at_most_one_normal_read() {
        const ONE_AT_A_TIME: &[RateLimit] = &[RateLimit { burst: 1, ..LIMIT }];
        let source = berm_address::ProviderSource::builtin();
        let provider = &ProviderConfig::new(Default::default(), source, None);
        let waiter = Waiter {
            clock: &SkippingClock(Cell::new(Instant::now())),
            interrupt: &Interrupt::default(),
            events: &|_| {},
        };
        let pacer = Pacer::default();
        let order = RefCell::new(Vec::new());
        let read = async |number: usize| {
            let priority = match number {
                4 => Priority::Urgent,
                _ => Priority::Normal,
            };
            let demand = Demand {
                provider,
                scope: "",
                limits: ONE_AT_A_TIME,
                priority,
            };
            let _tokens = pacer.take(demand, waiter).await;
            assert!(pacer.has_reads());
            order.borrow_mut().push(number);
        };
        futures::future::join_all((0..5).map(read)).await;
        assert_eq!(order.take(), [0, 1, 4, 2, 3]);
        assert!(!pacer.has_reads());
    }

    #[test]
    fn the_whole_limit_is_used() {
        let arrivals = arrivals(&mut fastrand::Rng::with_seed(1), 30);
        assert!(arrivals[99] <= 30);
        assert!(arrivals[299] <= 10_100);
    }
}
