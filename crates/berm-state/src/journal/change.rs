//! What the journal stores. Each change gives an end result, so replaying one twice does no harm.

use berm_address::ProviderConfig;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::format::text;
use crate::{CheckResult, FormatError, Intent, Slot};

/// Objects and outputs are stored as in a state file. `before` is the `digest` of what they replace.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Change {
    Intent {
        slot: Slot,
        intent: Intent,
    },
    Settled {
        slot: Slot,
    },
    Object {
        slot: Slot,
        before: Option<String>,
        after: Option<(ProviderConfig, Box<RawValue>)>,
    },
    Output {
        name: String,
        before: Option<String>,
        after: Option<Box<RawValue>>,
    },
    Checks(Vec<CheckResult>),
    /// The state of lineage `from` becomes `to`, with at least this serial.
    Lineage {
        from: String,
        to: String,
        serial: u64,
    },
    /// The state file of this lineage and serial holds every change before this one.
    Saved {
        lineage: String,
        serial: u64,
    },
    /// The backend's state of this lineage and serial holds so many changes from the journal's start.
    Uploaded {
        lineage: String,
        serial: u64,
        changes: usize,
    },
}

/// Compacts JSON for the journal. It also makes sure that the text is JSON, so that no bad text reaches either file.
pub fn raw(json: &str) -> Result<Box<RawValue>, FormatError> {
    RawValue::from_string(text::compact(json))
        .map_err(|error| FormatError(format!("it is not JSON ({error})")))
}

pub fn digest(json: &str) -> String {
    format!("{:.32x}", Sha256::digest(text::compact(json)))
}
