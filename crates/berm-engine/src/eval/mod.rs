//! Evaluation that is the same in every phase: modules, variables, locals, outputs, conditions and providers.

mod checks;
mod condition;
mod ephemeral;
mod expansion;
mod frame;
mod instances;
mod keys;
mod phase;
mod pinning;
mod provider;
mod provider_instances;
mod scope;
mod values;
mod walk;

pub(crate) use checks::Subject;
pub(crate) use condition::{Verdict, judge};
pub(crate) use frame::Frame;
pub(crate) use instances::{Each, Expansion};
pub(crate) use phase::Phase;
pub(crate) use pinning::{Pinning, Pins};
pub(crate) use scope::{InstanceScope, Surroundings};
pub(crate) use values::unmarked_secret;
pub(crate) use walk::Walk;
