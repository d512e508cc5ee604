//! The arguments of the backend, and requests to its bucket.

use super::credentials::Credentials;
use crate::aws::encode;
use crate::error::failed;
use crate::home::in_home;
use crate::oauth;
use crate::oauth::{Client, Headers, header, query, read_secret};
use crate::settings::Settings;
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_http::{Reply, Url};
use berm_state::Result;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub(super) const ENDPOINT: &str = "https://storage.googleapis.com/storage/v1/";

pub(super) const STATE_SUFFIX: &str = ".tfstate";

pub struct Gcs {
    pub(super) bucket: String,
    /// Empty, or with a slash at its end.
    pub(super) prefix: String,
    pub(super) endpoint: Url,
    /// The customer's own key, for reads and writes of the state.
    pub(super) customer_key: Headers,
    pub(super) kms_key: Option<String>,
    credentials: Credentials,
    client: Client,
}

impl Gcs {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let mut prefix = settings
            .text("prefix", &[])?
            .unwrap_or_default()
            .trim_start_matches('/')
            .to_owned();
        // Terraform joins it to the name as a path, which drops dots and doubled slashes.
        prefix = prefix
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .map(|part| format!("{part}/"))
            .collect();
        if prefix.split('/').any(|part| part == "..") {
            return Err(settings.invalid("needs a prefix without \"..\""));
        }
        let variables = [
            "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT",
            "GOOGLE_STORAGE_CUSTOM_ENDPOINT",
        ];
        let endpoint = settings
            .text("storage_custom_endpoint", &variables)?
            .unwrap_or_else(|| ENDPOINT.to_owned());
        let endpoint = Url::parse(&format!("{}/", endpoint.trim_end_matches('/')));
        let customer_key = customer_key(settings)?;
        let kms_key = settings.text("kms_encryption_key", &["GOOGLE_KMS_ENCRYPTION_KEY"])?;
        if kms_key.is_some() && !customer_key.is_empty() {
            return Err(
                settings.invalid("takes encryption_key or kms_encryption_key, but not both")
            );
        }
        Ok(Self {
            bucket: settings.required("bucket", &[])?,
            prefix,
            endpoint: endpoint
                .map_err(|_| settings.invalid("needs a URL for storage_custom_endpoint"))?,
            customer_key,
            kms_key,
            credentials: Credentials::new(settings)?,
            client: Client::new()?,
        })
    }

    pub(super) fn send(
        &self,
        action: &str,
        method: &str,
        url: &str,
        headers: Headers,
        body: &[u8],
    ) -> Result<Reply> {
        let attempt = || {
            let headers = [headers.clone(), self.credentials.headers(&self.client)?].concat();
            self.client.send(action, method, url, headers, body)
        };
        let reply = attempt()?;
        if reply.status != 401 {
            return Ok(reply);
        }
        // Google's crate ages a token by a clock that stops while the machine sleeps.
        self.credentials.forget();
        attempt()
    }

    pub(super) fn objects_url(&self) -> String {
        format!("{}b/{}/o", self.endpoint, encode(&self.bucket))
    }

    pub(super) fn action(&self, verb: &str, name: &str) -> String {
        format!("{verb} gs://{}/{name}", self.bucket)
    }

    /// The names directly below `prefix`, page by page.
    pub(super) fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let action = self.action("list", prefix);
        let mut names = Vec::new();
        let mut page = String::new();
        loop {
            let url = format!(
                "{}?{}{page}",
                self.objects_url(),
                query(&[("prefix", prefix), ("delimiter", "/")])
            );
            let answer = oauth::json(&self.send(&action, "GET", &url, Vec::new(), &[])?, &action)?;
            if answer.get("kind").and_then(Value::as_str) != Some("storage#objects") {
                return Err(failed(action, "the answer is no listing"));
            }
            let items = answer
                .get("items")
                .and_then(Value::as_array)
                .into_iter()
                .flatten();
            names.extend(items.filter_map(|item| Some(item.get("name")?.as_str()?.to_owned())));
            let Some(token) = answer.get("nextPageToken").and_then(Value::as_str) else {
                return Ok(names);
            };
            page = format!("&pageToken={}", encode(token));
        }
    }

    /// With `generation`, only if the object is still that one. One that is gone already is no error.
    pub(super) fn remove(&self, name: &str, generation: Option<&str>) -> Result<()> {
        let action = self.action("delete", name);
        let condition = generation
            .map(|generation| format!("?ifGenerationMatch={}", encode(generation)))
            .unwrap_or_default();
        let reply = self.send(
            &action,
            "DELETE",
            &format!("{}/{}{condition}", self.objects_url(), encode(name)),
            Vec::new(),
            &[],
        )?;
        if matches!(reply.status, 200 | 204 | 404 | 412) {
            Ok(())
        } else {
            Err(oauth::refusal(&reply, &action))
        }
    }
}

fn customer_key(settings: &mut Settings) -> Result<Headers> {
    let Some(mut key) = settings.text("encryption_key", &["GOOGLE_ENCRYPTION_KEY"])? else {
        return Ok(Vec::new());
    };
    if in_home(&key).is_file() {
        key = read_secret(&key)?;
    }
    let bytes = BASE64_STANDARD
        .decode(&key)
        .ok()
        .filter(|bytes| bytes.len() == 32);
    let bytes =
        bytes.ok_or_else(|| settings.invalid("needs 32 bytes in base64 for encryption_key"))?;
    Ok(vec![
        header("x-goog-encryption-algorithm", "AES256"),
        header("x-goog-encryption-key", key),
        header(
            "x-goog-encryption-key-sha256",
            BASE64_STANDARD.encode(Sha256::digest(bytes)),
        ),
    ])
}
