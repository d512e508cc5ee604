//! Validates, plans and applies. The engine emits events and never prints.
//!
//! One thread decides and records everything, and awaits only providers and the journal. It hands the evaluation of a
//! block's instances, which is pure, to all cores.

mod action;
mod advice;
mod apply;
mod clock;
mod connection;
mod console;
mod critical_path;
mod engine;
mod engine_context;
mod ephemeral;
mod eval;
mod generate;
mod inspect;
mod interrupt;
mod list;
mod object;
mod plan;
mod provider_messages;
mod reads;
mod removal;
mod report;
mod requirements;
mod resource_context;
mod schedule;
mod secrets;
mod selection;
mod stand_ins;
mod validate;
mod variables;

use engine_context::EngineContext;
use report::{Failed, Outcome};

pub use advice::{Advisor, Draft, Foresight, Handle, IdPrefix, ObjectReader, Review};
pub use clock::Clock;
pub use console::Console;
pub use engine::Engine;
pub use engine_context::EngineOptions;
pub use generate::{Conventions, Generated, Generator, Placeholders, QueryImports, Subject};
pub use interrupt::Interrupt;
pub use plan::{ImportRequest, PlanOptions, Revisions};
pub use provider_messages::explain_in_block;
pub use reads::{BulkReader, Candidate, Confirmed, RateLimit, RefreshAdvisor};
pub use requirements::{check_not_empty, declares_store, holds_store, required_providers};
pub use stand_ins::StandIns;
pub use variables::Variables;
