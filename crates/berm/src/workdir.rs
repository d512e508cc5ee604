//! The folder that berm works in: its configuration, its data directory, its state and its installed providers.

use crate::backend::{self, Choice};
use crate::flags::{StateFlags, VariableFlags};
use crate::head_start::HeadStart;
use crate::ui::Ui;
use berm_address::ProviderSource;
use berm_backend::Backend;
use berm_config::{Config, FindInstalled, Inputs, LoadOptions, Module};
use berm_crypt::{Evaluate, Settings};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_install::{Constraints, Installed, Modules, Requirements, parse_version};
use berm_plan::{Plan, PlanFileError};
use berm_provider::Catalog;
use berm_render::ProviderSchemas;
use berm_state::{
    Encryption, Label, Recovery, State, StateError, StateFile, TERRAFORM_VERSION, Workspaces,
};
use berm_value::{Str, Value};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Terraform's name for a state that could not be stored, which pipelines know to keep.
const ERRORED_STATE: &str = "errored.tfstate";

const LATER_RELEASES: [&str; 2] = ["1.16", "1.17"];

pub struct Workdir {
    /// Where berm was started, before any `-chdir`.
    pub original: PathBuf,
    pub data_dir: PathBuf,
    pub head_start: HeadStart,
    /// The folder of the root module.
    root: RefCell<PathBuf>,
    loads_queries: Cell<bool>,
    /// Those with which the configuration was last loaded, which the backend and encryption blocks may use.
    inputs: RefCell<Option<Inputs>>,
    /// The variables of the plan that was last opened, for the same blocks.
    saved: RefCell<BTreeMap<Str, Value>>,
}

pub fn state_error(error: StateError) -> Diagnostic {
    Diagnostic::error(error.summary(), error.to_string())
}

pub fn recovery_warnings(recovery: &Recovery) -> Diagnostics {
    recovery
        .warnings()
        .into_iter()
        .map(|(summary, detail)| Diagnostic::warning(summary, detail))
        .collect()
}

/// For commands that only read. It goes to standard error, since scripts read their output.
pub fn report_recovery(ui: &Ui, recovery: &Recovery) {
    ui.aside(&berm_render::diagnostics_text(&recovery_warnings(recovery)));
}

/// Reads without a lock, and says what a journal had to add.
pub fn read_reporting(ui: &Ui, file: &StateFile) -> Result<berm_state::Loaded, Diagnostic> {
    file.read()
        .inspect(|loaded| report_recovery(ui, &loaded.recovery))
        .map_err(state_error)
}

