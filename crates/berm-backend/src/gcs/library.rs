//! Signs in with Google's crate, which has an HTTP client of its own and renews each token in the background.

use super::external::ACTION;
use crate::blocking::wait_for_sign_in;
use crate::error::{causes, failed, unavailable};
use crate::oauth::{Headers, Token, TokenCache, header, text_at};
use crate::settings::first_variable;
use berm_state::{Result, StateError};
use google_cloud_auth::credentials::service_account::AccessSpecifier;
use google_cloud_auth::credentials::{
    CacheableResource, Credentials, CredentialsProvider, EntityTag, external_account,
    external_account_authorized_user, impersonated, mds, service_account, user_account,
};
use google_cloud_auth::errors::CredentialsError;
use google_cloud_gax::exponential_backoff::ExponentialBackoffBuilder;
use google_cloud_gax::retry_policy::{Aip194Strict, RetryPolicy, RetryPolicyExt};
use google_cloud_gax::retry_throttler::CircuitBreaker;
use http::{Extensions, HeaderMap, HeaderValue};
use serde_json::{Value, json};
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

const METADATA_URL: &str = "http://169.254.169.254";
/// The crate sets no limit. An external account's program may take two minutes.
const TIMEOUT: Duration = Duration::from_secs(180);
/// Most machines have no metadata service, and some networks drop what is sent to it.
const METADATA_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_METADATA_PAUSE: Duration = Duration::from_millis(200);
const ATTEMPTS: u32 = 4;
/// What the crate says once the task that fetches its tokens has panicked.
const TASK_ENDED: &str = "token refresh task terminated";

pub struct SignIn {
    credentials: Credentials,
    /// What an error could not do.
    action: &'static str,
    timeout: Duration,
}

impl SignIn {
    fn new(credentials: Credentials) -> Self {
        Self {
            credentials,
            action: ACTION,
            timeout: TIMEOUT,
        }
    }

    pub fn impersonate(self, account: &str, delegates: &[String], scope: &str) -> Result<Self> {
        // This tells a fault of the caller's own credentials from a refusal to impersonate.
        self.headers()?;
        let delegates = delegates.iter();
        let credentials = impersonated::Builder::from_source_credentials(self.credentials)
            .with_target_principal(account)
            .with_delegates(delegates.map(|name| format!("projects/-/serviceAccounts/{name}")))
            .with_scopes([scope])
            .with_universe_domain("googleapis.com")
            .with_retry_policy(retries())
            .build();
        Ok(Self {
            action: "impersonate the service account",
            ..Self::new(credentials.map_err(unusable)?)
        })
    }

    pub fn headers(&self) -> Result<Headers> {
        let answer = wait_for_sign_in(async {
            let answer = self.credentials.headers(Extensions::new());
            match tokio::time::timeout(self.timeout, answer).await {
                Ok(answer) => answer.map_err(|error| state_error(self.action, &error)),
                Err(_) => Err(unavailable(
                    self.action,
                    format!("no answer came within {:?}", self.timeout),
                )),
            }
        })?;
        let CacheableResource::New { data, .. } = answer else {
            return Err(failed(self.action, "Google's library gave no token"));
        };
        let mut headers = Vec::new();
        for (name, value) in &data {
            headers.push(header(
                name.as_str(),
                String::from_utf8_lossy(value.as_bytes()),
            ));
        }
        Ok(headers)
    }
}

pub fn of_machine() -> Result<SignIn> {
    check_tls()?;
    // That variable goes before the endpoint, and the crate would make a wrong URL of an empty one.
    if std::env::var_os("GCE_METADATA_HOST").is_some_and(|host| host.is_empty()) {
        return Err(failed(ACTION, "GCE_METADATA_HOST is empty. Unset it"));
    }
    // A new pod's metadata service fails at first. The pauses are short, since a machine without one waits them out.
    let pauses = ExponentialBackoffBuilder::new().with_initial_delay(FIRST_METADATA_PAUSE);
    let credentials = mds::Builder::default()
        .with_endpoint(METADATA_URL)
        .with_retry_policy(retries())
        .with_backoff_policy(pauses.clamp())
        // The default skips attempts at random, and pauses longer after each.
        .with_retry_throttler(CircuitBreaker::default())
        .build();
    Ok(SignIn {
        credentials: credentials.map_err(unusable)?,
        action: "get Google credentials from the machine, which is the last source",
        timeout: METADATA_TIMEOUT,
    })
}

pub fn of_file(file: Value, scope: &str) -> Result<SignIn> {
    check_tls()?;
    let credentials = match text_at(&file, "/type", ACTION)?.as_str() {
        "service_account" => service_account::Builder::new(file)
            .with_access_specifier(AccessSpecifier::from_scopes([scope]))
            .build(),
        // A person's scopes were fixed when they signed in, and Google refuses a request for others.
        "authorized_user" => user_account::Builder::new(file)
            .with_retry_policy(retries())
            .build(),
        "external_account_authorized_user" => external_account_authorized_user::Builder::new(file)
            .with_retry_policy(retries())
            .build(),
        "impersonated_service_account" => impersonated::Builder::new(file)
            .with_scopes([scope])
            .with_retry_policy(retries())
            .build(),
        "external_account" => return of_external_account(file, scope),
        other => {
            return Err(failed(
                ACTION,
                format!("berm cannot use credentials of the type {other:?}"),
            ));
        }
    };
    credentials.map(SignIn::new).map_err(unusable)
}

