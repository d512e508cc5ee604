//! Keeps each state of a test on disk for as long as it may hold real objects.

use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_state::{Encryption, Journal, Slot, State, StateError, StateFile};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

const FOLDER: &str = "test-states";
const STATE: &str = "terraform.tfstate";
/// Locked by the process that uses the folder.
const OWNER: &str = "owner";

/// A private folder with one state. Only [`Store::close`] removes it, so it outlives a crash.
pub(crate) struct Store {
    folder: PathBuf,
    file: StateFile,
    _owner: File,
}

impl Store {
    /// `name` tells the user which test the state is of.
    pub fn create(
        data_dir: &Path,
        name: &str,
        encryption: &Encryption,
    ) -> Result<Self, Diagnostic> {
        let parent = data_dir.join(FOLDER);
        let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "._-".contains(*letter);
        let prefix: String = name
            .chars()
            .map(|letter| Some(letter).filter(is_plain).unwrap_or('-'))
            .take(100)
            .collect();
        let create = || {
            std::fs::create_dir_all(&parent)?;
            let mut builder = tempfile::Builder::new();
            builder.permissions(berm_unix::access::private_folder());
            let made = builder
                .prefix(&format!("{prefix}-"))
                .tempdir_in(&parent)?
                .keep();
            let folder = parent.join(made.file_name().unwrap_or_default());
            let owner = File::create(folder.join(OWNER))?;
            owner.lock()?;
            Ok(Self {
                file: state_file(&folder, encryption),
                folder,
                _owner: owner,
            })
        };
        create().map_err(|error: std::io::Error| {
            Diagnostic::error(
                "Cannot keep the test's state",
                format!("{}: {error}.", parent.display()),
            )
        })
    }

    pub async fn journal(&self) -> Result<Journal, Diagnostic> {
        berm_state::open(&self.file, None)
            .await
            .and_then(|session| Journal::begin(session.by("test")))
            .map_err(diagnostic)
    }

    pub fn read(&self) -> Result<State, Diagnostic> {
        Ok(berm_state::read(&self.file).map_err(diagnostic)?.state)
    }

    /// The objects that are left, and the state that has them. If there are none, the folder goes.
    pub fn close(self, diagnostics: &mut Diagnostics) -> (Vec<Slot>, Option<PathBuf>) {
        match left_in(&self.file) {
            Ok(left) if left.is_empty() => {
                std::fs::remove_dir_all(&self.folder).ok();
                (left, None)
            }
            Ok(left) => (left, Some(self.file.path)),
            Err(error) => {
                diagnostics.push(diagnostic(error));
                (Vec::new(), Some(self.file.path))
            }
        }
    }
}

/// A warning for each state of an earlier test that still has objects.
pub fn abandoned_states(data_dir: &Path, encryption: &Encryption) -> Vec<Diagnostic> {
    let parent = data_dir.join(FOLDER);
    let listed = parent
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut folders: Vec<PathBuf> = match listed {
        Ok(folders) => folders,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        Err(error) => {
            let detail = format!(
                "{}: {error}. They may still have objects.",
                parent.display()
            );
            return vec![Diagnostic::warning(
                "Cannot list the states of earlier tests",
                detail,
            )];
        }
    };
    // Only a lock that is held shows that a running test still looks after the state.
    let is_in_use = |folder: &Path| {
        File::open(folder.join(OWNER))
            .is_ok_and(|owner| matches!(owner.try_lock(), Err(TryLockError::WouldBlock)))
    };
    folders.retain(|folder| folder.is_dir() && !is_in_use(folder));
    folders.sort();
    let warning = |folder: PathBuf| {
        let file = state_file(&folder, encryption);
        let detail = match left_in(&file) {
            Ok(left) if left.is_empty() => return None,
            Ok(left) => format!(
                "{} has {} that no test has destroyed.",
                file.path.display(),
                objects(left.len())
            ),
            Err(error) => format!("{error}"),
        };
        let hint = format!(
            "Destroy them with `berm destroy -state={}`, or by hand, and remove that folder.",
            file.path.display()
        );
        Some(Diagnostic::warning("An earlier test left objects behind", detail).hint(hint))
    };
    folders.into_iter().filter_map(warning).collect()
}

fn objects(count: usize) -> String {
    if count == 1 {
        "1 object".to_owned()
    } else {
        format!("{count} objects")
    }
}

fn state_file(folder: &Path, encryption: &Encryption) -> StateFile {
    StateFile {
        backup: None,
        encryption: encryption.clone(),
        ..StateFile::new(folder.join(STATE))
    }
}

/// Includes those whose creation was begun and never heard of again.
fn left_in(file: &StateFile) -> Result<Vec<Slot>, StateError> {
    let loaded = berm_state::read(file)?;
    let stored = loaded.state.objects().map(|(slot, ..)| slot);
    let managed = stored.filter(|slot| slot.address.mode() == berm_address::Mode::Managed);
    Ok(managed
        .chain(loaded.recovery.in_doubt.iter().cloned().map(Slot::current))
        .collect())
}

pub(crate) fn diagnostic(error: StateError) -> Diagnostic {
    Diagnostic::error(error.summary(), error.to_string())
}
