mod json;
mod junit;
mod text;

use super::Exit;
use crate::flags::ViewFlags;
use crate::flags::{VariableFlags, parallelism_limit};
use crate::ui::Ui;
use crate::workdir::Workdir;
use crate::{signals, variables};
use berm_backend::RemoteStates;
use berm_config::{Config, Inputs};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::EngineOptions;
use berm_install::{Modules, Requirements};
use berm_provider::Catalog;
use berm_test::{Event, Harness, Status, Suite, SuiteOptions, Summary, TestFile};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

#[derive(clap::Args)]
pub struct Flags {
    /// Run only this test file
    #[arg(long, value_name = "FILE")]
    filter: Vec<PathBuf>,
    /// Look for test files here, and not in "tests"
    #[arg(long, value_name = "DIR")]
    test_directory: Option<PathBuf>,
    /// Show the plan or the state of each run
    #[arg(long)]
    verbose: bool,
    /// Write a stream of JSON messages in place of text
    #[arg(long)]
    json: bool,
    /// Also write a JUnit report to this file
    #[arg(long, value_name = "PATH")]
    junit_xml: Option<PathBuf>,
    /// How many objects each run block works on at once. Without it or with 0, 10 for each provider configuration
    #[arg(long, value_name = "N")]
    parallelism: Option<u32>,
    #[arg(long, hide = true)]
    cloud_run: Option<String>,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    ui.configure(flags.json, &ViewFlags::default());
    if flags.cloud_run.is_some() {
        return Err(Diagnostic::error(
            "Unsupported option",
            "berm does not support -cloud-run: it runs tests only here.",
        )
        .into());
    }
    let inputs = variables::gather(&flags.variables)?;
    let (config, mut warnings) = workdir.config.load(&inputs)?;
    let suite = load_suite(
        workdir,
        &config,
        &inputs,
        flags.test_directory.as_deref(),
        &flags.filter,
        &mut warnings,
    )?;
    let encryption = workdir.keys.for_state(&config);
    // Without the key, an encrypted state is still named, as one that cannot be read.
    warnings.extend(berm_test::abandoned_states(
        &workdir.data_dir,
        &encryption.clone().unwrap_or_default(),
    ));
    ui.check(warnings)?;
    let mut catalog = catalog(workdir, &config, Some(&suite))?;
    catalog.read_remote_states_with(Arc::new(remote_states(workdir, &config)));
    let workspace = workdir.states.workspace()?;
    // Given no provider, the first signal cuts off no call, so it cannot spoil a clean-up.
    let interrupt = signals::listen(&workdir.providers.catalog(BTreeMap::new())?.into());
    let show = |file: &TestFile, event: Event| {
        if flags.json {
            ui.json(|stream| json::event(stream, file, &event, flags.verbose))
        } else {
            text::event(ui, file, &event, flags.verbose)
        }
    };
    let parallelism = parallelism_limit(flags.parallelism);
    let harness = Harness {
        suite: &suite,
        catalog: &catalog,
        data_dir: &workdir.data_dir,
        encryption,
        engine_options: &|| EngineOptions {
            parallelism,
            ..super::quiet::quiet_options(workdir, &workspace)
        },
        interrupt: interrupt.clone(),
        events: &show,
    };
    ui.json(|stream| json::overview(stream, &suite.files));
    let reports = harness.run().await;
    let mut summary = Summary::of(&reports);
    if interrupt.is_raised() {
        summary.status = Status::Error;
    }
    ui.line(format!("\n{}", text::summary(&summary)));
    ui.json(|stream| json::summary(stream, &summary));
    if let Some(path) = &flags.junit_xml {
        std::fs::write(path, junit::report(&reports)).map_err(|error| {
            Diagnostic::error(
                "Cannot write the JUnit report",
                format!("{}: {error}.", path.display()),
            )
        })?;
    }
    Ok(if summary.status <= Status::Pass {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// A suite that overrides every `terraform_remote_state` needs no keys, so a fault in them fails only a read.
fn remote_states(workdir: &Workdir, config: &Config) -> RemoteStates {
    match workdir.keys.for_remote_states(config) {
        Ok(remote_states) => remote_states,
        Err(problems) => {
            let details: Vec<&str> = problems.iter().map(|it| it.detail.as_str()).collect();
            RemoteStates {
                fault: Some(details.join(" ")),
                ..RemoteStates::default()
            }
        }
    }
}

/// The test files, with the modules that `init` has installed for them.
pub fn load_suite<'a>(
    workdir: &Workdir,
    config: &'a Config,
    inputs: &Inputs,
    folder: Option<&Path>,
    filter: &[PathBuf],
    warnings: &mut Diagnostics,
) -> Result<Suite<'a>, Diagnostics> {
    let modules = Modules::open(&workdir.data_dir)?;
    let find_installed: berm_config::FindInstalled = &|path, source, version| {
        let missing = Diagnostic::error("Module not installed", format!("A test needs {source}."))
            .hint("Run `berm init`.");
        Ok(modules
            .find(&path.calls().join("."), source, version)?
            .ok_or(missing)?
            .dir)
    };
    let (suite, found) = Suite::load(
        config,
        &SuiteOptions {
            folder,
            filter,
            inputs,
            find_installed,
        },
    )?;
    warnings.extend(found);
    suite
        .setups()
        .flat_map(crate::workdir::check_versions)
        .collect::<Diagnostics>()
        .into_result(())?;
    Ok(suite)
}

/// The providers of the configuration and of its tests.
pub fn catalog(
    workdir: &Workdir,
    config: &Config,
    suite: Option<&Suite>,
) -> Result<Catalog, Diagnostics> {
    let required = join(
        config.requirements(),
        suite.map(Suite::requirements).unwrap_or_default(),
    );
    let installed = berm_install::locate(&required, &workdir.data_dir)?;
    let mut catalog = workdir.providers.catalog(
        installed
            .into_iter()
            .map(|(source, provider)| (source, provider.binary))
            .collect(),
    )?;
    if [config]
        .into_iter()
        .chain(suite.into_iter().flat_map(Suite::setups))
        .any(berm_engine::declares_store)
    {
        catalog.offer_store();
    }
    Ok(catalog)
}

/// The providers of both, each with the constraints of both.
pub fn join(mut all: Requirements, more: Requirements) -> Requirements {
    for (source, mut versions) in more {
        let known = all.entry(source).or_default();
        versions.retain(|version| !known.contains(version));
        known.extend(versions);
    }
    all
}