fn of_external_account(mut file: Value, scope: &str) -> Result<SignIn> {
    let mut has_aws_variables = true;
    for names in [
        &["AWS_REGION", "AWS_DEFAULT_REGION"][..],
        &["AWS_ACCESS_KEY_ID"],
        &["AWS_SECRET_ACCESS_KEY"],
    ] {
        has_aws_variables &= first_variable(names)?.is_some();
    }
    // The crate would still open a session with EC2's metadata service, which Lambda and containers do not have.
    if has_aws_variables
        && let Some(url) = file.pointer_mut("/credential_source/imdsv2_session_token_url")
    {
        *url = Value::Null;
    }

    let project = quota_project(&file);
    let life = file.pointer("/service_account_impersonation/token_lifetime_seconds");
    let life = life.and_then(Value::as_u64);
    // The crate heeds a token's lifetime only if the impersonation is a step of its own.
    let credentials = if let Some(life) = life
        && let Some(url) = file.get_mut("service_account_impersonation_url")
    {
        let steps = json!({
            "service_account_impersonation_url": url.take(),
            "source_credentials": file,
            "quota_project_id": project,
        });
        impersonated::Builder::new(steps)
            .with_lifetime(Duration::from_secs(life))
            .with_scopes([scope])
            .with_retry_policy(retries())
            .build()
    } else {
        let mut builder = external_account::Builder::new(file);
        if let Some(project) = project {
            builder = builder.with_quota_project_id(project);
        }
        builder
            .with_scopes([scope])
            .with_retry_policy(retries())
            .build()
    };
    credentials.map(SignIn::new).map_err(unusable)
}

/// For tokens that berm gets itself.
pub fn of_own(
    quota_project: Option<String>,
    renew: impl Fn() -> Result<Token> + Send + Sync + 'static,
) -> SignIn {
    let cache = TokenCache::default();
    SignIn::new(Credentials::from(OwnTokens {
        token: Arc::new(move || cache.get(&renew)),
        quota_project,
    }))
}

/// The project that pays for the requests.
pub fn quota_project(file: &Value) -> Option<String> {
    text_at(file, "/quota_project_id", ACTION).ok()
}

struct OwnTokens {
    token: Arc<dyn Fn() -> Result<String> + Send + Sync>,
    quota_project: Option<String>,
}

impl CredentialsProvider for OwnTokens {
    async fn headers(
        &self,
        _: Extensions,
    ) -> std::result::Result<CacheableResource<HeaderMap>, CredentialsError> {
        let token = self.token.clone();
        let token = tokio::task::spawn_blocking(move || token()).await;
        // The error is dropped, since the message of a panic may quote a secret.
        let token = token
            .map_err(|_| CredentialsError::from_msg(false, "berm broke off, which is a bug"))?;
        let token = token.map_err(|error| {
            CredentialsError::from_source(matches!(error, StateError::Unavailable(_)), error)
        })?;
        let value = |text: &str| {
            HeaderValue::from_str(text).map_err(|error| CredentialsError::from_source(false, error))
        };
        let mut data = HeaderMap::new();
        data.insert("authorization", value(&format!("Bearer {token}"))?);
        if let Some(project) = &self.quota_project {
            data.insert("x-goog-user-project", value(project)?);
        }
        let entity_tag = EntityTag::new();
        Ok(CacheableResource::New { entity_tag, data })
    }
}

impl std::fmt::Debug for OwnTokens {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("OwnTokens")
    }
}

fn retries() -> impl RetryPolicy {
    Aip194Strict.with_attempt_limit(ATTEMPTS)
}

/// The crate panics if it cannot make its client, as on a machine without certificate roots.
fn check_tls() -> Result<()> {
    match reqwest::Client::builder().build() {
        Ok(_) => Ok(()),
        Err(error) => Err(failed("set up TLS", causes(&error))),
    }
}

fn unusable(error: google_cloud_auth::build_errors::Error) -> StateError {
    failed(ACTION, without_quoted_input(&error.to_string()))
}

/// The JSON parser quotes a string that it finds in the wrong place, and here that may be a token or a whole key file.
fn without_quoted_input(message: &str) -> String {
    let Some((before, quoted)) = message.split_once("string \"") else {
        return message.to_owned();
    };
    let after = quoted.rsplit_once('"').map_or("", |(_, after)| after);
    format!("{before}string{after}")
}

/// Tells an outage from a refusal.
fn state_error(action: &str, error: &CredentialsError) -> StateError {
    // Each layer of the crate repeats the one below, so only the innermost are kept.
    let mut innermost: &dyn Error = error;
    let mut url = None;
    let mut is_outage = error.is_transient();
    let mut cause = error.source();
    while let Some(current) = cause {
        match current.downcast_ref::<StateError>() {
            Some(StateError::Unavailable(text)) => return StateError::Unavailable(text.clone()),
            Some(other) => return StateError::Backend(other.to_string()),
            None => {}
        }
        if current.is::<CredentialsError>() || current.is::<google_cloud_gax::error::Error>() {
            innermost = current;
        }
        // The crate calls an impersonation's fault permanent once it has run out of time to retry.
        if let Some(call) = current.downcast_ref::<google_cloud_gax::error::Error>() {
            is_outage |= call.is_exhausted();
        }
        if let Some(request) = current.downcast_ref::<reqwest::Error>() {
            url = request.url();
        }
        cause = current.source();
    }
    let mut text = without_quoted_input(&causes(innermost));
    if text.contains(TASK_ENDED) {
        return failed(
            action,
            "Google's library broke off while it fetched a token, as it does if the answer's expires_in is absurdly large",
        );
    }
    // A URL's query may be a secret.
    if let Some(url) = url {
        text = text.replace(url.as_str(), &berm_http::shown(url));
    }
    if is_outage {
        unavailable(action, text)
    } else {
        failed(action, text)
    }
}
