//! A module in S3: one archive, or the objects under a prefix.

use super::bucket::{Bucket, Call};
use crate::aws::encode;
use crate::error::failed;
use crate::settings::Settings;
use berm_http::Url;
use berm_state::Result;

pub fn download(url: &Url) -> Result<Vec<u8>> {
    let (bucket, key) = locate(url)?;
    let version = url.query_pairs().find(|(name, _)| name == "version");
    let query = version
        .map(|(_, version)| format!("versionId={}", encode(&version)))
        .unwrap_or_default();
    Ok(bucket
        .send(Call {
            method: "GET",
            key: &key,
            query: &query,
            ..Call::default()
        })?
        .body)
}

/// Each object below the URL's key, with the rest of its own key.
pub fn download_folder(url: &Url) -> Result<Vec<(String, Vec<u8>)>> {
    let (bucket, key) = locate(url)?;
    // Without the slash, `vpc` would take in `vpc-old` too.
    let prefix = if key.is_empty() {
        key
    } else {
        format!("{}/", key.trim_end_matches('/'))
    };
    let action = format!("list {}", berm_http::shown(url));
    let mut files = Vec::new();
    for key in bucket
        .list(&prefix)?
        .ok_or_else(|| failed(&action, "access is denied"))?
    {
        // Consoles make an empty object for each folder.
        if let Some(name) = key
            .strip_prefix(&prefix)
            .filter(|name| !name.is_empty() && !name.ends_with('/'))
        {
            files.push((
                name.to_owned(),
                bucket
                    .send(Call {
                        method: "GET",
                        key: &key,
                        ..Call::default()
                    })?
                    .body,
            ));
        }
    }
    if files.is_empty() {
        Err(failed(action, "no object has that prefix"))
    } else {
        Ok(files)
    }
}

/// The bucket and the key of a URL, in either of S3's styles or at another service's endpoint. Its query may name a
/// region, a profile or keys.
fn locate(url: &Url) -> Result<(Bucket, String)> {
    let invalid = || {
        failed(
            format!("read {}", berm_http::shown(url)),
            "the address names no bucket and key",
        )
    };
    let path = percent_encoding::percent_decode_str(url.path().trim_start_matches('/'))
        .decode_utf8_lossy();
    let option = |wanted: &str| {
        url.query_pairs()
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.into_owned())
    };
    let on_aws = url.domain().and_then(place_on_aws);
    let (in_host, region) = on_aws.clone().unwrap_or_default();
    let (bucket, key) = if in_host.is_empty() {
        path.split_once('/').ok_or_else(invalid)?
    } else {
        (&*in_host, &*path)
    };
    let arguments = [
        ("bucket", Some(bucket.to_owned())),
        (
            "region",
            region
                .or_else(|| option("region"))
                .or_else(|| Some("us-east-1".to_owned())),
        ),
        ("profile", option("aws_profile")),
        ("access_key", option("aws_access_key_id")),
        ("secret_key", option("aws_access_key_secret")),
        ("token", option("aws_access_token")),
        (
            "endpoint",
            on_aws
                .is_none()
                .then(|| format!("{}://{}", url.scheme(), berm_http::authority(url))),
        ),
        ("use_path_style", Some(on_aws.is_none().to_string())),
    ];
    let arguments = arguments
        .map(|(name, value)| (name.to_owned(), value.into()))
        .into();
    let bucket = Bucket::new(&mut Settings::within(
        "The module's source".to_owned(),
        arguments,
    ))?;
    Ok((bucket, key.to_owned()))
}

/// The bucket, which may be empty, and the region in one of S3's host names.
fn place_on_aws(host: &str) -> Option<(String, Option<String>)> {
    let host = format!(
        ".{}",
        host.trim_end_matches(".cn")
            .strip_suffix(".amazonaws.com")?
    );
    let (bucket, rest) = host.rsplit_once(".s3")?;
    let region = rest
        .rsplit('.')
        .next()
        .map(|region| region.trim_start_matches('-'))
        .filter(|region| !region.is_empty());
    Some((
        bucket.trim_start_matches('.').to_owned(),
        region.map(str::to_owned),
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_style_of_host_gives_its_bucket_and_region() {
        for (host, bucket, region) in [
            ("s3.amazonaws.com", "", None),
            ("s3-eu-west-1.amazonaws.com", "", Some("eu-west-1")),
            ("a.b.s3.amazonaws.com", "a.b", None),
            (
                "s3cret.s3.dualstack.eu-west-1.amazonaws.com",
                "s3cret",
                Some("eu-west-1"),
            ),
            ("a.s3.cn-north-1.amazonaws.com.cn", "a", Some("cn-north-1")),
        ] {
            assert_eq!(
                super::place_on_aws(host),
                Some((bucket.to_owned(), region.map(str::to_owned)))
            );
        }
    }
}
