//! Evaluation that is the same in every phase: modules, variables, locals, outputs, conditions and providers.
//!
//! A `Walk` is one pass over the graph. It holds a part for each kind of state that the pass builds up: `modules`,
//! `expansion`, `checks` and `providers`. `values` evaluates one node in a walk.

mod checks;
mod condition;
mod expansion;
mod frame;
mod instances;
mod keys;
mod modules;
mod phase;
mod pinning;
mod providers;
mod scope;
mod values;
mod walk;

pub(crate) use checks::Subject;
pub(crate) use condition::{Verdict, judge};
pub(crate) use frame::Frame;
pub(crate) use instances::{Each, Expansion};
pub(crate) use keys::keys_used;
pub(crate) use phase::Phase;
pub(crate) use pinning::{Pinning, Pins};
pub(crate) use scope::{InstanceScope, Surroundings};
pub(crate) use values::{evaluate_node, revive_frames, unmarked_secret};
pub(crate) use walk::Walk;
