//! Data keys from KMS, for state encryption. It takes the same arguments for access as the s3 backend.

use super::Aws;
use crate::Arguments;
use crate::error::failed;
use crate::settings::Settings;
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_state::Result;
use serde_json::{Value, json};

pub struct Kms {
    aws: Aws,
    key_id: String,
    key_spec: String,
}

impl Kms {
    /// Makes no connection. `owner` begins the sentence of an error.
    pub fn new(owner: &str, arguments: Arguments) -> Result<Self> {
        let mut settings = Settings::within(owner.to_owned(), arguments);
        let key_spec = settings.choice("key_spec", &[], &["AES_128", "AES_256"])?;
        let kms = Self {
            key_spec: key_spec
                .ok_or_else(|| settings.invalid("needs the argument \"key_spec\""))?,
            key_id: settings.required("kms_key_id", &[])?,
            aws: Aws::new(&mut settings)?,
        };
        settings.finish().map(|()| kms)
    }

    /// A new key, and the same wrapped by KMS, in base64.
    pub fn generate(&self) -> Result<(Vec<u8>, String)> {
        let output = self.call(
            "GenerateDataKey",
            &json!({ "KeyId": self.key_id, "KeySpec": self.key_spec }),
        )?;
        Ok((
            plaintext(&output)?,
            field(&output, "CiphertextBlob")?.to_owned(),
        ))
    }

    pub fn recover(&self, wrapped: &str) -> Result<Vec<u8>> {
        plaintext(&self.call(
            "Decrypt",
            &json!({ "KeyId": self.key_id, "CiphertextBlob": wrapped }),
        )?)
    }

    fn call(&self, operation: &str, input: &Value) -> Result<Value> {
        let output = self
            .aws
            .call("kms", "1.1", &format!("TrentService.{operation}"), input)?;
        output.ok_or_else(|| failed("get a key from KMS", "it refused a condition"))
    }
}

fn field<'a>(output: &'a Value, name: &str) -> Result<&'a str> {
    output
        .get(name)
        .and_then(Value::as_str)
        .ok_or_else(|| failed("get a key from KMS", format!("it gave no {name}")))
}

fn plaintext(output: &Value) -> Result<Vec<u8>> {
    BASE64_STANDARD
        .decode(field(output, "Plaintext")?)
        .map_err(|_| failed("get a key from KMS", "it gave no base64"))
}
