//! Who signs in to Microsoft Entra ID. The first way that is set up is taken, and if it fails no other is tried.

use super::certificate::ClientCertificate;
use super::cloud::Cloud;
use super::transport::{self, state_error};
use crate::error::failed;
use crate::oauth::{Client, Token, bearer, header, query, read_secret, text_at};
use crate::settings::{Settings, first_variable};
use azure_core::cloud::CustomConfiguration;
use azure_core::credentials::{AccessToken, TokenCredential, TokenRequestOptions};
use azure_core::error::ErrorKind;
use azure_core::http::{ClientMethodOptions, ClientOptions};
use azure_identity::{
    AzureCliCredential, AzureCliCredentialOptions, ClientAssertion, ClientAssertionCredential,
    ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions,
};
use berm_state::Result;
use serde_json::Value;
use std::fmt;
use std::process::{Command, Stdio};
use std::sync::Arc;

const ACTION: &str = "sign in to Azure";
const MANAGED_IDENTITY_URL: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
const FEDERATION_AUDIENCE: &str = "api://AzureADTokenExchange";

pub struct Identity {
    cloud: Arc<Cloud>,
    client: Client,
    subscription: Option<String>,
    tenant: Option<String>,
    client_id: Option<Secret>,
    /// `None` if every way is turned off.
    method: Option<Method>,
}

/// A file is read at each sign-in, since Kubernetes renews what it holds.
enum Secret {
    Text(String),
    File(String),
}

enum Method {
    Certificate(ClientCertificate),
    ClientSecret(Secret),
    Federated(Secret),
    /// A job of Azure Pipelines, which has a service connection, or of GitHub Actions.
    Pipeline {
        url: String,
        token: String,
        connection: Option<String>,
    },
    ManagedIdentity(String),
    Cli,
}

impl Secret {
    /// The argument `name`, or else the file that `NAME_file_path` names.
    fn of(settings: &mut Settings, name: &str) -> Result<Option<Self>> {
        let text = argument(settings, name)?.map(Self::Text);
        Ok(text.or(argument(settings, &format!("{name}_file_path"))?.map(Self::File)))
    }

    fn read(&self) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::File(path) => read_secret(path),
        }
    }
}

/// The argument, or else the variable that is named after it.
fn argument(settings: &mut Settings, name: &str) -> Result<Option<String>> {
    settings.text(name, &[&format!("ARM_{}", name.to_uppercase())])
}

impl Identity {
    pub fn new(settings: &mut Settings, cloud: &Arc<Cloud>, client: &Client) -> Result<Self> {
        let mut identity = Self {
            cloud: cloud.clone(),
            client: client.clone(),
            subscription: argument(settings, "subscription_id")?,
            tenant: argument(settings, "tenant_id")?,
            client_id: Secret::of(settings, "client_id")?,
            method: None,
        };
        let mut federated = Secret::of(settings, "oidc_token")?;
        let in_kubernetes = settings.flag(
            "use_aks_workload_identity",
            &["ARM_USE_AKS_WORKLOAD_IDENTITY"],
        )?;
        if in_kubernetes {
            identity.tenant = identity.tenant.or(first_variable(&["AZURE_TENANT_ID"])?);
            identity.client_id = identity
                .client_id
                .or(first_variable(&["AZURE_CLIENT_ID"])?.map(Secret::Text));
            federated =
                federated.or(first_variable(&["AZURE_FEDERATED_TOKEN_FILE"])?.map(Secret::File));
        }
        let certificate = ClientCertificate::new(settings)?.map(Method::Certificate);
        let secret = Secret::of(settings, "client_secret")?.map(Method::ClientSecret);
        let mut method = certificate.or(secret);
        let by_oidc = federated.map(Method::Federated).or(pipeline(settings)?);
        if settings.flag("use_oidc", &["ARM_USE_OIDC"])? || in_kubernetes {
            method = method.or(by_oidc);
        }
        let managed =
            argument(settings, "msi_endpoint")?.unwrap_or_else(|| MANAGED_IDENTITY_URL.to_owned());
        if settings.flag("use_msi", &["ARM_USE_MSI"])? {
            method = method.or(Some(Method::ManagedIdentity(managed)));
        }
        if settings.flag_or("use_cli", &["ARM_USE_CLI"], true)? {
            method = method.or(Some(Method::Cli));
        }
        Ok(Self { method, ..identity })
    }

