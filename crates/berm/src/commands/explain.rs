use super::Exit;
use crate::flags::ViewFlags;
use crate::flags::{PlanningFlags, RunFlags};
use crate::run::Run;
use crate::ui::Ui;
use crate::variables;
use crate::workdir::Workdir;
use berm_address::ResourceInstance;
use berm_config::Config;
use berm_diagnostic::Diagnostic;
use berm_explain::Causes;
use berm_plan::{Action, Plan};
use clap::Args;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct Flags {
    /// An instance, or a resource for all of its instances
    address: ResourceInstance,
    /// A plan that `berm plan -out` saved. Without it, berm makes a new one
    #[arg(conflicts_with_all = flags_of_a_new_plan())]
    plan: Option<PathBuf>,
    #[command(flatten)]
    planning: PlanningFlags,
    #[command(flatten)]
    run: RunFlags,
}

fn flags_of_a_new_plan() -> Vec<clap::Id> {
    let command = PlanningFlags::augment_args(clap::Command::new("explain"));
    command
        .get_arguments()
        .map(|argument| argument.get_id().clone())
        .collect()
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    ui.configure(
        flags.run.json,
        &ViewFlags {
            concise: true,
            ..flags.run.view
        },
    );
    if let Some(path) = &flags.plan {
        let unreadable = |error| {
            Diagnostic::error(
                "Cannot read the plan",
                format!("{}: {error}.", path.display()),
            )
        };
        workdir.early.use_variables_for_plan(&flags.run.variables)?;
        let plan = workdir.plans.open(path).map_err(unreadable)?;
        let config = Config::from_snapshot(&plan.configuration)?;
        workdir.early.check_against(&config)?;
        // Variables can only give the key of an encrypted plan, so they must be those that it was made with.
        if !flags.run.variables.0.is_empty() {
            let inputs = variables::gather(&flags.run.variables)?;
            berm_plan::ephemeral_values(&plan, config.root(), &inputs)?;
        }
        return explain(ui, &flags.address, &plan, &config);
    }
    let (config, variables) = Run::load(ui, workdir, &flags.run).await?;
    let (mut run, session) =
        Run::open(ui, workdir, config, &flags.run, "OperationTypePlan").await?;
    let options = run.plan_options(&flags.planning, variables, session.state())?;
    run.complete(async {
        let (plan, diagnostics) = run
            .engine(session.state(), true)
            .await?
            .plan(session.state(), &options)
            .await;
        // A replacement that `prevent_destroy` refuses is one that wants explaining.
        let explained = (!plan.errored || plan.has_changes())
            .then(|| explain(ui, &flags.address, &plan, &run.config));
        ui.check(diagnostics)?;
        explained.unwrap_or(Ok(ExitCode::FAILURE))
    })
    .await
}

fn explain(ui: &Ui, wanted: &ResourceInstance, plan: &Plan, config: &Config) -> Exit {
    let is_wanted = |address: &ResourceInstance| {
        address == wanted || wanted.key.is_none() && address.resource == wanted.resource
    };
    let changing = plan
        .changes
        .iter()
        .filter(|change| change.action != Action::NoOp && change.deposed.is_none());
    let changing: Vec<_> = changing
        .map(|change| &change.address)
        .filter(|address| is_wanted(address))
        .collect();
    for explanation in Causes::new(plan, config).explain(&changing) {
        ui.text(&berm_render::explanation_text(&explanation));
        ui.json(|stream| stream.explanation(&explanation));
    }
    let known = || {
        let stored = plan.prior_state.objects().map(|(slot, ..)| slot.address);
        stored.chain(plan.changes.iter().map(|change| change.address.clone()))
    };
    let verdict = match plan
        .deferred
        .iter()
        .find(|deferred| deferred.block == wanted.config())
    {
        Some(deferred) => format!(
            "{wanted} is deferred, because {}.",
            berm_render::deferral_words(deferred.reason)
        ),
        None if !changing.is_empty() => return Ok(ExitCode::SUCCESS),
        None if known().any(|address| is_wanted(&address)) => {
            format!("{wanted} does not change in this plan.")
        }
        None => {
            let names: Vec<String> = known().map(|address| address.to_string()).collect();
            let error = Diagnostic::error(
                "No such instance",
                format!("Neither the plan nor the state has {wanted}."),
            );
            return Err(error
                .suggesting(&wanted.to_string(), names.iter().map(String::as_str))
                .into());
        }
    };
    ui.line(&verdict);
    ui.json(|stream| stream.log(&verdict));
    Ok(ExitCode::SUCCESS)
}
