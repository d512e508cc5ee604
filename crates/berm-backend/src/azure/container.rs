//! Authorised requests to one container of a storage account.

use super::cloud::Cloud;
use super::identity::Identity;
use crate::aws::{elements, encode};
use crate::error::{failed, refused};
use crate::oauth::{Client, Headers, TokenCache, bearer, header, query, text_at};
use crate::settings::Settings;
use aws_lc_rs::hmac;
use aws_smithy_types::date_time::{DateTime, Format};
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_http::Reply;
use berm_state::Result;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::SystemTime;

const API_VERSION: &str = "2023-11-03";
const STORAGE_RESOURCE: &str = "https://storage.azure.com";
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

pub struct Container {
    pub account: String,
    pub name: String,
    pub cloud: Cloud,
    resource_group: Option<String>,
    looks_up_endpoint: bool,
    endpoint: OnceLock<String>,
    access: Access,
    identity: Identity,
    client: Client,
}

enum Access {
    /// Empty until the resource manager has given it, unless it is an argument.
    Key(OnceLock<String>),
    SharedAccessSignature(String),
    Entra(TokenCache),
}

#[derive(Default)]
pub struct Call<'a> {
    pub method: &'a str,
    /// Empty for the container itself.
    pub blob: &'a str,
    pub options: &'a [(&'a str, &'a str)],
    /// With their names in lower case.
    pub headers: Headers,
    pub body: &'a [u8],
    /// The codes of errors that the caller deals with.
    pub tolerated: &'a [&'a str],
}

/// `None` for a success.
pub fn error_code(reply: &Reply) -> Option<&str> {
    if reply.status / 100 == 2 {
        None
    } else {
        Some(reply.header("x-ms-error-code").unwrap_or_default())
    }
}

