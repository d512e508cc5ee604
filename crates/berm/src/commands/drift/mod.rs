//! `berm drift`.

mod report;

use super::Exit;
use crate::flags::RunFlags;
use crate::run::{Run, now};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_aws::Drift;
use berm_engine::PlanOptions;
use report::{document, report};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,
}

/// Writes nothing, and exits with 2 on any finding.
pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    ui.configure(false, &flags.run.view);
    ui.set_quiet(flags.run.json);
    let (config, variables) = Run::load(ui, workdir, &flags.run).await?;
    let (run, session) = Run::open(ui, workdir, config, &flags.run, "drift").await?;
    let options = PlanOptions {
        variables,
        timestamp: now(),
        ..PlanOptions::default()
    };
    run.complete(async {
        let engine = run.engine(session.state(), true).await?;
        let (drift, warnings) = engine
            .inspect(session.state(), options, async |draft, reader, console| {
                Drift::find(draft, reader, console).await
            })
            .await?;
        ui.diagnostics(&warnings);
        let drift = drift?;
        if flags.run.json {
            ui.data(&format!("{:#}\n", document(&drift)?));
        } else {
            ui.text(&report(&drift));
        }
        Ok(if drift.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::from(2)
        })
    })
    .await
}
