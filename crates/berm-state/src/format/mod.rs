//! Terraform's state file, format 4. Format 3 is read too.

mod error;
mod fields;
mod legacy;
pub(crate) mod read;
pub(crate) mod text;
mod version;
pub(crate) mod write;

#[cfg(test)]
mod tests;

pub use error::FormatError;
pub(crate) use error::NO_CIPHER;
pub use version::TERRAFORM_VERSION;

use crate::State;

/// Whether this is the content of a file in format 3, which berm cannot write again.
pub(crate) fn is_legacy(bytes: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Header {
        version: u64,
    }
    let text = String::from_utf8_lossy(bytes);
    serde_json::from_str::<Header>(text.trim_start_matches('\u{feff}'))
        .is_ok_and(|header| header.version == legacy::VERSION)
}

/// Reads the content of a state file.
pub fn decode_state(bytes: &[u8]) -> Result<State, FormatError> {
    let text =
        std::str::from_utf8(bytes).map_err(|_| FormatError("it is not UTF-8 text".to_owned()))?;
    read::state(text.trim_start_matches('\u{feff}'))
}

/// The content of a state file, laid out as Terraform does it. Fails if an output is unknown or infinite.
pub fn encode_state(state: &State) -> Result<String, FormatError> {
    Ok(text::indent(&write::state(state)?))
}