impl Workdir {
    pub fn enter(folder: Option<&Path>) -> Result<Self, Diagnostic> {
        let enter = || {
            let original = std::env::current_dir()?;
            folder
                .map_or(Ok(()), std::env::set_current_dir)
                .map(|()| original)
        };
        let original = enter().map_err(|error| {
            Diagnostic::error(
                "Cannot enter the working directory",
                format!("{}: {error}.", folder.unwrap_or(Path::new(".")).display()),
            )
        })?;
        let data_dir = std::env::var_os("TF_DATA_DIR")
            .filter(|path| !path.is_empty())
            .unwrap_or_else(|| ".terraform".into());
        let (head_start, inputs, saved) = Default::default();
        Ok(Self {
            original,
            data_dir: data_dir.into(),
            head_start,
            root: RefCell::new(".".into()),
            loads_queries: Cell::new(false),
            inputs,
            saved,
        })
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

    /// The same for a command that goes on to call the providers.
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
        self.use_inputs(options.inputs);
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

    pub fn workspace(&self) -> Result<String, Diagnostic> {
        Workspaces::new(&self.data_dir)
            .selected()
            .map_err(state_error)
    }

    /// For a command that does not load the configuration, whose backend and encryption blocks may still need variables.
    pub fn use_variables(&self, flags: &VariableFlags) -> Result<(), Diagnostics> {
        if !flags.0.is_empty() {
            self.use_inputs(&crate::variables::gather(flags)?);
        }
        Ok(())
    }

    pub fn use_inputs(&self, inputs: &Inputs) {
        self.inputs.replace(Some(inputs.clone()));
    }

    /// Hands `work` the way to evaluate what is needed before there is a state.
    pub fn early<T>(
        &self,
        config: &Config,
        work: impl FnOnce(Evaluate) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        work(&|expr| match &*self.inputs.borrow() {
            Some(inputs) => config.evaluate_early(expr, inputs, &self.saved.borrow()),
            None => config.evaluate_early(
                expr,
                &crate::variables::gather(&VariableFlags::default())?,
                &self.saved.borrow(),
            ),
        })
    }

    pub fn state_encryption(&self, config: &Config) -> Result<Encryption, Diagnostics> {
        self.early(config, |evaluate| {
            encryption_settings(config)?.for_state(evaluate)
        })
    }

    fn plan_encryption(&self, config: &Config) -> Result<Encryption, PlanFileError> {
        self.early(config, |evaluate| {
            encryption_settings(config)?.for_plan(evaluate)
        })
        .map_err(plan_error)
    }

    /// For commands that need only the state, and so work even while the configuration has errors.
    pub fn backend(&self) -> Result<Backend, Diagnostics> {
        let (config, is_whole) = root_as_it_is()?;
        let mut backend = match backend::recorded(&self.data_dir)? {
            Some(recorded) if !is_whole => {
                Choice::open(Some(&recorded), &self.data_dir).map_err(state_error)?
            }
            _ => self.current_backend(&config)?,
        };
        backend.encryption = self.state_encryption(&config)?;
        Ok(backend)
    }

    /// For commands that evaluate the configuration, so it also readies `terraform_remote_state`.
    pub fn backend_of(&self, config: &Config) -> Result<Backend, Diagnostics> {
        let mut backend = self.current_backend(config)?;
        backend.encryption = self.state_encryption(config)?;
        let foreign = self.early(config, |evaluate| {
            encryption_settings(config)?.for_remote_states(evaluate)
        })?;
        berm_backend::set_foreign_encryption(foreign);
        Ok(backend)
    }

    fn current_backend(&self, config: &Config) -> Result<Backend, Diagnostics> {
        let has_inputs = self.inputs.borrow().is_some();
        let written = self.early(config, |evaluate| {
            Choice::of_block(config, has_inputs.then_some(evaluate))
        })?;
        Ok(backend::current(&self.data_dir, written.as_ref())?)
    }

    /// The selected workspace's state, unless the flags name another.
    pub fn state_file(
        &self,
        backend: &Backend,
        flags: &StateFlags,
    ) -> Result<StateFile, Diagnostic> {
        let file = match &flags.state {
            Some(_) if backend.is_remote() => {
                return Err(Diagnostic::error(
                    "Incompatible options",
                    "-state names a local file, and this folder has a remote backend.",
                ));
            }
            Some(path) => StateFile {
                encryption: backend.encryption.clone(),
                ..StateFile::new(path)
            },
            None => backend
                .state_file(&self.workspace()?)
                .map_err(state_error)?,
        };
        Ok(self.with_state_flags(file, flags))
    }

    /// Gives a state that a command writes its backup, and the file for a state that cannot be stored.
    pub fn with_state_flags(&self, file: StateFile, flags: &StateFlags) -> StateFile {
        let file = StateFile {
            errored: Some(ERRORED_STATE.into()),
            ..file
        };
        match &flags.backup {
            Some(backup) => StateFile {
                backup: (backup != Path::new("-")).then(|| backup.clone()),
                ..file
            },
            None => file,
        }
    }

    /// The stored state, read without a lock.
    pub fn read_state(
        &self,
        ui: &Ui,
        flags: &StateFlags,
    ) -> Result<berm_state::Loaded, Diagnostics> {
        Ok(read_reporting(
            ui,
            &self.state_file(&self.backend()?, flags)?,
        )?)
    }

    /// Encrypts the plan if the configuration asks for that.
    pub fn save_plan(&self, plan: &Plan, path: &Path) -> Result<(), PlanFileError> {
        let encryption = self.plan_encryption(&root_as_it_is().map_err(plan_error)?.0)?;
        Plan::write(
            &encryption
                .seal(plan.encode()?, None)
                .map_err(PlanFileError::Encryption)?,
            path,
        )
    }

    pub fn open_plan(&self, path: &Path) -> Result<Plan, PlanFileError> {
        self.decode_plan(&std::fs::read(path)?)
    }

    /// A state, encrypted or not, is `NotAPlan`. Call `use_variables` first, since the key may need them.
    pub fn decode_plan(&self, bytes: &[u8]) -> Result<Plan, PlanFileError> {
        let plain = match berm_state::is_encrypted(bytes) {
            true if Label::read(bytes).is_some() => return Err(PlanFileError::NotAPlan),
            true => None,
            false => Some(Plan::decode(bytes)?),
        };
        let encryption = self.plan_encryption(&root_as_it_is().map_err(plan_error)?.0)?;
        let opened = encryption.open(bytes).map_err(PlanFileError::Encryption)?;
        let plan = plain.map_or_else(|| Plan::decode(&opened.content), Ok)?;
        self.saved.replace(plan.variables.clone());
        Ok(plan)
    }

    /// A file that the user names, with the folder's encryption.
    pub fn state_at(&self, path: &Path) -> Result<StateFile, Diagnostics> {
        Ok(StateFile {
            encryption: self.state_encryption(&root_as_it_is()?.0)?,
            ..StateFile::new(path)
        })
    }

    pub fn providers(&self, config: &Config, state: &State) -> Result<Providers, Diagnostics> {
        let installed = berm_install::locate(&requirements(config, state), &self.data_dir)?;
        let binaries = installed
            .iter()
            .map(|(source, provider)| (source.clone(), provider.binary.clone()))
            .collect();
        let mut catalog = self.catalog(binaries)?;
        if declares_store(config) || holds_store(state) {
            catalog.offer_store();
        }
        Ok(Providers {
            installed,
            catalog: catalog.into(),
        })
    }

    pub fn catalog(
        &self,
        binaries: BTreeMap<ProviderSource, PathBuf>,
    ) -> Result<Catalog, Diagnostic> {
        let mut catalog = Catalog::new(binaries)
            .map_err(|error| Diagnostic::error(error.summary, error.detail))?;
        self.head_start.hand_to(&mut catalog);
        Ok(catalog)
    }
}

/// The root module, and whether it is free of errors. Those stop berm only if they may hide an `encryption` block.
fn root_as_it_is() -> Result<(Config, bool), Diagnostics> {
    let (config, problems) = Config::load_root();
    match problems.has_errors() {
        true if config.root().settings.encryption.is_empty() && config.mentions_encryption() => {
            Err(problems)
        }
        has_errors => Ok((config, !has_errors)),
    }
}

fn encryption_settings(config: &Config) -> Result<Settings, Diagnostics> {
    let variable =
        std::env::var_os(berm_crypt::VARIABLE).map(|text| text.to_string_lossy().into_owned());
    Settings::read(&config.root().settings.encryption, variable.as_deref())
}

fn plan_error(problems: Diagnostics) -> PlanFileError {
    let details: Vec<_> = problems.into_iter().map(|problem| problem.detail).collect();
    PlanFileError::Encryption(format!(
        "its encryption cannot be set up: {}",
        details.join(" ").trim_end_matches('.')
    ))
}

pub struct Providers {
    pub installed: BTreeMap<ProviderSource, Installed>,
    pub catalog: std::sync::Arc<Catalog>,
}

impl Providers {
    pub fn versions(&self) -> BTreeMap<ProviderSource, String> {
        self.installed
            .iter()
            .filter_map(|(source, provider)| {
                Some((source.clone(), provider.version.as_ref()?.to_string()))
            })
            .collect()
    }

