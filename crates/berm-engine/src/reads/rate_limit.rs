//! A limit that a service sets on its calls.

/// A bucket of tokens, of which each call takes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RateLimit {
    /// As the user knows it, such as the service and its action.
    pub name: &'static str,
    pub burst: u32,
    pub per_second: u32,
}
