//! Installs providers and modules in the data directory, and keeps the dependency lock file.
//!
//! The files are laid out as Terraform and OpenTofu lay them out, so each tool works in a folder that another made.

mod cli_config;
mod core_version;
mod export;
mod files;
mod install;
mod locate;
mod lock_file;
mod mirror;
mod modules;
mod package;
mod place;
mod project;
mod remote;
mod select;
mod store;
mod version;

#[cfg(test)]
mod tests;

pub use berm_http::Url;
pub use cli_config::Source;
pub use core_version::{allows_berm, check_required_version};
pub use export::{Fetched, fill_mirror, lock};
pub use install::{Options, Report, Selection, install};
pub use locate::{Installed, locate, locked_versions};
pub use lock_file::{LOCK_FILE, is_locked_by_opentofu};
pub use modules::{ModuleRecord, Modules, copy_module, read_modules, write_modules};
pub use package::platform;
pub use project::Requirements;
pub use remote::Progress;
pub use version::{Constraints, Version, parse_version};

use files::{cannot, read_optional, write_whole};
