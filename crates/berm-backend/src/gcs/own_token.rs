//! Gets a token with those files of credentials that Google's crate would not use as Terraform does.

use super::external::{self, ACTION, exchange, own_client};
use crate::aws::parse_time;
use crate::error::failed;
use crate::jwt;
use crate::oauth::{Client, Token, bearer, header, text_at};
use aws_lc_rs::signature::RsaKeyPair;
use berm_state::Result;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
/// Exchanging a token for another needs this one.
pub const WIDEST_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const USUAL_LIFE_IN_SECONDS: u64 = 3600;

pub fn is_needed_for(file: &Value) -> bool {
    let text = |name| file.get(name).and_then(Value::as_str);
    match text("type") {
        // The crate takes a key only as Google issues it, quotes a malformed one in its error, and never calls `token_uri`.
        Some("service_account") => {
            text("token_uri").is_some_and(|url| url != TOKEN_URL)
                || !text("private_key").is_some_and(is_pkcs8)
                || text("project_id").is_none()
                || text("private_key_id").is_none()
        }
        Some("external_account") => external::has_own_source(file),
        Some("impersonated_service_account") => {
            file.get("source_credentials").is_some_and(is_needed_for)
        }
        _ => false,
    }
}

fn is_pkcs8(pem: &str) -> bool {
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes());
    matches!(key, Ok(PrivateKeyDer::Pkcs8(_)))
}

pub fn token_of_file(client: &Client, file: &Value, scope: &str) -> Result<Token> {
    let field = |path| text_at(file, path, ACTION);
    let token_url = field("/token_uri").unwrap_or_else(|_| TOKEN_URL.to_owned());
    match field("/type")?.as_str() {
        "service_account" => {
            let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
            client.token(
                ACTION,
                &token_url,
                &[
                    ("grant_type", grant),
                    ("assertion", &assertion(file, &token_url, scope)?),
                ],
            )
        }
        "external_account" => {
            let own = own_client(file)?;
            let client = own.as_ref().unwrap_or(client);
            let Ok(url) = field("/service_account_impersonation_url") else {
                return exchange(client, file, scope);
            };
            let life = file.pointer("/service_account_impersonation/token_lifetime_seconds");
            let life = life
                .and_then(Value::as_u64)
                .unwrap_or(USUAL_LIFE_IN_SECONDS);
            let caller = exchange(client, file, WIDEST_SCOPE)?;
            impersonate(client, &url, &caller, json!([]), scope, life)
        }
        "impersonated_service_account" => {
            let caller = token_of_file(
                client,
                file.get("source_credentials").unwrap_or(&Value::Null),
                WIDEST_SCOPE,
            )?;
            let delegates = file.get("delegates").cloned().unwrap_or_default();
            impersonate(
                client,
                &field("/service_account_impersonation_url")?,
                &caller,
                delegates,
                scope,
                USUAL_LIFE_IN_SECONDS,
            )
        }
        other => Err(failed(
            ACTION,
            format!("berm cannot use credentials of the type {other:?}"),
        )),
    }
}

/// A JSON web token in which a service account asks for access.
fn assertion(file: &Value, audience: &str, scope: &str) -> Result<String> {
    let unusable = || failed(ACTION, "the private_key is no RSA key in PEM form");
    let key = match PrivateKeyDer::from_pem_slice(text_at(file, "/private_key", ACTION)?.as_bytes())
    {
        Ok(PrivateKeyDer::Pkcs8(key)) => {
            RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).map_err(|_| unusable())?
        }
        Ok(PrivateKeyDer::Pkcs1(key)) => {
            RsaKeyPair::from_der(key.secret_pkcs1_der()).map_err(|_| unusable())?
        }
        _ => return Err(unusable()),
    };
    let issued = jwt::time_of_issue();
    let head = json!({ "alg": jwt::ALGORITHM, "typ": "JWT", "kid": file.get("private_key_id").unwrap_or(&json!("")) });
    let account = text_at(file, "/client_email", ACTION)?;
    let claims = json!({ "iss": account, "scope": scope, "aud": audience, "iat": issued, "exp": issued + 3600 });
    jwt::sign(&head, &claims, &key).ok_or_else(unusable)
}

fn impersonate(
    client: &Client,
    url: &str,
    caller: &Token,
    delegates: Value,
    scope: &str,
    life_in_seconds: u64,
) -> Result<Token> {
    let action = "impersonate the service account";
    let life = format!("{life_in_seconds}s");
    let body = json!({ "delegates": delegates, "scope": [scope], "lifetime": life }).to_string();
    let headers = vec![
        bearer(&caller.text),
        header("content-type", "application/json"),
    ];
    let answer = client.json(action, "POST", url, headers, body.as_bytes())?;
    let token = Token::short_lived(text_at(&answer, "/accessToken", action)?);
    let expires = answer
        .get("expireTime")
        .and_then(Value::as_str)
        .and_then(parse_time);
    Ok(Token {
        expires: expires.unwrap_or(token.expires),
        ..token
    })
}
