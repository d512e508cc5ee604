//! The state, its file format, the local backend with its lock, and the journal through which every write goes.
//!
//! [`LocalBackend::state_file`] names a workspace's [`StateFile`]. [`StateFile::read`] only looks.
//! [`StateFile::open`] takes the lock and gives a [`Session`], and [`Session::into_journal`] begins to write.

mod backend;
mod cipher;
mod copies;
mod disk;
mod edit;
mod error;
mod file;
mod format;
mod history;
mod journal;
mod late;
mod location;
mod lock;
mod lock_info;
mod object;
mod reader;
mod remote;
mod retire;
mod session;
mod state;
mod stream;

pub use backend::{DEFAULT_WORKSPACE, LocalBackend, Workspaces, check_workspace_name};
pub use cipher::{Cipher, Encryption, Label, Opened, is_encrypted};
pub use disk::{Disk, DiskFile};
pub use edit::BlockMove;
pub use error::{Result, StateError};
pub use format::{FormatError, TERRAFORM_VERSION};
pub use history::{History, Snapshot};
pub use journal::{Entry, Intent, Journal, Queue, Recovery};
pub use late::{take_late_warnings, warn as warn_late};
pub use location::StateFile;
pub use lock_info::{LockInfo, LockRequest};
pub use object::{Attributes, Extra, Object};
pub use reader::{RemoteStateReader, RemoteStateSource};
pub use remote::Remote;
pub use session::{Loaded, Reading, Session};
pub use state::{
    CheckObject, CheckResult, CheckStatus, Instance, Output, ResourceState, Slot, State,
};
