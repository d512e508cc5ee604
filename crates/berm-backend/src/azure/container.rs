//! Where one container of a storage account is, and how its client is authorised.

use super::cloud::Cloud;
use super::identity::Identity;
use super::shared_key::SharedKey;
use super::transport::{self, state_error};
use crate::aws::encode;
use crate::blocking::wait;
use crate::error::failed;
use crate::oauth::{Client, bearer, text_at};
use crate::settings::Settings;
use azure_core::credentials::TokenCredential;
use azure_storage_blob::{BlobClient, BlobContainerClient, BlobContainerClientOptions};
use berm_http::Url;
use berm_state::Result;
use serde_json::Value;
use std::sync::{Arc, OnceLock};

/// The crate's default is so new that other clouds and emulators may refuse it.
const API_VERSION: &str = "2023-11-03";

pub struct Container {
    pub account: String,
    pub name: String,
    pub cloud: Arc<Cloud>,
    resource_group: Option<String>,
    looks_up_endpoint: bool,
    access: Access,
    identity: Arc<Identity>,
    http: Client,
    /// Made on first use, since that may take requests.
    client: OnceLock<BlobContainerClient>,
}

enum Access {
    Key(String),
    KeyFromManager,
    SharedAccessSignature(String),
    Entra,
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
            (Some(key), ..) => Access::Key(key),
            (None, Some(signature), _) => {
                Access::SharedAccessSignature(signature.trim_start_matches('?').to_owned())
            }
            (None, None, true) => Access::Entra,
            (None, None, false) => Access::KeyFromManager,
        };
        if settings.text("endpoint", &[])?.is_some() {
            settings.warnings.push(
                "endpoint does nothing, as in Terraform. metadata_host names another cloud."
                    .to_owned(),
            );
        }
        let http = Client::new()?;
        let cloud = Arc::new(Cloud::new(settings)?);
        Ok(Self {
            account,
            name: settings.required("container_name", &[])?,
            resource_group: settings.text("resource_group_name", &[])?,
            looks_up_endpoint: settings
                .flag("lookup_blob_endpoint", &["ARM_USE_DNS_ZONE_ENDPOINT"])?,
            access,
            identity: Arc::new(Identity::new(settings, &cloud, &http)?),
            cloud,
            http,
            client: OnceLock::new(),
        })
    }

    /// Makes a call about one blob. `verb` says what an error could not do to it.
    pub fn call<T: Send, F: Future<Output = azure_core::Result<T>> + Send>(
        &self,
        verb: &str,
        blob: &str,
        call: impl FnOnce(BlobClient) -> F,
    ) -> Result<T> {
        let action = format!("{verb} {}/{}/{blob}", self.account, self.name);
        let answer = call(self.client()?.blob_client(blob));
        wait(async { answer.await.map_err(|error| state_error(&action, error)) })
    }

    pub fn client(&self) -> Result<&BlobContainerClient> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let action = format!("reach {}/{}", self.account, self.name);
        let url = format!("{}/{}", self.endpoint()?, encode(&self.name));
        let mut url = Url::parse(&url).map_err(|error| failed(&action, error))?;
        let mut options = transport::options(&self.http);
        let mut credential: Option<Arc<dyn TokenCredential>> = None;
        let mut sign_with = |key: &str| {
            let policy = SharedKey::new(&self.account, key);
            policy.map(|policy| options.per_try_policies.push(Arc::new(policy)))
        };
        match &self.access {
            Access::Key(key) => sign_with(key)?,
            Access::KeyFromManager => sign_with(&self.key_from_manager()?)?,
            Access::SharedAccessSignature(signature) => url.set_query(Some(signature)),
            Access::Entra => credential = Some(self.identity.clone()),
        }
        let options = BlobContainerClientOptions {
            client_options: options,
            version: API_VERSION.to_owned(),
        };
        let client = BlobContainerClient::new(url, credential, Some(options))
            .map_err(|error| failed(&action, error))?;
        Ok(self.client.get_or_init(|| client))
    }

    fn key_from_manager(&self) -> Result<String> {
        let action = "get the storage account's key";
        let answer = self.ask_manager(action, "POST", "/listKeys")?;
        text_at(&answer, "/keys/0/value", action)
    }

    fn endpoint(&self) -> Result<String> {
        if !self.looks_up_endpoint {
            let suffix = &self.cloud.endpoints(&self.http)?.storage_suffix;
            return Ok(format!("https://{}.blob.{suffix}", self.account));
        }
        let action = "look up the storage account's endpoint";
        let answer = self.ask_manager(action, "GET", "")?;
        let endpoint = text_at(&answer, "/properties/primaryEndpoints/blob", action)?;
        Ok(endpoint.trim_end_matches('/').to_owned())
    }

    fn ask_manager(&self, action: &str, method: &str, operation: &str) -> Result<Value> {
        let missing = || {
            failed(
                action,
                "resource_group_name is not set. Set it, or give access_key, sas_token or use_azuread_auth",
            )
        };
        let group = encode(self.resource_group.as_ref().ok_or_else(missing)?);
        let manager = &self.cloud.endpoints(&self.http)?.manager;
        let url = format!(
            "{manager}/subscriptions/{}/resourceGroups/{group}/providers/Microsoft.Storage/storageAccounts/{}{operation}?api-version=2023-01-01",
            encode(&self.identity.subscription()?),
            self.account
        );
        let token = wait(self.identity.token(&format!("{manager}/.default")))?;
        let headers = vec![bearer(token.token.secret())];
        self.http.json(action, method, &url, headers, &[])
    }
}
