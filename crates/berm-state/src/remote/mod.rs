//! A state that a service holds. The journal stays on this machine, and the service takes the place of the file.

mod lock;
mod outage;
mod uplink;

use std::fmt;

use crate::{LockInfo, Result};
pub(crate) use lock::RemoteLock;
pub(crate) use outage::OutageLimit;
pub(crate) use uplink::{Arrival, Uplink};

/// One workspace's state in a backend. Prints as its place, without secrets. Every call blocks.
pub trait Remote: Send + Sync + fmt::Display {
    /// The stored state. `None` if there is none.
    fn get(&self) -> Result<Option<Vec<u8>>>;

    /// Stores `content`. `former` is what `get` has just given. A service that can tell writes only over that, and says
    /// whether it did.
    fn put(&self, content: &[u8], former: Option<&[u8]>) -> Result<bool>;

    /// Fails with [`crate::StateError::LockedRemotely`] if another holds the lock. `blank` makes an empty state, for a
    /// service that can lock only what exists.
    fn lock(&self, info: &LockInfo, blank: &dyn Fn() -> Result<Vec<u8>>) -> Result<()>;

    /// Fails if the lock has another id.
    fn unlock(&self, id: &str) -> Result<()>;
}

impl fmt::Debug for dyn Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
