//! Runs the clients that are asynchronous from code that is not, on any thread.

use berm_state::{Result, StateError};
use std::sync::LazyLock;
use tokio::runtime::{Builder, Runtime};

/// Its worker keeps connections alive between calls.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
});

/// The caller may be inside another runtime, where blocking on a future is forbidden, so a new thread does it.
pub fn wait<T: Send>(future: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let runtime = RUNTIME
        .as_ref()
        .map_err(|error| crate::error::failed("start the backend's client", error))?;
    let outcome = std::thread::scope(|scope| scope.spawn(|| runtime.block_on(future)).join());
    outcome.unwrap_or_else(|_| {
        Err(StateError::Backend(
            "The backend's client broke off.".to_owned(),
        ))
    })
}
