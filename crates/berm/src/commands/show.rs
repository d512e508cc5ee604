use super::Exit;
use crate::flags::{StateFlags, VariableFlags};
use crate::state_messages::read_reporting;
use crate::ui::Ui;
use crate::view::review;
use crate::workdir::Workdir;
use berm_backend::RemoteStates;
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::{Plan, PlanFileError};
use berm_render::ProviderSchemas;
use berm_render::Review;
use berm_state::State;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// A saved plan or a state file. Without it, the workspace's state is shown
    file: Option<PathBuf>,
    /// Write JSON, sensitive values included
    #[arg(long, conflicts_with_all = ["html", "markdown"])]
    json: bool,
    /// Write a saved plan as one page that needs nothing else
    #[arg(long, conflicts_with = "markdown")]
    html: bool,
    /// Write a saved plan as a comment for a pull request
    #[arg(long)]
    markdown: bool,
    /// Show sensitive values
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    workdir.early.use_variables_for_plan(&flags.variables)?;
    let mut named = None;
    if let Some(path) = &flags.file {
        // Only once, since it may be a pipe.
        let bytes = std::fs::read(path).map_err(|error| unreadable(path, error))?;
        match workdir.plans.decode(&bytes) {
            Ok(plan) => return show_plan(&flags, &plan, ui, workdir).await,
            Err(PlanFileError::NotAPlan) => named = Some((path, bytes)),
            Err(error) => return Err(unreadable(path, error).into()),
        }
    }
    workdir.early.check_against_folder()?;
    if flags.html || flags.markdown {
        let error = Diagnostic::error(
            "No plan to show",
            "-html and -markdown show only saved plans.",
        );
        return Err(error
            .hint("Run `berm plan -out=FILE`, and name that file here.")
            .into());
    }
    let state = match named {
        // A journal may lie beside a file.
        Some((path, _)) if path.is_file() => {
            read_reporting(ui, &workdir.states.file_at(path)?)?.state
        }
        Some((path, bytes)) => {
            workdir
                .states
                .file_at(path)?
                .encryption
                .decode(&bytes)
                .map_err(|error| unreadable(path, error))?
                .0
        }
        None => workdir.states.read(ui, &StateFlags::default())?.state,
    };
    let schemas = schemas(workdir, &Config::default(), &state).await?;
    match (flags.json, flags.show_sensitive) {
        (true, _) => ui.data(&(berm_render::state_json(&state, &schemas)? + "\n")),
        (_, true) => ui.text(&berm_render::revealed_state_text(&state, &schemas)?),
        _ => ui.text(&berm_render::state_text(&state, &schemas)?),
    }
    Ok(ExitCode::SUCCESS)
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(
        "Cannot read the file",
        format!("{}: {cause}.", path.display()),
    )
}

async fn show_plan(flags: &Flags, plan: &Plan, ui: &Ui, workdir: &Workdir) -> Exit {
    let config = Config::from_snapshot(&plan.configuration)?;
    workdir.early.check_against(&config)?;
    let schemas = schemas(workdir, &config, &plan.prior_state).await?;
    let written =
        |write: fn(&Review) -> _| review(plan, &config, &schemas, flags.show_sensitive, write);
    match flags {
        Flags { json: true, .. } => {
            ui.data(&(berm_render::plan_json(plan, &config, &schemas)? + "\n"))
        }
        Flags { html: true, .. } => ui.data(&written(berm_render::review_html)?),
        Flags { markdown: true, .. } => ui.data(&written(berm_render::review_markdown)?),
        _ => ui.text(&written(berm_render::review_text)?),
    }
    Ok(ExitCode::SUCCESS)
}

/// Starts a provider only if its schema is not cached.
pub async fn schemas(
    workdir: &Workdir,
    config: &Config,
    state: &State,
) -> Result<ProviderSchemas, Diagnostics> {
    let providers = workdir
        .providers
        .locate(config, state, RemoteStates::default())?;
    let schemas = providers.schemas(config, state).await;
    providers.catalog.shutdown().await;
    Ok(schemas?)
}
