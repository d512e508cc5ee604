//! Carries out the runs of one file, each on its state, and destroys what they made.

mod assertions;
mod engines;
mod expectations;

use crate::Harness;
use crate::file::{Run, TestFile};
use crate::mock::{Cast, Script};
use crate::report::{CleanUp, RunReport, Status, Subject};
use crate::store::{self, Store};
use crate::values::{Values, named};
use berm_address::{Mode, Resource, Target};
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Engine, PlanOptions, Variables};
use berm_plan::{Plan, PlanMode};
use berm_state::State;
use berm_value::Str;
use engines::{Engines, Purpose};
use std::cell::RefCell;
use std::time::{Instant, SystemTime};

/// The summary with which the engine upholds `prevent_destroy`, which does not protect a test's own objects.
const PROTECTED: &str = "Instance cannot be destroyed";

pub(crate) struct Runner<'a> {
    harness: &'a Harness<'a>,
    file: &'a TestFile,
    pub values: Values<'a>,
    pub engines: Engines<'a>,
    /// Those that no run is working on, with the one that was used last at the end.
    states: RefCell<Vec<TestState<'a>>>,
}

pub(crate) struct TestState<'a> {
    key: Str,
    state: State,
    /// Present from the first apply on.
    store: Option<Store>,
    /// The last run that applied, and its variables, with which the state is destroyed.
    applied: Option<(&'a Run, Variables)>,
}

impl RunReport {
    pub(crate) fn skipped(run: &Run) -> Self {
        Self {
            name: run.name.clone(),
            status: Status::Skip,
            diagnostics: Default::default(),
            observed: Default::default(),
            assertions: run.asserts.len(),
            time: Default::default(),
        }
    }

    /// `status` counts only if there is an error among the diagnostics.
    fn add(&mut self, status: Status, diagnostics: Diagnostics) {
        self.status = self.status.max(if diagnostics.has_errors() {
            status
        } else {
            Status::Pass
        });
        self.diagnostics.extend(diagnostics);
    }
}

impl<'a> Runner<'a> {
    pub fn new(harness: &'a Harness<'a>, file: &'a TestFile, cast: &'a Cast) -> Self {
        let values = Values::new(file, harness.suite.inputs(file));
        Self {
            harness,
            file,
            values,
            engines: Engines::new(harness, cast),
            states: RefCell::default(),
        }
    }

    /// No other run with the same state key may be in progress.
    pub async fn run(&self, run: &'a Run) -> (RunReport, Option<Subject<'a>>) {
        let began = SystemTime::now();
        let clock = Instant::now();
        let mut report = RunReport::skipped(run);
        let used = self
            .states
            .borrow_mut()
            .extract_if(.., |state| state.key == run.state_key)
            .next();
        let fresh = || TestState {
            key: run.state_key.clone(),
            state: State::default(),
            store: None,
            applied: None,
        };
        let mut state = used.unwrap_or_else(fresh);
        let result = self.attempt(run, &mut state, &mut report).await;
        self.states.borrow_mut().push(state);
        report.time = Some((began, clock.elapsed()));
        match result {
            Ok(subject) => return (report, Some(subject)),
            Err(_) if self.values.is_broken() => report = RunReport::skipped(run),
            Err(problems) => report.add(Status::Error, problems),
        }
        (report, None)
    }

