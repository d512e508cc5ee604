use super::Exit;
use crate::flags::{PlanningFlags, ProfileFlag, RunFlags};
use crate::run::Run;
use crate::state_out::StateOutFlag;
use crate::ui::Ui;
use crate::workdir::Workdir;
use crate::{signals, variables};
use berm_address::ResourceInstance;
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Engine, PlanOptions};
use berm_plan::{Circumstances, Plan, PlanMode, Tally};
use berm_render::style::{BOLD, paint};
use berm_state::{Journal, Session, State};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// A plan that `berm plan -out` saved
    plan: Option<PathBuf>,
    /// Do not ask before making changes
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    planning: PlanningFlags,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    state_out: StateOutFlag,
    #[command(flatten)]
    profile: ProfileFlag,
    /// As in Terraform, `destroy` shows no outputs at its end, although `apply -destroy` does.
    #[arg(skip)]
    hides_outputs: bool,
}

pub async fn destroy(mut flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    flags.planning.destroy = true;
    flags.hides_outputs = true;
    run(flags, ui, workdir).await
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    ui.configure(flags.run.json, &flags.run.view);
    ui.line_if_silent(crate::run::PREPARING);
    flags.profile.around(ui, apply(&flags, ui, workdir)).await
}

async fn apply(flags: &Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    if let Some(path) = &flags.plan {
        return apply_saved(path, flags, ui, workdir).await;
    }
    let (config, variables) = Run::load(ui, workdir, &flags.run).await?;
    let (mut run, session) =
        Run::open(ui, workdir, config, &flags.run, "OperationTypeApply").await?;
    run.destination =
        flags
            .state_out
            .destination(&session, &flags.run.state, &flags.run.lock, workdir)?;
    let mut options = run.plan_options(&flags.planning, variables, session.state())?;
    // The warning is for whoever approves the plan. Without one, the apply gives the verdict, unless it only refreshes.
    options.warns_of_undecided_checks =
        !flags.auto_approve || options.mode == PlanMode::RefreshOnly;
    run.complete(apply_in_rounds(&run, flags, session, options))
        .await
}

/// One lock lasts from the first plan to the end of the last round, so no other run's work can come between them.
async fn apply_in_rounds(
    run: &Run<'_>,
    flags: &Flags,
    session: Session,
    options: PlanOptions,
) -> Exit {
    let engine = run.engine(session.state(), true).await?;
    let Some(plan) = approved_plan(run, flags, &engine, session.state(), &options).await? else {
        return Ok(ExitCode::FAILURE);
    };
    let mode = plan.mode;
    let rounds = async |journal: &Journal| {
        apply_and_continue(run, flags, &engine, journal, plan, options).await
    };
    let (tally, state) = run.write(session, mode, rounds).await?;
    run.show_summary(tally, mode);
    if !flags.hides_outputs {
        run.show_outputs(&state);
    }
    Ok(ExitCode::SUCCESS)
}

/// Applies a plan, and the rounds that follow it. Each round plans what the one before has deferred, against the state
/// that it left.
async fn apply_and_continue(
    run: &Run<'_>,
    flags: &Flags,
    engine: &Engine<'_>,
    journal: &Journal,
    mut plan: Plan,
    mut options: PlanOptions,
) -> Result<Tally, Diagnostics> {
    let mut total = Tally::default();
    loop {
        total += run
            .apply_round(engine, journal, &plan, &options.variables)
            .await?;
        let Some(next) = options.next_round(&plan) else {
            return Ok(total);
        };
        // A round that has settled nothing would be repeated without end.
        if next.remaining == options.remaining {
            let detail = format!(
                "These are still not known after a round of their own:\n{}",
                list_deferred(&plan)
            );
            return Err(Diagnostic::error("Deferred changes do not settle", detail).into());
        }
        options = next;
        // The next question may wait for hours, and those who only read the state should not.
        let state = journal.checkpoint().await?;
        let progress = paint(BOLD, "This round is applied. Planning what it deferred...");
        run.ui.line(format!("\n{progress}\n"));
        match approved_plan(run, flags, engine, &state, &options).await? {
            Some(approved) => plan = approved,
            None => {
                return Err(incomplete(&plan, total)
                    .hint(format!("To finish, run {}.", rerun(&plan)))
                    .into());
            }
        }
    }
}

/// Plans, shows the plan and asks for it. `None` if the user says no.
async fn approved_plan(
    run: &Run<'_>,
    flags: &Flags,
    engine: &Engine<'_>,
    state: &State,
    options: &PlanOptions,
) -> Result<Option<Plan>, Diagnostics> {
    let (plan, diagnostics) = engine.plan(state, options).await;
    // Shown before its errors end the run, since a failed plan tells how far it got.
    run.show_plan(&plan).await?;
    run.ui.check(diagnostics)?;
    if !plan.has_changes() || flags.auto_approve {
        return Ok(Some(plan));
    }
    if !approve(run, &flags.run, &plan).await? {
        run.ui.line(if plan.mode == PlanMode::Destroy {
            "Destroy cancelled."
        } else {
            "Apply cancelled."
        });
        return Ok(None);
    }
    // The answer may have taken longer than the providers' credentials last.
    engine.reconfigure_providers();
    Ok(Some(plan))
}

/// What is done and what is left when `applied` has deferred blocks, and no round follows it.
fn incomplete(applied: &Plan, done: Tally) -> Diagnostic {
    let Tally {
        added,
        changed,
        destroyed,
        ..
    } = done;
    let mut detail = format!(
        "What was approved is applied and saved: {added} added, {changed} changed, {destroyed} destroyed. These are \
         still to be planned and applied:\n{}",
        list_deferred(applied)
    );
    if !applied.deferred_outputs.is_empty() {
        let names = applied.deferred_outputs.join(", ");
        detail += &format!(
            "\n\nUntil then, these outputs are missing or have their earlier values: {names}."
        );
    }
    Diagnostic::error("The apply is incomplete", detail)
}

