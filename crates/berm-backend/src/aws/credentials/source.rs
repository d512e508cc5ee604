//! The single sources of credentials, and how each is asked.

use super::process;
use crate::aws::client::Client;
use crate::aws::role::Role;
use crate::blocking::wait;
use crate::error::{causes, failed, unavailable};
use crate::settings::first_variable;
use aws_config::Region;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::login::LoginCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::sso::SsoCredentialsProvider;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use berm_state::Result;

pub(super) const ACTION: &str = "get AWS credentials";

/// The one way to credentials that is chosen. If it fails, no other is tried, since that would be another identity.
pub(super) enum Source {
    Keys(Credentials),
    Process(String),
    Sso(Sso),
    /// The session that `aws login` has cached.
    Login(String),
    Container,
    Instance {
        endpoint: Option<String>,
    },
    WebIdentity(Role),
    Role {
        role: Role,
        caller: Box<Source>,
    },
}

pub(super) struct Sso {
    pub session: Option<String>,
    pub start_url: String,
    pub region: String,
    pub account: String,
    pub role: String,
}

impl Source {
    pub fn provide(self, client: &Client) -> Result<Credentials> {
        let region = client.shared()?.region().cloned();
        let config = ProviderConfig::default()
            .with_region(region)
            .with_http_client(client.transport.client());
        match self {
            Self::Keys(keys) => Ok(keys),
            Self::Process(command) => process::credentials(&command),
            Self::WebIdentity(role) => role.assume(client, None),
            Self::Role { role, caller } => role.assume(client, Some(&caller.provide(client)?)),
            Self::Sso(sso) => {
                let mut builder = SsoCredentialsProvider::builder().configure(&config);
                builder.set_session_name(sso.session);
                builder = builder
                    .start_url(sso.start_url)
                    .region(Region::new(sso.region));
                ask(
                    "SSO",
                    &builder.account_id(sso.account).role_name(sso.role).build(),
                )
            }
            Self::Login(session) => ask(
                "`aws login`",
                &LoginCredentialsProvider::builder(session)
                    .configure(&config)
                    .build(),
            ),
            Self::Container => ask(
                "the container",
                &EcsCredentialsProvider::builder().configure(&config).build(),
            ),
            Self::Instance { endpoint } => {
                let mut client = aws_config::imds::Client::builder().configure(&config);
                if let Some(endpoint) = endpoint {
                    let invalid = |_| {
                        failed(
                            ACTION,
                            "the profile's ec2_metadata_service_endpoint is no URL",
                        )
                    };
                    client = client.endpoint(endpoint).map_err(invalid)?;
                }
                let provider = ImdsCredentialsProvider::builder()
                    .configure(&config)
                    .imds_client(client.build());
                ask("the instance, which is the last source", &provider.build())
            }
        }
    }
}

fn ask(source: &str, provider: &impl ProvideCredentials) -> Result<Credentials> {
    let silent = |error| unavailable(format!("{ACTION} from {source}"), causes(&error));
    wait(async { provider.provide_credentials().await.map_err(silent) })
}

/// Half of a pair of keys counts as none.
pub(super) fn keys_in_environment() -> Result<Option<Credentials>> {
    let key = first_variable(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"])?;
    let secret = first_variable(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"])?;
    let token = first_variable(&["AWS_SESSION_TOKEN"])?;
    Ok(key
        .zip(secret)
        .map(|(key, secret)| Credentials::new(key, secret, token, None, "the environment")))
}

/// The container's credentials if there are any, and otherwise the instance's.
pub(super) fn source_of_machine(metadata_endpoint: Option<&str>) -> Result<Source> {
    if first_variable(&[
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    ])?
    .is_some()
    {
        return Ok(Source::Container);
    }
    Ok(Source::Instance {
        endpoint: metadata_endpoint.map(str::to_owned),
    })
}
