//! Runs the clients that are asynchronous from code that is not, on any thread.

use berm_state::{Result, StateError};
use std::sync::LazyLock;
use tokio::runtime::{Builder, Runtime};

const SIGN_IN_THREAD: &str = "google-sign-in";

/// Its worker keeps connections alive between calls.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| start("backend"));
/// Runs nothing but the tasks that fetch Google's tokens.
static SIGN_IN_RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| start(SIGN_IN_THREAD));

fn start(thread_name: &str) -> std::io::Result<Runtime> {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name(thread_name)
        .enable_all()
        .build()
}

pub fn wait<T: Send>(future: impl Future<Output = Result<T>> + Send) -> Result<T> {
    wait_on(&RUNTIME, future)
}

/// `wait` for Google's crate, whose tasks panic on some answers that berm has no way to see first.
pub fn wait_for_sign_in<T: Send>(future: impl Future<Output = Result<T>> + Send) -> Result<T> {
    wait_on(&SIGN_IN_RUNTIME, future)
}

/// Whether a panic on this thread ends only a task that fetches a token. Such a task writes neither state nor lock, and
/// whoever waits for the token gets an error.
pub fn panic_is_contained() -> bool {
    std::thread::current().name() == Some(SIGN_IN_THREAD)
}

/// The caller may be inside another runtime, where blocking on a future is forbidden, so a new thread does it.
fn wait_on<T: Send>(
    runtime: &std::io::Result<Runtime>,
    future: impl Future<Output = Result<T>> + Send,
) -> Result<T> {
    let runtime = runtime
        .as_ref()
        .map_err(|error| crate::error::failed("start the backend's client", error))?;
    let outcome = std::thread::scope(|scope| scope.spawn(|| runtime.block_on(future)).join());
    outcome.unwrap_or_else(|_| {
        Err(StateError::Backend(
            "The backend's client broke off.".to_owned(),
        ))
    })
}
