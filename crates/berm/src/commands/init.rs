use super::Exit;

use crate::downloads::Downloads;
use crate::flags::ViewFlags;
use crate::flags::{LockFlags, StateFlags, VariableFlags};
use crate::state_messages::read_reporting;
use crate::ui::Ui;
use crate::variables;
use crate::workdir::Workdir;
use berm_backend::Backend;
use berm_backend_setup::{Choice, Migration, unreadable_former};
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics, read_source};
use berm_install::Requirements;
use berm_render::style::{BOLD, BOLD_GREEN, paint};
use berm_state::{State, Workspaces};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// First copy this module into the working directory, which must have no configuration
    #[arg(long, value_name = "SOURCE")]
    from_module: Option<String>,
    /// Write a stream of JSON messages in place of text
    #[arg(long)]
    json: bool,
    /// Look for providers only in this folder
    #[arg(long, value_name = "DIR", value_parser = |text: &str| Ok::<_, String>(PathBuf::from(text)))]
    plugin_dir: Vec<PathBuf>,
    /// Select the newest allowed version of each provider and module
    #[arg(long)]
    upgrade: bool,
    /// Leave the dependency lock file as it is
    #[arg(long, value_name = "MODE", value_parser = ["readonly"])]
    lockfile: Option<String>,
    /// Set up the backend
    #[arg(long, alias = "cloud", default_value_t = true)]
    backend: bool,
    /// Add to the backend block: NAME=VALUE, or a file of arguments
    #[arg(long, value_name = "SETTING")]
    backend_config: Vec<String>,
    /// Use a changed backend without copying the state to it
    #[arg(long)]
    reconfigure: bool,
    /// Copy the state to a changed backend, unless that holds one already
    #[arg(long)]
    migrate_state: bool,
    /// Copy the state to a changed backend, even over another
    #[arg(long)]
    force_copy: bool,
    /// Download the modules
    #[arg(long, default_value_t = true)]
    get: bool,
    /// Look for test files here, and not in "tests"
    #[arg(long, value_name = "DIR")]
    test_directory: Option<PathBuf>,
    /// Allow questions, of which init asks none
    #[arg(long, default_value_t = true)]
    input: bool,
    #[command(flatten)]
    lock: LockFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    ui.configure(flags.json, &ViewFlags::default());
    let downloads = Downloads::default();
    if let Some(source) = &flags.from_module {
        announce(ui, "Copying the module...", "copying_configuration_message");
        copy_module(source, &downloads)?;
    }
    let inputs = variables::gather(&flags.variables)?;
    let tests = flags.test_directory.as_deref();
    let (config, of_tests, mut warnings) = if flags.get {
        super::get::install_modules(&inputs, flags.upgrade, tests, ui, workdir)?
    } else {
        let (config, mut warnings) = workdir.config.load(&inputs)?;
        variables::refuse_undeclared(&inputs, config.root())?;
        let of_tests =
            super::test::load_suite(workdir, &config, &inputs, tests, &[], &mut warnings)?
                .requirements();
        (config, of_tests, warnings)
    };
    let mut state = State::default();
    if flags.backend {
        state = init_backend(&flags, &config, ui, workdir, &mut warnings).await?;
    }
    let required = super::test::join(berm_engine::required_providers(&config, &state), of_tests);
    warnings.extend(install_providers(
        flags, &required, &downloads, ui, workdir,
    )?);
    ui.check(warnings)?;
    let (verdict, code) = if config.is_empty() {
        (
            "initialized in an empty directory!",
            "output_init_empty_message",
        )
    } else {
        (
            "has been successfully initialized!",
            "output_init_success_message",
        )
    };
    let message = format!("{} {verdict}", crate::name::product());
    ui.line(format!("\n{}", paint(BOLD_GREEN, &message)));
    ui.json(|stream| stream.init_output(&message, code));
    Ok(ExitCode::SUCCESS)
}

/// Sets up the backend and the selected workspace, and gives its state.
async fn init_backend(
    flags: &Flags,
    config: &Config,
    ui: &Ui,
    workdir: &Workdir,
    warnings: &mut Diagnostics,
) -> Result<State, Diagnostics> {
    announce(
        ui,
        "Initializing the backend...",
        "initializing_backend_message",
    );
    let backend = set_up_backend(flags, config, ui, workdir).await?;
    warnings.extend(
        backend
            .warnings
            .iter()
            .map(|text| Diagnostic::warning("Argument without effect", text)),
    );
    let loaded = read_reporting(ui, &workdir.states.file(&backend, &StateFlags::default())?)?;
    let workspace = workdir.states.workspace()?;
    if backend.is_remote() && !loaded.exists && workspace != berm_state::DEFAULT_WORKSPACE {
        let detail =
            format!("Workspace {workspace:?} is selected, and this backend had no state for it.");
        warnings.push(
            Diagnostic::warning("New workspace", detail)
                .hint("`berm workspace list` shows those it has."),
        );
    }
    if Workspaces::overridden().is_some()
        && !loaded.exists
        && workspace != berm_state::DEFAULT_WORKSPACE
    {
        super::workspace::create_if_missing(&backend, &workspace, &flags.lock, ui).await?;
    }
    Ok(loaded.state)
}

