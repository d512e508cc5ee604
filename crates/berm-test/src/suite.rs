//! Finds the test files, and loads the modules that their runs name.

use crate::file::{self, ModuleSource, Overrides, Run, TestFile, TestProvider};
use berm_address::{ModulePath, ProviderSource, Target};
use berm_config::{Config, FindInstalled, Inputs, LoadOptions, ModuleLocation};
use berm_diagnostic::{Diagnostic, Diagnostics};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

const DEFAULT_FOLDER: &str = "tests";
const ENDINGS: [&str; 4] = [
    ".tftest.hcl",
    ".tftest.json",
    ".tofutest.hcl",
    ".tofutest.json",
];

pub struct SuiteOptions<'a> {
    /// Where test files are, besides the working directory, if not in `tests`.
    pub folder: Option<&'a Path>,
    /// The only files to take, unless it is empty.
    pub filter: &'a [PathBuf],
    pub inputs: &'a Inputs,
    /// Is asked for the module of a run under the calls `test`, FILE and RUN, which is Terraform's key for it.
    pub find_installed: FindInstalled<'a>,
}

pub struct Suite<'a> {
    pub files: Vec<TestFile>,
    root: &'a Config,
    /// The configuration of each run that has a `module` block. Runs with the same local module share one.
    modules: BTreeMap<ModulePath, (Rc<Config>, ModuleLocation)>,
    inputs: Inputs,
    /// For the files in the test folder, which also take its variable files.
    folder_inputs: Inputs,
}

impl<'a> Suite<'a> {
    /// The suite with its warnings. `root` is the configuration under test.
    pub fn load(
        root: &'a Config,
        options: &SuiteOptions,
    ) -> Result<(Self, Diagnostics), Diagnostics> {
        let mut problems = Diagnostics::new();
        let folder = test_folder(options.folder, &mut problems)?;
        let paths = select(discover(folder.as_deref())?, options.filter, &mut problems);
        let mut folder_inputs = options.inputs.clone();
        if let Some(folder) = folder
            && !paths.is_empty()
        {
            folder_inputs.add_folder(&folder)?;
        }
        let files: Vec<_> = paths
            .into_iter()
            .filter_map(|path| TestFile::read(path, &mut problems))
            .collect();
        let mut modules = BTreeMap::new();
        for (file, run) in files
            .iter()
            .flat_map(|file| file.runs.iter().map(move |run| (file, run)))
        {
            if let Some(source) = &run.module {
                let key = module_key(file, run);
                let loaded = load_module(&key, source, &modules, options, &mut problems);
                modules.extend(loaded.map(|loaded| (key, loaded)));
            }
        }
        let suite = Self {
            files,
            root,
            modules,
            inputs: options.inputs.clone(),
            folder_inputs,
        };
        if problems.has_errors() {
            Err(problems)
        } else {
            Ok((suite, problems))
        }
    }

    /// The configurations that runs name in `module` blocks, once each.
    pub fn setups(&self) -> impl Iterator<Item = &Config> {
        let mut seen = HashSet::new();
        self.modules
            .values()
            .filter(move |(config, _)| seen.insert(Rc::as_ptr(config)))
            .map(|(config, _)| &**config)
    }

    /// The providers that those configurations need, with their version constraints.
    pub fn requirements(&self) -> BTreeMap<ProviderSource, Vec<String>> {
        let mut all: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (source, versions) in self.setups().flat_map(Config::requirements) {
            all.entry(source).or_default().extend(versions);
        }
        all.into_iter()
            .map(|(source, versions)| (source, Vec::from_iter(versions)))
            .collect()
    }

    /// Every module of every run, under the calls that key it in `modules.json`.
    pub fn module_locations(&self) -> impl Iterator<Item = (ModulePath, &ModuleLocation)> {
        self.modules.iter().flat_map(|(key, (config, own))| {
            let called = config.modules().filter(|(path, _)| !path.is_root());
            let called =
                called.filter_map(|(path, _)| Some((key.join(path), config.location(path)?)));
            [(key.clone(), own)].into_iter().chain(called)
        })
    }

    /// What is wrong with the test files that shows without running them.
    pub fn check(&self) -> Diagnostics {
        let of_file = |file: &TestFile| {
            let runs = file.runs.iter().flat_map(|run| self.check_run(file, run));
            self.check_file(file)
                .into_iter()
                .chain(runs)
                .collect::<Vec<_>>()
        };
        self.files.iter().flat_map(of_file).collect()
    }

    pub(crate) fn check_file(&self, file: &TestFile) -> Diagnostics {
        let configs: Vec<_> = file
            .runs
            .iter()
            .map(|run| self.config(file, run))
            .chain([self.root])
            .collect();
        let of_mocks = file
            .providers
            .values()
            .filter_map(|provider| match provider {
                TestProvider::Mock(mocks) => Some(&mocks.overrides),
                TestProvider::Real { .. } => None,
            });
        of_mocks
            .chain([&file.overrides])
            .flat_map(|overrides| stray(overrides, &configs))
            .collect()
    }

    pub(crate) fn check_run(&self, file: &TestFile, run: &Run) -> Diagnostics {
        let mut problems = stray(&run.overrides, &[self.config(file, run)]);
        problems.extend(
            run.expected
                .iter()
                .filter_map(|expected| expected.address().err()),
        );
        for (_, name) in run
            .providers
            .iter()
            .filter(|(_, name)| !file.providers.contains_key(name))
        {
            let detail = format!("This file has no provider or mock_provider block for {name}.");
            problems.push(Diagnostic::error("Missing provider definition", detail).at(&run.span));
        }
        problems
    }

    pub(crate) fn config(&self, file: &TestFile, run: &Run) -> &Config {
        self.modules
            .get(&module_key(file, run))
            .map_or(self.root, |(config, _)| config)
    }

