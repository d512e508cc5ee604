//! An identity in AWS. Its token is a signed call of `GetCallerIdentity`, which Google makes to learn who signed it.

use crate::aws::{add_signature, encode};
use crate::error::failed;
use crate::oauth::{Client, Headers, header, text_at};
use crate::settings::first_variable;
use aws_credential_types::Credentials;
use berm_http::{Request, Url};
use berm_state::Result;
use serde_json::{Value, json};

const ACTION: &str = "get the AWS identity for Google's credentials";
const VERIFICATION_URL: &str =
    "https://sts.{region}.amazonaws.com?Action=GetCallerIdentity&Version=2011-06-15";

pub fn subject_token(client: &Client, source: &Value, audience: &str) -> Result<String> {
    if text_at(source, "/environment_id", ACTION)? != "aws1" {
        return Err(failed(ACTION, "berm knows only the environment_id aws1"));
    }
    let metadata = Metadata { client, source };
    let region = match first_variable(&["AWS_REGION", "AWS_DEFAULT_REGION"])? {
        Some(region) => region,
        None => metadata.region()?,
    };
    let credentials = match credentials_in_variables()? {
        Some(credentials) => credentials,
        None => metadata.credentials()?,
    };

    let url = text_at(source, "/regional_cred_verification_url", ACTION)
        .unwrap_or_else(|_| VERIFICATION_URL.to_owned())
        .replace("{region}", &region);
    let parsed =
        Url::parse(&url).map_err(|_| failed(ACTION, "regional_cred_verification_url is no URL"))?;
    let mut request = Request {
        method: "POST",
        url: parsed.as_str(),
        headers: vec![
            header("host", parsed.authority()),
            // Since this is signed, no other pool can be entered with the token.
            header("x-goog-cloud-target-resource", audience),
        ],
        body: &[],
    };
    add_signature(&mut request, &credentials, "sts", &region)
        .map_err(|error| failed(ACTION, error))?;
    let mut headers = Vec::new();
    for (name, value) in &request.headers {
        // Google's description of the token spells only this name with a capital.
        let key = if name == "authorization" {
            "Authorization"
        } else {
            name
        };
        headers.push(json!({ "key": key, "value": value }));
    }
    let call = json!({ "url": url, "method": request.method, "headers": headers });
    Ok(encode(&call.to_string()))
}

/// Google's libraries read no profile, and so neither does berm here.
fn credentials_in_variables() -> Result<Option<Credentials>> {
    let id = first_variable(&["AWS_ACCESS_KEY_ID"])?;
    let secret = first_variable(&["AWS_SECRET_ACCESS_KEY"])?;
    let token = first_variable(&["AWS_SESSION_TOKEN"])?;
    let keys = id.zip(secret);
    Ok(keys.map(|(id, secret)| Credentials::new(id, secret, token, None, "variables")))
}

/// The instance's metadata service, at the URLs that the source gives.
struct Metadata<'a> {
    client: &'a Client,
    source: &'a Value,
}

impl Metadata<'_> {
    fn region(&self) -> Result<String> {
        let url = text_at(self.source, "/region_url", ACTION)?;
        let mut zone = self.client.text(ACTION, "GET", &url, self.session()?)?;
        // A zone is its region and one letter.
        zone.pop();
        Ok(zone)
    }

    fn credentials(&self) -> Result<Credentials> {
        let url = text_at(self.source, "/url", ACTION)?;
        let session = self.session()?;
        let role = self.client.text(ACTION, "GET", &url, session.clone())?;
        let url = format!("{url}/{role}");
        let answer = self.client.json(ACTION, "GET", &url, session, &[])?;
        Ok(Credentials::new(
            text_at(&answer, "/AccessKeyId", ACTION)?,
            text_at(&answer, "/SecretAccessKey", ACTION)?,
            text_at(&answer, "/Token", ACTION).ok(),
            None,
            "the instance",
        ))
    }

    /// Empty for version 1 of the service, which has no sessions.
    fn session(&self) -> Result<Headers> {
        let Ok(url) = text_at(self.source, "/imdsv2_session_token_url", ACTION) else {
            return Ok(Vec::new());
        };
        let life = vec![header("x-aws-ec2-metadata-token-ttl-seconds", "300")];
        let token = self.client.text(ACTION, "PUT", &url, life)?;
        Ok(vec![header("x-aws-ec2-metadata-token", token)])
    }
}
