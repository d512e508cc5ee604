//! The state, its file format, the local backend with its lock, and the journal through which every write goes.
//!
//! [`LocalBackend::state_file`] names a workspace's [`StateFile`]. [`read`] only looks.
//! [`open()`] takes the lock and gives a [`Session`], and [`Journal::begin`] begins to write.

mod backend;
mod cipher;
mod copies;
mod disk;
pub mod edit;
mod error;
mod file;
mod format;
mod history;
mod journal;
mod late;
mod lock;
mod lock_info;
mod object;
mod open;
mod reader;
mod remote;
mod retire;
mod session;
mod state;
mod stream;

pub use backend::{DEFAULT_WORKSPACE, LocalBackend, Workspaces, check_workspace_name};
pub use cipher::{Cipher, Encryption, Label, Opened, is_encrypted};
pub use disk::{Disk, DiskFile};
pub use error::{Result, StateError};
pub use file::StateFile;
pub use format::{FormatError, TERRAFORM_VERSION, decode_state, encode_state};
pub use history::{History, Snapshot};
pub use journal::{Entry, Intent, Journal, Queue, Recovery};
pub use late::{take_late_warnings, warn as warn_late};
pub use lock_info::{LockInfo, LockRequest};
pub use object::{Attributes, Extra, Object};
pub use open::{clear_lock, open, open_on, read};
pub use reader::{RemoteStateReader, RemoteStateSource};
pub use remote::Remote;
pub use retire::retire;
pub use session::{Loaded, Reading, Session};
pub use state::{
    CheckObject, CheckResult, CheckStatus, Instance, Output, ResourceState, Slot, State,
};
