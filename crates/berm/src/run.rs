//! What the commands that plan and apply share: the locked state, the providers, and the steps between them.

use crate::flags::{PlanningFlags, RunFlags, parallelism_limit};
use crate::state_messages::recovery_warnings;
use crate::state_out::Destination;
use crate::ui::Ui;
use crate::view::review;
use crate::workdir::{Providers, Workdir};
use crate::{signals, variables};
use berm_address::ResourceInstance;
use berm_aws::Aws;
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Advisor, Engine, EngineOptions, Interrupt, PlanOptions, Variables};
use berm_plan::{Event, Plan, PlanMode, Tally};
use berm_profile::{Kind, time};
use berm_render::style::{BOLD_GREEN, paint};
use berm_state::{Journal, Session, State};
use std::collections::HashSet;
use std::time::SystemTime;

pub const PREPARING: &str = "Reading the state and starting providers...";

pub struct Run<'a> {
    pub ui: &'a Ui,
    pub workdir: &'a Workdir,
    pub config: Config,
    pub providers: Providers,
    pub interrupt: Interrupt,
    pub workspace: String,
    /// `None` with `-advise=false`.
    pub advisor: Option<Aws>,
    pub destination: Destination,
    in_doubt: Vec<ResourceInstance>,
    parallelism: Option<usize>,
    events: Box<dyn Fn(Event) + 'a>,
}

impl<'a> Run<'a> {
    /// Loads the configuration in the working directory, and the values of its variables.
    pub async fn load(
        ui: &Ui,
        workdir: &Workdir,
        flags: &RunFlags,
    ) -> Result<(Config, Variables), Diagnostics> {
        let mut inputs = variables::gather(&flags.variables)?;
        let phase = time(Kind::Phase, "read the configuration");
        let (config, mut diagnostics) = workdir.config.load_starting_providers(&inputs)?;
        drop(phase);
        diagnostics.extend(inputs.undeclared(config.root()));
        ui.check(diagnostics)?;
        if flags.may_ask() {
            let _question = time(Kind::Question, "variables");
            variables::ask_for_missing(ui, config.root(), &mut inputs).await;
        }
        let values = inputs.values(config.root(), true)?;
        Ok((config, values))
    }

    /// Locks the state, and finds the providers that it and the configuration need. `operation` is shown to whoever
    /// finds the state locked.
    pub async fn open(
        ui: &'a Ui,
        workdir: &'a Workdir,
        config: Config,
        flags: &RunFlags,
        operation: &str,
    ) -> Result<(Self, Session), Diagnostics> {
        let phase = time(Kind::Phase, "lock and read the state");
        let backend = workdir.states.backend_of(&config)?;
        let remote_states = workdir.keys.for_remote_states(&config)?;
        let file = workdir.states.file(&backend, &flags.state)?;
        let lock = flags.lock.request(operation);
        let session = berm_state::open(&file, lock.as_ref()).await?;
        drop(phase);
        ui.diagnostics(&recovery_warnings(&session.loaded().recovery));
        // After the read, since stored objects may need providers that the configuration no longer names.
        let providers = workdir
            .providers
            .locate(&config, session.state(), remote_states)?;
        ui.diagnostics(&Vec::from_iter(
            providers
                .installed
                .iter()
                .filter_map(|(source, provider)| provider.warning(source)),
        ));
        let interrupt = signals::listen(&providers.catalog);
        let workspace = workdir.states.workspace()?;
        let parallelism = parallelism_limit(flags.parallelism);
        let events = Box::new(|event| ui.event(&event));
        let advisor = flags.advise.then(Aws::default);
        let in_doubt = session.loaded().recovery.in_doubt.clone();
        Ok((
            Self {
                ui,
                workdir,
                config,
                providers,
                interrupt,
                workspace,
                advisor,
                destination: Destination::default(),
                in_doubt,
                parallelism,
                events,
            },
            session,
        ))
    }

