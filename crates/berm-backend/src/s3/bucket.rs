//! Requests to one bucket.

use crate::aws::{Aws, elements, encode, is_document, refusal};
use crate::settings::Settings;
use berm_http::{Reply, Request};
use berm_state::Result;

pub type Headers = Vec<(String, String)>;

pub struct Bucket {
    pub aws: Aws,
    pub name: String,
    path_style: bool,
}

#[derive(Default)]
pub struct Call<'a> {
    pub method: &'a str,
    /// Empty for the bucket itself.
    pub key: &'a str,
    pub query: &'a str,
    pub headers: Headers,
    pub body: &'a [u8],
    /// Statuses that are no error, besides those of success.
    pub tolerated: &'a [u16],
}

impl Bucket {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let name = settings.required("bucket", &[])?;
        // Any other name would be no host, or would not match the wildcard in S3's certificate.
        let is_label = name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        let path_style = settings.flag("use_path_style", &[])?
            | settings.flag("force_path_style", &[])?
            | !is_label;
        Ok(Self {
            aws: Aws::new(settings)?,
            name,
            path_style,
        })
    }

    pub fn send(
        &self,
        Call {
            method,
            key,
            query,
            headers,
            body,
            tolerated,
        }: Call,
    ) -> Result<Reply> {
        let action = format!("{method} s3://{}/{key}", self.name);
        let key = key.split('/').map(encode).collect::<Vec<_>>().join("/");
        let url = format!(
            "{}/{key}{}{query}",
            self.address()?,
            if query.is_empty() { "" } else { "?" }
        );
        let reply = self.aws.send(
            "s3",
            &action,
            Request {
                method,
                url: &url,
                headers,
                body,
            },
        )?;
        let is_tolerated =
            || tolerated.contains(&reply.status) && elements(&reply, "Code") != ["NoSuchBucket"];
        match reply.header("x-amz-bucket-region") {
            _ if reply.status / 100 == 2 || is_tolerated() => Ok(reply),
            Some(region) if reply.status == 301 => Err(crate::error::failed(
                action,
                format!("the bucket is in {region}"),
            )),
            _ => Err(refusal(&action, &reply)),
        }
    }

    /// The keys that start with `prefix`, which come in pages of at most a thousand. `None` if listing is denied.
    pub fn list(&self, prefix: &str) -> Result<Option<Vec<String>>> {
        let action = format!("list s3://{}", self.name);
        let mut keys = Vec::new();
        let mut page = String::new();
        loop {
            let query = format!("{page}list-type=2&prefix={}", encode(prefix));
            let reply = self.send(Call {
                method: "GET",
                query: &query,
                tolerated: &[403],
                ..Call::default()
            })?;
            if reply.status == 403 {
                // Wrong or expired keys have the same status, and another code.
                return if elements(&reply, "Code") == ["AccessDenied"] {
                    Ok(None)
                } else {
                    Err(refusal(&action, &reply))
                };
            }
            if !is_document(&reply, "ListBucketResult") {
                return Err(crate::error::failed(action, "the answer is no listing"));
            }
            keys.extend(elements(&reply, "Key"));
            let Some(token) = elements(&reply, "NextContinuationToken").pop() else {
                return Ok(Some(keys));
            };
            page = format!("continuation-token={}&", encode(&token));
        }
    }

    fn address(&self) -> Result<String> {
        let mut url = self.aws.client.endpoint("s3")?;
        let host = if self.path_style {
            None
        } else {
            url.domain().map(|host| format!("{}.{host}", self.name))
        };
        let is_in_host = host.is_some_and(|host| url.set_host(Some(&host)).is_ok());
        let base = url.as_str().trim_end_matches('/');
        Ok(if is_in_host {
            base.to_owned()
        } else {
            format!("{base}/{}", encode(&self.name))
        })
    }
}