    /// The schemas of every provider that `config` or `state` names, under the name that it has there.
    pub async fn schemas(
        &self,
        config: &Config,
        state: &State,
    ) -> Result<ProviderSchemas, Diagnostic> {
        let mut sources: std::collections::BTreeSet<_> = state
            .resources
            .values()
            .map(|resource| resource.provider.source.clone())
            .collect();
        sources.extend(requirements(config, state).into_keys());
        let loading = sources.into_iter().map(async |source| {
            let schemas = self.catalog.schemas(&config.current_source(&source)).await;
            Ok((
                source,
                schemas.map_err(|error| Diagnostic::error(error.summary, error.detail))?,
            ))
        });
        futures::future::join_all(loading)
            .await
            .into_iter()
            .collect()
    }
}

/// The providers of the configuration, and those of the objects in the state.
pub fn requirements(config: &Config, state: &State) -> Requirements {
    let mut all = config.requirements();
    let stored: std::collections::BTreeSet<_> = state
        .resources
        .values()
        .map(|resource| &resource.provider.source)
        .collect();
    stored
        .into_iter()
        .for_each(|source| _ = all.entry(config.current_source(source)).or_default());
    all
}

/// Whether a `terraform_data` has a `store` block, which is its only kind of block.
pub fn declares_store(config: &Config) -> bool {
    let shape = berm_syntax::Shape::new(&[], &[("store", 0), ("dynamic", 1)]);
    let mut blocks = config
        .modules()
        .flat_map(|(_, module)| module.resources.values());
    blocks.any(|block| {
        &*block.name.kind == "terraform_data" && !block.body.partial(&shape).0.blocks.is_empty()
    })
}

/// Terraform 1.16 stores it for every `terraform_data`, if only as null.
fn holds_store(state: &State) -> bool {
    let resources = state
        .resources
        .iter()
        .filter(|(address, _)| &*address.name.kind == "terraform_data");
    let instances = resources.flat_map(|(_, resource)| resource.instances.values());
    instances
        .flat_map(|instance| instance.objects())
        .any(|(_, object)| object.attributes.has("store"))
}

/// Whether a `required_version` allows the release that berm stands in for, or a later one whose language it has.
pub fn allows_berm(constraint: &str) -> Option<bool> {
    let constraints: Constraints = constraint.parse().ok()?;
    let later = LATER_RELEASES
        .iter()
        .flat_map(|minor| (0..100).map(move |patch| format!("{minor}.{patch}")));
    let mut versions = [TERRAFORM_VERSION.to_owned()].into_iter().chain(later);
    Some(
        versions.any(|version| {
            parse_version(&version).is_some_and(|version| constraints.allows(&version))
        }),
    )
}

pub fn check_versions(config: &Config) -> Diagnostics {
    let required = config
        .modules()
        .flat_map(|(_, module)| &module.settings.required_versions);
    let problems = required.filter_map(|(constraint, span)| {
        let detail = match allows_berm(constraint) {
            Some(true) => return None,
            Some(false) => {
                format!(
                    "This module requires Terraform {constraint}, and berm stands in for {TERRAFORM_VERSION}, {}.",
                    LATER_RELEASES.join(" and ")
                )
            }
            None => format!("{:?} is not a version constraint.", &**constraint),
        };
        Some(Diagnostic::error("Unsupported Terraform Core version", detail).at(span))
    });
    problems.collect()
}
