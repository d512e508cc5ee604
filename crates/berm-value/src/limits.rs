//! How large a value may get.

use crate::{Value, ValueError};

/// The deepest nesting of a value, or of a document that is read into one.
pub const MAX_DEPTH: usize = 512;
/// The longest string, in bytes.
pub const MAX_STRING_BYTES: usize = 128 << 20;
/// The most elements that one function call may build.
pub const MAX_ELEMENTS: usize = 1 << 20;
/// The largest [`Value::weight`].
pub const MAX_WEIGHT: usize = 1 << 28;

impl Value {
    /// Refuses a value that is too long, deep or heavy to go on with. O(1).
    pub fn check_size(&self) -> Result<(), ValueError> {
        let problem = if self
            .as_str()
            .is_some_and(|text| text.len() > MAX_STRING_BYTES)
        {
            format!(
                "the string is longer than the limit of {} MiB",
                MAX_STRING_BYTES >> 20
            )
        } else if self.summary().depth > MAX_DEPTH {
            format!("the value is nested deeper than the limit of {MAX_DEPTH} levels")
        } else if self.weight() > MAX_WEIGHT {
            format!(
                "the value is larger than the limit of {} MiB",
                MAX_WEIGHT >> 20
            )
        } else {
            return Ok(());
        };
        Err(ValueError::new(problem))
    }
}