impl Container {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let account = settings.required("storage_account_name", &[])?;
        // It becomes part of the host that gets the credentials.
        if !account
            .chars()
            .all(|character| character.is_ascii_alphanumeric())
        {
            return Err(settings.invalid("needs only letters and digits in storage_account_name"));
        }
        let key = settings.text("access_key", &["ARM_ACCESS_KEY"])?;
        let signature = settings.text("sas_token", &["ARM_SAS_TOKEN"])?;
        let access = match (
            key,
            signature,
            settings.flag("use_azuread_auth", &["ARM_USE_AZUREAD"])?,
        ) {
            (Some(key), ..) => Access::Key(key.into()),
            (None, Some(signature), _) => {
                Access::SharedAccessSignature(signature.trim_start_matches('?').to_owned())
            }
            (None, None, true) => Access::Entra(TokenCache::default()),
            (None, None, false) => Access::Key(OnceLock::new()),
        };
        if settings.text("endpoint", &[])?.is_some() {
            settings.warnings.push(
                "endpoint does nothing, as in Terraform. metadata_host names another cloud."
                    .to_owned(),
            );
        }
        Ok(Self {
            account,
            name: settings.required("container_name", &[])?,
            cloud: Cloud::new(settings)?,
            resource_group: settings.text("resource_group_name", &[])?,
            looks_up_endpoint: settings
                .flag("lookup_blob_endpoint", &["ARM_USE_DNS_ZONE_ENDPOINT"])?,
            endpoint: OnceLock::new(),
            access,
            identity: Identity::new(settings)?,
            client: Client::new()?,
        })
    }

    pub fn send(
        &self,
        verb: &str,
        Call {
            method,
            blob,
            options,
            mut headers,
            body,
            tolerated,
        }: Call,
    ) -> Result<Reply> {
        let action = format!("{verb} {}/{}/{blob}", self.account, self.name);
        let mut path = format!("/{}", encode(&self.name));
        if !blob.is_empty() {
            path.extend(blob.split('/').map(|part| format!("/{}", encode(part))));
        }
        let now =
            DateTime::from_secs(DateTime::from(SystemTime::now()).secs()).fmt(Format::HttpDate);
        headers.push(header(
            "x-ms-date",
            now.map_err(|error| failed(&action, error))?,
        ));
        headers.push(header("x-ms-version", API_VERSION));
        let mut parts = vec![query(options)];
        match &self.access {
            Access::SharedAccessSignature(signature) => parts.push(signature.clone()),
            Access::Entra(token) => {
                let sign_in = || {
                    self.identity.token(
                        &self.client,
                        self.cloud.endpoints(&self.client)?,
                        STORAGE_RESOURCE,
                    )
                };
                headers.push(bearer(&token.get(sign_in)?));
            }
            Access::Key(key) => {
                let text = text_to_sign(
                    method,
                    &headers,
                    body.len(),
                    &format!("/{}{path}", self.account),
                    options,
                );
                let signature =
                    BASE64_STANDARD.encode(hmac::sign(&self.signing_key(key)?, text.as_bytes()));
                headers.push(header(
                    "authorization",
                    format!("SharedKey {}:{signature}", self.account),
                ));
            }
        }
        parts.retain(|part| !part.is_empty());
        let url = format!(
            "{}{path}{}{}",
            self.endpoint()?,
            if parts.is_empty() { "" } else { "?" },
            parts.join("&")
        );
        let reply = self.client.send(&action, method, &url, headers, body)?;
        let Some(code) = error_code(&reply).filter(|code| !tolerated.contains(code)) else {
            return Ok(reply);
        };
        let message = elements(&reply, "Message").concat();
        let cause = format!(
            "it answered {} {code} {}",
            reply.status,
            message.lines().next().unwrap_or_default()
        );
        Err(refused(&reply, action, cause.trim()))
    }

    fn signing_key(&self, known: &OnceLock<String>) -> Result<hmac::Key> {
        let key = match known.get() {
            Some(key) => key,
            None => {
                let action = "get the storage account's key";
                let key = text_at(
                    &self.ask_manager(action, "POST", "/listKeys")?,
                    "/keys/0/value",
                    action,
                )?;
                known.get_or_init(|| key)
            }
        };
        let bytes = BASE64_STANDARD
            .decode(key)
            .map_err(|_| failed("use the access key", "it is not in base64"))?;
        Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
    }

    fn endpoint(&self) -> Result<&str> {
        if let Some(endpoint) = self.endpoint.get() {
            return Ok(endpoint);
        }
        let endpoint = if self.looks_up_endpoint {
            let action = "look up the storage account's endpoint";
            text_at(
                &self.ask_manager(action, "GET", "")?,
                "/properties/primaryEndpoints/blob",
                action,
            )?
        } else {
            format!(
                "https://{}.blob.{}",
                self.account,
                self.cloud.endpoints(&self.client)?.storage_suffix
            )
        };
        Ok(self
            .endpoint
            .get_or_init(|| endpoint.trim_end_matches('/').to_owned()))
    }

    fn ask_manager(&self, action: &str, method: &str, operation: &str) -> Result<Value> {
        let missing = || {
            failed(
                action,
                "resource_group_name is not set. Set it, or give access_key, sas_token or use_azuread_auth",
            )
        };
        let group = encode(self.resource_group.as_ref().ok_or_else(missing)?);
        let endpoints = self.cloud.endpoints(&self.client)?;
        let url = format!(
            "{}/subscriptions/{}/resourceGroups/{group}/providers/Microsoft.Storage/storageAccounts/{}{operation}?api-version=2023-01-01",
            endpoints.manager,
            encode(&self.identity.subscription()?),
            self.account
        );
        let token = self
            .identity
            .token(&self.client, endpoints, &endpoints.manager)?;
        self.client
            .json(action, method, &url, vec![bearer(&token.text)], &[])
    }
}

/// The text that Azure's scheme "Shared Key" signs.
fn text_to_sign(
    method: &str,
    headers: &Headers,
    length: usize,
    resource: &str,
    options: &[(&str, &str)],
) -> String {
    let length = length.to_string();
    let mut headers: BTreeMap<&str, &str> = headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()))
        .collect();
    if length != "0" {
        headers.insert("content-length", &length);
    }
    let mut lines = vec![method.to_owned()];
    lines.extend(
        SIGNED_HEADERS.map(|name| headers.get(name).copied().unwrap_or_default().to_owned()),
    );
    lines.extend(
        headers
            .iter()
            .filter(|(name, _)| name.starts_with("x-ms-"))
            .map(|(name, value)| format!("{name}:{value}")),
    );
    lines.push(resource.to_owned());
    lines.extend(
        BTreeMap::from_iter(options.iter().copied())
            .iter()
            .map(|(name, value)| format!("{name}:{value}")),
    );
    lines.join("\n")
}
