//! Whose token goes to Google. The first source that is set is taken, and if it fails no other is tried.

use super::external::ACTION;
use super::library::{self, SignIn};
use super::own_token::{self, WIDEST_SCOPE};
use crate::error::failed;
use crate::home::in_home;
use crate::oauth::{Client, Headers, Token, read_secret};
use crate::settings::{Settings, first_variable};
use berm_state::Result;
use serde_json::Value;
use std::sync::{Mutex, MutexGuard, PoisonError};

const STORAGE_SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_write";

pub struct Credentials {
    access_token: Option<String>,
    /// The JSON of a key file, or its path.
    key: Option<String>,
    impersonated: Option<String>,
    delegates: Vec<String>,
    current: Mutex<Option<SignIn>>,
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
            current: Mutex::default(),
        })
    }

    pub fn headers(&self, client: &Client) -> Result<Headers> {
        let mut current = self.current();
        let sign_in = match current.take() {
            Some(sign_in) => sign_in,
            None => self.sign_in(client)?,
        };
        // One that has failed is not kept, since the crate would repeat its error without asking again.
        let headers = sign_in.headers()?;
        *current = Some(sign_in);
        Ok(headers)
    }

    /// The next request gets a new token.
    pub fn forget(&self) {
        *self.current() = None;
    }

    fn current(&self) -> MutexGuard<'_, Option<SignIn>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sign_in(&self, client: &Client) -> Result<SignIn> {
        // The requests of Google's crate are not in the log.
        tracing::debug!("signing in to Google");
        match &self.impersonated {
            None => self.source(client, STORAGE_SCOPE),
            Some(account) => {
                let caller = self.source(client, WIDEST_SCOPE)?;
                caller.impersonate(account, &self.delegates, STORAGE_SCOPE)
            }
        }
    }

    fn source(&self, client: &Client, scope: &'static str) -> Result<SignIn> {
        if let Some(token) = self.access_token.clone() {
            return Ok(library::of_own(None, move || {
                Ok(Token::short_lived(token.clone()))
            }));
        }
        let Some(file) = self.file()? else {
            return library::of_machine();
        };
        if !own_token::is_needed_for(&file) {
            return library::of_file(file, scope);
        }
        let client = client.clone();
        Ok(library::of_own(library::quota_project(&file), move || {
            own_token::token_of_file(&client, &file, scope)
        }))
    }

    /// `None` if there is none, which leaves the machine's own account.
    fn file(&self) -> Result<Option<Value>> {
        let of_gcloud = in_home("~/.config/gcloud/application_default_credentials.json");
        let text = match (
            &self.key,
            first_variable(&["GOOGLE_APPLICATION_CREDENTIALS"])?,
        ) {
            (Some(key), _) if in_home(key).is_file() => read_secret(key)?,
            (Some(key), _) => key.clone(),
            (None, Some(path)) => read_secret(&path)?,
            (None, None) if of_gcloud.exists() => read_secret(&of_gcloud.to_string_lossy())?,
            (None, None) => return Ok(None),
        };
        let file = serde_json::from_str(&text)
            .map_err(|_| failed(ACTION, "they are neither JSON nor a file that holds JSON"))?;
        Ok(Some(file))
    }
}