/// The command that does the rest. A `-replace` that has been carried out must not be repeated, and one that has not must.
fn rerun(applied: &Plan) -> String {
    let waiting = applied
        .deferred
        .iter()
        .flat_map(|deferred| &deferred.replace);
    let flags: String = waiting
        .map(|address| format!(" -replace='{address}'"))
        .collect();
    let focus = if applied.is_narrowed() {
        " and the same -target or -exclude"
    } else {
        ""
    };
    format!("`berm apply{flags}` with the same variables{focus}")
}

fn list_deferred(plan: &Plan) -> String {
    plan.deferred
        .iter()
        .map(|deferred| format!("\n  {}", deferred.block))
        .collect()
}

async fn approve(run: &Run<'_>, flags: &RunFlags, plan: &Plan) -> Result<bool, Diagnostic> {
    let unapproved = |cause| {
        Diagnostic::error("The plan was not approved", cause)
            .hint("Pass -auto-approve, or apply a saved plan.")
    };
    if !flags.may_ask() {
        return Err(unapproved("Input is turned off, so berm cannot ask."));
    }
    let question = match plan.mode {
        _ if plan.only_invokes() => "Do you want to invoke these actions",
        PlanMode::Normal => "Do you want to perform these actions",
        PlanMode::Destroy => "Do you really want to destroy all resources",
        PlanMode::RefreshOnly => {
            "Would you like to update the state to reflect these detected changes"
        }
    };
    let workspace = if run.workspace == berm_state::DEFAULT_WORKSPACE {
        String::new()
    } else {
        format!(" in workspace {:?}", run.workspace)
    };
    let question = format!(
        "\n{}\n  Only 'yes' will be accepted to approve.",
        paint(BOLD, format!("{question}{workspace}?"))
    );
    let _question = berm_profile::time(berm_profile::Kind::Question, "approval");
    tokio::select! {
        answer = run.ui.ask(&question, false) => Ok(answer.ok_or_else(|| unapproved("The input ended before an answer."))?.trim() == "yes"),
        () = signals::raised(&run.interrupt) => Ok(false),
    }
}

async fn apply_saved(path: &Path, flags: &Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    workdir.early.use_variables_for_plan(&flags.run.variables)?;
    let plan = workdir.plans.open(path).map_err(|error| {
        Diagnostic::error(
            "Cannot read the plan",
            format!("{}: {error}.", path.display()),
        )
    })?;
    check_flags(&flags.planning, &plan)?;
    let config = Config::from_snapshot(&plan.configuration)?;
    let inputs = variables::gather(&flags.run.variables)?;
    inputs.undeclared(config.root()).into_result(())?;
    let ephemeral = berm_plan::ephemeral_values(&plan, config.root(), &inputs)?;
    let (mut run, session) =
        Run::open(ui, workdir, config, &flags.run, "OperationTypeApply").await?;
    let circumstances = Circumstances {
        workspace: &run.workspace,
        state_location: session.location(),
        state: session.state(),
        provider_versions: &run.providers.versions(),
    };
    // Checked under the lock, so that the state cannot change between the check and the apply.
    circumstances.check(&plan)?;
    run.destination =
        flags
            .state_out
            .destination(&session, &flags.run.state, &flags.run.lock, workdir)?;
    ui.json(|stream| stream.planned_changes(&plan));
    run.advisor = plan.is_advised.then(berm_aws::Aws::default);
    run.complete(async {
        let engine = run.engine(&plan.prior_state, false).await?;
        let (tally, state) = run.apply(&engine, session, &plan, &ephemeral).await?;
        if !plan.deferred.is_empty() {
            ui.json(|stream| plan.deferred.iter().map(|deferred| stream.deferred(deferred)).collect());
            let hint = format!(
                "To finish, run {}, which goes on in rounds. Another saved plan also gets further, unless what these \
                 wait for changes in every plan.",
                rerun(&plan)
            );
            return Err(incomplete(&plan, tally).hint(hint).into());
        }
        run.show_summary(tally, plan.mode);
        if !flags.hides_outputs {
run.show_outputs(&state);
}
        Ok(ExitCode::SUCCESS)
    })
    .await
}

/// Flags that only repeat what the plan was made with are allowed.
fn check_flags(flags: &PlanningFlags, plan: &Plan) -> Result<(), Diagnostics> {
    let (targets, excludes) = flags.focus.read()?;
    let replaces = |address: &ResourceInstance| {
        plan.changes
            .iter()
            .any(|change| change.address == *address && change.action.is_replace())
            || plan
                .deferred
                .iter()
                .any(|deferred| deferred.replace.contains(address))
    };
    let agrees = (!flags.destroy || plan.mode == PlanMode::Destroy)
        && (!flags.refresh_only || plan.mode == PlanMode::RefreshOnly)
        && (targets.is_empty() || targets == plan.targets)
        && (excludes.is_empty() || excludes == plan.excludes)
        && flags.invoke.iter().all(|target| {
            plan.only_invokes()
                && plan
                    .invocations
                    .iter()
                    .all(|invocation| target.0.contains(&invocation.action.0))
        })
        && flags.replace.iter().all(replaces);
    let detail = "A saved plan is applied as it is. Give -destroy, -refresh-only, -target, -exclude, -replace and -invoke to `berm plan`.";
    if agrees {
        Ok(())
    } else {
        Err(Diagnostic::error("Incompatible options", detail).into())
    }
}