    /// Signs in anew, and so reads each file again.
    pub async fn token(&self, scope: &str) -> Result<AccessToken> {
        let credential = match &self.method {
            None => {
                return Err(failed(
                    ACTION,
                    "no credentials are given, and use_cli is false",
                ));
            }
            Some(Method::ManagedIdentity(url)) => return self.as_machine(url, scope),
            Some(Method::Certificate(certificate)) => {
                let (tenant, client_id) = self.application()?;
                let login = &self.cloud.endpoints(&self.client)?.login;
                let token_url = format!("{login}/{tenant}/oauth2/v2.0/token");
                self.by_assertion(certificate.assertion(&client_id, &token_url)?)?
            }
            Some(Method::ClientSecret(secret)) => self.by_secret(secret.read()?)?,
            Some(Method::Federated(token)) => self.by_assertion(token.read()?)?,
            Some(Method::Pipeline {
                url,
                token,
                connection,
            }) => self.by_assertion(token_of_job(
                &self.client,
                url,
                token,
                connection.as_deref(),
            )?)?,
            Some(Method::Cli) => self.by_cli()?,
        };
        credential.get_token(&[scope], None).await.map_err(explain)
    }

    /// The one that is given, or else the one that the Azure CLI has selected.
    pub fn subscription(&self) -> Result<String> {
        match (&self.subscription, &self.method) {
            (Some(subscription), _) => Ok(subscription.clone()),
            (None, Some(Method::Cli)) => text_at(&az(&["account", "show"])?, "/id", ACTION),
            (None, _) => Err(failed(
                "find the storage account",
                "subscription_id is not set",
            )),
        }
    }

    fn by_secret(&self, secret: String) -> Result<Arc<dyn TokenCredential>> {
        let (tenant, client_id) = self.application()?;
        let options = ClientSecretCredentialOptions {
            client_options: self.options()?,
        };
        let credential =
            ClientSecretCredential::new(&tenant, client_id, secret.into(), Some(options));
        Ok(credential.map_err(explain)?)
    }

    fn by_assertion(&self, assertion: String) -> Result<Arc<dyn TokenCredential>> {
        let (tenant, client_id) = self.application()?;
        let options = ClientAssertionCredentialOptions {
            client_options: self.options()?,
        };
        let assertion = Assertion(assertion.into());
        let credential =
            ClientAssertionCredential::new(tenant, client_id, assertion, Some(options));
        Ok(credential.map_err(explain)?)
    }

    fn by_cli(&self) -> Result<Arc<dyn TokenCredential>> {
        // The CLI takes only one of the two.
        let tenant_id = match self.subscription {
            Some(_) => None,
            None => self.tenant.clone(),
        };
        let options = AzureCliCredentialOptions {
            subscription: self.subscription.clone(),
            tenant_id,
            executor: None,
        };
        Ok(AzureCliCredential::new(Some(options)).map_err(explain)?)
    }

    /// The tenant, and the application's id.
    fn application(&self) -> Result<(String, String)> {
        let (Some(tenant), Some(client_id)) = (&self.tenant, &self.client_id) else {
            return Err(failed(
                ACTION,
                "a client certificate, a client secret or an OIDC token needs both tenant_id and client_id",
            ));
        };
        Ok((tenant.clone(), client_id.read()?))
    }

    fn options(&self) -> Result<ClientOptions> {
        let mut cloud = CustomConfiguration::default();
        cloud.authority_host = self.cloud.endpoints(&self.client)?.login.clone();
        Ok(ClientOptions {
            cloud: Some(Arc::new(cloud.into())),
            ..transport::sign_in_options(&self.client)
        })
    }

