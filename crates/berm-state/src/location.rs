//! Where one state is kept, with its backup, its journal and its key.

use crate::Encryption;
use crate::remote::Remote;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct StateFile {
    pub path: PathBuf,
    /// Gets the former content before a session first changes the file.
    pub backup: Option<PathBuf>,
    /// Gets the whole state if the last write of a run fails.
    pub errored: Option<PathBuf>,
    /// Holds the state in place of the file. `path` then only places the journal and the history.
    pub remote: Option<Arc<dyn Remote>>,
    pub encryption: Encryption,
}
