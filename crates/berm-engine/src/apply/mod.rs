//! Carries out a plan. Each result is durable before it is reported, and before anything that needs it starts.
//!
//! `order` turns the plan into tasks, and the `applier` hands each to the part for its kind: `instance`, `delete`,
//! `invoke` or `steps`. Those call providers through `send`, and change the state through the `recorder`.

mod applier;
mod blocks;
mod closing;
mod context;
mod delete;
mod doubts;
mod instance;
mod invoke;
mod old_objects;
mod order;
mod provision;
mod recorder;
mod rollout_values;
mod run;
mod send;
mod steps;
mod stored_provider;
mod untangle;
mod write;

pub(crate) use doubts::apply_and_settle;
pub(crate) use order::check_order;
pub(crate) use provision::provisioner_arguments;
pub(crate) use run::apply;
