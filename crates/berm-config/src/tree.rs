//! Loads the root module and everything that it calls.

use crate::constants::Constants;
use crate::files::{self, clean, read_folder};
use crate::requirements::{self, ResolvedProviders};
use crate::snapshot::ModuleLocation;
use crate::{Import, Inputs, Module, ModuleCall, ResourceBlock, Snapshot};
use berm_address::{ConfigResource, ModulePath};
use berm_diagnostic::{Diagnostic, Diagnostics, Source, read_source};
use berm_syntax::Expr;
use berm_value::{Str, Value};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_DEPTH: usize = 64;
const MAX_MODULES: usize = 100_000;

/// A loaded configuration. Modules in one folder share their blocks.
#[derive(Debug, Default)]
pub struct Config {
    root: Arc<Module>,
    modules: BTreeMap<ModulePath, (Arc<Module>, ModuleLocation)>,
    folders: BTreeMap<PathBuf, (Arc<Module>, Vec<Arc<Source>>)>,
}

/// Takes the module's place in the tree, its source and its version constraint.
pub type FindInstalled<'a> =
    &'a dyn Fn(&ModulePath, &str, Option<&str>) -> Result<PathBuf, Diagnostic>;

pub struct LoadOptions<'a> {
    /// For the `const` variables that module sources use.
    pub inputs: &'a Inputs,
    /// Finds the copy of a module that is not local, or says why there is none.
    pub find_installed: FindInstalled<'a>,
    /// Sees each module that is free of errors, before those that it calls are read.
    pub on_module: &'a dyn Fn(&Module),
}

impl Config {
    /// Loads the configuration in the working directory. With errors, the result is incomplete.
    pub fn load(options: &LoadOptions) -> (Self, Diagnostics) {
        Self::load_at(Path::new("."), options)
    }

    /// Takes the module in `folder` as the root. Paths stay relative to the working directory.
    pub fn load_at(folder: &Path, options: &LoadOptions) -> (Self, Diagnostics) {
        let (mut config, mut diagnostics) = Self::load_root_at(folder);
        if !diagnostics.has_errors() {
            let constants = Constants::root(config.root.clone(), &clean(folder), options.inputs);
            config.load_calls(&ModulePath::root(), &constants, options, &mut diagnostics);
        }
        if !diagnostics.has_errors() {
            config.check(&mut diagnostics);
        }
        (config, diagnostics)
    }

    /// Loads the root module without the modules that it calls.
    pub fn load_root() -> (Self, Diagnostics) {
        Self::load_root_at(Path::new("."))
    }

    fn load_root_at(folder: &Path) -> (Self, Diagnostics) {
        let mut config = Self::default();
        let mut diagnostics = Diagnostics::default();
        let location = ModuleLocation {
            folder: clean(folder),
            ..ModuleLocation::default()
        };
        match config.add(ModulePath::root(), location, read_folder, &mut diagnostics) {
            Ok(root) => config.root = root,
            Err(error) => diagnostics.push(error),
        }
        (config, diagnostics)
    }

    pub fn from_snapshot(snapshot: &Snapshot) -> Result<Self, Diagnostics> {
        let mut config = Self::default();
        let mut diagnostics = Diagnostics::default();
        let read = |folder: &Path| {
            let files = snapshot.folders.get(folder).into_iter().flatten();
            Ok(files
                .map(|(name, text)| Source::new(name.as_str(), text.as_str()))
                .collect())
        };
        for (path, location) in &snapshot.locations {
            let module = config.add(path.clone(), location.clone(), read, &mut diagnostics)?;
            if path.is_root() {
                config.root = module;
            }
        }
        if diagnostics.has_errors() {
            Err(diagnostics)
        } else {
            Ok(config)
        }
    }

    /// The same configuration, as if its root folder had one more file.
    pub fn with_root_file(&self, name: &str, text: &str) -> Result<Self, Diagnostics> {
        let mut snapshot = self.snapshot();
        snapshot
            .folders
            .entry(".".into())
            .or_default()
            .push((name.to_owned(), text.to_owned()));
        Self::from_snapshot(&snapshot)
    }

    /// The same configuration with the query files of its root folder.
    pub fn with_queries(&self) -> Result<Self, Diagnostics> {
        let folder = self
            .location(&ModulePath::root())
            .map_or(Path::new("."), |location| &location.folder);
        let unreadable = |error| {
            Diagnostic::error(
                "Unreadable module directory",
                format!("Cannot read {}: {error}.", folder.display()),
            )
        };
        let mut snapshot = self.snapshot();
        for path in files::list(folder, |name| {
            !name.starts_with('.') && files::is_query(name)
        })
        .map_err(unreadable)?
        {
            let file = read_source(path)?;
            snapshot
                .folders
                .entry(folder.to_owned())
                .or_default()
                .push((file.name.to_owned(), file.text.to_owned()));
        }
        Self::from_snapshot(&snapshot)
    }

