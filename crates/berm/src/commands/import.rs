use super::Exit;
use crate::flags::RunFlags;
use crate::run::{Run, now};
use crate::state_out::StateOutFlag;
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_address::{Mode, ResourceInstance};
use berm_config::Config;
use berm_diagnostic::Diagnostic;
use berm_engine::PlanOptions;
use berm_plan::PlanMode;
use berm_render::style::{GREEN, paint};
use berm_state::{Entry, State};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// The instance that the object becomes
    address: ResourceInstance,
    /// The object's id, in the form that its provider documents
    id: String,
    /// Read the configuration from this folder
    #[arg(long, value_name = "DIR")]
    config: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    state_out: StateOutFlag,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    ui.configure(flags.run.json, &flags.run.view);
    workdir.config.use_root(flags.config.as_deref());
    let (config, variables) = Run::load(ui, workdir, &flags.run).await?;
    let (run, session) = Run::open(ui, workdir, config, &flags.run, "import").await?;
    let destination =
        flags
            .state_out
            .destination(&session, &flags.run.state, &flags.run.lock, workdir)?;
    check_address(&flags.address, &run.config, session.state())?;
    if run.advisor.is_some() {
        berm_aws::check_import(&flags.address, &flags.id, run.config.root())?;
    }
    let imports = [(flags.address.clone(), flags.id)].into();
    let options = PlanOptions {
        mode: PlanMode::RefreshOnly,
        skip_refresh: true,
        variables,
        timestamp: now(),
        imports,
        skip_moves: true,
        ..PlanOptions::default()
    };
    run.complete(async {
        let (plan, diagnostics) = run
            .engine(session.state(), true)
            .await?
            .plan(session.state(), &options)
            .await;
        ui.check(diagnostics)?;
        if plan.prior_state.current(&flags.address).is_none() {
            let detail = format!(
                "The instances around {} are not known yet, so it cannot be imported.",
                flags.address
            );
            return Err(Diagnostic::error("Nothing was imported", detail).into());
        }
        let session = destination.open(session).await?;
        let journal = berm_state::Journal::begin(session.by("import"))?;
        let recorded = journal.record(vec![Entry::Replace(plan.prior_state)]).await;
        journal.finish().await.and(recorded)?;
        ui.line(format!(
            "\n{}\n\n{} is now in the state.",
            paint(GREEN, "Import successful!"),
            flags.address
        ));
        Ok(ExitCode::SUCCESS)
    })
    .await
}

fn check_address(
    address: &ResourceInstance,
    config: &Config,
    state: &State,
) -> Result<(), Diagnostic> {
    let (summary, detail) = if address.mode() != Mode::Managed {
        ("Invalid import address", "is not a managed resource")
    } else if config.resource(&address.config()).is_none() {
        (
            "Import target does not exist",
            "has no resource block. Write one first",
        )
    } else if state.current(address).is_some() {
        (
            "Resource already managed",
            "is in the state already. Remove it with `berm state rm` first",
        )
    } else {
        return Ok(());
    };
    Err(Diagnostic::error(summary, format!("{address} {detail}.")))
}
