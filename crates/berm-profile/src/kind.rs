//! The kinds of work that are timed.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A part of the command, such as planning.
    Phase,
    /// Waiting for the user's answer.
    Question,
    /// A link in the chain of work that decided how long a phase took.
    Critical,
    /// The work on one instance, from when its provider has room for it.
    Instance,
    /// The start of this provider, or a call to it.
    Provider(String),
}
