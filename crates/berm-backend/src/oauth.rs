//! What signing in to Azure and to Google have in common: requests for tokens, and keeping one while it lasts.

use crate::aws::encode;
use crate::error::{failed, refused, unavailable};
use crate::home::in_home;
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_http::{Reply, Request, Sender, Trust};
use berm_state::Result;
use serde_json::Value;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

const RETRIES: u32 = 5;
const PAUSES: std::ops::Range<Duration> = Duration::from_millis(100)..Duration::from_secs(20);
/// A token that expires sooner than this is renewed.
const MARGIN: Duration = Duration::from_secs(120);
/// For a token whose issuer does not say. None lasts less.
const SHORTEST_LIFE: Duration = Duration::from_secs(300);
/// A token is renewed after this whatever its issuer says, so that its end is a date that every library can hold.
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);

pub type Headers = Vec<(String, String)>;

pub fn header(name: &str, value: impl Into<String>) -> (String, String) {
    (name.to_owned(), value.into())
}

pub fn bearer(token: &str) -> (String, String) {
    header("authorization", format!("Bearer {token}"))
}

pub fn query(pairs: &[(&str, &str)]) -> String {
    pairs
        .iter()
        .map(|(name, value)| format!("{name}={}", encode(value)))
        .collect::<Vec<_>>()
        .join("&")
}

/// Has no `Debug`, since it is a secret.
#[derive(Clone)]
pub struct Token {
    pub text: String,
    pub expires: SystemTime,
}

impl Token {
    pub fn short_lived(text: String) -> Self {
        Self {
            text,
            expires: SystemTime::now() + SHORTEST_LIFE,
        }
    }

    /// From an answer in OAuth's form.
    pub fn from_answer(answer: &Value, action: &str) -> Result<Self> {
        let token = Self::short_lived(text_at(answer, "/access_token", action)?);
        // Azure's metadata service writes the number as a string.
        let seconds = answer
            .get("expires_in")
            .and_then(crate::settings::scalar)
            .and_then(|text| text.parse().ok());
        let life = seconds.map_or(SHORTEST_LIFE, Duration::from_secs);
        Ok(Self {
            expires: SystemTime::now() + life.min(LONGEST_LIFE),
            ..token
        })
    }
}

#[derive(Default)]
pub struct TokenCache(Mutex<Option<Token>>);

impl TokenCache {
    /// An apply may last longer than a token, and its last write matters most.
    pub fn get(&self, renew: impl FnOnce() -> Result<Token>) -> Result<String> {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match &*current {
            Some(token) if token.expires > SystemTime::now() + MARGIN => Ok(token.text.clone()),
            _ => Ok(current.insert(renew()?).text.clone()),
        }
    }
}

/// In each call, `action` says what an error could not do.
#[derive(Clone)]
pub struct Client(Sender);

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Client")
    }
}

impl Client {
    pub fn new() -> Result<Self> {
        Self::with_trust(&Trust::default()).map_err(|cause| failed("set up TLS", cause))
    }

    pub fn with_trust(trust: &Trust) -> std::result::Result<Self, &'static str> {
        Sender::new(trust, RETRIES, PAUSES).map(Self)
    }

    pub fn sender(&self) -> &Sender {
        &self.0
    }

    pub fn send(
        &self,
        action: &str,
        method: &str,
        url: &str,
        mut headers: Headers,
        body: &[u8],
    ) -> Result<Reply> {
        // Both clouds refuse a write that does not give its length, even if that is none.
        if body.is_empty() && matches!(method, "PUT" | "POST") {
            headers.push(header("content-length", "0"));
        }
        self.0
            .send(&Request {
                method,
                url,
                headers,
                body,
            })
            .map_err(|error| unavailable(action, error))
    }

    pub fn json(
        &self,
        action: &str,
        method: &str,
        url: &str,
        headers: Headers,
        body: &[u8],
    ) -> Result<Value> {
        json(&self.send(action, method, url, headers, body)?, action)
    }

    pub fn token(&self, action: &str, url: &str, form: &[(&str, &str)]) -> Result<Token> {
        self.post_form(action, url, Vec::new(), form)
    }

    /// The same, for a client that gives its id and secret in a header.
    pub fn token_for_client(
        &self,
        action: &str,
        url: &str,
        id: &str,
        secret: &str,
        form: &[(&str, &str)],
    ) -> Result<Token> {
        let login = BASE64_STANDARD.encode(format!("{id}:{secret}"));
        let headers = vec![header("authorization", format!("Basic {login}"))];
        self.post_form(action, url, headers, form)
    }

    fn post_form(
        &self,
        action: &str,
        url: &str,
        mut headers: Headers,
        form: &[(&str, &str)],
    ) -> Result<Token> {
        headers.push(header("content-type", "application/x-www-form-urlencoded"));
        Token::from_answer(
            &self.json(action, "POST", url, headers, query(form).as_bytes())?,
            action,
        )
    }
}

/// No error quotes the body of a success, which may hold a token.
pub fn json(reply: &Reply, action: &str) -> Result<Value> {
    if reply.status / 100 != 2 {
        return Err(refusal(reply, action));
    }
    serde_json::from_slice(&reply.body).map_err(|_| failed(action, "the answer is no JSON"))
}

/// The error in a JSON answer.
pub fn refusal(reply: &Reply, action: &str) -> berm_state::StateError {
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let said = ["/error_description", "/error/message", "/error"]
        .iter()
        .find_map(|path| answer.pointer(path)?.as_str());
    refused(
        reply,
        action,
        format!("it answered {} {}", reply.status, said.unwrap_or_default()).trim(),
    )
}

pub fn text_at(document: &Value, path: &str, action: &str) -> Result<String> {
    let text = document
        .pointer(path)
        .and_then(Value::as_str)
        .filter(|text| !text.is_empty());
    text.map(str::to_owned).ok_or_else(|| {
        failed(
            action,
            format!("{:?} is missing", path.trim_start_matches('/')),
        )
    })
}

/// A file that holds one secret, without the line end that an editor leaves.
pub fn read_secret(path: &str) -> Result<String> {
    let text = std::fs::read_to_string(in_home(path))
        .map_err(|error| failed(format!("read {path}"), error))?;
    Ok(text.trim().to_owned())
}
