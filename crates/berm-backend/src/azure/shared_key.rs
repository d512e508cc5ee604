//! Signs requests with the storage account's key, which Microsoft's crate cannot do.

use crate::error::failed;
use aws_lc_rs::hmac;
use azure_core::http::policies::{Policy, PolicyResult};
use azure_core::http::{Context, Request};
use azure_core::time::{OffsetDateTime, to_rfc7231};
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_state::Result;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The standard headers that a signature covers, in its order.
const SIGNED_HEADERS: [&str; 11] = [
    "content-encoding",
    "content-language",
    "content-length",
    "content-md5",
    "content-type",
    "date",
    "if-modified-since",
    "if-match",
    "if-none-match",
    "if-unmodified-since",
    "range",
];

/// The key's `Debug` shows only its algorithm.
#[derive(Debug)]
pub struct SharedKey {
    account: String,
    key: hmac::Key,
}

impl SharedKey {
    pub fn new(account: &str, key: &str) -> Result<Self> {
        let bytes = BASE64_STANDARD
            .decode(key)
            .map_err(|_| failed("use the access key", "it is not in base64"))?;
        Ok(Self {
            account: account.to_owned(),
            key: hmac::Key::new(hmac::HMAC_SHA256, &bytes),
        })
    }

    fn text_to_sign(&self, request: &Request) -> String {
        let mut headers = BTreeMap::new();
        for (name, value) in request.headers().iter() {
            headers.insert(name.as_str(), value.as_str());
        }
        // An empty body is signed as having no length.
        if headers.get("content-length") == Some(&"0") {
            headers.remove("content-length");
        }
        let mut lines = vec![request.method().to_string()];
        for name in SIGNED_HEADERS {
            lines.push(headers.get(name).copied().unwrap_or_default().to_owned());
        }
        for (name, value) in headers {
            if name.starts_with("x-ms-") {
                lines.push(format!("{name}:{value}"));
            }
        }
        lines.push(format!("/{}{}", self.account, request.url().path()));
        for (name, value) in BTreeMap::from_iter(request.url().query_pairs()) {
            lines.push(format!("{name}:{value}"));
        }
        lines.join("\n")
    }
}

#[async_trait::async_trait]
impl Policy for SharedKey {
    async fn send(
        &self,
        context: &Context,
        request: &mut Request,
        next: &[Arc<dyn Policy>],
    ) -> PolicyResult {
        request.insert_header("x-ms-date", to_rfc7231(&OffsetDateTime::now_utc()));
        let signature = hmac::sign(&self.key, self.text_to_sign(request).as_bytes());
        let signature = BASE64_STANDARD.encode(signature);
        let authorization = format!("SharedKey {}:{signature}", self.account);
        request.insert_header("authorization", authorization);
        // A pipeline always ends with its transport.
        next[0].send(context, request, &next[1..]).await
    }
}
