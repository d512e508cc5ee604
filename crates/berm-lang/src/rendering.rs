//! Which kind of template is being rendered, and what it may not call.

/// Where the template being rendered came from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rendering {
    File,
    String,
}

impl Rendering {
    /// Whether such a template may not call `function`. No template may render another. One from a string may be
    /// anyone's, so it may read no files either.
    pub fn forbids(self, function: &str) -> bool {
        function.starts_with("template")
            || self == Rendering::String && function.starts_with("file")
    }
}
