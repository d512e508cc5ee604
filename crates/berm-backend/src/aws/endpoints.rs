//! Where each service of AWS is.

use crate::error::failed;
use crate::settings::Settings;
use aws_config::SdkConfig;
use aws_types::service_config::ServiceConfigKey;
use berm_http::Url;
use berm_state::Result;
use std::collections::BTreeMap;

/// Each with the argument that named its endpoint before `endpoints` did. berm never calls IAM.
const SERVICES: [(&str, &str); 7] = [
    ("s3", "endpoint"),
    ("dynamodb", "dynamodb_endpoint"),
    ("sts", "sts_endpoint"),
    ("iam", "iam_endpoint"),
    ("kms", ""),
    ("sso", ""),
    ("sso_oidc", ""),
];

#[derive(Clone)]
pub struct Endpoints {
    custom: BTreeMap<&'static str, Url>,
    fips: Option<bool>,
    dual_stack: Option<bool>,
}

impl Endpoints {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let mut nested = settings.object("endpoints")?;
        let mut custom = BTreeMap::new();
        for (service, old_name) in SERVICES {
            let written = nested
                .as_mut()
                .map(|nested| nested.text(service, &[]))
                .transpose()?
                .flatten();
            let upper = service.to_uppercase();
            let variables = [
                &*format!("AWS_ENDPOINT_URL_{upper}"),
                &format!("AWS_{upper}_ENDPOINT"),
                "AWS_ENDPOINT_URL",
            ];
            if let Some(text) = written.or(settings.text(old_name, &variables)?) {
                let invalid =
                    || settings.invalid(format!("has an endpoint for {service} that is no URL"));
                custom.insert(service, parse(&text).ok_or_else(invalid)?);
            }
        }
        nested.map_or(Ok(()), Settings::finish)?;
        let mut flag = |name| settings.parsed(name, &[], "true or false");
        Ok(Self {
            custom,
            fips: flag("use_fips_endpoint")?,
            dual_stack: flag("use_dualstack_endpoint")?,
        })
    }

    /// The one that an argument or the environment names.
    pub fn custom(&self, service: &str) -> Option<&Url> {
        self.custom.get(service)
    }

    pub fn resolve(&self, service: &str, region: &str, shared: &SdkConfig) -> Result<Url> {
        if let Some(custom) = self.custom(service) {
            return Ok(custom.clone());
        }
        let key = ServiceConfigKey::builder()
            .service_id(service)
            .env("AWS_ENDPOINT_URL")
            .profile("endpoint_url");
        let of_service = key
            .build()
            .ok()
            .and_then(|key| shared.service_config()?.load_config(key));
        if let Some(text) = of_service.as_deref().or(shared.endpoint_url()) {
            return parse(text)
                .ok_or_else(|| failed("reach AWS", "the profile's endpoint_url is no URL"));
        }
        let fips = self.fips.or(shared.use_fips()).unwrap_or(false);
        let dual_stack = self.dual_stack.or(shared.use_dual_stack()).unwrap_or(false);
        let is_name = region
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-');
        let url = if is_name {
            parse(&host(service, region, fips, dual_stack))
        } else {
            None
        };
        url.ok_or_else(|| failed("reach AWS", format!("{region:?} is no region")))
    }
}

pub fn parse(text: &str) -> Option<Url> {
    let url = if text.contains("://") {
        Url::parse(text)
    } else {
        Url::parse(&format!("https://{text}"))
    };
    url.ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn host(service: &str, region: &str, fips: bool, dual_stack: bool) -> String {
    let (domain, dual_domain) = match region.split('-').take(2).collect::<Vec<_>>()[..] {
        ["cn", _] => ("amazonaws.com.cn", "api.amazonwebservices.com.cn"),
        ["eusc", _] => ("amazonaws.eu", "api.amazonwebservices.eu"),
        ["us", "iso"] => ("c2s.ic.gov", "api.aws.ic.gov"),
        ["us", "isob"] => ("sc2s.sgov.gov", "api.aws.scloud"),
        _ => ("amazonaws.com", "api.aws"),
    };
    // In GovCloud, the usual endpoints of these two are their FIPS endpoints.
    let is_usual =
        region.starts_with("us-gov-") && !dual_stack && matches!(service, "sts" | "dynamodb");
    let fips = if fips && !is_usual { "-fips" } else { "" };
    match (service, dual_stack) {
        ("s3", true) => format!("s3{fips}.dualstack.{region}.{domain}"),
        (_, true) => format!("{service}{fips}.{region}.{dual_domain}"),
        _ => format!("{service}{fips}.{region}.{domain}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn hosts_are_those_of_the_aws_cli() {
        for (service, region, fips, dual_stack, host) in [
            (
                "s3",
                "eu-west-1",
                false,
                false,
                "s3.eu-west-1.amazonaws.com",
            ),
            (
                "s3",
                "us-east-1",
                true,
                true,
                "s3-fips.dualstack.us-east-1.amazonaws.com",
            ),
            (
                "dynamodb",
                "us-east-2",
                true,
                true,
                "dynamodb-fips.us-east-2.api.aws",
            ),
            (
                "sts",
                "us-gov-west-1",
                true,
                false,
                "sts.us-gov-west-1.amazonaws.com",
            ),
            (
                "kms",
                "cn-north-1",
                false,
                false,
                "kms.cn-north-1.amazonaws.com.cn",
            ),
        ] {
            assert_eq!(super::host(service, region, fips, dual_stack), host);
        }
    }
}
