//! The keys that tell the instances of a block apart, and the deposed objects of an instance.

use crate::{AddressError, Str};
use std::fmt::{self, Write};
use std::hash::{BuildHasher, RandomState};
use std::str::FromStr;

/// Tells the instances of a resource or a module call apart. Prints as `[0]`, `["a"]` or nothing.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub enum InstanceKey {
    #[default]
    None,
    Int(u64),
    Str(Str),
}

impl InstanceKey {
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::None => return Ok(()),
            Self::Int(index) => return write!(f, "[{index}]"),
            Self::Str(text) => text,
        };
        f.write_str("[\"")?;
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\n' => f.write_str("\\n")?,
                '\r' => f.write_str("\\r")?,
                '\t' => f.write_str("\\t")?,
                '"' | '\\' => write!(f, "\\{c}")?,
                '$' | '%' if chars.peek() == Some(&'{') => write!(f, "{c}{c}")?,
                c if c.is_control() || (c.is_whitespace() && c != ' ') => {
                    write!(f, "\\u{:04x}", u32::from(c))?
                }
                c => f.write_char(c)?,
            }
        }
        f.write_str("\"]")
    }
}

/// Names an object that a replacement has put aside and not yet destroyed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeposedKey(Str);

impl DeposedKey {
    pub fn random() -> Self {
        Self(format!("{:08x}", RandomState::new().hash_one(()) as u32).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for DeposedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for DeposedKey {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        if text.len() == 8 {
            Ok(Self(text.into()))
        } else {
            Err(AddressError::new("the key of a deposed object has eight characters").within(text))
        }
    }
}
