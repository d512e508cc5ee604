use super::Exit;
use crate::flags::{FocusFlags, PlanningFlags, RunFlags};
use crate::run::Run;
use crate::state_out::StateOutFlag;
use crate::ui::Ui;
use crate::workdir::Workdir;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    focus: FocusFlags,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    state_out: StateOutFlag,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    ui.configure(flags.run.json, &flags.run.view);
    let (config, variables) = Run::load(ui, workdir, &flags.run).await?;
    let (mut run, session) =
        Run::open(ui, workdir, config, &flags.run, "OperationTypeRefresh").await?;
    run.destination =
        flags
            .state_out
            .destination(&session, &flags.run.state, &flags.run.lock, workdir)?;
    let planning = PlanningFlags {
        destroy: false,
        refresh_only: true,
        refresh: true,
        minimal_refresh: false,
        focus: flags.focus,
        replace: Vec::new(),
        adopt: false,
        invoke: Vec::new(),
    };
    let mut options = run.plan_options(&planning, variables, session.state())?;
    options.warns_of_undecided_checks = true;
    run.complete(async {
        let engine = run.engine(session.state(), true).await?;
        let (plan, diagnostics) = engine.plan(session.state(), &options).await;
        ui.check(diagnostics)?;
        let (_, state) = run
            .apply(&engine, session, &plan, &options.variables)
            .await?;
        run.show_outputs(&state);
        Ok(ExitCode::SUCCESS)
    })
    .await
}
