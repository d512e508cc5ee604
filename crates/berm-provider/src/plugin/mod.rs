//! The client for provider plugins: gRPC, protocols 5 and 6.

mod client;
mod codec;
mod connection;
mod description;
mod flatmap;
mod grpc;
mod launch;
mod listing;
mod log;
mod pool;
mod process;
mod pump;
mod reactor;
mod reattach;
mod schema_cache;
mod valid_configs;
mod wire;

#[cfg(test)]
mod tests;

pub use client::Plugin;
pub use flatmap::expand as expand_flat;
pub use launch::Origin;
pub use log::Log;
pub use pool::Pool;
pub use reactor::block_on;
pub use reattach::reattached;
pub use valid_configs::ConfigValidation;

use std::future::Future;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::runtime::Handle;

use crate::ProviderDiagnostic;

type Result<T> = std::result::Result<T, ProviderDiagnostic>;

/// Work that goes on whether or not anyone polls it, and that any number of callers may await.
type Task<T> = Shared<BoxFuture<'static, Result<T>>>;

fn task<T: Clone + Send + 'static>(
    runtime: &Handle,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Task<T> {
    runtime
        .spawn(work)
        .map(|outcome| outcome.map_err(cut_short)?)
        .boxed()
        .shared()
}

fn cut_short(error: tokio::task::JoinError) -> ProviderDiagnostic {
    ProviderDiagnostic::error("Provider start-up was cut short", error.to_string())
}

/// No mutex here guards anything that a panic could leave half changed.
fn locked<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