/// Installs the providers and lists them. Gives the warnings.
fn install_providers(
    flags: Flags,
    required: &Requirements,
    downloads: &Downloads,
    ui: &Ui,
    workdir: &Workdir,
) -> Result<Diagnostics, Diagnostics> {
    announce(
        ui,
        "Initializing provider plugins...",
        "initializing_provider_plugin_message",
    );
    let data_dir = workdir.data_dir.clone();
    let readonly = flags.lockfile.is_some();
    let options = berm_install::Options {
        data_dir,
        plugin_dirs: flags.plugin_dir,
        upgrade: flags.upgrade,
        readonly,
    };
    let report = berm_install::install(required, &options, &|name, done, total| {
        downloads.advance(name, done, total)
    })?;
    for (source, selection) in &report.providers {
        let verb = if selection.reused {
            "Using previously-installed"
        } else {
            "Installed"
        };
        ui.remark(&format!(
            "- {verb} {} v{}{}",
            source.short(),
            selection.version,
            super::providers::signed_by(selection.key.as_deref())
        ));
    }
    if report.lock_file_changed {
        ui.remark(&format!(
            "\nThe selections are recorded in {}. Keep that file in version control.",
            berm_install::LOCK_FILE
        ));
    }
    Ok(report.warnings.into_iter().collect())
}

/// Shows that a stage begins. `code` names the stage in the JSON stream.
fn announce(ui: &Ui, message: &str, code: &str) {
    ui.line(paint(BOLD, message));
    ui.json(|stream| stream.init_output(message, code));
}

fn copy_module(source: &str, downloads: &Downloads) -> Result<(), Diagnostic> {
    let (config, problems) = Config::load_root();
    if !config.is_empty() || problems.has_errors() {
        let detail = "-from-module copies a module into the working directory, which has configuration already.";
        return Err(
            Diagnostic::error("Cannot copy the module", detail).hint("Run it in an empty folder.")
        );
    }
    berm_install::copy_module(source, Path::new("."), &|name, done, total| {
        downloads.advance(name, done, total)
    })
}

async fn set_up_backend(
    flags: &Flags,
    config: &Config,
    ui: &Ui,
    workdir: &Workdir,
) -> Result<Backend, Diagnostics> {
    if flags.reconfigure && flags.migrate_state {
        let detail = "-reconfigure leaves the state behind, and -migrate-state copies it.";
        return Err(Diagnostic::error("Incompatible options", detail).into());
    }
    let written = workdir
        .early
        .evaluate(config, |evaluate| Choice::of_block(config, Some(evaluate)))?;
    // Pipelines pass the same flags to every folder, also to those with a local state.
    if written.is_none() && !flags.backend_config.is_empty() {
        let detail = "-backend-config adds to a backend block, and there is none. So the state is in a local file.";
        ui.diagnostics(&[Diagnostic::warning("Missing backend configuration", detail)]);
    }
    let old = berm_backend_setup::recorded(&workdir.data_dir)?;
    let new = match (written, &old) {
        (Some(written), Some(old))
            if flags.backend_config.is_empty() && !flags.reconfigure && old.fits(&written) =>
        {
            Some(old.clone())
        }
        (written, _) => complete(written, &flags.backend_config)?,
    };
    let mut destination = Choice::open(new.as_ref(), &workdir.data_dir)?;
    destination.encryption = workdir.keys.for_state(config)?;
    if new != old {
        // -reconfigure forgets the former backend. As in Terraform, -force-copy then still brings a local state along.
        if !flags.reconfigure || (flags.force_copy && old.is_none()) {
            let mut source =
                Choice::open(old.as_ref(), &workdir.data_dir).map_err(unreadable_former)?;
            source.encryption = destination.encryption.clone();
            let is_wanted = flags.migrate_state || flags.force_copy;
            let lock = flags.lock.request("migration");
            let migration = Migration {
                from: &source,
                to: &destination,
                lock,
                is_wanted,
                is_forced: flags.force_copy,
            };
            ui.diagnostics(&migration.run().await?);
        }
        berm_backend_setup::record(&workdir.data_dir, new)?;
    }
    Ok(destination)
}

/// Adds what `-backend-config` gives.
fn complete(written: Option<Choice>, settings: &[String]) -> Result<Option<Choice>, Diagnostics> {
    let Some(mut choice) = written else {
        return Ok(None);
    };
    for setting in settings {
        if let Some((name, value)) = setting.split_once('=') {
            choice.set(name.trim(), value)?;
        } else {
            let parse = if setting.ends_with(".json") {
                berm_syntax::parse_json
            } else {
                berm_syntax::parse
            };
            let (body, problems) = parse(&read_source(setting)?);
            choice.set_all(&problems.into_result(body)?)?;
        }
    }
    Ok(Some(choice))
}
