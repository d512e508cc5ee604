//! Runs the steps of a rollout that are no planned change. They write through the same calls as those do.

mod backoff;
mod conditions;
mod edits;
mod patch;
mod runner;
mod stale;
mod targets;
mod wait;

pub(super) use runner::StepRunner;
pub(super) use stale::without_stale_entries;
pub(super) use targets::Targets;
