//! Requests to registries and mirrors: their tokens, their services, and downloads.

use crate::cannot;
use crate::cli_config::CliConfig;
use berm_address::ProviderSource;
use berm_diagnostic::Diagnostic;
use berm_http::{Client, HttpError, Login, Url};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::sync::Mutex;
use tempfile::NamedTempFile;

/// Told the name of a download, the bytes so far and, if known, the bytes in all. May be called from any thread.
pub type Progress<'a> = &'a (dyn Fn(&str, u64, Option<u64>) + Sync);

const CHUNK_BYTES: usize = 256 << 10;

/// One archive, and what its origin says about it.
#[derive(Clone, Debug)]
pub struct Release {
    pub url: Url,
    /// The archive must match one of these `zh:` or `h1:` checksums, if there are any.
    pub expected: BTreeSet<String>,
    /// The `zh:` checksums that a signature covers, for every platform.
    pub signed: BTreeSet<String>,
    /// The id of the key that signed them.
    pub key: Option<String>,
    /// The host that it came from, if that is not the one in the provider's address.
    pub stand_in: Option<String>,
    pub warning: Option<Diagnostic>,
}

pub struct Network<'a> {
    pub client: Client,
    config: &'a CliConfig,
    progress: Progress<'a>,
    discovered: Mutex<BTreeMap<String, Services>>,
    /// By host, so that a helper runs once for each.
    tokens: Mutex<BTreeMap<String, Option<String>>>,
}

/// What one host offers, with the address that it is relative to.
type Services = (Url, BTreeMap<String, serde_json::Value>);

pub fn failed(error: HttpError) -> Diagnostic {
    let diagnostic = Diagnostic::error("Download failed", format!("{error}."));
    match error.status {
        Some(401 | 403) => {
            diagnostic.hint("a registry takes a token from the CLI configuration or a TF_TOKEN_ variable, and a download a login from .netrc")
        }
        _ => diagnostic,
    }
}

impl<'a> Network<'a> {
    pub fn new(config: &'a CliConfig, progress: Progress<'a>) -> Self {
        Self {
            client: Client::default(),
            config,
            progress,
            discovered: Mutex::default(),
            tokens: Mutex::default(),
        }
    }

    /// The token for the services of `host`, wherever discovery says that they are. No download gets it.
    pub fn token(&self, host: &str) -> Result<Option<String>, Diagnostic> {
        let mut tokens = self
            .tokens
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(token) = tokens.get(host) {
            return Ok(token.clone());
        }
        let token = self.config.token(host)?;
        tokens.insert(host.to_owned(), token.clone());
        Ok(token)
    }

    /// The host that serves addresses under `host`. HashiCorp's terms reserve its public registry for Terraform, so
    /// OpenTofu's stands in for it, unless the CLI configuration says where that host's services are.
    pub fn serving<'h>(&self, host: &'h str) -> &'h str {
        if host == ProviderSource::DEFAULT_HOST && !self.config.hosts.contains_key(host) {
            ProviderSource::OPENTOFU_HOST
        } else {
            host
        }
    }

    /// The base address of a service, such as `providers.v1`.
    pub fn service(&self, host: &str, service: &str) -> Result<Url, Diagnostic> {
        let host = self.serving(host);
        let lacking = || {
            Diagnostic::error(
                "No such registry",
                format!("{host} does not offer the service {service}."),
            )
        };
        let document = Url::parse(&format!("https://{host}/.well-known/terraform.json"))
            .map_err(|_| lacking())?;
        if let Some(services) = self.config.hosts.get(host) {
            return services
                .get(service)
                .and_then(|address| as_folder(&document, address))
                .ok_or_else(lacking);
        }
        let mut discovered = self
            .discovered
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        if !discovered.contains_key(host) {
            discovered.insert(
                host.to_owned(),
                self.json(host, &document)?.ok_or_else(lacking)?,
            );
        }
        discovered
            .get(host)
            .and_then(|(base, services)| as_folder(base, services.get(service)?.as_str()?))
            .ok_or_else(lacking)
    }

    /// A document of a service of `host`, and the address that it came from. `None` if the server has none.
    pub fn json<T: DeserializeOwned>(
        &self,
        host: &str,
        url: &Url,
    ) -> Result<Option<(Url, T)>, Diagnostic> {
        let read = |answer: &mut berm_http::Answer| {
            let parsed = serde_json::from_slice(&answer.bytes()?);
            Ok((
                answer.url.clone(),
                parsed.map_err(|error| {
                    HttpError::new(
                        url,
                        format!("the answer is not what the protocol asks for ({error})"),
                    )
                })?,
            ))
        };
        match self
            .client
            .get(url, Login::Token(self.token(host)?.as_deref()), read)
        {
            Err(error) if error.status == Some(404) => Ok(None),
            other => other.map(Some).map_err(failed),
        }
    }

    /// Downloads into a temporary file in `folder`, and gives the SHA-256 in hex.
    pub fn download(
        &self,
        url: &Url,
        name: &str,
        folder: &Path,
    ) -> Result<(NamedTempFile, String), Diagnostic> {
        let mut file = std::fs::create_dir_all(folder)
            .and_then(|()| NamedTempFile::new_in(folder))
            .map_err(cannot("write", folder))?;
        let save = |answer: &mut berm_http::Answer| {
            let unsaved = |error: std::io::Error| {
                HttpError::new(
                    url,
                    format!("it cannot be saved in {}: {error}", folder.display()),
                )
            };
            file.as_file()
                .set_len(0)
                .and_then(|()| file.rewind())
                .map_err(unsaved)?;
            let total = answer
                .header("content-length")
                .and_then(|length| length.parse().ok());
            let mut reader = answer.reader();
            let mut digest = Sha256::new();
            let mut chunk = vec![0; CHUNK_BYTES];
            let mut done = 0;
            loop {
                let length = reader.read(&mut chunk).map_err(|error| {
                    HttpError::retryable(url, format!("the download was cut off ({error})"))
                })?;
                let Some(bytes) = chunk.get(..length).filter(|bytes| !bytes.is_empty()) else {
                    return Ok(format!("{:x}", digest.finalize()));
                };
                digest.update(bytes);
                file.write_all(bytes).map_err(unsaved)?;
                done += length as u64;
                (self.progress)(name, done, total);
            }
        };
        let digest = self.client.get(url, Login::Netrc, save).map_err(failed)?;
        Ok((file, digest))
    }
}

/// `address` resolved against `base`, so that more segments can be joined to it.
pub fn as_folder(base: &Url, address: &str) -> Option<Url> {
    base.join(&format!("{}/", address.trim_end_matches('/')))
        .ok()
}

/// `path` is made of the parts of addresses and versions, or comes from a server that is trusted for `base`.
pub fn join(base: &Url, path: &str) -> Result<Url, Diagnostic> {
    base.join(path).map_err(|error| {
        failed(HttpError::new(
            base,
            format!("it gave an address that is not valid ({error})"),
        ))
    })
}
