//! How a signal reaches a running engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// Asks the engine, from any thread, to start nothing new.
#[derive(Clone, Debug, Default)]
pub struct Interrupt {
    is_raised: Arc<AtomicBool>,
    /// How many writes are under way that should not be cancelled.
    shields: Arc<AtomicUsize>,
}

/// Stands for a write that should not be cancelled, until it is dropped.
pub(crate) struct Shield(Arc<AtomicUsize>);

impl Drop for Shield {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Interrupt {
    pub fn raise(&self) {
        self.is_raised.store(true, Ordering::SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.is_raised.load(Ordering::SeqCst)
    }

    pub(crate) fn shield(&self) -> Shield {
        self.shields.fetch_add(1, Ordering::SeqCst);
        Shield(self.shields.clone())
    }

    /// Whether a write is under way that is better left to finish than asked to stop.
    pub fn is_shielded(&self) -> bool {
        self.shields.load(Ordering::SeqCst) > 0
    }
}
