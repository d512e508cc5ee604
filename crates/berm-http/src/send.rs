//! Requests of any method to one API, whose statuses the caller interprets. Redirects are not followed.

use crate::{Certificate, HttpError, Issuers, Proxies, Url, agent_with, client_config};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use std::ops::Range;
use std::time::Duration;
use ureq::Agent;

/// The largest answer, which is a state or a module's archive.
const MAX_BODY_BYTES: u64 = 2 << 30;

/// Certificates and keys in PEM.
#[derive(Default)]
pub struct Trust {
    /// In place of the system's.
    pub roots: Option<String>,
    /// The client's certificate and its key.
    pub identity: Option<(String, String)>,
    /// Accepts any certificate.
    pub insecure_skip_verify: bool,
}

pub struct Request<'a> {
    pub method: &'a str,
    /// Sent as it is: a `Url` would lose the dots in a path, and S3's keys may have them.
    pub url: &'a str,
    pub headers: Vec<(String, String)>,
    pub body: &'a [u8],
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether the same request may succeed later. AWS reports throttling and slow requests with status 400.
    pub fn is_retryable(&self) -> bool {
        const THROTTLED: [&str; 4] = [
            "Throttling",
            "ProvisionedThroughputExceeded",
            "RequestLimitExceeded",
            "RequestTimeout",
        ];
        match self.status {
            400 => THROTTLED
                .iter()
                .any(|word| String::from_utf8_lossy(&self.body).contains(word)),
            501 => false,
            status => status == 429 || status >= 500,
        }
    }
}

#[derive(Clone)]
pub struct Sender {
    pub proxies: Proxies,
    agent: Agent,
    retries: u32,
    pauses: Range<Duration>,
}

impl Sender {
    /// The pause between attempts grows from the start of `pauses` to its end, with jitter.
    pub fn new(trust: &Trust, retries: u32, pauses: Range<Duration>) -> Result<Self, &'static str> {
        let roots = trust.roots.as_deref().map(certificates).transpose()?;
        let issuers = if trust.insecure_skip_verify {
            Issuers::Any
        } else {
            roots.map_or(Issuers::System, Issuers::Only)
        };
        let mut identity = None;
        if let Some((chain, key)) = &trust.identity {
            identity = Some((
                certificates(chain)?,
                PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| MALFORMED)?,
            ));
        }
        let tls = client_config(issuers, true, identity)
            .map_err(|_| "cannot be used, or does not match its partner")?;
        Ok(Self {
            proxies: Proxies::default(),
            agent: agent_with(tls),
            retries,
            pauses,
        })
    }

    /// Tries again after a fault of the connection, a server's error or throttling.
    pub fn send(&self, request: &Request) -> Result<Reply, HttpError> {
        for pause in crate::pauses::between(self.pauses.clone(), self.retries) {
            match self.attempt(request) {
                Ok(reply) if !reply.is_retryable() => return Ok(reply),
                Ok(reply) => tracing::warn!("retrying in {pause:?}, after status {}", reply.status),
                Err(error) => tracing::warn!("retrying in {pause:?}, after {error}"),
            }
            std::thread::sleep(pause);
        }
        self.attempt(request)
    }

    /// Sends the request once.
    pub fn attempt(
        &self,
        Request {
            method,
            url: text,
            headers,
            body,
        }: &Request,
    ) -> Result<Reply, HttpError> {
        let malformed = |_| HttpError {
            url: "the address".to_owned(),
            cause: "it is no URL".to_owned(),
            status: None,
            retry: None,
        };
        let url = &Url::parse(text).map_err(malformed)?;
        let proxy = self
            .proxies
            .choose(url)
            .map_err(|cause| HttpError::new(url, cause))?;
        tracing::debug!("{method} {}", crate::shown(url));
        let builder = ureq::http::Request::builder().method(*method).uri(*text);
        let builder = headers.iter().fold(builder, |builder, (name, value)| {
            builder.header(name, value)
        });
        let response = if body.is_empty() {
            builder.body(()).map(|request| {
                self.agent
                    .run(self.agent.configure_request(request).proxy(proxy).build())
            })
        } else {
            builder.body(*body).map(|request| {
                self.agent
                    .run(self.agent.configure_request(request).proxy(proxy).build())
            })
        };
        let mut response = response
            .map_err(|error| HttpError::new(url, error))?
            .map_err(|error| HttpError::new(url, error))?;
        let body = response
            .body_mut()
            .with_config()
            .limit(MAX_BODY_BYTES)
            .read_to_vec()
            .map_err(|error| HttpError::new(url, error))?;
        tracing::debug!(
            "{method} {} answered {}",
            crate::shown(url),
            response.status()
        );
        Ok(Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body,
        })
    }
}

const MALFORMED: &str = "is not in PEM form";

fn certificates(pem: &str) -> Result<Vec<Certificate>, &'static str> {
    let found: Vec<_> = Certificate::pem_slice_iter(pem.as_bytes())
        .flatten()
        .collect();
    if found.is_empty() {
        Err(MALFORMED)
    } else {
        Ok(found)
    }
}
