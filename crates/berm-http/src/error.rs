//! A request that failed, named without the secrets of its URL.

use std::time::Duration;
use url::Url;

#[derive(Debug, thiserror::Error)]
#[error("{url}: {cause}")]
pub struct HttpError {
    /// Without credentials or a query, either of which may be secret.
    pub(crate) url: String,
    pub(crate) cause: String,
    pub status: Option<u16>,
    /// How long to wait if another attempt may succeed.
    pub(crate) retry: Option<Duration>,
}

impl HttpError {
    pub fn new(url: &Url, cause: impl ToString) -> Self {
        Self {
            url: shown(url),
            cause: cause.to_string(),
            status: None,
            retry: None,
        }
    }

    /// A fault of the connection, which is worth another attempt.
    pub fn retryable(url: &Url, cause: impl ToString) -> Self {
        Self {
            retry: Some(Duration::ZERO),
            ..Self::new(url, cause)
        }
    }
}

/// The URL as it may be shown.
pub fn shown(url: &Url) -> String {
    format!("{}://{}{}", url.scheme(), authority(url), url.path())
}

/// The host, with its port unless that is the scheme's own.
pub fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port()
        .map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}
