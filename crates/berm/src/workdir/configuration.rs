//! Loads the configuration, with the modules that `init` has installed.

use super::early_values::EarlyValues;
use super::head_start::HeadStart;
use super::keys::encryption_settings;
use berm_config::{Config, FindInstalled, Inputs, LoadOptions, Module};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_install::Modules;
use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub struct ConfigLoader {
    data_dir: PathBuf,
    early: Rc<EarlyValues>,
    head_start: Rc<HeadStart>,
    /// The folder of the root module.
    root: RefCell<PathBuf>,
    loads_queries: Cell<bool>,
}

impl ConfigLoader {
    pub fn new(data_dir: &Path, early: &Rc<EarlyValues>, head_start: &Rc<HeadStart>) -> Self {
        Self {
            data_dir: data_dir.to_owned(),
            early: early.clone(),
            head_start: head_start.clone(),
            root: RefCell::new(".".into()),
            loads_queries: Cell::new(false),
        }
    }

    /// Takes the configuration from another folder. The data directory, the state and the variables stay here.
    pub fn use_root(&self, folder: Option<&Path>) {
        if let Some(folder) = folder {
            // `path.module` is then spelled as in any other run.
            let inside = std::env::current_dir()
                .ok()
                .and_then(|here| Some(folder.strip_prefix(here).ok()?.to_owned()));
            self.root
                .replace(inside.unwrap_or_else(|| folder.to_owned()));
        }
    }

    /// Makes the query files a part of the configuration.
    pub fn use_queries(&self) {
        self.loads_queries.set(true);
    }

    /// The configuration with its warnings.
    pub fn load(&self, inputs: &Inputs) -> Result<(Config, Diagnostics), Diagnostics> {
        self.load_installed(inputs, &|_| {})
    }

    /// Loads the configuration for a command that goes on to call the providers.
    pub fn load_starting_providers(
        &self,
        inputs: &Inputs,
    ) -> Result<(Config, Diagnostics), Diagnostics> {
        self.load_installed(inputs, &|module| {
            self.head_start.begin(module, &self.data_dir)
        })
    }

    fn load_installed(
        &self,
        inputs: &Inputs,
        on_module: &dyn Fn(&Module),
    ) -> Result<(Config, Diagnostics), Diagnostics> {
        let modules = Modules::open(&self.data_dir)?;
        let find_installed: FindInstalled = &|path, source, version| {
            let missing = || {
                Diagnostic::error(
                    "Module not installed",
                    format!("{path} is new, or its source or version has changed."),
                )
            };
            Ok(modules
                .find(&path.calls().join("."), source, version)?
                .ok_or_else(|| missing().hint("Run `berm init`."))?
                .dir)
        };
        self.load_with(&LoadOptions {
            inputs,
            find_installed,
            on_module,
        })
    }

    pub fn load_with(&self, options: &LoadOptions) -> Result<(Config, Diagnostics), Diagnostics> {
        self.early.use_inputs(options.inputs);
        let (config, mut diagnostics) = Config::load_at(&self.root.borrow(), options);
        diagnostics.extend(check_versions(&config));
        diagnostics.take(encryption_settings(&config));
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        Ok((
            if self.loads_queries.get() {
                config.with_queries()?
            } else {
                config
            },
            diagnostics,
        ))
    }
}

pub fn check_versions(config: &Config) -> Diagnostics {
    let mut problems = Diagnostics::new();
    for (_, module) in config.modules() {
        for (constraint, span) in &module.settings.required_versions {
            problems.take(berm_install::check_required_version(constraint, span));
        }
    }
    problems
}