    pub async fn engine(
        &self,
        state: &State,
        start_providers: bool,
    ) -> Result<Engine<'_>, Diagnostics> {
        let options = EngineOptions {
            workspace: self.workspace.clone(),
            original_folder: self.workdir.original.clone(),
            parallelism: self.parallelism,
            start_providers,
            advisor: self.advisor.as_ref().map(|advisor| advisor as &dyn Advisor),
            stand_ins: None,
            in_doubt: self.in_doubt.clone(),
            interrupt: self.interrupt.clone(),
            events: &*self.events,
        };
        let _phase = time(Kind::Phase, "build the graph and load the schemas");
        let locked = self
            .providers
            .installed
            .iter()
            .map(|(source, provider)| (source.clone(), provider.locked_as.clone()));
        let engine = Engine::new(&self.config, state, &self.providers.catalog, options).await?;
        Ok(engine.storing_as(locked.collect()))
    }

    /// Runs `work`, and then ends the providers, whatever became of it.
    pub async fn complete<T>(&self, work: impl Future<Output = T>) -> T {
        let result = self.ui.watch(work).await;
        let _phase = time(Kind::Phase, "end the providers");
        self.providers.catalog.shutdown().await;
        result
    }

    pub fn plan_options(
        &mut self,
        flags: &PlanningFlags,
        variables: Variables,
        state: &State,
    ) -> Result<PlanOptions, Diagnostics> {
        let mode = flags.mode()?;
        let (targets, excludes) = flags.focus.read()?;
        let has_other_aim = flags.destroy || !flags.replace.is_empty() || !excludes.is_empty();
        if !flags.invoke.is_empty() && has_other_aim {
            let detail = "-invoke cannot be used with -destroy, -replace or -exclude.";
            return Err(Diagnostic::error("Incompatible options", detail).into());
        }
        match &mut self.advisor {
            Some(advisor) => advisor.adopt = flags.adopt,
            None if flags.adopt => {
                return Err(Diagnostic::error(
                    "Incompatible options",
                    "-adopt needs advice, which -advise=false turns off.",
                )
                .into());
            }
            None => {}
        }
        berm_engine::check_not_empty(&self.config, mode)?;
        let by_opentofu = state.has_opentofu_providers() || berm_install::is_locked_by_opentofu();
        Ok(PlanOptions {
            mode,
            skip_refresh: !flags.refresh,
            minimal_refresh: flags.minimal_refresh,
            targets,
            excludes,
            replace: flags.replace.iter().cloned().collect(),
            variables,
            timestamp: now(),
            removed_forgets: by_opentofu,
            invoke: flags.invoke.first().cloned(),
            ..PlanOptions::default()
        })
    }

    /// Applies a plan that is the run's only one. Gives what was done, and the state afterwards, which is unlocked.
    pub async fn apply(
        &self,
        engine: &Engine<'_>,
        session: Session,
        plan: &Plan,
        ephemeral: &Variables,
    ) -> Result<(Tally, State), Diagnostics> {
        self.write(session, plan.mode, async |journal| {
            self.apply_round(engine, journal, plan, ephemeral).await
        })
        .await
    }

    /// Runs `work` with the state's journal. Whatever becomes of it, the state is then saved, and only then unlocked.
    pub async fn write<T>(
        &self,
        session: Session,
        mode: PlanMode,
        work: impl AsyncFnOnce(&Journal) -> Result<T, Diagnostics>,
    ) -> Result<(T, State), Diagnostics> {
        let session = self.destination.open(session).await?;
        let journal = Journal::begin(session.by(command(mode)))?;
        let result = work(&journal).await;
        let _phase = time(Kind::Phase, "save the state");
        // Finished after an error too, since what has been applied must be saved. Neither error hides the other.
        match (result, journal.finish().await.map_err(Diagnostic::from)) {
            (Ok(value), Ok(state)) => Ok((value, state)),
            (Ok(_), Err(unsaved)) => Err(unsaved.into()),
            (Err(problems), Ok(_)) => Err(problems),
            (Err(mut problems), Err(unsaved)) => {
                problems.push(unsaved);
                Err(problems)
            }
        }
    }

    pub async fn apply_round(
        &self,
        engine: &Engine<'_>,
        journal: &Journal,
        plan: &Plan,
        ephemeral: &Variables,
    ) -> Result<Tally, Diagnostics> {
        let _phase = time(Kind::Phase, command(plan.mode));
        let (tally, mut diagnostics) = engine.apply_and_settle(plan, ephemeral, journal).await;
        // The apply judges each check again, and the plan has already warned of those that failed then.
        let shown: HashSet<Diagnostic> = self.ui.shown_warnings().into_iter().collect();
        diagnostics
            .0
            .retain(|diagnostic| !(diagnostic.is_failed_condition && shown.contains(diagnostic)));
        self.ui.check(diagnostics)?;
        Ok(tally)
    }

    /// A plan that failed is shown only if it has something to show.
    pub async fn show_plan(&self, plan: &Plan) -> Result<(), Diagnostic> {
        if plan.errored && (!plan.has_changes() || self.interrupt.is_raised()) {
            return Ok(());
        }
        if self.ui.is_json() {
            self.ui.json(|stream| stream.plan(plan));
        } else {
            let schemas = self
                .providers
                .schemas(&self.config, &plan.prior_state)
                .await?;
            let show_sensitive = self.ui.view().show_sensitive;
            self.ui.text(&review(
                plan,
                &self.config,
                &schemas,
                show_sensitive,
                berm_render::review_text,
            )?);
        }
        Ok(())
    }

    pub fn show_summary(&self, tally: Tally, mode: PlanMode) {
        self.ui.text(&berm_render::apply_summary(tally, mode));
        self.ui.json(|stream| stream.applied(tally, mode));
    }

    pub fn show_outputs(&self, state: &State) {
        if !state.outputs.is_empty() {
            self.ui.text(&format!(
                "\n{}\n\n{}",
                paint(BOLD_GREEN, "Outputs:"),
                self.ui.outputs_text(state)
            ));
        }
        self.ui
            .json(|stream| stream.outputs(&berm_render::visible_outputs(state, false)));
    }
}

/// The name of a run in the history and the profile.
fn command(mode: PlanMode) -> &'static str {
    match mode {
        PlanMode::Normal => "apply",
        PlanMode::Destroy => "destroy",
        PlanMode::RefreshOnly => "refresh",
    }
}

pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}
