//! Encryption at rest. With a cipher, everything that holds a state's content goes through it on its way to a disk or
//! a backend.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::format::NO_CIPHER;
use crate::{FormatError, Result, State, StateError};

/// An error is a clause that can follow a colon, and quotes no secret.
pub trait Cipher: Send + Sync {
    /// One line of JSON, with `label` in the clear. `None` if the content is to be stored as it is.
    fn seal(
        &self,
        content: &[u8],
        label: Option<Label>,
    ) -> std::result::Result<Option<Vec<u8>>, String>;

    /// Is given what is not encrypted too, since that may be forbidden.
    fn open<'a>(&self, stored: &'a [u8]) -> std::result::Result<Opened<'a>, String>;

    fn encrypts(&self) -> bool;
}

/// What a backend may need to know of a state that it cannot read.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, Deserialize)]
pub struct Label {
    pub serial: u64,
    pub lineage: String,
}

pub struct Opened<'a> {
    pub content: Cow<'a, [u8]>,
    /// A fallback read it, so it should be written again.
    pub outdated: bool,
}

/// Whether `bytes` are one of OpenTofu's envelopes.
pub fn is_encrypted(bytes: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Envelope {
        encrypted_data: Option<IgnoredAny>,
    }
    let bytes = without_byte_order_mark(bytes);
    bytes.trim_ascii_start().starts_with(b"{")
        && serde_json::from_slice::<Envelope>(bytes)
            .is_ok_and(|envelope| envelope.encrypted_data.is_some())
}

pub(crate) fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

impl Label {
    /// The label of a stored state, encrypted or not.
    pub fn read(stored: &[u8]) -> Option<Self> {
        serde_json::from_slice(without_byte_order_mark(stored)).ok()
    }

    pub(crate) fn of(state: &State) -> Self {
        Self {
            serial: state.serial,
            lineage: state.lineage.clone(),
        }
    }
}

/// A cipher, or none.
#[derive(Clone, Default)]
pub struct Encryption(Option<Arc<dyn Cipher>>);

impl fmt::Debug for Encryption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Encryption").field(&self.encrypts()).finish()
    }
}

impl Encryption {
    pub fn new(cipher: impl Cipher + 'static) -> Self {
        Self(Some(Arc::new(cipher)))
    }

    pub fn encrypts(&self) -> bool {
        self.0.as_ref().is_some_and(|cipher| cipher.encrypts())
    }

    pub fn seal(
        &self,
        content: Vec<u8>,
        label: Option<Label>,
    ) -> std::result::Result<Vec<u8>, String> {
        Ok(self
            .0
            .as_ref()
            .map(|cipher| cipher.seal(&content, label))
            .transpose()?
            .flatten()
            .unwrap_or(content))
    }

    pub fn open<'a>(&self, stored: &'a [u8]) -> std::result::Result<Opened<'a>, String> {
        match &self.0 {
            Some(cipher) => cipher.open(without_byte_order_mark(stored)),
            // Taken for plain content, it would fail later with an error that hides the cause.
            None if is_encrypted(stored) => Err(NO_CIPHER.to_owned()),
            None => Ok(Opened {
                content: stored.into(),
                outdated: false,
            }),
        }
    }

    /// The state as it is to be stored.
    pub fn encode(&self, state: &State) -> Result<Vec<u8>> {
        let text = crate::encode_state(state).map_err(StateError::Unstorable)?;
        self.seal(text.into_bytes(), Some(Label::of(state)))
            .map_err(StateError::Encryption)
    }

    /// Decodes a stored state, and says whether a fallback read it.
    pub fn decode(&self, stored: &[u8]) -> std::result::Result<(State, bool), FormatError> {
        if self.0.is_none() {
            return Ok((crate::decode_state(stored)?, false));
        }
        let Opened { content, outdated } = self.open(stored).map_err(FormatError)?;
        Ok((crate::decode_state(&content)?, outdated))
    }

    /// A stored state under the present method. `None` if it is under that already, or cannot be read.
    pub(crate) fn renewed(&self, stored: &[u8]) -> Option<Vec<u8>> {
        let content = if is_encrypted(stored) {
            let opened = self.open(stored).ok()?;
            if !opened.outdated {
                return None;
            }
            opened.content
        } else if self.encrypts() {
            stored.into()
        } else {
            return None;
        };
        self.seal(content.to_vec(), Label::read(&content)).ok()
    }
}
