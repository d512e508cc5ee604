//! The source of credentials that a profile in the shared files describes.

use super::source::{ACTION, Source, Sso, keys_in_environment, source_of_machine};
use crate::aws::role::Role;
use crate::error::failed;
use aws_config::profile::{Profile, ProfileSet};
use aws_credential_types::Credentials;
use berm_state::{Result, StateError};

/// A profile may have at most one of these.
const EXCLUSIVE: [&str; 4] = [
    "source_profile",
    "credential_source",
    "credential_process",
    "web_identity_token_file",
];
/// Each of these says who assumes a role.
const FOR_A_ROLE: [&str; 3] = [
    "source_profile",
    "credential_source",
    "web_identity_token_file",
];
const SSO: [&str; 5] = [
    "sso_session",
    "sso_start_url",
    "sso_region",
    "sso_account_id",
    "sso_role_name",
];

pub(super) fn source_of(profiles: &ProfileSet, selected: &Profile) -> Result<Source> {
    follow(profiles, selected, &[])
}

/// `visited` are the profiles whose `source_profile` led here.
fn follow(profiles: &ProfileSet, profile: &Profile, visited: &[&str]) -> Result<Source> {
    // A profile may name itself as its source, to assume its role with its own keys.
    if visited.contains(&profile.name()) {
        return own_source(profiles, profile)?
            .ok_or_else(|| invalid(profile, "is its own source, and has no keys"));
    }
    if get(profile, "aws_access_key_id").is_some()
        != get(profile, "aws_secret_access_key").is_some()
    {
        return Err(invalid(
            profile,
            "needs both aws_access_key_id and aws_secret_access_key, or neither",
        ));
    }
    let role = role_of(profile)?;
    let caller = match keys_of(profile) {
        // In a source profile, keys outrank whatever else it names.
        Some(keys) if !visited.is_empty() => Source::Keys(keys),
        _ => match caller_of(profiles, profile, visited)? {
            Some(caller) => caller,
            None if visited.is_empty() => source_of_machine(metadata_endpoint(profile))?,
            None => {
                return Err(invalid(
                    profile,
                    "is the source of another, and has no credentials",
                ));
            }
        },
    };
    // A web identity has assumed the profile's role already.
    let is_assumed =
        matches!(caller, Source::WebIdentity(_)) && get(profile, "source_profile").is_none();
    match role {
        Some(role) if !is_assumed => Ok(Source::Role {
            role,
            caller: Box::new(caller),
        }),
        _ => Ok(caller),
    }
}

fn caller_of(profiles: &ProfileSet, profile: &Profile, visited: &[&str]) -> Result<Option<Source>> {
    if EXCLUSIVE
        .iter()
        .filter(|name| get(profile, name).is_some())
        .count()
        > 1
    {
        return Err(invalid(
            profile,
            format!("may have only one of {}", EXCLUSIVE.join(", ")),
        ));
    }
    let Some(name) = get(profile, "source_profile") else {
        return own_source(profiles, profile);
    };
    let missing = || {
        invalid(
            profile,
            format!("has the source_profile {name:?}, which does not exist"),
        )
    };
    let source = profiles.get_profile(name).ok_or_else(missing)?;
    follow(profiles, source, &[visited, &[profile.name()]].concat()).map(Some)
}

/// The first of the profile's own sources, in the order of Go's SDK.
fn own_source(profiles: &ProfileSet, profile: &Profile) -> Result<Option<Source>> {
    if let Some(keys) = keys_of(profile) {
        return Ok(Some(Source::Keys(keys)));
    }
    if let Some(name) = get(profile, "credential_source") {
        return named_source(profile, name).map(Some);
    }
    if let Some((token_file, arn)) =
        get(profile, "web_identity_token_file").zip(get(profile, "role_arn"))
    {
        let role = Role::named(arn, get(profile, "role_session_name"));
        return Ok(Some(Source::WebIdentity(
            role.with_token_file(token_file.to_owned()),
        )));
    }
    if SSO.iter().any(|name| get(profile, name).is_some()) {
        return sso_of(profiles, profile).map(|sso| Some(Source::Sso(sso)));
    }
    if let Some(session) = get(profile, "login_session") {
        return Ok(Some(Source::Login(session.to_owned())));
    }
    Ok(get(profile, "credential_process").map(|command| Source::Process(command.to_owned())))
}

fn named_source(profile: &Profile, name: &str) -> Result<Source> {
    match name {
        "Environment" => {
            let missing = || {
                invalid(
                    profile,
                    "takes its keys from the environment, which has none",
                )
            };
            keys_in_environment()?.map(Source::Keys).ok_or_else(missing)
        }
        "EcsContainer" => Ok(Source::Container),
        "Ec2InstanceMetadata" => Ok(Source::Instance {
            endpoint: metadata_endpoint(profile).map(str::to_owned),
        }),
        _ => Err(invalid(
            profile,
            "needs Environment, EcsContainer or Ec2InstanceMetadata for credential_source",
        )),
    }
}

fn role_of(profile: &Profile) -> Result<Option<Role>> {
    let Some(arn) = get(profile, "role_arn") else {
        return match FOR_A_ROLE.iter().find(|name| get(profile, name).is_some()) {
            Some(name) => Err(invalid(profile, format!("has {name} without role_arn"))),
            None => Ok(None),
        };
    };
    if get(profile, "mfa_serial").is_some() && get(profile, "web_identity_token_file").is_none() {
        return Err(invalid(
            profile,
            "has mfa_serial, and only a credential_process can ask for a code",
        ));
    }
    let role = Role::named(arn, get(profile, "role_session_name"))
        .with("ExternalId", get(profile, "external_id"))
        .with("DurationSeconds", get(profile, "duration_seconds"));
    Ok(Some(role))
}

fn sso_of(profiles: &ProfileSet, profile: &Profile) -> Result<Sso> {
    let session_name = get(profile, "sso_session");
    let missing = |name| {
        invalid(
            profile,
            format!("has the sso_session {name:?}, which does not exist"),
        )
    };
    let session = session_name
        .map(|name| profiles.sso_session(name).ok_or_else(|| missing(name)))
        .transpose()?;
    let required = |name: &str| {
        let value = session
            .and_then(|session| session.get(name))
            .or(get(profile, name));
        value
            .map(str::to_owned)
            .ok_or_else(|| invalid(profile, format!("uses SSO without {name}")))
    };
    Ok(Sso {
        session: session_name.map(str::to_owned),
        start_url: required("sso_start_url")?,
        region: required("sso_region")?,
        account: required("sso_account_id")?,
        role: required("sso_role_name")?,
    })
}

fn keys_of(profile: &Profile) -> Option<Credentials> {
    let key = get(profile, "aws_access_key_id")?;
    let secret = get(profile, "aws_secret_access_key")?;
    let token = get(profile, "aws_session_token").map(str::to_owned);
    Some(Credentials::new(key, secret, token, None, "a profile"))
}

fn metadata_endpoint(profile: &Profile) -> Option<&str> {
    get(profile, "ec2_metadata_service_endpoint")
}

/// Empty counts as absent.
fn get<'a>(profile: &'a Profile, name: &str) -> Option<&'a str> {
    profile.get(name).filter(|value| !value.is_empty())
}

fn invalid(profile: &Profile, problem: impl std::fmt::Display) -> StateError {
    failed(
        ACTION,
        format!("the profile {:?} {problem}", profile.name()),
    )
}
