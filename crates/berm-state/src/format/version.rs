//! The versions that a state file names.

/// The release of Terraform that berm stands in for, as it tells state files and providers.
pub const TERRAFORM_VERSION: &str = "1.15.5";

pub(super) const FORMAT_VERSION: u64 = 4;
