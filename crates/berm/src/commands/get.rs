use super::Exit;
use crate::downloads::Downloads;
use crate::flags::VariableFlags;
use crate::ui::Ui;
use crate::variables;
use crate::workdir::Workdir;
use berm_config::{Config, FindInstalled, Inputs, LoadOptions};
use berm_diagnostic::Diagnostics;
use berm_install::{ModuleRecord, Modules, Requirements};
use berm_test::{Suite, SuiteOptions};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// Download every module again, in its newest allowed version
    #[arg(long)]
    update: bool,
    /// Look for test files here, and not in "tests"
    #[arg(long, value_name = "DIR")]
    test_directory: Option<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let inputs = variables::gather(&flags.variables)?;
    let (.., warnings) = install_modules(
        &inputs,
        flags.update,
        flags.test_directory.as_deref(),
        ui,
        workdir,
    )?;
    ui.check(warnings).map(|()| ExitCode::SUCCESS)
}

/// Loads the configuration and its tests, and on the way downloads each module that is missing. berm reads local
/// modules where they are, and records them so that Terraform works in the same folder. Also gives the providers that
/// the tests' modules need.
pub fn install_modules(
    inputs: &Inputs,
    update: bool,
    tests: Option<&Path>,
    ui: &Ui,
    workdir: &Workdir,
) -> Result<(Config, Requirements, Diagnostics), Diagnostics> {
    let modules = Modules::open(&workdir.data_dir)?;
    let downloads = Downloads::default();
    let find_installed: FindInstalled = &|path, source, constraint| {
        let key = path.calls().join(".");
        if let Some(record) = modules.find(&key, source, constraint)?
            && !update
        {
            return Ok(record.dir);
        }
        let record = modules.install(&key, source, constraint, &|name, done, total| {
            downloads.advance(name, done, total)
        })?;
        ui.remark(&format!(
            "- Downloaded {key}{}",
            record
                .version
                .iter()
                .map(|version| format!(" v{version}"))
                .collect::<String>()
        ));
        Ok(record.dir)
    };
    let (config, mut warnings) = workdir.config.load_with(&LoadOptions {
        inputs,
        find_installed,
        on_module: &|_| {},
    })?;
    variables::refuse_undeclared(inputs, config.root())?;
    let (suite, more) = Suite::load(
        &config,
        &SuiteOptions {
            folder: tests,
            filter: &[],
            inputs,
            find_installed,
        },
    )?;
    warnings.extend(more);
    let called = config.modules().filter(|(path, _)| !path.is_root());
    let called = called.filter_map(|(path, _)| Some((path.clone(), config.location(path)?)));
    let mut local = Vec::new();
    for (path, location) in called.chain(suite.module_locations()) {
        let key = path.calls().join(".");
        let source = location.source.clone();
        let dir = location.folder.clone();
        ui.remark(&format!("- {key} in {}", dir.display()));
        local.extend(source.starts_with('.').then_some(ModuleRecord {
            key,
            source,
            version: None,
            dir,
        }));
    }
    berm_install::write_modules(&workdir.data_dir, local)?;
    let of_tests = suite.requirements();
    Ok((config, of_tests, warnings))
}
