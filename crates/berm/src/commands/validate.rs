use super::quiet::quiet_options;
use super::{Exit, test};
use crate::flags::VariableFlags;
use crate::ui::Ui;
use crate::variables;
use crate::workdir::Workdir;
use berm_diagnostic::Diagnostics;
use berm_engine::Engine;
use berm_render::style::{BOLD_GREEN, paint};
use berm_state::State;
use berm_test::Suite;
use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// Check the module in this folder, with the providers and modules of the working directory
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Write the result as JSON
    #[arg(long)]
    json: bool,
    /// Check the query files too
    #[arg(long)]
    query: bool,
    /// Leave test files out
    #[arg(long)]
    no_tests: bool,
    /// Look for test files here, and not in "tests"
    #[arg(long, value_name = "DIR")]
    test_directory: Option<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    workdir.config.use_root(flags.folder.as_deref());
    if flags.query {
        workdir.config.use_queries();
    }
    let diagnostics = validate(&flags, workdir)
        .await
        .unwrap_or_else(|problems| problems);
    if flags.json {
        ui.data(&(berm_render::validation_json(&diagnostics) + "\n"));
        return Ok(if diagnostics.has_errors() {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        });
    }
    let remark = if diagnostics.is_empty() {
        "."
    } else {
        ", but there were some validation warnings as shown above."
    };
    ui.check(diagnostics)?;
    ui.line(format!(
        "{} The configuration is valid{remark}\n",
        paint(BOLD_GREEN, "Success!")
    ));
    Ok(ExitCode::SUCCESS)
}

async fn validate(flags: &Flags, workdir: &Workdir) -> Result<Diagnostics, Diagnostics> {
    let inputs = variables::gather(&flags.variables)?;
    let (config, mut diagnostics) = workdir.config.load_starting_providers(&inputs)?;
    variables::refuse_undeclared(&inputs, config.root())?;
    let load_suite = || {
        test::load_suite(
            workdir,
            &config,
            &inputs,
            flags.test_directory.as_deref(),
            &[],
            &mut diagnostics,
        )
    };
    let suite = (!flags.no_tests).then(load_suite).transpose()?;
    let catalog = test::catalog(workdir, &config, suite.as_ref())?;
    let workspace = workdir.states.workspace()?;
    for config in [&config]
        .into_iter()
        .chain(suite.iter().flat_map(Suite::setups))
    {
        diagnostics.extend(
            match Engine::new(
                config,
                &State::default(),
                &catalog,
                quiet_options(workdir, &workspace),
            )
            .await
            {
                Ok(engine) => engine.validate().await,
                Err(problems) => problems,
            },
        );
        catalog.shutdown().await;
    }
    diagnostics.extend(suite.iter().flat_map(Suite::check));
    // A test's module may be one that the configuration also calls.
    let mut seen = HashSet::new();
    Ok(diagnostics
        .into_iter()
        .filter(|diagnostic| seen.insert(diagnostic.clone()))
        .collect())
}
