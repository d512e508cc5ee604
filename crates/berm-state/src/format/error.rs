//! Why a text is not a state.

pub(crate) const NO_CIPHER: &str =
    "it is encrypted, and neither an encryption block nor TF_ENCRYPTION says how to read it";

/// Why a state cannot be read or written. It never quotes a value, since any may be secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FormatError(pub(crate) String);

impl FormatError {
    pub(super) fn within(self, place: impl std::fmt::Display) -> Self {
        Self(format!("in {place}, {}", self.0))
    }
}