    async fn attempt(
        &self,
        run: &'a Run,
        state: &mut TestState<'a>,
        report: &mut RunReport,
    ) -> Result<Subject<'a>, Diagnostics> {
        let config = self.harness.suite.config(self.file, run);
        report.add(
            Status::Error,
            self.harness.suite.check_run(self.file, run).warnings()?,
        );
        let variables = self.values.for_run(run, config.root())?;
        report.add(Status::Error, unused_variables(run, config));
        let before = state.state.clone();
        let work = async |engine: &Engine<'_>, warnings| {
            report.add(Status::Error, warnings);
            let (plan, diagnostics) = if run.applies {
                self.apply(run, engine, &variables, state).await?
            } else {
                engine.plan(&before, &plan_options(run, &variables)).await
            };
            let subject = Subject {
                config,
                schemas: engine.all_schemas(),
                plan,
                state: run.applies.then(|| state.state.clone()),
            };
            let undecided = if run.applies {
                Diagnostics::new()
            } else {
                expectations::undecided_checks(&subject.plan, config)
            };
            let (mut diagnostics, unmet) =
                expectations::settle(run, diagnostics.into_iter().chain(undecided).collect());
            if diagnostics.has_errors() || (!run.applies && unmet.has_errors()) {
                diagnostics.extend(unmet);
                return Err(diagnostics);
            }
            report.add(Status::Error, diagnostics);
            report.add(Status::Fail, unmet);
            self.values.set_outputs(
                run,
                assertions::assert(run, engine, &subject, &variables, &self.values, report).await,
            );
            Ok(subject)
        };
        self.engines
            .with(&self.script(run), config, &before, Purpose::Run, work)
            .await
    }

    fn script(&self, run: &'a Run) -> Script<'_> {
        Script {
            file: self.file,
            run,
            config: self.harness.suite.config(self.file, run),
            values: &self.values,
        }
    }

    /// Plans and applies, in rounds while blocks are deferred. Only what an apply reports can be an expected failure,
    /// so a plan that fails is an error.
    async fn apply(
        &self,
        run: &'a Run,
        engine: &Engine<'_>,
        variables: &Variables,
        state: &mut TestState<'a>,
    ) -> Result<(Plan, Diagnostics), Diagnostics> {
        let mut options = plan_options(run, variables);
        loop {
            let (plan, mut diagnostics) = engine.plan(&state.state, &options).await;
            if plan.errored {
                return Err(expectations::explain_stopped_apply(run, diagnostics));
            }
            let store = match &mut state.store {
                Some(store) => store,
                none => {
                    let name = format!("{}.{}", self.file.path, run.name);
                    none.insert(Store::create(
                        self.harness.data_dir,
                        &name,
                        &self.harness.encryption.clone()?,
                    )?)
                }
            };
            state.applied = Some((run, variables.clone()));
            // The apply judges every condition again.
            diagnostics.0.retain(|problem| {
                !problem.is_failed_condition || plan.mode == PlanMode::RefreshOnly
            });
            diagnostics.extend(apply_to(store, engine, &plan, variables, &mut state.state).await);
            let next = if diagnostics.has_errors() {
                None
            } else {
                options.next_round(&plan)
            };
            let Some(next) = next else {
                return Ok((plan, diagnostics));
            };
            if next.remaining == options.remaining {
                let blocks: Vec<_> = plan
                    .deferred
                    .iter()
                    .map(|deferred| deferred.block.to_string())
                    .collect();
                let detail = format!(
                    "These are still not known after a round of their own: {}.",
                    blocks.join(", ")
                );
                return Err(Diagnostic::error("Deferred changes do not settle", detail)
                    .at(&run.span)
                    .into());
            }
            options = next;
        }
    }

    /// The next state to destroy, and the name of the run that applied to it last.
    pub fn next_to_destroy(&self) -> Option<(Str, TestState<'a>)> {
        std::iter::from_fn(|| self.states.borrow_mut().pop())
            .find_map(|state| Some((state.applied.as_ref()?.0.name.clone(), state)))
    }

    pub async fn destroy(
        &self,
        name: Str,
        TestState {
            mut state,
            store,
            applied,
            ..
        }: TestState<'a>,
    ) -> CleanUp {
        let mut diagnostics = Diagnostics::new();
        let has_objects = managed(&state).next().is_some();
        if let Some(((run, variables), store)) = applied.zip(store.as_ref())
            && has_objects
        {
            let before = state.clone();
            let work = async |engine: &Engine<'_>, _| {
                let plan = plan_destroy(engine, &before, &variables).await?;
                apply_to(store, engine, &plan, &variables, &mut state)
                    .await
                    .into_result(())
            };
            let config = self.harness.suite.config(self.file, run);
            diagnostics.take(
                self.engines
                    .with(&self.script(run), config, &before, Purpose::CleanUp, work)
                    .await,
            );
        }
        let (left, kept_at) = store
            .map(|store| store.close(&mut diagnostics))
            .unwrap_or_default();
        CleanUp {
            run: name,
            diagnostics,
            left,
            kept_at,
        }
    }
}

/// A block that was never applied, or a failing refresh, must not leave objects behind. So a second try looks only at
/// the stored objects and what they need.
async fn plan_destroy(
    engine: &Engine<'_>,
    state: &State,
    variables: &Variables,
) -> Result<Plan, Diagnostics> {
    let attempt = async |options: PlanOptions| {
        let (plan, mut problems) = engine
            .plan(
                state,
                &PlanOptions {
                    mode: PlanMode::Destroy,
                    ..options
                },
            )
            .await;
        problems.0.retain(|problem| problem.summary != PROTECTED);
        problems.into_result(Plan {
            errored: false,
            ..plan
        })
    };
    if let Ok(plan) = attempt(options_with(variables)).await {
        return Ok(plan);
    }
    let targets = managed(state)
        .map(|resource| Target::Resource(resource.clone()).into())
        .collect();
    attempt(PlanOptions {
        targets,
        skip_refresh: true,
        ..options_with(variables)
    })
    .await
}

fn managed(state: &State) -> impl Iterator<Item = &Resource> {
    state
        .resources
        .keys()
        .filter(|resource| resource.name.mode == Mode::Managed)
}

async fn apply_to(
    store: &Store,
    engine: &Engine<'_>,
    plan: &Plan,
    variables: &Variables,
    state: &mut State,
) -> Diagnostics {
    let journal = match store.journal().await {
        Ok(journal) => journal,
        Err(error) => return error.into(),
    };
    let (_, mut diagnostics) = engine.apply(plan, variables, &journal).await;
    let finished = diagnostics.take(journal.finish().await.map_err(store::diagnostic));
    if let Some(after) = finished.or_else(|| store.read().ok()) {
        *state = after;
    }
    diagnostics
}

fn options_with(variables: &Variables) -> PlanOptions {
    let timestamp = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    PlanOptions {
        variables: variables.clone(),
        timestamp,
        keep_providers: true,
        ..PlanOptions::default()
    }
}

fn plan_options(run: &Run, variables: &Variables) -> PlanOptions {
    let own = &run.options;
    let targets = own.targets.iter().cloned().map(Into::into).collect();
    let replace = own.replace.clone();
    PlanOptions {
        mode: own.mode,
        skip_refresh: own.skip_refresh,
        targets,
        replace,
        ..options_with(variables)
    }
}

fn unused_variables(run: &Run, config: &Config) -> Diagnostics {
    let declared = &config.root().variables;
    let is_used = |name: &str| {
        declared.contains_key(name)
            || run
                .asserted()
                .any(|reference| named(&reference, "var") == Some(name))
    };
    let warning = |(name, expr): (&Str, &berm_syntax::Expr)| {
        let detail = format!(
            "The module under test declares no variable named {:?}.",
            &**name
        );
        Diagnostic::warning("Value for undeclared variable", detail)
            .at(&expr.span)
            .suggesting(name, declared.keys().map(|name| &**name))
    };
    run.variables
        .iter()
        .filter(|(name, _)| !is_used(name))
        .map(warning)
        .collect()
}
