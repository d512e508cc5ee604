//! Roles, assumed through STS with credentials or with a web identity's token.

use super::client::Client;
use super::{elements, form, parse_time, refusal};
use crate::error::failed;
use crate::home::in_home;
use crate::settings::Settings;
use aws_credential_types::Credentials;
use berm_http::{Reply, Request};
use berm_state::Result;

type Parameters = Vec<(String, String)>;

const USUAL_SESSION_NAME: &str = "berm";

/// OpenTofu still takes a role's arguments at the top level, under these names.
const OLD_NAMES: [(&str, &str); 8] = [
    ("role_arn", "role_arn"),
    ("session_name", "session_name"),
    ("external_id", "external_id"),
    ("assume_role_duration_seconds", "duration"),
    ("assume_role_policy", "policy"),
    ("assume_role_policy_arns", "policy_arns"),
    ("assume_role_tags", "tags"),
    ("assume_role_transitive_tag_keys", "transitive_tag_keys"),
];

pub struct Role {
    parameters: Parameters,
    /// Read for each call, since whoever issues the token renews it.
    token_file: Option<String>,
}

impl Role {
    /// One that a profile or the environment names.
    pub fn named(arn: &str, session_name: Option<&str>) -> Self {
        let role = Self {
            parameters: Vec::new(),
            token_file: None,
        };
        role.with("RoleArn", Some(arn))
            .with("RoleSessionName", session_name.or(Some(USUAL_SESSION_NAME)))
    }

    /// Adds a parameter of the call to STS, if it has a value.
    pub fn with(mut self, parameter: &str, value: Option<&str>) -> Self {
        self.parameters
            .extend(value.map(|value| (parameter.to_owned(), value.to_owned())));
        self
    }

    pub fn with_token_file(self, path: String) -> Self {
        Self {
            token_file: Some(path),
            ..self
        }
    }

    /// From the backend's own settings.
    pub fn by_credentials(settings: &mut Settings) -> Result<Option<Self>> {
        let mut settings = match (
            settings.object("assume_role")?,
            settings.renamed(&OLD_NAMES),
        ) {
            (Some(_), Some(_)) => {
                return Err(settings.invalid("takes assume_role or role_arn, but not both"));
            }
            (Some(role), None) | (None, Some(role)) => role,
            (None, None) => return Ok(None),
        };
        let mut parameters = session(&mut settings, &[], &[])?;
        for (name, parameter) in [
            ("external_id", "ExternalId"),
            ("source_identity", "SourceIdentity"),
        ] {
            parameters.extend(
                settings
                    .text(name, &[])?
                    .map(|text| (parameter.to_owned(), text)),
            );
        }
        let (keys, values) = settings.map("tags")?.into_iter().unzip();
        parameters.extend(members("Tags", ".Key", keys).chain(members("Tags", ".Value", values)));
        parameters.extend(members(
            "TransitiveTagKeys",
            "",
            settings.list("transitive_tag_keys")?,
        ));
        settings.finish().map(|()| {
            Some(Self {
                parameters,
                token_file: None,
            })
        })
    }

    pub fn by_token(mut settings: Settings) -> Result<Self> {
        let mut parameters = session(&mut settings, &["AWS_ROLE_ARN"], &["AWS_ROLE_SESSION_NAME"])?;
        let token = settings.text("web_identity_token", &[])?;
        let usual: &[_] = if token.is_some() {
            &[]
        } else {
            &["AWS_WEB_IDENTITY_TOKEN_FILE"]
        };
        let token_file = settings.text("web_identity_token_file", usual)?;
        if token.is_some() == token_file.is_some() {
            return Err(
                settings.invalid("needs one of web_identity_token and web_identity_token_file")
            );
        }
        parameters.extend(token.map(|token| ("WebIdentityToken".to_owned(), token)));
        settings.finish().map(|()| Self {
            parameters,
            token_file,
        })
    }

    /// With a token there is no `caller`.
    pub fn assume(&self, client: &Client, caller: Option<&Credentials>) -> Result<Credentials> {
        let mut parameters = self.parameters.clone();
        if let Some(path) = &self.token_file {
            let token = std::fs::read_to_string(in_home(path))
                .map_err(|error| failed(format!("read {path}"), error))?;
            parameters.push(("WebIdentityToken".to_owned(), token.trim().to_owned()));
        }
        let reply = sts(
            client,
            if caller.is_some() {
                "AssumeRole"
            } else {
                "AssumeRoleWithWebIdentity"
            },
            &parameters,
            caller,
        )?;
        let field = |name| {
            elements(&reply, name)
                .pop()
                .ok_or_else(|| failed("assume the role", format!("STS gave no {name}")))
        };
        let expiry = parse_time(&field("Expiration")?);
        let expiry = expiry
            .ok_or_else(|| failed("assume the role", "STS gave an Expiration that is no time"))?;
        Ok(Credentials::new(
            field("AccessKeyId")?,
            field("SecretAccessKey")?,
            Some(field("SessionToken")?),
            Some(expiry),
            "STS",
        ))
    }
}

/// What both kinds of role take.
fn session(
    settings: &mut Settings,
    arn_variables: &[&str],
    name_variables: &[&str],
) -> Result<Parameters> {
    let name = settings
        .text("session_name", name_variables)?
        .unwrap_or_else(|| USUAL_SESSION_NAME.to_owned());
    let mut parameters = vec![
        (
            "RoleArn".to_owned(),
            settings.required("role_arn", arn_variables)?,
        ),
        ("RoleSessionName".to_owned(), name),
    ];
    if let Some(text) = settings.text("duration", &[])? {
        let seconds = text
            .parse()
            .or_else(|_| humantime::parse_duration(&text).map(|duration| duration.as_secs()));
        let seconds = seconds
            .map_err(|_| settings.invalid("needs a duration such as 1h30m for \"duration\""))?;
        parameters.push(("DurationSeconds".to_owned(), seconds.to_string()));
    }
    parameters.extend(
        settings
            .text("policy", &[])?
            .map(|policy| ("Policy".to_owned(), policy)),
    );
    parameters.extend(members("PolicyArns", ".arn", settings.list("policy_arns")?));
    Ok(parameters)
}

fn members(list: &str, field: &str, values: Vec<String>) -> impl Iterator<Item = (String, String)> {
    values
        .into_iter()
        .zip(1..)
        .map(move |(value, number)| (format!("{list}.member.{number}{field}"), value))
}

pub fn sts(
    client: &Client,
    operation: &str,
    parameters: &[(String, String)],
    caller: Option<&Credentials>,
) -> Result<Reply> {
    let rest = form(parameters.iter().map(|(name, value)| (name, value)));
    let body = format!("Action={operation}&Version=2011-06-15&{rest}");
    let headers = vec![(
        "content-type".to_owned(),
        "application/x-www-form-urlencoded".to_owned(),
    )];
    let url = client.endpoint("sts")?;
    let action = format!("call STS's {operation}");
    let request = Request {
        method: "POST",
        url: url.as_str(),
        headers,
        body: body.trim_end_matches('&').as_bytes(),
    };
    let reply = client.send_as(caller, "sts", &action, request)?;
    if reply.status == 200 {
        Ok(reply)
    } else {
        Err(refusal(&action, &reply))
    }
}
