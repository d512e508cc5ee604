//! Takes a test file from its first run to the end of its clean-up.

use crate::TestFile;
use crate::mock::Cast;
use crate::report::{CleanUp, Event, FileReport, RunReport, Status};
use crate::run::Runner;
use crate::schedule::Schedule;
use crate::setup::Harness;
use berm_config::Config;
use berm_diagnostic::Diagnostics;
use berm_engine::{Advisor, Engine, EngineOptions, Interrupt, StandIns};
use berm_state::State;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use std::collections::HashMap;

/// Each run has processes of its own, so this bounds their number.
const MAX_PARALLEL_RUNS: usize = 10;

impl<'a> Harness<'a> {
    pub async fn run(&self) -> Vec<FileReport<'a>> {
        let mut reports = Vec::new();
        for file in &self.suite.files {
            (self.events)(file, Event::FileStarted);
            let report = self.run_file(file).await;
            (self.events)(file, Event::FileFinished(&report));
            reports.push(report);
        }
        reports
    }

    async fn run_file(&self, file: &'a TestFile) -> FileReport<'a> {
        let cast = Cast::default();
        let runner = Runner::new(self, file, &cast);
        let runs = self.run_all(file, &runner).await;
        let clean_ups = self.tear_down(file, &runner).await;
        let mut diagnostics = self.suite.check_file(file);
        let is_complete = runs
            .iter()
            .all(|run| matches!(run.status, Status::Pass | Status::Fail));
        diagnostics.extend(runner.values.take_problems(is_complete));
        let status = match runs.iter().map(|run| run.status).max() {
            _ if diagnostics.has_errors() || clean_ups.iter().any(CleanUp::has_failed) => {
                Status::Error
            }
            worst => worst.unwrap_or(Status::Pass),
        };
        FileReport {
            file,
            status,
            runs,
            diagnostics,
            clean_ups,
        }
    }

    async fn run_all<'r>(&self, file: &'r TestFile, runner: &Runner<'r>) -> Vec<RunReport> {
        let mut schedule = Schedule::new(file);
        let mut running = FuturesUnordered::new();
        let mut reports = HashMap::new();
        let mut has_error = false;
        loop {
            while running.len() < MAX_PARALLEL_RUNS
                && let Some(run) = schedule.begin()
            {
                let is_skipped =
                    has_error || runner.values.is_broken() || self.interrupt.is_raised();
                running.push(async move {
                    if is_skipped {
                        return (run, (RunReport::skipped(run), None));
                    }
                    (self.events)(file, Event::RunStarted(&run.name));
                    (run, runner.run(run).await)
                });
            }
            let Some((run, (report, subject))) = running.next().await else {
                break;
            };
            (self.events)(file, Event::RunFinished(&report, subject.as_ref()));
            has_error |= report.status == Status::Error;
            schedule.finish(run);
            reports.insert(&run.name, report);
        }
        file.runs
            .iter()
            .filter_map(|run| reports.remove(&run.name))
            .collect()
    }

    async fn tear_down(&self, file: &TestFile, runner: &Runner<'_>) -> Vec<CleanUp> {
        (self.events)(file, Event::TearingDown);
        let mut clean_ups = Vec::new();
        while let Some((run, state)) = runner.next_to_destroy() {
            (self.events)(file, Event::CleaningUp(&run));
            let clean_up = runner.destroy(run, state).await;
            (self.events)(file, Event::CleanedUp(&clean_up));
            clean_ups.push(clean_up);
        }
        runner.engines.release().await;
        clean_ups
    }

    /// An advisor would ask real providers about made-up objects, so a run with mocks has none.
    pub(crate) async fn engine<'e>(
        &'e self,
        config: &'e Config,
        state: &State,
        cast: &'e Cast,
        is_mocked: bool,
        interrupt: Interrupt,
    ) -> Result<Engine<'e>, Diagnostics> {
        let options = (self.engine_options)();
        let advisor: Option<&dyn Advisor> = if is_mocked { None } else { options.advisor };
        let stand_ins: Option<&dyn StandIns> = Some(cast);
        Engine::new(
            config,
            state,
            self.catalog,
            EngineOptions {
                advisor,
                stand_ins,
                interrupt,
                ..options
            },
        )
        .await
    }
}
