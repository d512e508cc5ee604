//! The text of a name, which many addresses share.

pub type Str = std::sync::Arc<str>;
