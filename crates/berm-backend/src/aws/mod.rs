//! Signed requests to AWS. The few that berm needs do not warrant compiling the SDKs of S3, DynamoDB and KMS.

mod client;
mod credentials;
mod endpoints;
mod expiry;
mod kms;
mod role;
mod signature;
mod transport;
mod wire;

pub use expiry::parse_time;
pub use kms::Kms;
pub use wire::{elements, encode, form, is_document, refusal};

use crate::error::{failed, refused};
use crate::settings::Settings;
use aws_credential_types::Credentials;
use berm_http::{Reply, Request};
use berm_state::Result;
use client::Client;
use expiry::is_fresh;
use role::Role;
use serde_json::Value;
use std::sync::{Mutex, PoisonError};

pub struct Aws {
    pub client: Client,
    web_identity: Option<Role>,
    role: Option<Role>,
    allowed_accounts: Vec<String>,
    forbidden_accounts: Vec<String>,
    current: Mutex<Option<Credentials>>,
}

impl Aws {
    /// Makes no connection.
    pub fn new(settings: &mut Settings) -> Result<Self> {
        // berm makes none of these checks.
        for name in [
            "skip_credentials_validation",
            "skip_region_validation",
            "skip_requesting_account_id",
        ] {
            settings.flag(name, &[])?;
        }
        let aws = Self {
            client: Client::new(settings)?,
            web_identity: settings
                .object("assume_role_with_web_identity")?
                .map(Role::by_token)
                .transpose()?,
            role: Role::by_credentials(settings)?,
            allowed_accounts: settings.list("allowed_account_ids")?,
            forbidden_accounts: settings.list("forbidden_account_ids")?,
            current: Mutex::default(),
        };
        if !aws.allowed_accounts.is_empty() && !aws.forbidden_accounts.is_empty() {
            return Err(settings
                .invalid("takes allowed_account_ids or forbidden_account_ids, but not both"));
        }
        Ok(aws)
    }

    /// Those of the last role, good for a while, and of an account that is allowed.
    fn credentials(&self) -> Result<Credentials> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(credentials) = current.clone().filter(is_fresh) {
            return Ok(credentials);
        }
        let mut credentials = match &self.web_identity {
            Some(role) => role.assume(&self.client, None)?,
            None => credentials::provide(&self.client.sources, &self.client)?,
        };
        if let Some(role) = &self.role {
            credentials = role.assume(&self.client, Some(&credentials))?;
        }
        self.check_account(&credentials)?;
        Ok(current.insert(credentials).clone())
    }

    fn check_account(&self, credentials: &Credentials) -> Result<()> {
        if self.allowed_accounts.is_empty() && self.forbidden_accounts.is_empty() {
            return Ok(());
        }
        let account = elements(
            &role::sts(&self.client, "GetCallerIdentity", &[], Some(credentials))?,
            "Account",
        )
        .concat();
        let rule = match self.allowed_accounts.is_empty() {
            true if account.is_empty() || self.forbidden_accounts.contains(&account) => {
                "forbidden_account_ids rules"
            }
            false if !self.allowed_accounts.contains(&account) => "allowed_account_ids leaves",
            _ => return Ok(()),
        };
        Err(failed(
            format!("use AWS account {account:?}"),
            format!("{rule} it out"),
        ))
    }

    /// `action` says what an error could not do.
    pub fn send(&self, service: &str, action: &str, request: Request) -> Result<Reply> {
        self.client
            .send_as(Some(&self.credentials()?), service, action, request)
    }

    /// A call in AWS's JSON protocol of that `version`. `None` if a condition in `input` does not hold.
    pub fn call(
        &self,
        service: &str,
        version: &str,
        target: &str,
        input: &Value,
    ) -> Result<Option<Value>> {
        let action = format!(
            "call {service}'s {}",
            target.rsplit('.').next().unwrap_or_default()
        );
        let headers = vec![
            (
                "content-type".to_owned(),
                format!("application/x-amz-json-{version}"),
            ),
            ("x-amz-target".to_owned(), target.to_owned()),
        ];
        let url = self.client.endpoint(service)?;
        let body = input.to_string();
        let reply = self.send(
            service,
            &action,
            Request {
                method: "POST",
                url: url.as_str(),
                headers,
                body: body.as_bytes(),
            },
        )?;
        let Ok(output) = serde_json::from_slice::<Value>(&reply.body) else {
            return Err(refused(
                &reply,
                action,
                format!("it answered {} without JSON", reply.status),
            ));
        };
        let field = |name| output.get(name).and_then(Value::as_str).unwrap_or_default();
        match (
            reply.status,
            field("__type").rsplit('#').next().unwrap_or_default(),
        ) {
            (200, _) => Ok(Some(output)),
            (_, "ConditionalCheckFailedException") => Ok(None),
            (status, kind) => Err(refused(
                &reply,
                action,
                format!(
                    "it answered {status} {kind} {}{}",
                    field("message"),
                    field("Message")
                )
                .trim(),
            )),
        }
    }
}
