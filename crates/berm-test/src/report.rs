//! The progress and the results of tests. Their values keep their sensitive marks.

use crate::TestFile;
use berm_address::ProviderSource;
use berm_config::Config;
use berm_diagnostic::{Diagnostics, Span};
use berm_plan::Plan;
use berm_provider::Schemas;
use berm_state::{Slot, State};
use berm_value::{Str, Value};
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Skip,
    Pass,
    /// An assertion does not hold. The file goes on.
    Fail,
    /// The run could not be carried out. The rest of the file is skipped.
    Error,
}

pub enum Event<'a> {
    FileStarted,
    RunStarted(&'a str),
    RunFinished(&'a RunReport, Option<&'a Subject<'a>>),
    TearingDown,
    /// What this run applied last is about to be destroyed.
    CleaningUp(&'a str),
    CleanedUp(&'a CleanUp),
    FileFinished(&'a FileReport<'a>),
}

/// The values of the references in each condition that did not pass, by the span of the condition.
pub type Observed = HashMap<Span, Vec<(String, Value)>>;

pub struct RunReport {
    pub name: Str,
    pub status: Status,
    pub diagnostics: Diagnostics,
    pub observed: Observed,
    pub assertions: usize,
    /// When it began and how long it took, unless it never began.
    pub time: Option<(SystemTime, Duration)>,
}

/// What a run's assertions were about.
pub struct Subject<'a> {
    pub config: &'a Config,
    pub schemas: BTreeMap<ProviderSource, Arc<Schemas>>,
    pub plan: Plan,
    /// The state after the apply, if there was one.
    pub state: Option<State>,
}

pub struct CleanUp {
    pub run: Str,
    pub diagnostics: Diagnostics,
    /// The objects that still exist, or may.
    pub left: Vec<Slot>,
    /// Where their state is kept.
    pub kept_at: Option<PathBuf>,
}

impl CleanUp {
    pub fn has_failed(&self) -> bool {
        self.diagnostics.has_errors() || self.kept_at.is_some()
    }
}

pub struct FileReport<'a> {
    pub file: &'a TestFile,
    pub status: Status,
    /// In the order of the file.
    pub runs: Vec<RunReport>,
    /// Those that belong to no run.
    pub diagnostics: Diagnostics,
    pub clean_ups: Vec<CleanUp>,
}

pub struct Summary {
    pub status: Status,
    pub passed: usize,
    pub failed: usize,
    pub errored: usize,
    pub skipped: usize,
}

impl Summary {
    pub fn of(files: &[FileReport]) -> Self {
        let count = |status| {
            files
                .iter()
                .flat_map(|file| &file.runs)
                .filter(|run| run.status == status)
                .count()
        };
        Self {
            status: files
                .iter()
                .map(|file| file.status)
                .max()
                .unwrap_or(Status::Pass),
            passed: count(Status::Pass),
            failed: count(Status::Fail),
            errored: count(Status::Error),
            skipped: count(Status::Skip),
        }
    }
}