    pub(crate) fn inputs(&self, file: &TestFile) -> &Inputs {
        if file.path.contains(std::path::MAIN_SEPARATOR) {
            &self.folder_inputs
        } else {
            &self.inputs
        }
    }
}

/// The folder of the tests. `None` if there is none apart from the working directory.
fn test_folder(
    named: Option<&Path>,
    problems: &mut Diagnostics,
) -> Result<Option<PathBuf>, Diagnostic> {
    let folder = tidy(named.unwrap_or(Path::new(DEFAULT_FOLDER)));
    if !folder
        .components()
        .all(|part| matches!(part, Component::Normal(_)))
    {
        let detail =
            "-test-directory must be a relative path that stays inside the working directory.";
        return Err(Diagnostic::error("Invalid testing directory", detail));
    }
    if !folder.is_dir() && ![Path::new(DEFAULT_FOLDER), Path::new("")].contains(&&*folder) {
        let detail = format!("There is no folder {}.", folder.display());
        problems.push(Diagnostic::warning("Test directory does not exist", detail));
    }
    Ok(folder.is_dir().then_some(folder))
}

fn tidy(path: &Path) -> PathBuf {
    path.components()
        .filter(|part| *part != Component::CurDir)
        .collect()
}

/// As in OpenTofu, `a.tofutest.hcl` takes the place of `a.tftest.hcl`.
fn discover(folder: Option<&Path>) -> Result<Vec<String>, Diagnostic> {
    let mut paths = file::list(Path::new("."), &ENDINGS)?;
    if let Some(folder) = folder {
        paths.extend(
            file::list(folder, &ENDINGS)?
                .iter()
                .map(|name| folder.join(name).to_string_lossy().into_owned()),
        );
    }
    paths.retain(|path| {
        let twin = path
            .rsplit_once(".tftest.")
            .map(|(stem, format)| format!("{stem}.tofutest.{format}"));
        !twin.is_some_and(|twin| Path::new(&twin).is_file())
    });
    paths.sort();
    Ok(paths)
}

fn select(mut paths: Vec<String>, filter: &[PathBuf], problems: &mut Diagnostics) -> Vec<String> {
    let wanted: Vec<_> = filter
        .iter()
        .map(|path| tidy(path).to_string_lossy().into_owned())
        .collect();
    for absent in wanted.iter().filter(|path| !paths.contains(path)) {
        let warning = Diagnostic::warning(
            "Unknown test file",
            format!("-filter names {absent}, which is no test file."),
        );
        problems.push(warning.suggesting(absent, paths.iter().map(String::as_str)));
    }
    paths.retain(|path| wanted.is_empty() || wanted.contains(path));
    paths
}

fn module_key(file: &TestFile, run: &Run) -> ModulePath {
    let stem = ENDINGS
        .iter()
        .find_map(|ending| file.path.strip_suffix(ending))
        .unwrap_or(&file.path);
    ["test"]
        .into_iter()
        .chain(stem.split(std::path::MAIN_SEPARATOR))
        .chain([&*run.name])
        .map(Into::into)
        .collect()
}

fn load_module(
    key: &ModulePath,
    module: &ModuleSource,
    loaded: &BTreeMap<ModulePath, (Rc<Config>, ModuleLocation)>,
    options: &SuiteOptions,
    problems: &mut Diagnostics,
) -> Option<(Rc<Config>, ModuleLocation)> {
    let placed = |error: Diagnostic| {
        if error.span.is_some() {
            error
        } else {
            error.at(&module.span)
        }
    };
    let folder = if module.is_local() {
        PathBuf::from(module.source.replace('\\', "/"))
    } else {
        problems.take(
            (options.find_installed)(key, &module.source, module.version.as_deref())
                .map_err(placed),
        )?
    };
    // A module that calls remote ones has its own copies of them for each run.
    let is_shared = |(config, location): &&(Rc<Config>, ModuleLocation)| {
        let is_local = |path| {
            config
                .location(path)
                .is_some_and(|location| path.is_root() || location.source.starts_with('.'))
        };
        module.is_local()
            && location.source == *module.source
            && config.modules().all(|(path, _)| is_local(path))
    };
    if let Some(shared) = loaded.values().find(is_shared) {
        return Some(shared.clone());
    }
    let find_installed: FindInstalled =
        &|path, source, version| (options.find_installed)(&key.join(path), source, version);
    let (config, found) = Config::load_at(
        &folder,
        &LoadOptions {
            inputs: options.inputs,
            find_installed,
            on_module: &|_| {},
        },
    );
    problems.extend(found.into_iter().map(placed));
    let folder = config.location(&ModulePath::root())?.folder.clone();
    let source = module.source.to_string();
    let version = module.version.as_deref().map(str::to_owned);
    Some((
        Rc::new(config),
        ModuleLocation {
            folder,
            source,
            version,
            ..ModuleLocation::default()
        },
    ))
}

/// Whether the configuration has the block that `target` names, whatever its keys.
pub(crate) fn declares(config: &Config, target: &Target) -> bool {
    match target.resource() {
        Some(resource) => config.resource(&resource.config()).is_some(),
        None => config.module(&target.module().path()).is_some(),
    }
}

/// A warning for each override whose target none of `configs` declares.
fn stray(overrides: &Overrides, configs: &[&Config]) -> Diagnostics {
    let strays = overrides
        .0
        .iter()
        .filter(|(target, _)| !configs.iter().any(|config| declares(config, target)));
    let detail = |target| format!("The configuration under test has no {target}.");
    strays
        .map(|(target, answer)| {
            Diagnostic::warning("Invalid override target", detail(target)).at(&answer.span)
        })
        .collect()
}
