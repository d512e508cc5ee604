//! What all runs of a suite share.

use crate::report::Event;
use crate::{Suite, TestFile};
use berm_engine::{EngineOptions, Interrupt};
use berm_provider::Catalog;
use std::path::Path;

pub struct Harness<'a> {
    pub suite: &'a Suite<'a>,
    pub catalog: &'a Catalog,
    pub data_dir: &'a Path,
    /// For the states of the tests. An error fails only a run that applies, since a plan stores nothing.
    pub encryption: Result<berm_state::Encryption, berm_diagnostic::Diagnostics>,
    /// The options for every engine, whose stand-ins and interrupt the harness replaces.
    pub engine_options: &'a dyn Fn() -> EngineOptions<'static>,
    /// Stops the runs, and lets the clean-up go on.
    pub interrupt: Interrupt,
    pub events: &'a dyn Fn(&TestFile, Event),
}
