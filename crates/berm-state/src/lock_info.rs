//! Who asks for a lock, and what others learn of its holder.

use crate::TERRAFORM_VERSION;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::{Duration, SystemTime};

#[derive(Clone, Debug)]
pub struct LockRequest {
    /// Shown to whoever finds the state locked, such as `OperationTypeApply` or `state-mv`.
    pub operation: String,
    pub timeout: Duration,
}

/// The content of the file beside the state that says who holds the lock.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct LockInfo {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    pub info: String,
    pub who: String,
    pub version: String,
    pub created: String,
    pub path: String,
}

impl LockInfo {
    /// The lock information for this process, with a new id.
    pub fn new(operation: &str, path: String) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            operation: operation.to_owned(),
            info: "berm".to_owned(),
            who: who(),
            version: TERRAFORM_VERSION.to_owned(),
            created: humantime::format_rfc3339_nanos(SystemTime::now()).to_string(),
            path,
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

impl fmt::Display for LockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            id,
            operation,
            who,
            created,
            ..
        } = self;
        writeln!(
            f,
            "  ID:        {id}\n  Operation: {operation}\n  Who:       {who}\n  Created:   {created}"
        )
    }
}

fn who() -> String {
    format!(
        "{}@{} (process {})",
        berm_unix::machine::user_name(),
        berm_unix::machine::host_name(),
        std::process::id()
    )
}
