//! An X.509 certificate. Its chain is the token, and TLS proves that berm has its key.

use crate::error::failed;
use crate::oauth::{Client, read_secret, text_at};
use crate::settings::first_variable;
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_http::{Certificate, Trust};
use berm_state::Result;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

const ACTION: &str = "use the external account's certificate";
const CONFIG_OF_GCLOUD: &str = "~/.config/gcloud/certificate_config.json";

/// A client that shows the certificate. `source` is the `certificate` in the credentials.
pub fn client(source: &Value) -> Result<Client> {
    let config = config(source)?;
    let chain = read_secret(&text_at(
        &config,
        "/cert_configs/workload/cert_path",
        ACTION,
    )?)?;
    let key = read_secret(&text_at(
        &config,
        "/cert_configs/workload/key_path",
        ACTION,
    )?)?;
    let trust = Trust {
        identity: Some((chain, key)),
        ..Trust::default()
    };
    Client::with_trust(&trust).map_err(|cause| failed(ACTION, format!("it or its key {cause}")))
}

pub fn subject_token(source: &Value) -> Result<String> {
    let path = text_at(&config(source)?, "/cert_configs/workload/cert_path", ACTION)?;
    let mut chain = certificates_in(&path)?;
    chain.truncate(1);
    if let Ok(path) = text_at(source, "/trust_chain_path", ACTION) {
        // That file may begin with the workload's own certificate.
        chain.extend(certificates_in(&path)?);
        chain.dedup();
    }
    Ok(json!(chain).to_string())
}

fn config(source: &Value) -> Result<Value> {
    let path = match text_at(source, "/certificate_config_location", ACTION) {
        Ok(path) => path,
        Err(error) if source.get("use_default_certificate_config") != Some(&json!(true)) => {
            return Err(error);
        }
        Err(_) => first_variable(&["GOOGLE_API_CERTIFICATE_CONFIG"])?
            .unwrap_or_else(|| CONFIG_OF_GCLOUD.to_owned()),
    };
    serde_json::from_str(&read_secret(&path)?)
        .map_err(|_| failed(ACTION, format!("{path} holds no JSON")))
}

/// Each in Base64.
fn certificates_in(path: &str) -> Result<Vec<String>> {
    let malformed = || failed(ACTION, format!("{path} holds no certificates in PEM form"));
    let mut found = Vec::new();
    for certificate in Certificate::pem_slice_iter(read_secret(path)?.as_bytes()) {
        found.push(BASE64_STANDARD.encode(certificate.map_err(|_| malformed())?));
    }
    if found.is_empty() {
        return Err(malformed());
    }
    Ok(found)
}
