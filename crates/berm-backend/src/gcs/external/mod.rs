//! Workload identity federation: trades another issuer's token for Google's, where Google's crate cannot get that token.

mod certificate;
mod program;

use crate::error::failed;
use crate::oauth::{Client, Token, read_secret, text_at};
use berm_state::Result;
use serde_json::{Value, json};

/// What an error says that berm has failed to do.
pub(super) const ACTION: &str = "get Google credentials";
const EXCHANGE_URL: &str = "https://sts.googleapis.com/v1/token";

/// The crate shows no certificate, tells a program nothing about the token that is wanted, and sends a file's line end
/// as part of the token.
pub fn has_own_source(file: &Value) -> bool {
    let has = |name| {
        file.pointer(&format!("/credential_source/{name}"))
            .is_some()
    };
    has("file") || has("executable") || has("certificate")
}

/// The client with which `file` signs in, if the usual one will not do.
pub fn own_client(file: &Value) -> Result<Option<Client>> {
    let source = file.pointer("/credential_source/certificate");
    source.map(certificate::client).transpose()
}

/// For a file of the type `external_account`.
pub fn exchange(client: &Client, file: &Value, scope: &str) -> Result<Token> {
    let field = |path| text_at(file, path, ACTION);
    let audience = field("/audience")?;
    let subject_type = field("/subject_token_type")?;
    let subject = subject_token(file)?;
    let mut form = vec![
        (
            "grant_type",
            "urn:ietf:params:oauth:grant-type:token-exchange",
        ),
        (
            "requested_token_type",
            "urn:ietf:params:oauth:token-type:access_token",
        ),
        ("audience", &audience),
        ("scope", scope),
        ("subject_token", &subject),
        ("subject_token_type", &subject_type),
    ];
    let url = field("/token_url").unwrap_or_else(|_| EXCHANGE_URL.to_owned());
    // A client's id also tells Google which project pays.
    if let (Ok(id), Ok(secret)) = (field("/client_id"), field("/client_secret")) {
        return client.token_for_client(ACTION, &url, &id, &secret, &form);
    }
    let options = field("/workforce_pool_user_project")
        .ok()
        .map(|project| json!({ "userProject": project }).to_string());
    form.extend(options.as_deref().map(|options| ("options", options)));
    client.token(ACTION, &url, &form)
}

fn subject_token(file: &Value) -> Result<String> {
    let source = file.get("credential_source").unwrap_or(&Value::Null);
    let field = |path| text_at(source, path, ACTION);
    if let Some(executable) = source.get("executable") {
        return program::subject_token(file, executable);
    }
    if let Some(source) = source.get("certificate") {
        return certificate::subject_token(source);
    }
    let text = read_secret(&field("/file")?)?;
    let Ok(name) = field("/format/subject_token_field_name") else {
        return Ok(text);
    };
    let document = serde_json::from_str(&text)
        .map_err(|_| failed(ACTION, "the external account's source gave no JSON"))?;
    text_at(&document, &format!("/{name}"), ACTION)
}
