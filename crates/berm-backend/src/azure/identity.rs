//! Who signs in to Microsoft Entra ID. The first way that is set up is taken, and if it fails no other is tried.

use super::certificate::ClientCertificate;
use super::cloud::Endpoints;
use crate::aws::encode;
use crate::error::failed;
use crate::oauth::{Client, Token, bearer, header, query, read_secret, text_at};
use crate::settings::{Settings, first_variable};
use berm_state::Result;
use serde_json::Value;
use std::process::{Command, Stdio};

const ACTION: &str = "sign in to Azure";
const MANAGED_IDENTITY_URL: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
const FEDERATION_AUDIENCE: &str = "api://AzureADTokenExchange";

pub struct Identity {
    pub subscription: Option<String>,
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
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let mut identity = Self {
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

    /// `resource` is the URL of the service that the token is for.
    pub fn token(&self, client: &Client, endpoints: &Endpoints, resource: &str) -> Result<Token> {
        let scope = format!("{resource}/.default");
        let assertion = match &self.method {
            None => {
                return Err(failed(
                    ACTION,
                    "no credentials are given, and use_cli is false",
                ));
            }
            Some(Method::Certificate(certificate)) => {
                let (client_id, token_url) = self.application(endpoints)?;
                certificate.assertion(&client_id, &token_url)?
            }
            Some(Method::ClientSecret(secret)) => {
                return self.as_application(
                    client,
                    endpoints,
                    &scope,
                    &[("client_secret", &secret.read()?)],
                );
            }
            Some(Method::ManagedIdentity(url)) => return self.as_machine(client, url, resource),
            Some(Method::Cli) => {
                return Ok(Token::short_lived(text_at(
                    &self.ask_cli(&scope)?,
                    "/accessToken",
                    ACTION,
                )?));
            }
            Some(Method::Federated(token)) => token.read()?,
            Some(Method::Pipeline {
                url,
                token,
                connection,
            }) => token_of_job(client, url, token, connection.as_deref())?,
        };
        let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
        self.as_application(
            client,
            endpoints,
            &scope,
            &[
                ("client_assertion_type", kind),
                ("client_assertion", &assertion),
            ],
        )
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

    fn as_application(
        &self,
        client: &Client,
        endpoints: &Endpoints,
        scope: &str,
        proof: &[(&str, &str)],
    ) -> Result<Token> {
        let (client_id, token_url) = self.application(endpoints)?;
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", &client_id),
            ("scope", scope),
        ];
        client.token(ACTION, &token_url, &[&form, proof].concat())
    }

    /// The application's id, and the URL at which it signs in.
    fn application(&self, endpoints: &Endpoints) -> Result<(String, String)> {
        let (Some(tenant), Some(client_id)) = (&self.tenant, &self.client_id) else {
            return Err(failed(
                ACTION,
                "a client certificate, a client secret or an OIDC token needs both tenant_id and client_id",
            ));
        };
        let url = format!("{}/{}/oauth2/v2.0/token", endpoints.login, encode(tenant));
        Ok((client_id.read()?, url))
    }

    fn as_machine(&self, client: &Client, url: &str, resource: &str) -> Result<Token> {
        let client_id = self.client_id.as_ref().map(Secret::read).transpose()?;
        let mut options = vec![("api-version", "2018-02-01"), ("resource", resource)];
        options.extend(client_id.as_deref().map(|id| ("client_id", id)));
        let answer = client.json(
            ACTION,
            "GET",
            &with_query(url, &options),
            vec![header("metadata", "true")],
            &[],
        )?;
        Token::from_answer(&answer, ACTION)
    }

    fn ask_cli(&self, scope: &str) -> Result<Value> {
        let mut arguments = vec!["account", "get-access-token", "--scope", scope];
        // The CLI takes only one of the two.
        match (&self.subscription, &self.tenant) {
            (Some(subscription), _) => arguments.extend(["--subscription", subscription]),
            (None, Some(tenant)) => arguments.extend(["--tenant", tenant]),
            (None, None) => {}
        }
        az(&arguments)
    }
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
