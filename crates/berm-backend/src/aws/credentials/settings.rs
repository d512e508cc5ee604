//! What the block and the environment say about credentials, and which shared files they name.

use crate::home::in_home;
use crate::settings::{Settings, first_variable};
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_runtime::env_config::file::{EnvConfigFileKind as FileKind, EnvConfigFiles};
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use berm_state::Result;

pub struct Sources {
    region: Option<String>,
    pub(super) keys: Option<Credentials>,
    /// The profile that the block names.
    pub(super) profile: Option<String>,
    credentials_files: Vec<String>,
    config_files: Vec<String>,
}

impl Sources {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let mut text = |name| settings.text(name, &[]);
        let keys = match (text("access_key")?, text("secret_key")?, text("token")?) {
            (Some(key), Some(secret), token) => Some(Credentials::new(
                key,
                secret,
                token,
                None,
                "the configuration",
            )),
            (None, None, None) => None,
            _ => {
                return Err(settings
                    .invalid("needs both access_key and secret_key with either, or with token"));
            }
        };
        let mut credentials_files = settings.list("shared_credentials_files")?;
        credentials_files.extend(settings.text("shared_credentials_file", &[])?);
        let mut config_files = settings.list("shared_config_files")?;
        if config_files.is_empty() {
            config_files.extend(first_variable(&["AWS_SHARED_CONFIG_FILE"])?);
        }
        let region = settings.text("region", &[])?;
        let profile = settings.text("profile", &[])?;
        Ok(Self {
            region,
            keys,
            profile,
            credentials_files,
            config_files,
        })
    }

    /// The region and the endpoints that the environment and the shared files give.
    pub async fn load(&self, client: SharedHttpClient) -> Result<SdkConfig> {
        let mut loader = aws_config::from_env().http_client(client).no_credentials();
        loader = loader
            .profile_files(self.files())
            .profile_name(self.profile_name()?);
        if let Some(region) = &self.region {
            loader = loader.region(Region::new(region.clone()));
        }
        Ok(loader.load().await)
    }

    pub(super) fn profile_name(&self) -> Result<String> {
        let by_variable = first_variable(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"])?;
        Ok(self
            .profile
            .clone()
            .or(by_variable)
            .unwrap_or_else(|| "default".to_owned()))
    }

    pub(super) fn files(&self) -> EnvConfigFiles {
        let mut builder = EnvConfigFiles::builder()
            .include_default_config_file(self.config_files.is_empty())
            .include_default_credentials_file(self.credentials_files.is_empty());
        for (kind, paths) in [
            (FileKind::Config, &self.config_files),
            (FileKind::Credentials, &self.credentials_files),
        ] {
            for path in paths.iter().map(|path| in_home(path)) {
                // As in Terraform, a file that is not there counts as empty: a pipeline often has none.
                builder = match path.try_exists() {
                    Ok(false) => builder.with_contents(kind, ""),
                    _ => builder.with_file(kind, path),
                };
            }
        }
        builder.build()
    }
}
