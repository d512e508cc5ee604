//! Finds the state that a command works on: its backend, its workspace and its file.

use super::early_values::EarlyValues;
use super::keys::{Keys, root_as_it_is};
use crate::flags::StateFlags;
use crate::state_messages::read_reporting;
use crate::ui::Ui;
use berm_backend::Backend;
use berm_backend_setup::Choice;
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_state::{StateFile, Workspaces};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Terraform's name for a state that could not be stored, which pipelines know to keep.
const ERRORED_STATE: &str = "errored.tfstate";

pub struct States {
    data_dir: PathBuf,
    early: Rc<EarlyValues>,
    keys: Keys,
}

impl States {
    pub fn new(data_dir: &Path, early: &Rc<EarlyValues>) -> Self {
        Self {
            data_dir: data_dir.to_owned(),
            early: early.clone(),
            keys: Keys::new(early),
        }
    }

    pub fn workspace(&self) -> Result<String, Diagnostic> {
        Workspaces::new(&self.data_dir)
            .selected()
            .map_err(Diagnostic::from)
    }

    /// The backend, for commands that need only the state, and so work even while the configuration has errors.
    pub fn backend(&self) -> Result<Backend, Diagnostics> {
        let (config, is_whole) = root_as_it_is()?;
        let mut backend = match berm_backend_setup::recorded(&self.data_dir)? {
            Some(recorded) if !is_whole => Choice::open(Some(&recorded), &self.data_dir)?,
            _ => self.current_backend(&config)?,
        };
        backend.encryption = self.keys.for_state(&config)?;
        Ok(backend)
    }

    /// The backend, for commands that have loaded the configuration.
    pub fn backend_of(&self, config: &Config) -> Result<Backend, Diagnostics> {
        let mut backend = self.current_backend(config)?;
        backend.encryption = self.keys.for_state(config)?;
        Ok(backend)
    }

    fn current_backend(&self, config: &Config) -> Result<Backend, Diagnostics> {
        let has_inputs = self.early.has_inputs();
        let written = self.early.evaluate(config, |evaluate| {
            Choice::of_block(config, has_inputs.then_some(evaluate))
        })?;
        Ok(berm_backend_setup::current(
            &self.data_dir,
            written.as_ref(),
        )?)
    }

    /// The selected workspace's state, unless the flags name another.
    pub fn file(&self, backend: &Backend, flags: &StateFlags) -> Result<StateFile, Diagnostic> {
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
            None => backend.state_file(&self.workspace()?)?,
        };
        Ok(self.with_flags(file, flags))
    }

    /// Gives a state that a command writes its backup, and the file for a state that cannot be stored.
    pub fn with_flags(&self, file: StateFile, flags: &StateFlags) -> StateFile {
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
    pub fn read(&self, ui: &Ui, flags: &StateFlags) -> Result<berm_state::Loaded, Diagnostics> {
        Ok(read_reporting(ui, &self.file(&self.backend()?, flags)?)?)
    }

    /// A file that the user names, with the folder's encryption.
    pub fn file_at(&self, path: &Path) -> Result<StateFile, Diagnostics> {
        Ok(StateFile {
            encryption: self.keys.for_state(&root_as_it_is()?.0)?,
            ..StateFile::new(path)
        })
    }
}
