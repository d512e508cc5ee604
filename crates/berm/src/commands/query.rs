use super::Exit;
use crate::flags::RunFlags;
use crate::generated::NewFile;
use crate::run::{Run, now};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{PlanOptions, QueryImports, Variables};
use berm_plan::{Listing, PlanMode};
use berm_state::State;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// Write a resource block and an import block for each result to this new file
    #[arg(long, value_name = "FILE")]
    generate_config_out: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    ui.configure(flags.run.json, &flags.run.view);
    let file = flags
        .generate_config_out
        .as_deref()
        .map(NewFile::check)
        .transpose()?;
    workdir.config.use_queries();
    let (config, variables) = Run::load(ui, workdir, &flags.run).await?;
    if config.root().lists.is_empty() {
        return Err(Diagnostic::error(
            "No resources to query",
            "No .tfquery.hcl file in this folder has a list block.",
        )
        .into());
    }
    let (mut run, session) =
        Run::open(ui, workdir, config, &flags.run, "OperationTypePlan").await?;
    let session = session.into_reading();
    let result = query(&mut run, session.state(), variables, file.as_ref()).await;
    run.complete(async { result }).await
}

async fn query(
    run: &mut Run<'_>,
    state: &State,
    variables: Variables,
    file: Option<&NewFile<'_>>,
) -> Exit {
    let ui = run.ui;
    let mut usual = PlanOptions {
        variables,
        timestamp: now(),
        ..PlanOptions::default()
    };
    let options = PlanOptions {
        mode: PlanMode::RefreshOnly,
        skip_refresh: true,
        is_query: true,
        // The messages hold the generated blocks, which can be written only once every list is complete.
        streams_lists: file.is_none(),
        ..usual.clone()
    };
    let (plan, diagnostics) = ui
        .watch(run.engine(state, true).await?.plan(state, &options))
        .await;
    ui.check(diagnostics)?;
    // A list that waits has not run, and its silence would pass for no results.
    if !plan.deferred.is_empty() {
        let detail = format!(
            "The lists need {}, which is known only after an apply.",
            plan.deferred
                .iter()
                .map(|deferred| deferred.block.to_string())
                .collect::<Vec<_>>()
                .join(", ")
        );
        return Err(Diagnostic::error("The query is incomplete", detail).into());
    }
    ui.text(&berm_render::listings_text(&plan.listings));
    if let Some(file) = file {
        let mut imports = QueryImports::default();
        let mut resources = String::new();
        if plan
            .listings
            .iter()
            .any(|listing| !listing.found.is_empty())
        {
            imports = QueryImports::new(&plan.listings, &run.config)?;
            resources = generate(run, state, &mut usual, &imports, file).await?;
        }
        for listing in &plan.listings {
            let blocks = |index| imports.blocks_of(&listing.address, index, &resources);
            ui.json(|stream| stream.listing(listing, blocks));
        }
    }
    warn_of_empty(ui, &plan.listings);
    Ok(ExitCode::SUCCESS)
}

/// Writes the file, and gives its resource blocks.
async fn generate(
    run: &mut Run<'_>,
    state: &State,
    options: &mut PlanOptions,
    imports: &QueryImports,
    file: &NewFile<'_>,
) -> Result<String, Diagnostics> {
    run.config = run
        .config
        .with_root_file("(results of the query).tf", &imports.text())?;
    let resources = super::plan::generate(run, state, options, file)
        .await?
        .unwrap_or_default();
    file.write(&format!("{resources}\n{}", imports.text()))?;
    run.ui.line(format!(
        "Wrote the generated configuration to {}. Review it before you apply.",
        file.name()
    ));
    Ok(resources)
}

fn warn_of_empty(ui: &Ui, listings: &[Listing]) {
    let empty = listings.iter().filter(|listing| listing.found.is_empty());
    let names: Vec<_> = empty
        .map(|listing| format!("list.{}", listing.address))
        .collect();
    if !names.is_empty() && !ui.is_json() {
        ui.diagnostics(&[Diagnostic::warning(
            "Lists without results",
            format!("{} found nothing.", names.join(", ")),
        )]);
    }
}
