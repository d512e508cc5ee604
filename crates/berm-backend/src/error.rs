//! The errors of a backend, and which of them are worth a retry.

use berm_state::StateError;

/// An error of the service, which names what berm tried.
pub(crate) fn failed(action: impl std::fmt::Display, cause: impl std::fmt::Display) -> StateError {
    StateError::Backend(sentence(action, cause))
}

/// The same for a service that did not answer.
pub(crate) fn unavailable(
    action: impl std::fmt::Display,
    cause: impl std::fmt::Display,
) -> StateError {
    StateError::Unavailable(sentence(action, cause))
}

/// The same for an answer, whose status tells an outage from a refusal.
pub(crate) fn refused(
    reply: &berm_http::Reply,
    action: impl std::fmt::Display,
    cause: impl std::fmt::Display,
) -> StateError {
    if reply.is_retryable() {
        unavailable(action, cause)
    } else {
        failed(action, cause)
    }
}

fn sentence(action: impl std::fmt::Display, cause: impl std::fmt::Display) -> String {
    format!(
        "Could not {action}: {}.",
        cause.to_string().trim_end_matches('.')
    )
}

/// An error with all its causes, since the asynchronous clients say little at the top.
pub(crate) fn causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        // Some errors quote their cause themselves.
        let cause = cause.to_string();
        if !text.ends_with(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
