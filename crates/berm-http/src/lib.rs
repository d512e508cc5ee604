//! Blocking HTTP with the system's certificate roots and proxies, retries, and tokens that stay with their host.

mod error;
mod netrc;
mod pauses;
mod proxies;
mod send;
mod tls;
mod verify;

use std::io::Read;
use std::time::Duration;
use ureq::http::Response;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    ConnectProxyConnector, Connector, SocksConnector, TcpConnector,
};
use ureq::{Agent, Body};

pub use error::{HttpError, authority, shown};
pub use proxies::Proxies;
pub use send::{Reply, Request, Sender, Trust};
pub use url::Url;
pub use verify::{Certificate, Issuers, client_config};

const RETRIES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// Enough for the largest provider on a slow line.
const BODY_TIMEOUT: Duration = Duration::from_secs(3600);
/// The most that is read into memory.
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;

/// Follows no redirect and takes no status for an error.
fn agent_with(tls: rustls::ClientConfig) -> Agent {
    let config = Agent::config_builder()
        .allow_non_standard_methods(true)
        .user_agent(concat!("berm/", env!("CARGO_PKG_VERSION")))
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_send_request(Some(ANSWER_TIMEOUT))
        .timeout_send_body(Some(BODY_TIMEOUT))
        .timeout_recv_response(Some(ANSWER_TIMEOUT))
        .timeout_recv_body(Some(BODY_TIMEOUT));
    // A kind of proxy that has no connector here would be bypassed in silence.
    let connector = ConnectProxyConnector::default()
        .chain(SocksConnector::default())
        .chain(TcpConnector::default())
        .chain(tls::TlsConnector(tls.into()));
    Agent::with_parts(config.build(), connector, DefaultResolver::default())
}

/// A successful answer.
pub struct Answer {
    /// Where it came from, after any redirects.
    pub url: Url,
    response: Response<Body>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// A body that ends before its announced length is an error.
    pub fn reader(&mut self) -> impl Read {
        self.response.body_mut().as_reader()
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>, HttpError> {
        let body = self
            .response
            .body_mut()
            .with_config()
            .limit(MAX_DOCUMENT_BYTES);
        body.read_to_vec()
            .map_err(|error| HttpError::retryable(&self.url, error))
    }
}

/// How a request says who makes it.
#[derive(Clone, Copy)]
pub enum Login<'a> {
    /// For a service. A token goes only over TLS, and follows no redirect to another host.
    Token(Option<&'a str>),
    /// For a download. Each host gets what `.netrc` has for it.
    Netrc,
}

pub struct Client {
    agent: Result<Agent, rustls::Error>,
}

impl Default for Client {
    fn default() -> Self {
        Self {
            agent: client_config(Issuers::System, true, None).map(agent_with),
        }
    }
}

impl Client {
    /// Gets `url` and hands the answer to `read`. Starts again if either meets a passing fault.
    pub fn get<T>(
        &self,
        url: &Url,
        login: Login,
        mut read: impl FnMut(&mut Answer) -> Result<T, HttpError>,
    ) -> Result<T, HttpError> {
        for pause in pauses::between(FIRST_PAUSE..LONGEST_PAUSE, RETRIES) {
            match self
                .follow(url, login)
                .and_then(|mut answer| read(&mut answer))
            {
                Err(HttpError {
                    retry: Some(asked), ..
                }) => std::thread::sleep(asked.clamp(pause, LONGEST_PAUSE)),
                result => return result,
            }
        }
        self.follow(url, login)
            .and_then(|mut answer| read(&mut answer))
    }

    fn follow(&self, first: &Url, login: Login) -> Result<Answer, HttpError> {
        let agent = self
            .agent
            .as_ref()
            .map_err(|error| HttpError::new(first, error))?;
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let authorization = match login {
                Login::Token(Some(token))
                    if url.scheme() == "https" && url.origin() == first.origin() =>
                {
                    Some(format!("Bearer {token}"))
                }
                Login::Token(_) => None,
                Login::Netrc => netrc::authorization(&url)?,
            };
            let proxy = Proxies::default()
                .choose(&url)
                .map_err(|cause| HttpError::new(&url, cause))?;
            tracing::debug!("GET {}", shown(&url));
            let mut request = agent.get(url.as_str()).config().proxy(proxy).build();
            if let Some(authorization) = authorization {
                request = request.header("Authorization", authorization);
            }
            let answer = Answer {
                response: request
                    .call()
                    .map_err(|error| HttpError::retryable(&url, error))?,
                url,
            };
            let location = if answer.response.status().is_redirection() {
                answer.header("location")
            } else {
                None
            };
            let Some(location) = location else {
                return check_status(answer);
            };
            url = answer
                .url
                .join(location)
                .map_err(|_| HttpError::new(&answer.url, "it redirects to no valid address"))?;
            if url.scheme() != "https" && url.scheme() != answer.url.scheme() {
                return Err(HttpError::new(
                    &answer.url,
                    "it redirects to an address without TLS",
                ));
            }
        }
        Err(HttpError::new(first, "it redirects too often"))
    }
}

fn check_status(answer: Answer) -> Result<Answer, HttpError> {
    let status = answer.response.status();
    if status.is_success() {
        return Ok(answer);
    }
    let asked = Duration::from_secs(
        answer
            .header("retry-after")
            .and_then(|seconds| seconds.parse().ok())
            .unwrap_or(0),
    );
    let retry = (status.as_u16() == 429 || status.is_server_error()).then_some(asked);
    Err(HttpError {
        status: Some(status.as_u16()),
        retry,
        ..HttpError::new(&answer.url, format!("the server answered {status}"))
    })
}
