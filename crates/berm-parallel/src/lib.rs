//! Spreads pure work over all cores.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::LazyLock;

/// Fewer items than this are done before another thread would have woken.
const MIN_ITEMS: usize = 128;
/// The same for two tasks, which gain less from other threads than many do.
const MIN_JOINED_ITEMS: usize = 512;
/// How many results `ahead` holds at a time.
const BATCH: usize = 2048;
/// Evaluation recurses as deep as the limits on nesting allow. Only what is used is ever backed by memory.
const STACK_BYTES: usize = 128 << 20;

/// `None` if the system refuses more threads.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build()
        .ok()
});

/// The pool, if a job of this many items is worth it.
fn pool_for(items: usize, min_items: usize) -> Option<&'static ThreadPool> {
    if items < min_items {
        return None;
    }
    POOL.as_ref()
}

/// Each item with its result, in order. The results are worked out a batch ahead, so `work` must not depend on what the
/// caller does with earlier ones.
pub fn ahead<T: Sync, U: Send>(
    items: &[T],
    work: impl Fn(&T) -> U + Sync,
) -> impl Iterator<Item = (&T, U)> {
    items.chunks(BATCH).flat_map(move |batch| {
        let results = map(batch.len(), batch, &work);
        batch.iter().zip(results)
    })
}

/// The result of each task, in order. `items` is how many things they deal with.
pub fn map<T: Send, U: Send>(
    items: usize,
    tasks: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    let Some(pool) = pool_for(items, MIN_ITEMS) else {
        return tasks.into_iter().map(work).collect();
    };
    let tasks: Vec<T> = tasks.into_iter().collect();
    pool.install(|| tasks.into_par_iter().map(&work).collect())
}

/// The results of two tasks. `items` is how many things they deal with.
pub fn join<A: Send, B: Send>(
    items: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    match pool_for(items, MIN_JOINED_ITEMS) {
        Some(pool) => pool.join(first, second),
        None => (first(), second()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_however_many_there_are() {
        for count in [0, 1, MIN_ITEMS, 2 * BATCH + 1] {
            let numbers: Vec<usize> = (0..count).collect();
            let doubled: Vec<usize> = numbers.iter().map(|number| 2 * number).collect();
            assert_eq!(map(count, &numbers, |number| 2 * number), doubled);
            assert!(ahead(&numbers, |number| 2 * number).eq(numbers.iter().zip(doubled)));
            assert_eq!(join(count, || 1, || 2), (1, 2));
        }
    }
}
