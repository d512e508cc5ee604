//! Sends a request to AWS with the credentials that it is given, if any.

use super::credentials::Sources;
use super::endpoints::Endpoints;
use super::signature::add_signature;
use super::transport::Transport;
use crate::blocking::wait;
use crate::error::{failed, unavailable};
use crate::home::in_home;
use crate::settings::Settings;
use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use berm_http::{Proxies, Reply, Request, Sender, Trust, Url};
use berm_state::Result;
use std::sync::OnceLock;
use std::time::Duration;

const PAUSES: std::ops::Range<Duration> = Duration::from_millis(100)..Duration::from_secs(20);

const RETRIES: u32 = 5;

pub struct Client {
    pub endpoints: Endpoints,
    pub transport: Transport,
    pub sources: Sources,
    sender: Sender,
    sts_region: Option<String>,
    pub shared: OnceLock<SdkConfig>,
}

impl Client {
    /// Makes no connection.
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let endpoints = Endpoints::new(settings)?;
        let sender = sender(settings)?;
        Ok(Self {
            transport: Transport::new(settings, &sender, &endpoints)?,
            sources: Sources::new(settings)?,
            sts_region: settings.text("sts_region", &[])?,
            shared: OnceLock::new(),
            endpoints,
            sender,
        })
    }

    /// What the environment and the shared files say.
    pub fn shared(&self) -> Result<&SdkConfig> {
        if let Some(shared) = self.shared.get() {
            return Ok(shared);
        }
        let loaded = wait(self.sources.load(self.transport.client()))?;
        Ok(self.shared.get_or_init(|| loaded))
    }

    fn region(&self, service: &str) -> Result<&str> {
        let usual = self.shared()?.region().map(AsRef::as_ref);
        let region = if service == "sts" {
            self.sts_region.as_deref().or(usual)
        } else {
            usual
        };
        region.ok_or_else(|| {
            failed(
                "reach AWS",
                "no region is set, by the argument `region` or by AWS_REGION",
            )
        })
    }

    pub fn endpoint(&self, service: &str) -> Result<Url> {
        self.endpoints
            .resolve(service, self.region(service)?, self.shared()?)
    }

    pub fn send_as(
        &self,
        signer: Option<&Credentials>,
        service: &str,
        action: &str,
        mut request: Request,
    ) -> Result<Reply> {
        if let Some(credentials) = signer {
            add_signature(&mut request, credentials, service, self.region(service)?)
                .map_err(|error| failed(action, error))?;
        }
        self.sender
            .send(&request)
            .map_err(|error| unavailable(action, error))
    }
}

fn sender(settings: &mut Settings) -> Result<Sender> {
    let roots = settings
        .text("custom_ca_bundle", &["AWS_CA_BUNDLE"])?
        .map(|path| {
            std::fs::read_to_string(in_home(&path))
                .map_err(|error| failed(format!("read {path}"), error))
        });
    let trust = Trust {
        roots: roots.transpose()?,
        identity: None,
        insecure_skip_verify: settings.flag("insecure", &[])?,
    };
    settings.choice("retry_mode", &[], &["standard", "adaptive"])?;
    let retries = settings
        .parsed("max_retries", &[], "a number")?
        .unwrap_or(RETRIES);
    let mut sender = Sender::new(&trust, retries, PAUSES)
        .map_err(|cause| settings.invalid(format!("has a CA bundle that {cause}")))?;
    sender.proxies = Proxies {
        http: settings.written("http_proxy")?,
        https: settings.written("https_proxy")?,
        except: settings.written("no_proxy")?,
    };
    Ok(sender)
}
