//! Whose token goes to Google. The first source that is set is taken, and if it fails no other is tried.

use super::external::{ACTION, exchange, own_client};
use crate::aws::{encode, parse_time};
use crate::error::failed;
use crate::home::in_home;
use crate::jwt;
use crate::oauth::{Client, Headers, Token, TokenCache, bearer, header, read_secret, text_at};
use crate::settings::{Settings, first_variable};
use aws_lc_rs::signature::RsaKeyPair;
use berm_state::Result;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use std::sync::OnceLock;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const WORKFORCE_TOKEN_URL: &str = "https://sts.googleapis.com/v1/oauthtoken";
const ACCOUNTS_URL: &str = "https://iamcredentials.googleapis.com/v1";
const METADATA_HOST: &str = "169.254.169.254";
const STORAGE_SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_write";
/// Exchanging a token for another needs this one.
const WIDEST_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const USUAL_LIFE_IN_SECONDS: u64 = 3600;

pub struct Credentials {
    access_token: Option<String>,
    /// The JSON of a key file, or its path.
    key: Option<String>,
    impersonated: Option<String>,
    delegates: Vec<String>,
    /// The key file once it is read. `None` in it if there is none, which leaves the machine's own account.
    file: OnceLock<Option<Value>>,
    token: TokenCache,
}

impl Credentials {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let impersonated = [
            "GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT",
            "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
        ];
        Ok(Self {
            access_token: settings.text("access_token", &["GOOGLE_OAUTH_ACCESS_TOKEN"])?,
            key: settings.text(
                "credentials",
                &["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS"],
            )?,
            impersonated: settings.text("impersonate_service_account", &impersonated)?,
            delegates: settings.list("impersonate_service_account_delegates")?,
            file: OnceLock::new(),
            token: TokenCache::default(),
        })
    }

    pub fn headers(&self, client: &Client) -> Result<Headers> {
        let mut headers = vec![bearer(&self.token.get(|| self.renew(client))?)];
        // A person's credentials name the project that pays for their requests.
        if self.access_token.is_none() && self.impersonated.is_none() {
            let project = self
                .file()?
                .and_then(|file| file.get("quota_project_id")?.as_str());
            headers.extend(project.map(|project| header("x-goog-user-project", project)));
        }
        Ok(headers)
    }

    fn renew(&self, client: &Client) -> Result<Token> {
        let Some(account) = &self.impersonated else {
            return self.own_token(client, STORAGE_SCOPE);
        };
        let url = format!(
            "{ACCOUNTS_URL}/projects/-/serviceAccounts/{}:generateAccessToken",
            encode(account)
        );
        let delegates: Vec<_> = self
            .delegates
            .iter()
            .map(|name| format!("projects/-/serviceAccounts/{name}"))
            .collect();
        impersonate(
            client,
            &url,
            &self.own_token(client, WIDEST_SCOPE)?,
            json!(delegates),
            STORAGE_SCOPE,
            USUAL_LIFE_IN_SECONDS,
        )
    }

    fn own_token(&self, client: &Client, scope: &str) -> Result<Token> {
        if let Some(token) = &self.access_token {
            return Ok(Token::short_lived(token.clone()));
        }
        if let Some(file) = self.file()? {
            return token_of_file(client, file, scope);
        }
        let host =
            first_variable(&["GCE_METADATA_HOST"])?.unwrap_or_else(|| METADATA_HOST.to_owned());
        let url =
            format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
        let action = "get Google credentials from the machine, which is the last source";
        Token::from_answer(
            &client.probe(action, &url, vec![header("metadata-flavor", "Google")])?,
            action,
        )
    }

    fn file(&self) -> Result<Option<&Value>> {
        if let Some(file) = self.file.get() {
            return Ok(file.as_ref());
        }
        let of_gcloud = in_home("~/.config/gcloud/application_default_credentials.json");
        let text = match (
            &self.key,
            first_variable(&["GOOGLE_APPLICATION_CREDENTIALS"])?,
        ) {
            (Some(key), _) if in_home(key).is_file() => read_secret(key)?,
            (Some(key), _) => key.clone(),
            (None, Some(path)) => read_secret(&path)?,
            (None, None) if of_gcloud.exists() => read_secret(&of_gcloud.to_string_lossy())?,
            (None, None) => return Ok(self.file.get_or_init(|| None).as_ref()),
        };
        let file = serde_json::from_str(&text)
            .map_err(|_| failed(ACTION, "they are neither JSON nor a file that holds JSON"))?;
        Ok(self.file.get_or_init(|| Some(file)).as_ref())
    }
}

fn token_of_file(client: &Client, file: &Value, scope: &str) -> Result<Token> {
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
        "authorized_user" => {
            let form = [
                ("grant_type", "refresh_token"),
                ("client_id", &field("/client_id")?),
                ("client_secret", &field("/client_secret")?),
                ("refresh_token", &field("/refresh_token")?),
            ];
            client.token(ACTION, &token_url, &form)
        }
        "external_account_authorized_user" => {
            let url = field("/token_url").unwrap_or_else(|_| WORKFORCE_TOKEN_URL.to_owned());
            let form = [
                ("grant_type", "refresh_token"),
                ("refresh_token", &field("/refresh_token")?),
            ];
            let id = field("/client_id")?;
            client.token_for_client(ACTION, &url, &id, &field("/client_secret")?, &form)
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
