//! The arguments of the backend, and the key of each workspace's object.

use super::bucket::{Bucket, Headers};
use crate::aws::form;
use crate::settings::Settings;
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_state::{DEFAULT_WORKSPACE, Result};
use md5::{Digest, Md5};

pub struct S3 {
    pub(super) bucket: Bucket,
    pub(super) key: String,
    /// Empty, or with a slash at its end.
    pub(super) workspace_prefix: String,
    pub(super) table: Option<String>,
    pub(super) use_lock_file: bool,
    /// For reads and for writes.
    pub(super) customer_key: Headers,
    pub(super) on_state_write: Headers,
    pub(super) on_lock_write: Headers,
}

impl S3 {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let key = settings.required("key", &[])?;
        if key.split('/').any(str::is_empty) {
            return Err(
                settings.invalid("needs a key with no slash at either end, and no two in a row")
            );
        }
        let prefix = settings
            .written("workspace_key_prefix")?
            .unwrap_or_else(|| "env:".to_owned());
        if prefix.starts_with('/') || prefix.ends_with('/') {
            return Err(
                settings.invalid("needs a workspace_key_prefix with no slash at either end")
            );
        }
        // That checksum is one which berm never sends.
        settings.flag("skip_s3_checksum", &[])?;
        let (customer_key, mut on_write) = encryption(settings)?;
        on_write.extend(customer_key.clone());
        on_write.extend(
            settings
                .text("acl", &[])?
                .map(|acl| ("x-amz-acl".to_owned(), acl)),
        );
        let mut tagged = |name| {
            let tags = Some(form(&settings.map(name)?)).filter(|tags| !tags.is_empty());
            Ok(on_write
                .iter()
                .cloned()
                .chain(tags.map(|tags| ("x-amz-tagging".to_owned(), tags)))
                .collect())
        };
        let (on_state_write, on_lock_write): (Result<_>, Result<_>) =
            (tagged("state_tags"), tagged("lock_tags"));
        Ok(Self {
            on_state_write: on_state_write?,
            on_lock_write: on_lock_write?,
            workspace_prefix: if prefix.is_empty() {
                prefix
            } else {
                prefix + "/"
            },
            table: settings.text("dynamodb_table", &[])?,
            use_lock_file: settings.flag("use_lockfile", &[])?,
            bucket: Bucket::new(settings)?,
            key,
            customer_key,
        })
    }

    pub(super) fn key_of(&self, workspace: &str) -> String {
        if workspace == DEFAULT_WORKSPACE {
            return self.key.clone();
        }
        let parts = format!("{}{workspace}/{}", self.workspace_prefix, self.key);
        // Terraform joins these as a path, which drops the dots that Terragrunt leaves in a key.
        parts
            .split('/')
            .filter(|part| *part != ".")
            .collect::<Vec<_>>()
            .join("/")
    }
}

/// The headers for a key of the customer's, and those for a key of S3's or KMS's.
fn encryption(settings: &mut Settings) -> Result<(Headers, Headers)> {
    let header =
        |suffix: &str, value: String| (format!("x-amz-server-side-encryption{suffix}"), value);
    let encrypt = settings.flag("encrypt", &[])?;
    Ok(
        match (
            settings.text("kms_key_id", &[])?,
            settings.text("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"])?,
        ) {
            (Some(_), Some(_)) => {
                return Err(settings.invalid("takes kms_key_id or sse_customer_key, but not both"));
            }
            (None, None) if !encrypt => (Vec::new(), Vec::new()),
            _ if !encrypt => {
                settings.warnings.push(
                    "kms_key_id and sse_customer_key do nothing without `encrypt = true`."
                        .to_owned(),
                );
                (Vec::new(), Vec::new())
            }
            (Some(id), None) => (
                Vec::new(),
                vec![
                    header("", "aws:kms".to_owned()),
                    header("-aws-kms-key-id", id),
                ],
            ),
            (None, None) => (Vec::new(), vec![header("", "AES256".to_owned())]),
            (None, Some(key)) => {
                let bytes = BASE64_STANDARD
                    .decode(&key)
                    .map_err(|_| settings.invalid("needs base64 for sse_customer_key"))?;
                let digest = header(
                    "-customer-key-md5",
                    BASE64_STANDARD.encode(Md5::digest(bytes)),
                );
                (
                    vec![
                        header("-customer-algorithm", "AES256".to_owned()),
                        header("-customer-key", key),
                        digest,
                    ],
                    Vec::new(),
                )
            }
        },
    )
}
