//! Carries the requests of Microsoft's crates, so that they too obey berm's rules for proxies, roots, retries and the log.

use crate::error::{failed, unavailable};
use crate::oauth::{self, Client, header};
use azure_core::error::ErrorKind;
use azure_core::http::headers::Headers;
use azure_core::http::{
    AsyncRawResponse, Body, ClientOptions, HttpClient, Request, RetryOptions, Transport,
};
use azure_storage_blob::StorageError;
use berm_http::Reply;
use berm_state::StateError;
use serde_json::Value;
use std::error::Error;
use std::sync::Arc;

const MAX_LIFETIME_IN_SECONDS: u64 = 100 * 365 * 24 * 3600;

pub fn options(client: &Client) -> ClientOptions {
    ClientOptions {
        transport: Some(Transport::new(Arc::new(client.clone()))),
        // The client retries by itself.
        retry: RetryOptions::none(),
        ..ClientOptions::default()
    }
}

/// The same for signing in. The crate adds a token's lifetime to the date unchecked, and panics if the sum is no date.
pub fn sign_in_options(client: &Client) -> ClientOptions {
    ClientOptions {
        transport: Some(Transport::new(Arc::new(TokenTransport(client.clone())))),
        ..options(client)
    }
}

#[derive(Debug)]
struct TokenTransport(Client);

#[async_trait::async_trait]
impl HttpClient for TokenTransport {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        let reply = send(&self.0, request)?;
        if reply.status / 100 == 2 {
            check_lifetime(&reply)
                .map_err(|error| azure_core::Error::new(ErrorKind::Credential, error))?;
        }
        Ok(response(reply))
    }
}

fn check_lifetime(reply: &Reply) -> berm_state::Result<()> {
    let action = "read the token from Microsoft Entra ID";
    // The crate would read the fields from an array too.
    let Value::Object(answer) = oauth::json(reply, action)? else {
        return Err(failed(action, "the answer is no JSON object"));
    };
    let Some(lifetime) = answer.get("expires_in") else {
        return Ok(());
    };
    if lifetime
        .as_u64()
        .is_none_or(|seconds| seconds > MAX_LIFETIME_IN_SECONDS)
    {
        return Err(failed(
            action,
            "its expires_in is no number of seconds between now and 100 years from now",
        ));
    }
    Ok(())
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        send(self, request).map(response)
    }
}

/// Blocks, which is safe since `blocking::wait` gives each call a thread of its own.
fn send(client: &Client, request: &Request) -> azure_core::Result<Reply> {
    let Body::Bytes(body) = request.body() else {
        return Err(azure_core::Error::new(
            ErrorKind::Other,
            "berm sends no streams",
        ));
    };
    let mut headers = Vec::new();
    for (name, value) in request.headers().iter() {
        headers.push(header(name.as_str(), value.as_str()));
    }
    let reply = client.sender().send(&berm_http::Request {
        method: request.method().as_str(),
        url: request.url().as_str(),
        headers,
        body,
    });
    let reply = reply.map_err(|error| azure_core::Error::new(ErrorKind::Io, error))?;
    // The crates would try to parse a gateway's page, and so hide that this is an outage.
    if reply.is_retryable() {
        let code = reply.header("x-ms-error-code").unwrap_or_default();
        let cause = format!("it answered {} {code}", reply.status);
        return Err(azure_core::Error::new(ErrorKind::Io, cause.trim()));
    }
    Ok(reply)
}

fn response(reply: Reply) -> AsyncRawResponse {
    let mut headers = Headers::new();
    for (name, value) in &reply.headers {
        let value = String::from_utf8_lossy(value.as_bytes());
        headers.insert(name.to_string(), value.into_owned());
    }
    AsyncRawResponse::from_bytes(reply.status.into(), headers, reply.body)
}

/// `None` if the storage has answered with one of these codes.
pub fn unless<T>(codes: &[&str], result: azure_core::Result<T>) -> azure_core::Result<Option<T>> {
    if let Err(error) = &result
        && let ErrorKind::HttpResponse {
            error_code: Some(code),
            ..
        } = error.kind()
        && codes.contains(&code.as_str())
    {
        return Ok(None);
    }
    result.map(Some)
}

/// Tells an outage from a refusal.
pub fn state_error(action: &str, error: azure_core::Error) -> StateError {
    let mut cause: Option<&(dyn Error + 'static)> = Some(&error);
    while let Some(current) = cause {
        match current.downcast_ref::<StateError>() {
            // Signing in has failed, and says so itself.
            Some(StateError::Unavailable(text)) => return StateError::Unavailable(text.clone()),
            Some(other) => return StateError::Backend(other.to_string()),
            None => {}
        }
        if let Some(inner) = current.downcast_ref::<azure_core::Error>()
            && inner.kind() == &ErrorKind::Io
        {
            return unavailable(action, inner);
        }
        cause = current.source();
    }
    let ErrorKind::HttpResponse {
        status, error_code, ..
    } = error.kind()
    else {
        return failed(action, error);
    };
    let code = error_code.clone().unwrap_or_default();
    let status = u16::from(*status);
    // Only the message is shown, since the details of a refusal quote what was signed.
    let refusal = StorageError::try_from(error).ok();
    let message = refusal.and_then(|refusal| refusal.message);
    let message = message.unwrap_or_default();
    let first_line = message.lines().next().unwrap_or_default();
    failed(
        action,
        format!("it answered {status} {code} {first_line}").trim(),
    )
}
