use super::Exit;
use crate::flags::{PlanningFlags, ProfileFlag, RunFlags};
use crate::generated::NewFile;
use crate::run::Run;
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Conventions, Generator, Placeholders, PlanOptions};
use berm_plan::{Plan, PlanMode, SavedDiagnostic, state_digest};
use berm_state::State;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    planning: PlanningFlags,
    /// Save the plan, to apply exactly that later
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Write a resource block to this new file for each import that has none
    #[arg(long, value_name = "FILE")]
    generate_config_out: Option<PathBuf>,
    /// Exit with 2 if there are changes
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    profile: ProfileFlag,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    ui.configure(flags.run.json, &flags.run.view);
    ui.line_if_silent(crate::run::PREPARING);
    flags.profile.around(ui, plan(&flags, ui, workdir)).await
}

async fn plan(flags: &Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let file = flags
        .generate_config_out
        .as_deref()
        .map(NewFile::check)
        .transpose()?;
    let (config, variables) = Run::load(ui, workdir, &flags.run).await?;
    let (mut run, session) =
        Run::open(ui, workdir, config, &flags.run, "OperationTypePlan").await?;
    let session = session.into_reading();
    let state = session.state();
    let mut options = run.plan_options(&flags.planning, variables, state)?;
    options.warns_of_undecided_checks = true;
    let mut generated = None;
    if let Some(file) = &file {
        match generate(&mut run, state, &mut options, file).await {
            Ok(text) => generated = text.map(|text| (file, text)),
            Err(problems) => return run.complete(async { Err(problems) }).await,
        }
    }
    run.complete(async {
        let (mut plan, mut diagnostics) =
            run.engine(state, true).await?.plan(state, &options).await;
        run.show_plan(&plan).await?;
        plan.state_location = Some(session.location().to_owned());
        let out = if !plan.errored || plan.has_changes() {
            flags.out.as_deref()
        } else {
            None
        };
        plan.diagnostics = all_diagnostics(ui, &diagnostics);
        // Saved before the errors end the run, so that `show` can tell how far a failed plan got.
        diagnostics.take(out.map_or(Ok(()), |path| save(&run, &mut plan, state, path)));
        ui.check(diagnostics)?;
        if let Some((file, text)) = generated {
            file.write(&text)?;
            ui.line(format!(
                "\nWrote the generated configuration to {}. Review it before you apply.",
                file.name()
            ));
        }
        if plan.has_changes()
            && std::env::var_os("TF_IN_AUTOMATION").is_none_or(|value| value.is_empty())
        {
            ui.line(next_step(out));
            if out.is_some() && !plan.deferred.is_empty() {
                ui.line("\nThat leaves the deferred blocks undone, and so exits with 1.");
            }
        }
        Ok(if flags.detailed_exitcode && plan.has_changes() {
            ExitCode::from(2)
        } else {
            ExitCode::SUCCESS
        })
    })
    .await
}

/// Adds the generated blocks to the run's configuration, and returns their text. `None` if no import needs one.
pub(super) async fn generate(
    run: &mut Run<'_>,
    state: &State,
    options: &mut PlanOptions,
    file: &NewFile<'_>,
) -> Result<Option<String>, Diagnostics> {
    if options.mode != PlanMode::Normal {
        let detail = "-generate-config-out cannot be used with -destroy or -refresh-only, which import nothing.";
        return Err(Diagnostic::error("Incompatible options", detail).into());
    }
    let placeholders = Placeholders::of(&run.config)?;
    if placeholders.is_empty() {
        return Ok(None);
    }
    let completed = run
        .config
        .with_root_file(&file.name(), &placeholders.text)?;
    let written = std::mem::replace(&mut run.config, completed);
    let conventions = run
        .advisor
        .as_ref()
        .map(|advisor| advisor as &dyn Conventions);
    let work = async |generator: &Generator<'_>| {
        generator
            .write(generator.requested(conventions).await?, conventions)
            .await
    };
    let generated = run
        .ui
        .watch(
            run.engine(state, true)
                .await?
                .with_generator(state, options, &placeholders, work),
        )
        .await?;
    run.ui.diagnostics(&generated.warnings);
    run.config = written.with_root_file(&file.name(), &generated.text)?;
    options.variables.extend(generated.secrets);
    Ok(Some(generated.text))
}

/// The diagnostics to save: those that were shown while the run was set up, and those of the planning, each once.
fn all_diagnostics(ui: &Ui, planning: &[Diagnostic]) -> Vec<SavedDiagnostic> {
    let mut planning = planning.to_vec();
    berm_upgrade::explain(&mut planning);
    let mut saved: Vec<SavedDiagnostic> = ui
        .shown_warnings()
        .iter()
        .chain(&planning)
        .map(Into::into)
        .collect();
    let mut seen = HashSet::new();
    saved.retain(|diagnostic| seen.insert(diagnostic.clone()));
    saved
}

fn save(run: &Run, plan: &mut Plan, state: &State, path: &Path) -> Result<(), Diagnostic> {
    plan.state_digest = state_digest(state)?;
    plan.configuration = run.config.snapshot();
    plan.provider_versions = run.providers.versions();
    run.workdir.plans.save(plan, path).map_err(|error| {
        Diagnostic::error(
            "Cannot save the plan",
            format!("{}: {error}.", path.display()),
        )
    })
}

fn next_step(out: Option<&Path>) -> String {
    let Some(path) = out.map(Path::to_string_lossy) else {
        return "\nThis plan was not saved with -out, so `berm apply` will plan again.".to_owned();
    };
    format!(
        "\nSaved the plan to: {path}\n\nTo apply exactly this plan, run:\n    berm apply {}",
        shlex::try_quote(&path).unwrap_or_default()
    )
}
