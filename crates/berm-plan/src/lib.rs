//! A plan as data, its file, and the events that tell how a run is going.
//!
//! This crate knows nothing of how a plan is made or applied.

mod change;
mod deferred;
mod diagnostic;
mod event;
mod file;
mod function_results;
mod invocation;
mod listing;
mod moved;
mod network;
mod placeholder;
mod plan;
mod rollout;
mod staleness;
#[cfg(test)]
mod tests;
mod variables;
mod version_1;

pub use change::{Action, Change, Importing, OutputChange, Reason};
pub use deferred::{AtRisk, Deferral, Deferred};
pub use diagnostic::SavedDiagnostic;
pub use event::{Event, Operation, RefreshEvent, Tally};
pub use file::{PlanFileError, decode_plan, encode_plan, write_plan_file};
pub use function_results::{CallDigest, FunctionResults, Salt};
pub use invocation::{Caller, Invocation, InvocationStage, Trigger};
pub use listing::{Found, Listing, redacted};
pub use moved::{Relocation, fingerprint, moved_blocks};
pub use network::NetworkChange;
pub use placeholder::{Placeholder, Placeholders};
pub use plan::{Plan, PlanMode};
pub use rollout::{
    Apply, Await, Condition, Edit, Op, Rollout, Source, StaleEntries, Step, Target, list_subjects,
    step_words,
};
pub use staleness::{Circumstances, state_digest};
pub use variables::ephemeral_values;
