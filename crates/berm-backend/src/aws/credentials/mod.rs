//! Whose credentials sign a request, before the block's own `assume_role`.
//!
//! The order is that of the AWS SDK for Go, which Terraform and the AWS provider use. The SDK for Rust has another, so
//! its chain would reach the state as somebody else. Only its single sources are used.

mod process;
mod profile;
mod settings;
mod source;

pub use settings::Sources;

use super::client::Client;
use super::role::Role;
use crate::blocking::wait;
use crate::error::{causes, failed};
use crate::settings::first_variable;
use aws_config::profile::ProfileSet;
use aws_credential_types::Credentials;
use aws_types::os_shim_internal::{Env, Fs};
use berm_state::Result;
use source::{ACTION, Source, keys_in_environment, source_of_machine};

pub fn provide(sources: &Sources, client: &Client) -> Result<Credentials> {
    choose(sources)?.provide(client)
}

fn choose(sources: &Sources) -> Result<Source> {
    if let Some(keys) = &sources.keys {
        return Ok(Source::Keys(keys.clone()));
    }
    // A profile that the block names outranks the environment. One that a variable names does not.
    if sources.profile.is_none() {
        if let Some(keys) = keys_in_environment()? {
            return Ok(Source::Keys(keys));
        }
        if let Some(token_file) = first_variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"])? {
            let missing = || {
                failed(
                    ACTION,
                    "AWS_WEB_IDENTITY_TOKEN_FILE is set, and AWS_ROLE_ARN is not",
                )
            };
            let arn = first_variable(&["AWS_ROLE_ARN"])?.ok_or_else(missing)?;
            let session = first_variable(&["AWS_ROLE_SESSION_NAME"])?;
            return Ok(Source::WebIdentity(
                Role::named(&arn, session.as_deref()).with_token_file(token_file),
            ));
        }
    }
    let profiles = profiles(sources)?;
    let name = profiles.selected_profile();
    // Go's SDK insists on a profile only where it is named in one of these two ways.
    let must_exist = sources.profile.is_some() || first_variable(&["AWS_PROFILE"])?.is_some();
    match profiles.get_profile(name) {
        Some(selected) => profile::source_of(&profiles, selected),
        None if must_exist => Err(failed(
            ACTION,
            format!("the shared files have no profile {name:?}"),
        )),
        None => source_of_machine(None),
    }
}

fn profiles(sources: &Sources) -> Result<ProfileSet> {
    let name = sources.profile_name()?;
    wait(async {
        let loaded = aws_config::profile::load(
            &Fs::real(),
            &Env::real(),
            &sources.files(),
            Some(name.into()),
        )
        .await;
        loaded.map_err(|error| failed(ACTION, causes(&error)))
    })
}
