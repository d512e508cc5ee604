//! Why a text is not an address.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct AddressError(String);

impl AddressError {
    pub(crate) fn new(reason: &str) -> Self {
        Self(reason.to_owned())
    }

    pub(crate) fn within(self, text: &str) -> Self {
        Self(format!("{text:?} is not a valid address: {}", self.0))
    }
}