    /// The crate's own credential takes no `msi_endpoint`, and refuses to run in Cloud Shell.
    fn as_machine(&self, url: &str, scope: &str) -> Result<AccessToken> {
        let client_id = self.client_id.as_ref().map(Secret::read).transpose()?;
        let resource = scope.trim_end_matches("/.default");
        let mut options = vec![("api-version", "2018-02-01"), ("resource", resource)];
        options.extend(client_id.as_deref().map(|id| ("client_id", id)));
        let url = with_query(url, &options);
        let headers = vec![header("metadata", "true")];
        let answer = self.client.json(ACTION, "GET", &url, headers, &[])?;
        let token = Token::from_answer(&answer, ACTION)?;
        Ok(AccessToken::new(token.text, token.expires.into()))
    }
}

/// The storage client keeps the token, and asks again shortly before it expires.
#[async_trait::async_trait]
impl TokenCredential for Identity {
    async fn get_token(
        &self,
        scopes: &[&str],
        _: Option<TokenRequestOptions<'_>>,
    ) -> azure_core::Result<AccessToken> {
        let token = self.token(&scopes.join(" ")).await;
        token.map_err(|error| azure_core::Error::new(ErrorKind::Credential, error))
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Identity")
    }
}

#[derive(Debug)]
struct Assertion(azure_core::credentials::Secret);

#[async_trait::async_trait]
impl ClientAssertion for Assertion {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        Ok(self.0.secret().to_owned())
    }
}

fn explain(error: azure_core::Error) -> berm_state::StateError {
    state_error(ACTION, error)
}

fn pipeline(settings: &mut Settings) -> Result<Option<Method>> {
    let url = settings.text(
        "oidc_request_url",
        &[
            "ARM_OIDC_REQUEST_URL",
            "ACTIONS_ID_TOKEN_REQUEST_URL",
            "SYSTEM_OIDCREQUESTURI",
        ],
    )?;
    let token = settings.text(
        "oidc_request_token",
        &[
            "ARM_OIDC_REQUEST_TOKEN",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
            "SYSTEM_ACCESSTOKEN",
        ],
    )?;
    let connections = [
        "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
        "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
        "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
    ];
    let connection = settings.text("ado_pipeline_service_connection_id", &connections)?;
    Ok(url.zip(token).map(|(url, token)| Method::Pipeline {
        url,
        token,
        connection,
    }))
}

fn token_of_job(
    client: &Client,
    url: &str,
    token: &str,
    connection: Option<&str>,
) -> Result<String> {
    let action = "get the job's OIDC token";
    let headers = vec![bearer(token), header("content-type", "application/json")];
    let (method, url, field) = match connection {
        Some(id) => (
            "POST",
            with_query(url, &[("api-version", "7.1"), ("serviceConnectionId", id)]),
            "/oidcToken",
        ),
        None => (
            "GET",
            with_query(url, &[("audience", FEDERATION_AUDIENCE)]),
            "/value",
        ),
    };
    text_at(
        &client.json(action, method, &url, headers, &[])?,
        field,
        action,
    )
}

/// Adds those of `options` that the URL does not have.
fn with_query(url: &str, options: &[(&str, &str)]) -> String {
    let missing: Vec<_> = options
        .iter()
        .copied()
        .filter(|(name, _)| !url.contains(&format!("{name}=")))
        .collect();
    format!(
        "{url}{}{}",
        if url.contains('?') { '&' } else { '?' },
        query(&missing)
    )
}

fn az(arguments: &[&str]) -> Result<Value> {
    let action = "sign in with the Azure CLI, which is the last way";
    let output = Command::new("az")
        .args(arguments)
        .args(["--output", "json"])
        .stdin(Stdio::null())
        .output();
    let output = output.map_err(|error| failed(action, format!("`az` cannot be run: {error}")))?;
    if !output.status.success() {
        return Err(failed(
            action,
            String::from_utf8_lossy(&output.stderr).trim(),
        ));
    }
    serde_json::from_slice(&output.stdout).map_err(|_| failed(action, "its answer is no JSON"))
}