    pub fn snapshot(&self) -> Snapshot {
        let copy = |file: &Arc<Source>| (file.name.to_owned(), file.text.to_owned());
        Snapshot {
            locations: self
                .modules
                .iter()
                .map(|(path, (_, location))| (path.clone(), location.clone()))
                .collect(),
            folders: self
                .folders
                .iter()
                .map(|(path, (_, files))| (path.clone(), files.iter().map(copy).collect()))
                .collect(),
        }
    }

    fn add(
        &mut self,
        path: ModulePath,
        location: ModuleLocation,
        read: impl Fn(&Path) -> Result<Vec<Arc<Source>>, Diagnostic>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Arc<Module>, Diagnostic> {
        let module = match self.folders.get(&location.folder) {
            Some((module, _)) => module.clone(),
            None => {
                let files = read(&location.folder)?;
                let module = Arc::new(Module::read(&files, diagnostics));
                self.folders
                    .insert(location.folder.clone(), (module.clone(), files));
                module
            }
        };
        let module = requirements::with_resolved(module, &location.providers);
        self.modules.insert(path, (module.clone(), location));
        Ok(module)
    }

    fn load_calls(
        &mut self,
        path: &ModulePath,
        constants: &Constants,
        options: &LoadOptions,
        diagnostics: &mut Diagnostics,
    ) {
        let Some(resolved) = diagnostics.take(requirements::resolve(constants)) else {
            return;
        };
        if let Some((module, location)) = self.modules.get_mut(path) {
            *module = requirements::with_resolved(module.clone(), &resolved);
            location.providers = resolved;
            if path.is_root() {
                self.root = module.clone();
            }
            (options.on_module)(module);
        }
        for call in constants.module().calls.values() {
            let child = path.child(call.name.clone());
            if child.calls().len() > MAX_DEPTH || self.modules.len() > MAX_MODULES {
                let detail = format!(
                    "Modules may nest {MAX_DEPTH} deep and number {MAX_MODULES}. Does module {:?} call itself?",
                    &*call.name
                );
                diagnostics.push(Diagnostic::error("Too many module calls", detail).at(&call.span));
            } else {
                let loaded = self
                    .locate(path, call, constants, options)
                    .and_then(|location| {
                        let folder = location.folder.clone();
                        let added = self.add(child.clone(), location, read_folder, diagnostics);
                        let module = added.map_err(|error| {
                            if error.span.is_some() {
                                error
                            } else {
                                error.at(&call.span)
                            }
                        })?;
                        Ok(constants.child(module, &folder, call))
                    });
                match loaded {
                    Ok(_) if diagnostics.has_errors() => {}
                    Ok(constants) => self.load_calls(&child, &constants, options, diagnostics),
                    Err(problems) => diagnostics.extend(problems),
                }
            }
            if diagnostics.has_errors() {
                return;
            }
        }
    }

    fn locate(
        &self,
        caller: &ModulePath,
        call: &ModuleCall,
        constants: &Constants,
        options: &LoadOptions,
    ) -> Result<ModuleLocation, Diagnostics> {
        let source = constants.string(&call.source)?;
        let version = call
            .version
            .as_ref()
            .map(|version| constants.string(version))
            .transpose()?;
        let is_local = ["./", "../", ".\\", "..\\"]
            .iter()
            .any(|prefix| source.starts_with(prefix));
        let folder = if !is_local {
            (options.find_installed)(
                &caller.child(call.name.clone()),
                &source,
                version.as_deref(),
            )
            .map_err(|error| error.at(&call.span))?
        } else if version.is_some() {
            let detail = format!("{source} is a local folder, which has no versions.");
            return Err(Diagnostic::error("Invalid version constraint", detail)
                .at(&call.span)
                .into());
        } else {
            self.location(caller)
                .map_or(Path::new("."), |location| &location.folder)
                .join(source.replace('\\', "/"))
        };
        Ok(ModuleLocation {
            folder: clean(&folder),
            source,
            version,
            providers: ResolvedProviders::new(),
        })
    }

    fn check(&self, diagnostics: &mut Diagnostics) {
        for (path, module) in self.modules() {
            let Some(call) = self.call(path) else {
                continue;
            };
            check_arguments(call, module, diagnostics);
            if let Some(backend) = &module.settings.backend {
                let detail = "Only the backend of the root module is used.";
                diagnostics.push(
                    Diagnostic::warning("Backend configuration ignored", detail).at(&backend.span),
                );
            }
            if let Some(body) = module.settings.encryption.first() {
                let detail = "Only the encryption block of the root module is used.";
                diagnostics.push(
                    Diagnostic::warning("Encryption configuration ignored", detail)
                        .at(&body.span()),
                );
            }
        }
        self.check_providers(diagnostics);
    }

    /// The value of an expression in the root module that uses only variables, and locals made of them.
    pub fn evaluate_early(
        &self,
        expr: &Expr,
        inputs: &Inputs,
        saved: &BTreeMap<Str, Value>,
    ) -> Result<Value, Diagnostics> {
        berm_lang::evaluate(expr, &Constants::early(self.root().clone(), inputs, saved))
    }

    pub fn root(&self) -> &Arc<Module> {
        &self.root
    }

    /// Whether the root folder has no configuration files.
    pub fn is_empty(&self) -> bool {
        self.folders.values().all(|(_, files)| files.is_empty())
    }

    /// Whether a line of the root module looks like the start of an `encryption` block, which a file with errors hides.
    pub fn mentions_encryption(&self) -> bool {
        let opens = |line: &str| {
            let rest = line.trim_start().strip_prefix("encryption");
            rest.is_some_and(|rest| rest.trim_start().starts_with('{'))
                || line.contains("\"encryption\":")
        };
        self.folders
            .get(Path::new("."))
            .is_some_and(|(_, files)| files.iter().any(|file| file.text.lines().any(opens)))
    }

    pub fn module(&self, path: &ModulePath) -> Option<&Arc<Module>> {
        self.modules.get(path).map(|(module, _)| module)
    }

    pub fn location(&self, path: &ModulePath) -> Option<&ModuleLocation> {
        self.modules.get(path).map(|(_, location)| location)
    }

    /// Every module, each before those that it calls.
    pub fn modules(&self) -> impl Iterator<Item = (&ModulePath, &Arc<Module>)> {
        self.modules
            .iter()
            .map(|(path, (module, _))| (path, module))
    }

    /// The block that calls the module at `path`.
    pub fn call(&self, path: &ModulePath) -> Option<&Arc<ModuleCall>> {
        let (parent, name) = path.parent()?;
        self.module(&parent)?.calls.get(name)
    }

    /// Each `import` block, with the module that holds it and the resource block that it names.
    pub fn imports(&self) -> impl Iterator<Item = (&ModulePath, &Import, ConfigResource)> {
        self.modules().flat_map(|(path, module)| {
            module.imports.iter().map(move |import| {
                (
                    path,
                    import,
                    ConfigResource {
                        module: path.join(&import.target.module),
                        name: import.target.name.clone(),
                    },
                )
            })
        })
    }

    /// The `import` blocks that name `block`, which are in its module or in one around that.
    pub fn imports_into(&self, block: &ConfigResource) -> Vec<(ModulePath, &Import)> {
        let mut found = Vec::new();
        for path in std::iter::successors(Some(block.module.clone()), |path| Some(path.parent()?.0))
        {
            for import in self
                .module(&path)
                .into_iter()
                .flat_map(|module| &module.imports)
            {
                if import.target.name == block.name
                    && path.join(&import.target.module) == block.module
                {
                    found.push((path.clone(), import));
                }
            }
        }
        found
    }

    pub fn resource(&self, address: &ConfigResource) -> Option<&Arc<ResourceBlock>> {
        self.module(&address.module)?.resources.get(&address.name)
    }
}

fn check_arguments(call: &ModuleCall, module: &Module, diagnostics: &mut Diagnostics) {
    for (name, argument) in &call.arguments {
        let Some(variable) = module.variables.get(name) else {
            let detail = format!(
                "Module {:?} has no variable named {:?}.",
                &*call.name, &**name
            );
            let error = Diagnostic::error("Unsupported argument", detail).at(&argument.span);
            diagnostics.push(error.suggesting(name, module.variables.keys().map(|name| &**name)));
            continue;
        };
        if let Some(message) = &variable.deprecated {
            diagnostics.push(
                Diagnostic::warning("Deprecated variable got a value", &**message)
                    .at(&argument.span),
            );
        }
    }
    for variable in module.variables.values() {
        if variable.default.is_none() && !call.arguments.contains_key(&variable.name) {
            let detail = format!(
                "Module {:?} needs the argument {:?}.",
                &*call.name, &*variable.name
            );
            diagnostics.push(Diagnostic::error("Missing required argument", detail).at(&call.span));
        }
    }
}
