//! Reads test files and runs them: plans and applies with mocks, assertions, and the clean-up afterwards.
//!
//! This crate reports events and never prints. It knows nothing of AWS, or of how modules are installed.

mod file;
mod harness;
mod mock;
mod report;
mod run;
mod schedule;
mod setup;
mod store;
mod suite;
mod values;

pub use file::TestFile;
pub use report::{CleanUp, Event, FileReport, Observed, RunReport, Status, Subject, Summary};
pub use setup::Harness;
pub use store::abandoned_states;
pub use suite::{Suite, SuiteOptions};
